/* SPDX-License-Identifier: Apache-2.0 */
/* What a compiler emits, written out so that tests can stand in for any version of clang. */
#ifndef OFFRAMP_TESTS_COMPILER_H
#define OFFRAMP_TESTS_COMPILER_H

#include "scenarios.h"

enum {
	TO = 0x1,
	FROM = 0x2,
	DELETE = 0x8,
	PTR_AND_OBJ = 0x10,
	TARGET_PARAM = 0x20,
	RETURN_PARAM = 0x40,
	PRIVATE = 0x80,
	LITERAL = 0x100,
	IMPLICIT = 0x200,
	ATTACH = 0x4000,
	FB_NULLIFY = 0x8000,
};
#define NON_CONTIG (INT64_C(1) << 44)
#define MEMBER_OF(index) ((int64_t)((index) + 1) << 48)

enum {
	KIND_OPENMP = 1,
	KIND_CUDA = 2
};
enum {
	ENTRY_REQUIRES = 0x10
};
enum {
	REQUIRES_NOTHING = 0x1,
	REQUIRES_SHARED_MEMORY = 0x8
};

/* As from clang 20. */
struct entry {
	uint64_t reserved;
	uint16_t version, kind;
	uint32_t flags;
	void *address;
	const char *name;
	uint64_t size, data;
	void *auxiliary;
};

struct image {
	char *start, *end;
	struct entry *entries, *entries_end;
};

struct descriptor {
	int32_t image_count;
	struct image *images;
	struct entry *entries, *entries_end;
};

struct kernel_arguments {
	uint32_t version, count;
	void **bases, **begins;
	int64_t *sizes, *types;
	void **names, **mappers;
	uint64_t trip_count, flags;
	uint32_t teams[3], threads[3], group_memory;
};

/* One construct's list items. */
struct items {
	int32_t count;
	void *bases[8], *begins[8], *mappers[8];
	int64_t sizes[8], types[8];
};

#define ITEM_PARAMETERS int32_t count, void **bases, void **begins, int64_t *sizes, int64_t *types
#define ITEMS(list) (list).count, (list).bases, (list).begins, (list).sizes, (list).types

typedef void data_call(void *location, int64_t device, ITEM_PARAMETERS, void **names,
		       void **mappers);
data_call __tgt_target_data_begin_mapper, __tgt_target_data_end_mapper,
	__tgt_target_data_update_mapper;
void __tgt_register_lib(struct descriptor *descriptor);
void __tgt_unregister_lib(struct descriptor *descriptor);
void __tgt_register_requires(int64_t flags);
int __tgt_target_kernel(void *location, int64_t device, int32_t teams, int32_t threads, void *key,
			struct kernel_arguments *arguments);
void __tgt_push_mapper_component(void *handle, void *base, void *begin, int64_t size, int64_t type,
				 void *name);
int64_t __tgt_mapper_num_components(void *handle);

static inline void item_add(struct items *list, void *base, void *begin, int64_t size, int64_t type)
{
	list->bases[list->count] = base;
	list->begins[list->count] = begin;
	list->sizes[list->count] = size;
	list->types[list->count++] = type;
}

static inline void items_pass(data_call *call, struct items *list)
{
	call(NULL, 0, ITEMS(*list), NULL, list->mappers);
}

static inline int kernel_launch(void *key, uint32_t version, struct items *list)
{
	struct kernel_arguments arguments = { version, ITEMS(*list) };

	return __tgt_target_kernel(NULL, 0, -1, 0, key, &arguments);
}

/* Register the test's own library as a device image. As in a real program, it is only 8-aligned. */
static inline struct descriptor *image_register(struct entry *entries, int count)
{
	static _Alignas(16) char bytes[1 << 20];
	static struct image image;
	struct descriptor *descriptor = malloc(sizeof(*descriptor));
	FILE *file = fopen(scenario_library, "rb");

	CHECK(file);
	image = (struct image){ bytes + 8, bytes + 8, entries, entries + count };
	image.end += fread(image.start, 1, sizeof(bytes) - 8, file);
	CHECK(feof(file) && fclose(file) == 0);
	*descriptor = (struct descriptor){ 1, &image, entries, entries + count };
	__tgt_register_lib(descriptor);
	return descriptor;
}

static inline void image_unregister(struct descriptor *descriptor)
{
	__tgt_unregister_lib(descriptor);
	free(descriptor);
}

#endif
