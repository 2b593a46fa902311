/* SPDX-License-Identifier: Apache-2.0 */
/* The work behind the device memory routines. A NULL environment stands for the host. */
#ifndef OFFRAMP_CONSTRUCT_ROUTINES_H
#define OFFRAMP_CONSTRUCT_ROUTINES_H

#include "construct/environment.h"

struct place {
	struct environment *environment;
	char *address;
};

/* One side of a rectangular copy. The arrays count elements, outermost dimension first. */
struct block_side {
	struct place place;
	const size_t *offsets, *extents;
};

struct block_copy {
	struct block_side to, from;
	const size_t *volume;
	size_t element_size;
	int dimensions;
};

#define BLOCK_DIMENSIONS 64

/* `caller` is the return address to tell tools of. */
int place_copy(struct place to, struct place from, size_t size, const void *caller);
int block_copy(const struct block_copy *copy, const void *caller);
int place_fill(struct place to, int byte, size_t size, const void *caller);

/* Offramp's own small copies, which no observer hears of. */
int device_read(struct environment *environment, void *to, const void *from, size_t size);
int device_write(struct environment *environment, void *to, const void *from, size_t size);

/* Returns whether the byte is present, and if so gives its address on the device. */
bool address_translate(struct environment *environment, const void *host, void **device);
int storage_associate(struct environment *environment, const void *host, const void *device,
		      size_t size, const void *caller);
int storage_disassociate(struct environment *environment, const void *host, const void *caller);

/* Memory that the program allocates for itself. Freeing what it did not allocate fails. */
int block_alloc(struct environment *environment, enum offramp_memory kind, size_t size,
		void **address, const void *caller);
int block_free(struct environment *environment, void *address, const void *caller);

#endif
