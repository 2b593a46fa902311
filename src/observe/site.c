/* SPDX-License-Identifier: Apache-2.0 */
#include "observe/site.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "observe/content.h"

/* For each thread. Beyond it, new sites are counted together as an unknown one. */
#define SITE_LIMIT 32768

struct code_place {
	uintptr_t address;
	char text[128];
};

static int code_place_visit(struct dl_phdr_info *object, size_t size, void *context)
{
	struct code_place *place = context;
	uintptr_t offset = place->address - object->dlpi_addr;

	(void)size;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz)
			continue;
		snprintf(place->text, sizeof(place->text), "%.100s+0x%zx",
			 object->dlpi_name[0] ? basename(object->dlpi_name) :
						program_invocation_short_name,
			 (size_t)offset);
		return 1;
	}
	return 0;
}

/*
 * Not dladdr(): a thread that runs a library's constructor holds its lock, and may be waiting for
 * a mapping that this thread is creating.
 */
static struct code_place code_place_of(const void *return_address)
{
	struct code_place place = { (uintptr_t)return_address - 1, "unknown" };

	if (return_address)
		dl_iterate_phdr(code_place_visit, &place);
	return place;
}

static struct site *site_create(const struct scope *scope, const char *name, size_t size)
{
	struct code_place place;
	struct source at;
	bool located = source_parse_position(scope->position, &at);
	const char *position = located ? scope->position : place.text;

	if (!located)
		place = code_place_of(scope->return_address);

	struct site *site = mem_zalloc(sizeof(*site) + strlen(position) + strlen(name) + 2);

	if (!site)
		return NULL;

	char *own_name = stpcpy(site->strings, position) + 1;

	stpcpy(own_name, name);
	site->kind = scope->kind;
	site->size = size;
	site->named = source_parse_variable(own_name, &site->variable);
	site->located = source_parse_position(site->strings, &site->at);
	if (!located)
		site->at.file = (struct source_text){ site->strings, (int)strlen(site->strings) };
	return site;
}

static uint64_t site_key(const struct scope *scope, const char *name, size_t size)
{
	struct source at;
	uint64_t parts[] = {
		source_parse_position(scope->position, &at) ?
			content_hash(scope->position, strlen(scope->position)) :
			(uintptr_t)scope->return_address,
		content_hash(name, strlen(name)),
		size,
		scope->kind,
	};

	return content_hash(parts, sizeof(parts));
}

struct site *site_find(struct site_table *table, const struct scope *scope, const char *name,
		       size_t size)
{
	static const struct scope unknown = { .kind = SCOPE_ROUTINE };
	struct source variable;

	if (source_parse_variable(name, &variable))
		size = 0;
	else
		name = "";
	for (;; scope = &unknown, name = "", size = 0) {
		uint64_t key = site_key(scope, name, size);
		struct site **bucket = &table->buckets[key % ARRAY_SIZE(table->buckets)], *site;

		for (site = *bucket; site; site = site->next)
			if (site->key == key)
				return site;
		if (table->count >= SITE_LIMIT && scope != &unknown)
			continue;
		site = site_create(scope, name, size);
		if (site) {
			site->key = key;
			site->next = *bucket;
			*bucket = site;
			table->count++;
		}
		return site;
	}
}
