/* SPDX-License-Identifier: Apache-2.0 */
/* From each compiler version's records to the one internal form. */
#ifndef OFFRAMP_ABI_DECODE_H
#define OFFRAMP_ABI_DECODE_H

#include "abi/layout.h"
#include "construct/construct.h"
#include "construct/library.h"

int descriptor_decode(const struct descriptor *descriptor, struct library **library);
bool section_decode(const void *records, int64_t size, struct section *section);

int kernel_version_refuse(uint32_t version) __attribute__((cold));
void kernel_version_note(void) __attribute__((cold));

#define KERNEL_VERSION_NEWEST 5

static inline uint32_t dimension_decode(int32_t value)
{
	return value > 0 ? (uint32_t)value : 0;
}

/* Up to version 3 the launch environment comes first and the runtime adds it; later, last. */
static HOT_INLINE int kernel_decode(const struct kernel_record *record, int32_t teams,
				    int32_t threads, struct construct *construct)
{
	struct offramp_launch *launch = construct->launch;
	uint32_t version = record->version;

	if (unlikely(version - 1 >= KERNEL_VERSION_NEWEST))
		return kernel_version_refuse(version);
	construct->arguments =
		(struct arguments){ record->count, record->bases, record->begins, record->sizes,
				    record->types, record->names, record->mappers };
	construct->nowait = version > 1 && (record->flags & KERNEL_NOWAIT);
	construct->environment = version < 3  ? ENVIRONMENT_NONE :
				 version == 3 ? ENVIRONMENT_FIRST :
						ENVIRONMENT_LAST;
	launch->convention = version <= 3 ? OFFRAMP_CALL_WORDS :
			     version == 4 ? OFFRAMP_CALL_STRUCT :
					    OFFRAMP_CALL_POINTERS;
	launch->has_teams = teams != -1;
	launch->trip_count = record->trip_count;
	launch->group_memory = version > 1 ? record->group_memory : 0;
	for (int i = 0; i < 3; i++) {
		launch->teams[i] = dimension_decode(version > 1 ? record->teams[i] : i ? 0 : teams);
		launch->threads[i] = dimension_decode(version > 1 ? record->threads[i] :
						      i		  ? 0 :
								    threads);
	}
	if (unlikely(version == KERNEL_VERSION_NEWEST))
		kernel_version_note();
	return 0;
}

#endif
