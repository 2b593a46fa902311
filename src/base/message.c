/* SPDX-License-Identifier: Apache-2.0 */
#include "base/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void message_print(const char *format, ...)
{
	char line[4096] = "offramp: ";
	size_t length = strlen(line);
	va_list args;

	va_start(args, format);
	(void)vsnprintf(line + length, sizeof(line) - length, format, args);
	va_end(args);
	length = strlen(line);
	line[length++] = '\n';
	while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
		continue;
}
