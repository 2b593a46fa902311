/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Both kinds of string are ";first;second;line;column;;". A file name or an expression may itself
 * hold a semicolon, so the numbers are taken from the end.
 */
#include "base/source.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const struct source_text unknown = { "unknown", sizeof("unknown") - 1 };

/* Take the last field off `text`. Its start is NULL if there is only one. */
static struct source_text field_pop(struct source_text *text)
{
	const char *mark = memrchr(text->start, ';', (size_t)text->length);
	struct source_text field = { NULL, 0 };

	if (mark) {
		field.start = mark + 1;
		field.length = (int)(text->start + text->length - field.start);
		text->length -= field.length + 1;
	}
	return field;
}

bool source_text_is(struct source_text text, const char *word)
{
	return strlen(word) == (size_t)text.length &&
	       !memcmp(text.start, word, (size_t)text.length);
}

/* Leaves the first field in `file` and the second in `name`. */
static bool source_parse(const char *string, struct source *source)
{
	size_t length = string ? strnlen(string, INT_MAX) : 0;
	struct source_text first, second, line, column;

	*source = (struct source){ .file = unknown, .name = unknown };
	if (length < 3 || string[0] != ';' || strcmp(string + length - 2, ";;") != 0)
		return false;
	first = (struct source_text){ string + 1, (int)length - 3 };
	column = field_pop(&first);
	line = field_pop(&first);
	second = field_pop(&first);
	if (!column.start || !line.start || !second.start ||
	    (source_text_is(first, unknown.start) && source_text_is(second, unknown.start)))
		return false;
	source->file = first;
	source->name = second;
	source->line = (unsigned int)strtoul(line.start, NULL, 10);
	source->column = (unsigned int)strtoul(column.start, NULL, 10);
	return true;
}

bool source_parse_position(const char *string, struct source *source)
{
	return source_parse(string, source);
}

/* A Fortran source's name has an extension that starts with an f; its expressions hold no dot. */
static bool text_is_fortran_file(struct source_text text)
{
	static const char *const extensions[] = { "f",	 "for", "ftn", "fpp", "f77",
						  "f90", "f95", "f03", "f08", "f18" };
	const char *dot = memrchr(text.start, '.', (size_t)text.length);
	size_t length = dot ? (size_t)(text.start + text.length - dot - 1) : 0;

	for (size_t i = 0; dot && i < sizeof(extensions) / sizeof(*extensions); i++)
		if (strlen(extensions[i]) == length && !strncasecmp(dot + 1, extensions[i], length))
			return true;
	return false;
}

/* Clang puts the expression first and flang the file. "s.f" alone could be either. */
bool source_parse_variable(const char *string, struct source *source)
{
	struct source_text first;

	if (!source_parse(string, source))
		return false;
	first = source->file;
	if (text_is_fortran_file(first) &&
	    !memchr(source->name.start, '.', (size_t)source->name.length))
		return true;
	source->file = source->name;
	source->name = first;
	return true;
}
