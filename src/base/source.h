/* SPDX-License-Identifier: Apache-2.0 */
/* The strings in which compilers describe a construct's position and a variable. */
#ifndef OFFRAMP_BASE_SOURCE_H
#define OFFRAMP_BASE_SOURCE_H

#include <stdbool.h>

/* Part of a compiler's string, not terminated. Print it with "%.*s". */
struct source_text {
	const char *start;
	int length;
};

struct source {
	struct source_text file;
	struct source_text name; /* a position's function, or a variable's expression */
	unsigned int line, column;
};

/*
 * Both take NULL and malformed strings. They return false, with "unknown" in both texts, if the
 * string says nothing, as in a program built without -g.
 */
bool source_parse_position(const char *string, struct source *source);
bool source_parse_variable(const char *string, struct source *source);

bool source_text_is(struct source_text text, const char *word);

#endif
