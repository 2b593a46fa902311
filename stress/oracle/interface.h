/* SPDX-License-Identifier: Apache-2.0 */
/* libomptarget's interface as compilers see it, declared apart from the runtime's own headers. */
#ifndef OFFRAMP_STRESS_INTERFACE_H
#define OFFRAMP_STRESS_INTERFACE_H

#include <stddef.h>
#include <stdint.h>

#define TYPE_TO 0x1
#define TYPE_FROM 0x2
#define TYPE_ALWAYS 0x4
#define TYPE_DELETE 0x8
#define TYPE_PTR_AND_OBJ 0x10
#define TYPE_PARAMETER 0x20
#define TYPE_RETURN 0x40
#define TYPE_PRIVATE 0x80
#define TYPE_LITERAL 0x100
#define TYPE_IMPLICIT 0x200
#define TYPE_PRESENT 0x1000
#define TYPE_HOLD 0x2000
#define TYPE_ATTACH 0x4000
#define TYPE_NON_CONTIGUOUS (INT64_C(1) << 44)
#define TYPE_MEMBER_OF(index) ((int64_t)((uint64_t)((index) + 1) << 48))

struct tgt_ident {
	int32_t unused[4];
	const char *position;
};

struct tgt_entry_19 {
	void *address;
	const char *name;
	uint64_t size;
	int32_t flags, data;
};

struct tgt_entry_20 {
	uint64_t zero;
	uint16_t version, kind;
	uint32_t flags;
	void *address;
	const char *name;
	uint64_t size, data;
	void *auxiliary;
};

struct tgt_image {
	const void *start, *end;
	const void *entries, *entries_end;
};

struct tgt_descriptor {
	int32_t image_count;
	const struct tgt_image *images;
	const void *entries, *entries_end;
};

struct tgt_kernel {
	uint32_t version, count;
	void **bases, **begins;
	int64_t *sizes, *types;
	void **names, **mappers;
	uint64_t trip_count, flags;
	uint32_t teams[3], threads[3], group_memory;
};

/* The runtime has other names for these types, which would upset -fsanitize=function. */
#define CALLS_RUNTIME __attribute__((no_sanitize("undefined")))

#define TGT_DATA_PARAMETERS                                                                  \
	struct tgt_ident *ident, int64_t device, int32_t count, void **bases, void **begins, \
		int64_t *sizes, int64_t *types, void **names, void **mappers

typedef void tgt_data_fn(TGT_DATA_PARAMETERS);
typedef void tgt_data_nowait_fn(TGT_DATA_PARAMETERS, int32_t, void *, int32_t, void *);

tgt_data_fn __tgt_target_data_begin_mapper, __tgt_target_data_end_mapper,
	__tgt_target_data_update_mapper;
tgt_data_nowait_fn __tgt_target_data_begin_nowait_mapper, __tgt_target_data_end_nowait_mapper,
	__tgt_target_data_update_nowait_mapper;
int __tgt_target_kernel(struct tgt_ident *ident, int64_t device, int32_t teams, int32_t threads,
			void *key, struct tgt_kernel *arguments);
void __tgt_target_nowait_query(void **handle);
void __tgt_register_lib(struct tgt_descriptor *descriptor);
void __tgt_unregister_lib(struct tgt_descriptor *descriptor);
int64_t __tgt_mapper_num_components(void *handle);
void __tgt_push_mapper_component(void *handle, void *base, void *begin, int64_t size, int64_t type,
				 const char *name);

int omp_get_num_devices(void);
void *omp_target_alloc(size_t size, int device);
void omp_target_free(void *address, int device);
int omp_target_memcpy(void *to, const void *from, size_t size, size_t to_offset, size_t from_offset,
		      int to_device, int from_device);
int omp_target_is_present(const void *host, int device);
void *omp_get_mapped_ptr(const void *host, int device);
int omp_target_associate_ptr(const void *host, const void *address, size_t size, size_t offset,
			     int device);
int omp_target_disassociate_ptr(const void *host, int device);

#endif
