/* SPDX-License-Identifier: Apache-2.0 */
#include "construct/arguments.h"

#include <string.h>

#include "construct/fault.h"
#include "construct/mapper.h"
#include "table/attachments.h"

#define ARGUMENT_LIMIT 65535U /* as many as MEMBER_OF can tell apart */

/* The struct whose members are being added. */
struct parent {
	uint32_t argument; /* counting from 1, as MEMBER_OF does */
	int32_t item;
	bool has_plain_member;
};

static bool plan_enters(const struct plan *plan)
{
	return plan->scope.kind <= SCOPE_ENTER;
}

static uintptr_t pointer_load(uintptr_t address)
{
	uintptr_t value;

	memcpy(&value, (const void *)address, sizeof(value));
	return value;
}

/* Room must have been reserved. */
static HOT_INLINE void link_add(struct plan *plan, struct link link)
{
	plan->links.at[plan->links.count++] = link;
	plan->link_types |= link.type;
}

int pointer_check(const struct clause *clause, int64_t size)
{
	if (clause->base < PAGE_BYTES || clause->base > ADDRESS_LIMIT)
		return fault_clause(clause, "its base pointer has no valid address");
	if (size < (int64_t)sizeof(void *) || size > ATTACHMENT_SIZE_LIMIT)
		return fault_clause(clause, "a pointer or descriptor must have 8 to 4096 bytes");
	return 0;
}

/*
 * The bits for an item without length. It has nothing to copy back, so with a count it could
 * outlast the data's real users and lose their results. Only enter data and exit data count it,
 * since map(delete: p[:0]) is an idiom; `tofrom` shows that a construct is neither.
 */
static HOT_INLINE uint32_t empty_type(uint32_t type, bool target)
{
	/* use_device_ptr and use_device_addr change no count (OpenMP 5.2, 5.4.8 and 5.4.10). */
	if ((type & MAP_RETURN_PARAM) ||
	    (!(type & MAP_HOLD) && (target || (type & (MAP_TO | MAP_FROM)) == (MAP_TO | MAP_FROM))))
		return ITEM_EMPTY | ITEM_LOOKUP;
	return ITEM_EMPTY;
}

/* A section of a null pointer names no storage, whatever its length. */
static int range_add(struct plan *plan, const struct clause *clause, uintptr_t base, int32_t *item)
{
	size_t size = clause->begin ? (size_t)clause->size : 0;
	uint32_t type = clause->type;

	if (clause->size < 0)
		return fault_clause(clause, "its size is negative");
	if (size && (size > ADDRESS_LIMIT || clause->begin > ADDRESS_LIMIT - size))
		return fault_clause(
			clause,
			"it reaches past the end of the address space, and no memory is that large");
	if (!size)
		type |= empty_type(type, plan->scope.kind == SCOPE_TARGET);
	*item = item_add(plan, base, clause->begin, size, type, clause->name);
	return 0;
}

static int32_t container_add(struct plan *plan, const struct clause *clause, int32_t cover)
{
	if (cover >= 0 && item_contains(&plan->items.at[cover], clause->base, sizeof(void *))) {
		plan->items.at[cover].type |= ITEM_PINNED;
		return cover;
	}
	return item_add(plan, clause->base, clause->base, sizeof(void *),
			ITEM_HOP | ITEM_PINNED | (clause->type & (MAP_CLOSE | MAP_HOLD)),
			clause->name);
}

/* The clause's base is the address of a pointer to its data. Only entering needs that mapped. */
static int pointee_add(struct plan *plan, const struct clause *clause, int32_t cover, int32_t *item)
{
	struct link link = { clause->base, clause->begin, sizeof(void *), clause->type, -1, -1 };
	bool linked = plan->scope.kind != SCOPE_UPDATE &&
		      (clause->size || !(clause->type & MAP_RETURN_PARAM));
	int err;

	if (plan_enters(plan) && (err = pointer_check(clause, sizeof(void *))))
		return err;
	if (plan_enters(plan) && linked)
		link.container = container_add(plan, clause, cover);
	err = range_add(plan, clause, plan_enters(plan) ? pointer_load(clause->base) : 0, item);
	if (err)
		return err;
	link.pointee = *item;
	plan->items.at[*item].type &= ~ITEM_MEMBER;
	if (plan->scope.kind != SCOPE_TARGET)
		plan->items.at[*item].type |= ITEM_PINNED;
	if (linked)
		link_add(plan, link);
	return 0;
}

/* The compiler puts it after the item that it points at, or after that item's members. */
static void attach_add(struct plan *plan, const struct clause *clause, int32_t cover)
{
	int32_t pointee = (int32_t)plan->items.count - 1;

	if (cover >= 0 && plan->items.at[cover].begin == clause->begin)
		pointee = cover;
	else if (pointee >= 0 && plan->items.at[pointee].begin != clause->begin)
		pointee = -1;
	link_add(plan, (struct link){ clause->base, clause->begin, (uint32_t)clause->size,
				      clause->type, -1, pointee });
}

/* A private pointer or descriptor, which starts out pointing at the device's data. */
static void private_pointer_add(struct plan *plan, const struct clause *clause, int32_t *item)
{
	int32_t pointee = item_add(plan, pointer_load(clause->base), clause->begin, 0, ITEM_LOOKUP,
				   clause->name);

	*item = item_add(plan, clause->base, clause->base, (size_t)clause->size,
			 MAP_PRIVATE | MAP_TO, clause->name);
	link_add(plan, (struct link){ clause->base, clause->begin, sizeof(void *), MAP_LITERAL,
				      *item, pointee });
}

int plan_add_clause(struct plan *plan, const struct clause *clause, int32_t cover, int32_t *item)
{
	int err = vector_reserve(plan->items, 2) ?: vector_reserve(plan->links, 1);

	*item = -1;
	if (unlikely(err))
		return err;
	if (clause->type & MAP_ATTACH) {
		if (!plan_enters(plan) || (err = pointer_check(clause, clause->size)))
			return err;
		if (clause->type & MAP_PRIVATE)
			private_pointer_add(plan, clause, item);
		else
			attach_add(plan, clause, cover);
		return 0;
	}
	if (clause->type & MAP_PTR_AND_OBJ)
		return pointee_add(plan, clause, cover, item);
	/* Flang emits empty members, even just past their struct, where a neighbour may begin. */
	if (!clause->size && (clause->type & ITEM_MEMBER) &&
	    !(clause->type & (MAP_RETURN_PARAM | MAP_TARGET_PARAM)))
		return 0;
	return range_add(plan, clause, clause->base, item);
}

/* A lambda's capture: the slot in the closure is to point at the device's copy, if there is one. */
static int capture_add(struct plan *plan, const struct clause *clause)
{
	uintptr_t target = clause->begin;
	int32_t pointee, closure = (int32_t)plan->items.count - 1;
	int err = vector_reserve(plan->items, 1) ?: vector_reserve(plan->links, 1);

	while (closure >= 0 &&
	       !item_contains(&plan->items.at[closure], clause->base, sizeof(void *)))
		closure--;
	if (err || closure < 0)
		return err;
	plan->items.at[closure].type |= ITEM_PINNED;
	/* For `this`, clang passes the slot's address twice instead of its value. */
	if (target == clause->base)
		target = pointer_load(target);
	pointee = item_add(plan, target, target, 0, ITEM_LOOKUP, clause->name);
	link_add(plan, (struct link){ clause->base, target, sizeof(void *), clause->type, closure,
				      pointee });
	return 0;
}

/*
 * Members must share one entry, or the kernel finds only some. Among members of a nested struct,
 * clang's parent ends at the one named last, not at the one that lies last.
 */
static void parent_widen(struct item *parent, const struct clause *member)
{
	if ((member->type & MAP_PTR_AND_OBJ) || (parent->type & (MAP_TO | MAP_FROM | ITEM_EMPTY)) ||
	    member->base != parent->base || member->begin < member->base || member->size <= 0 ||
	    (member->begin | (uint64_t)member->size) >= ADDRESS_LIMIT / 2)
		return;
	parent->begin = size_min(parent->begin, member->begin);
	parent->end = size_max(parent->end, member->begin + (size_t)member->size);
}

/*
 * Up to clang 21, map(s.p[:n]) comes as a parent that spans s.p with a pointer for its only member.
 * The user named no part of s, so that parent is a hop. CLOSE on a member is meant for the struct.
 */
static void parent_note(struct plan *plan, struct parent *parent, const struct clause *member)
{
	struct item *item = &plan->items.at[parent->item];

	parent_widen(item, member);
	if (!(member->type & MAP_PTR_AND_OBJ)) {
		parent->has_plain_member = true;
		item->type = (item->type & ~ITEM_HOP) | (member->type & MAP_CLOSE);
	} else if (!parent->has_plain_member && !(item->type & (MAP_TO | MAP_FROM))) {
		item->type |= ITEM_HOP;
	}
}

/* A pointer in the middle of a chain: the next argument is based on it, and it moves no data. */
static bool argument_is_hop(const struct arguments *arguments, uint32_t i)
{
	const uint64_t shape =
		MAP_PTR_AND_OBJ | MAP_ATTACH | MAP_LITERAL | ~UINT64_C(0) << MAP_MEMBER_SHIFT;

	return (arguments->types[i] & (MAP_PTR_AND_OBJ | MAP_TO | MAP_FROM | MAP_DELETE)) ==
		       MAP_PTR_AND_OBJ &&
	       i + 1 < arguments->count &&
	       ((uint64_t)arguments->types[i + 1] & shape) == MAP_PTR_AND_OBJ &&
	       arguments->bases[i + 1] == arguments->begins[i] &&
	       arguments->sizes[i] == sizeof(void *);
}

/*
 * Flang 22 cuts a struct into pieces and leaves the whole type's mapper on each. That mapper would
 * run off the end of a piece, and the parent's call has already covered those bytes.
 */
static mapper_fn *argument_mapper(const struct arguments *arguments, uint32_t i, uint32_t parent)
{
	mapper_fn *mapper = arguments->mappers ? arguments->mappers[i] : NULL;
	uintptr_t offset;

	if (!mapper || (arguments->types[i] & (MAP_ATTACH | MAP_PRIVATE)))
		return NULL;
	if (!parent--)
		return mapper;
	if (parent == i || (arguments->types[i] & MAP_PTR_AND_OBJ) ||
	    mapper != arguments->mappers[parent])
		return mapper;
	offset = (uintptr_t)arguments->begins[i] - (uintptr_t)arguments->begins[parent];
	return offset <= (uintptr_t)arguments->sizes[parent] ? NULL : mapper;
}

/* The word starts as the host's base address, and later has the item's delta added. */
static void word_add(struct plan *plan, void **returned, uint32_t type, int32_t item,
		     uintptr_t base)
{
	void **word = returned;

	if (plan->scope.kind == SCOPE_TARGET && (type & MAP_TARGET_PARAM))
		word = &plan->arguments.at[plan->arguments.count++];
	else if (plan->scope.kind != SCOPE_ENTER || !(type & MAP_RETURN_PARAM))
		return;
	*word = (void *)base;
	if (item >= 0)
		plan->items.at[item].word = word;
}

static int mapped_argument_add(struct plan *plan, const struct clause *clause, mapper_fn *mapper,
			       int32_t *item, uintptr_t *base)
{
	int err = 0;

	if ((clause->type & MAP_PTR_AND_OBJ) && plan_enters(plan)) {
		err = pointer_check(clause, sizeof(void *));
		*base = err ? 0 : pointer_load(clause->base);
	}
	return err ?: mapper_expand(plan, clause, mapper, item);
}

static int argument_add(struct plan *plan, const struct arguments *arguments, uint32_t i,
			struct parent *parent)
{
	uint64_t type = (uint64_t)arguments->types[i];
	uint32_t member_of = (uint32_t)(type >> MAP_MEMBER_SHIFT);
	struct clause clause = { (uintptr_t)arguments->bases[i], (uintptr_t)arguments->begins[i],
				 arguments->sizes[i], type & MAP_BITS,
				 argument_name(arguments, i) };
	int32_t item = -1, cover = (int32_t)plan->items.count - 1;
	uintptr_t base = clause.base;
	mapper_fn *mapper;
	int err = 0;

	if (member_of > arguments->count)
		return fault_clause(&clause, "it is a member of an argument that does not exist");
	if (type & MAP_STRIDED)
		return plan->scope.kind == SCOPE_UPDATE ?
			       0 :
			       fault_clause(&clause, "only target update takes a strided section");
	if ((type & MAP_PRIVATE) && plan->scope.kind != SCOPE_TARGET)
		return 0;
	if ((member_of && member_of == parent->argument) || (type & MAP_ATTACH))
		cover = parent->item;
	if (member_of && member_of == parent->argument && !(type & (MAP_LITERAL | MAP_ATTACH)))
		parent_note(plan, parent, &clause);
	clause.type |=
		(member_of ? ITEM_MEMBER : 0) | (argument_is_hop(arguments, i) ? ITEM_HOP : 0);

	mapper = argument_mapper(arguments, i, member_of);
	if (type & MAP_LITERAL) {
		if ((type & MAP_PTR_AND_OBJ) && plan->scope.kind == SCOPE_TARGET)
			err = capture_add(plan, &clause);
	} else if (mapper) {
		err = mapped_argument_add(plan, &clause, mapper, &item, &base);
	} else {
		err = plan_add_clause(plan, &clause, cover, &item);
		if (item >= 0)
			base = plan->items.at[item].base;
		if (item >= 0 && !member_of && !(type & MAP_PTR_AND_OBJ))
			*parent = (struct parent){ i + 1, item, false };
	}
	if (!err)
		word_add(plan, &arguments->bases[i], clause.type, item, base);
	return err ?: vector_reserve(plan->items, arguments->count - i);
}

/* The first argument from `i` on that has a mapper, or their count. */
static HOT_INLINE size_t arguments_unmapped_end(const struct arguments *arguments, size_t i)
{
	if (likely(!arguments->mappers))
		return arguments->count;
	while (i < arguments->count && !arguments->mappers[i])
		i++;
	return i;
}

/*
 * Whole objects, sections and scalars, which is most of what programs map, from argument `i` to the
 * first that is none of those, or to `end`. Returns its index. Attachments are left for later.
 */
static HOT_INLINE size_t arguments_add_plain(struct plan *plan, const struct arguments *arguments,
					     size_t i, size_t end, bool target)
{
	const uint32_t plain = MAP_TO | MAP_FROM | MAP_ALWAYS | MAP_DELETE | MAP_TARGET_PARAM |
			       MAP_IMPLICIT | MAP_CLOSE | MAP_PRESENT | MAP_HOLD;
	struct item *restrict item = plan->items.at + plan->items.count;
	void **restrict word = plan->arguments.at + plan->arguments.count;
	uint32_t types = 0;

	for (; i < end; i++) {
		uint64_t type = (uint64_t)arguments->types[i];
		uintptr_t size;

		if (type & ~(uint64_t)plain) {
			if (argument_attaches_plainly(plan, type))
				plan->attaching = arguments;
			else if (!argument_is_value(type))
				break;
			else if (target)
				*word++ = arguments->bases[i];
			continue;
		}
		item->begin = (uintptr_t)arguments->begins[i];
		size = (uintptr_t)arguments->sizes[i];
		if (unlikely(((item->begin - 1) | size) >= ADDRESS_LIMIT / 2))
			break;
		item->end = item->begin + size;
		item->base = (uintptr_t)arguments->bases[i];
		item->delta = 0;
		item->name = argument_name(arguments, i);
		item->type =
			(uint32_t)type | (likely(size) ? 0 : empty_type((uint32_t)type, target));
		item->claim = CLAIM_ABSENT;
		item->word = NULL;
		if (target && likely(type & MAP_TARGET_PARAM)) {
			item->word = word;
			*word++ = (void *)item->base;
		}
		types |= item++->type;
	}
	plan->items.count = (uint32_t)(item - plan->items.at);
	plan->arguments.count = (uint32_t)(word - plan->arguments.at);
	plan->types |= types;
	return i;
}

/* The last plain argument before `end` that made an item may be the struct of those that follow. */
static void parent_follow(const struct plan *plan, const struct arguments *arguments, size_t first,
			  size_t end, struct parent *parent)
{
	while (end > first && (arguments->types[end - 1] & (MAP_ATTACH | MAP_LITERAL)))
		end--;
	if (end > first)
		*parent = (struct parent){ (uint32_t)end, (int32_t)plan->items.count - 1, false };
}

static NOINLINE int arguments_add_rest(struct plan *plan, const struct arguments *arguments,
				       size_t i)
{
	struct parent parent = { .item = -1 };
	size_t first = 0, end = 0;

	while (i < arguments->count) {
		int err;

		parent_follow(plan, arguments, first, i, &parent);
		err = argument_add(plan, arguments, (uint32_t)i, &parent);
		if (err)
			return err;
		first = i + 1;
		end = end > first ? end : arguments_unmapped_end(arguments, first);
		i = arguments_add_plain(plan, arguments, first, end,
					plan->scope.kind == SCOPE_TARGET);
	}
	return 0;
}

static COLD int arguments_make_room(struct plan *plan, uint32_t count)
{
	if (count > ARGUMENT_LIMIT)
		return failure_set(-E2BIG, "a construct must have from 0 to %u arguments, not %d",
				   ARGUMENT_LIMIT, (int32_t)count);
	return vector_reserve(plan->items, count + 1) ?: vector_reserve(plan->arguments, count + 1);
}

int plan_add_arguments(struct plan *plan, const struct arguments *arguments, bool word_first)
{
	uint32_t count = arguments->count;
	size_t next;
	int err;

	if (unlikely(!arguments_complete(arguments)))
		return failure_set(-EINVAL, "the construct's argument lists are missing");
	if (unlikely(count > ARGUMENT_LIMIT || count >= plan->items.capacity ||
		     count >= plan->arguments.capacity) &&
	    (err = arguments_make_room(plan, count)))
		return err;
	plan->arguments.at[0] = NULL;
	plan->arguments.count = word_first;
	next = arguments_unmapped_end(arguments, 0);
	if (plan->scope.kind == SCOPE_TARGET)
		next = arguments_add_plain(plan, arguments, 0, next, true);
	else
		next = arguments_add_plain(plan, arguments, 0, next, false);
	return likely(next == count) ? 0 : arguments_add_rest(plan, arguments, next);
}

int plan_add_attachment(struct plan *plan, uint32_t index)
{
	const struct arguments *arguments = plan->attaching;
	struct clause clause = { (uintptr_t)arguments->bases[index],
				 (uintptr_t)arguments->begins[index], arguments->sizes[index],
				 MAP_ATTACH, argument_name(arguments, index) };
	int32_t item;

	return plan_add_clause(plan, &clause, -1, &item);
}
