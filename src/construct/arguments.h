/* SPDX-License-Identifier: Apache-2.0 */
/* From a construct's arguments to the items and links of its plan. */
#ifndef OFFRAMP_CONSTRUCT_ARGUMENTS_H
#define OFFRAMP_CONSTRUCT_ARGUMENTS_H

#include "construct/plan.h"

typedef void mapper_fn(void *handle, void *base, void *begin, int64_t size, int64_t type,
		       const char *name);

/* The program's own arrays. `names` and `mappers` may be NULL. */
struct arguments {
	uint32_t count;
	void **bases, *const *begins;
	const int64_t *sizes, *types;
	const char *const *names;
	mapper_fn *const *mappers;
};

/* One argument, or one component that a mapper pushed. */
struct clause {
	uintptr_t base, begin;
	int64_t size;
	uint32_t type;
	const char *name;
};

/*
 * Strided arguments are left out: see section.h. So are plain attachments, which seldom turn out to
 * matter. `word_first` puts a null word before a kernel's arguments.
 */
int plan_add_arguments(struct plan *plan, const struct arguments *arguments, bool word_first);
/* Add the link of one of those attachments. */
int plan_add_attachment(struct plan *plan, uint32_t index);
/*
 * Add any clause but a literal. `cover` is an item that may hold the clause's pointer, or -1.
 * `item` gets the clause's own item, or -1 if it has none.
 */
int plan_add_clause(struct plan *plan, const struct clause *clause, int32_t cover, int32_t *item);

/* Whether the clause's base can be the address of a pointer, or of a descriptor, of that size. */
int pointer_check(const struct clause *clause, int64_t size);

static HOT_INLINE bool arguments_complete(const struct arguments *arguments)
{
	return likely(arguments->bases && arguments->begins && arguments->sizes &&
		      arguments->types) ||
	       !arguments->count;
}

/* A scalar or device pointer that the kernel takes as it is. */
static HOT_INLINE bool argument_is_value(uint64_t type)
{
	return (type | MAP_IMPLICIT) == (MAP_LITERAL | MAP_TARGET_PARAM | MAP_IMPLICIT);
}

/* Under unified shared memory an attachment also decides whether `close` is honoured. */
static inline bool argument_attaches_plainly(const struct plan *plan, uint64_t type)
{
	return type == MAP_ATTACH && !plan->shared_memory;
}

static inline const char *argument_name(const struct arguments *arguments, size_t index)
{
	return arguments->names ? arguments->names[index] : NULL;
}

#endif
