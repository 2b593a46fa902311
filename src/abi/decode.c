/* SPDX-License-Identifier: Apache-2.0 */
#include "abi/decode.h"

#include <string.h>

#include "base/alloc.h"

#define IMAGE_LIMIT 4096
#define SYMBOL_LIMIT ((size_t)1 << 24)

#define KIND_OPENMP 1
#define FLAG_LINK 0x1U
#define FLAG_INDIRECT 0x8U
#define FLAG_REQUIRES 0x10U
#define FLAG_VTABLE 0x20U

#define REFERENCE_SUFFIX "_decl_tgt_ref_ptr"

static atomic_bool newest_kernel_seen;

int kernel_version_refuse(uint32_t version)
{
	return failure_set(
		-ENOTSUP,
		"kernel argument version %u is unknown; Offramp runs programs from clang 19 to 23",
		version);
}

void kernel_version_note(void)
{
	if (!atomic_load_explicit(&newest_kernel_seen, memory_order_relaxed))
		atomic_store_explicit(&newest_kernel_seen, true, memory_order_relaxed);
}

static int descriptor_refuse(const char *why)
{
	return failure_set(-EINVAL, "cannot register a library's device code: %s", why);
}

static bool word_is_zero(const char *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return !word;
}

/*
 * A long record starts with a zero, but so does a short `requires` record. Where the table's length
 * suits both, the fourth long record would start on the sixth short one's name, which is never
 * null.
 */
static bool records_are_long(const char *table, size_t bytes)
{
	if (bytes % sizeof(struct entry_record) || !word_is_zero(table))
		return false;
	return bytes % sizeof(struct entry_record_short) ||
	       word_is_zero(table + 3 * sizeof(struct entry_record));
}

static int stride_decode(const struct descriptor *descriptor, size_t bytes, size_t *stride)
{
	*stride = records_are_long(descriptor->entries_begin, bytes) ?
			  sizeof(struct entry_record) :
			  sizeof(struct entry_record_short);
	if (bytes % *stride)
		return descriptor_refuse("its table of entries has an unknown layout");
	return bytes / *stride > SYMBOL_LIMIT ? descriptor_refuse("it has too many entries") : 0;
}

static struct entry_record entry_decode(const char *at, size_t stride)
{
	struct entry_record_short old;
	struct entry_record record;

	if (stride == sizeof(record)) {
		memcpy(&record, at, sizeof(record));
		return record;
	}
	memcpy(&old, at, sizeof(old));
	return (struct entry_record){ .version = 1,
				      .kind = KIND_OPENMP,
				      .flags = old.flags,
				      .address = old.address,
				      .name = old.name,
				      .size = old.size,
				      .data = old.data };
}

static struct symbol symbol_decode(const struct entry_record *record)
{
	struct symbol symbol = { SYMBOL_GLOBAL, record->address, record->size, NULL, NULL };

	if (record->flags & (FLAG_INDIRECT | FLAG_VTABLE)) {
		symbol.kind = SYMBOL_INDIRECT;
		symbol.size = record->flags & FLAG_VTABLE ? size_max(record->size, 1) : 1;
	} else if (!record->size) {
		symbol.kind = SYMBOL_KERNEL;
	} else if (record->flags & FLAG_LINK) {
		symbol.kind = SYMBOL_LINK;
	}
	return symbol;
}

static int entry_add(struct library *library, const struct entry_record *record)
{
	struct symbol *symbol = &library->symbols[library->symbol_count];

	if (record->zero || record->version != 1)
		return descriptor_refuse("an entry has an unknown version");
	if (record->kind != KIND_OPENMP)
		return 0;
	if (record->flags & FLAG_REQUIRES) {
		if (library->requires &&
		    ((library->requires ^ record->data) & REQUIRES_SHARED_MEMORY))
			return descriptor_refuse(
				"its files disagree on 'requires unified_shared_memory'; state it in all of them or in none");
		library->requires |= (unsigned int)record->data;
		return 0;
	}
	if (!record->address) /* an undefined weak symbol */
		return 0;
	if (!record->name || record->size > UINT32_MAX * (uint64_t)PAGE_BYTES ||
	    (uintptr_t)record->address > ADDRESS_LIMIT / 2)
		return descriptor_refuse("an entry has no name, or an impossible range");
	*symbol = symbol_decode(record);
	symbol->name = mem_strdup(record->name);
	if (!symbol->name)
		return failure_host_memory();
	library->symbol_count++;
	return 0;
}

/* In shared memory every declare-target variable is reached through a pointer of that name. */
static void references_read(struct library *library)
{
	for (size_t i = 0; i < library->symbol_count; i++) {
		struct symbol *symbol = &library->symbols[i];

		if (symbol->size == sizeof(void *) && symbol->kind != SYMBOL_INDIRECT &&
		    strstr(symbol->name, REFERENCE_SUFFIX))
			memcpy(&symbol->referent, symbol->host, sizeof(void *));
	}
}

static int library_fill(struct library *library, const struct descriptor *descriptor, size_t stride)
{
	int err = 0;

	for (int32_t i = 0; i < descriptor->image_count; i++) {
		const struct image_record *image = &descriptor->images[i];

		if (!image->start || (uintptr_t)image->end < (uintptr_t)image->start)
			return descriptor_refuse("an image ends before it starts");
		library->images[library->image_count++] =
			(struct image){ image->start,
					(uintptr_t)image->end - (uintptr_t)image->start };
	}
	for (const char *at = descriptor->entries_begin; !err && at != descriptor->entries_end;
	     at += stride) {
		struct entry_record record = entry_decode(at, stride);

		err = entry_add(library, &record);
	}
	if (!err && (library->requires & REQUIRES_SHARED_MEMORY))
		references_read(library);
	return err;
}

int descriptor_decode(const struct descriptor *descriptor, struct library **library)
{
	size_t bytes = (uintptr_t)descriptor->entries_end - (uintptr_t)descriptor->entries_begin;
	size_t stride = sizeof(struct entry_record);
	int err;

	if (descriptor->image_count < 0 || descriptor->image_count > IMAGE_LIMIT ||
	    (descriptor->image_count && !descriptor->images))
		return descriptor_refuse("it must have from 0 to 4096 images");
	if (bytes > SYMBOL_LIMIT * stride || (bytes && !descriptor->entries_begin))
		return descriptor_refuse(
			"its table of entries ends before it starts, or is too long");
	if (bytes && (err = stride_decode(descriptor, bytes, &stride)))
		return err;
	*library = library_create(descriptor, (size_t)descriptor->image_count, bytes / stride);
	if (!*library)
		return failure_host_memory();
	err = library_fill(*library, descriptor, stride);
	if (err)
		library_destroy(*library);
	return err;
}

static bool record_is_element(const struct dimension_record *record)
{
	return !record->offset && record->count && record->stride &&
	       (record->count == 1 || record->stride == 1);
}

/*
 * `size` should be the number of records. With a length that is not constant, clang 22 passes the
 * section's size in bytes instead; the records then end where their product comes to that.
 */
static unsigned int records_count(const struct dimension_record *records, int64_t size)
{
	uint64_t elements = 1;

	if (size >= 2 && size <= SECTION_DIMENSIONS + 1 && record_is_element(&records[size - 1]) &&
	    records[size - 1].stride <= records[size - 2].stride)
		return (unsigned int)size;
	for (unsigned int i = 1; i <= SECTION_DIMENSIONS && i < size; i++) {
		elements *= records[i - 1].count;
		if (records[i].count == 1 && !records[i].offset &&
		    elements * records[i].stride == (uint64_t)size)
			return i + 1;
	}
	return 0;
}

/*
 * Clang 23 gives offsets in bytes and the element as { 0, size, 1 }. Earlier versions give indices
 * and { 0, 1, size }. For one-byte elements only the program's kernels tell which it is.
 */
bool section_decode(const void *at, int64_t size, struct section *section)
{
	const struct dimension_record *element, *records = at;
	unsigned int count = records && size ? records_count(records, size) : 0;
	bool in_bytes;

	*section = (struct section){ .dimensions = 0 };
	if (!count)
		return records && !size;
	section->dimensions = count - 1;
	element = &records[count - 1];
	section->element_size = element->count * element->stride;
	in_bytes = element->count > 1 ||
		   (element->stride == 1 &&
		    atomic_load_explicit(&newest_kernel_seen, memory_order_relaxed));
	for (unsigned int d = 0; d < section->dimensions; d++) {
		size_t unit =
			d + 1 == section->dimensions ? section->element_size : records[d].stride;

		section->along[d].offset = records[d].offset * (in_bytes ? 1 : unit);
		section->along[d].count = records[d].count;
		section->along[d].stride = records[d].stride;
	}
	return true;
}
