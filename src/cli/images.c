/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds a program's device images without running it. Clang keeps them in one section, each in a
 * wrapper. Every offset in a wrapper comes from the file, and is checked before it is used.
 */
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <offramp/query.h>

#include "base/message.h"
#include "cli/cli.h"

#define IMAGE_SECTION ".llvm.offloading"
#define WRAPPER_MAGIC "\x10\xff\x10\xad"
#define RUNTIME_SONAME "libomptarget.so"

struct wrapper {
	char magic[4];
	uint32_t version;
	uint64_t size;
	uint64_t entry_offset;
	uint64_t entry_count; /* in version 1, the size of the only entry */
};

struct wrapper_entry {
	uint16_t image_kind, offload_kind;
	uint32_t flags;
	uint64_t string_offset, string_count;
	uint64_t image_offset, image_size;
};

static bool range_fits(uint64_t offset, uint64_t size, uint64_t limit)
{
	return offset <= limit && size <= limit - offset;
}

static void image_print(const char *bytes, size_t size, int number)
{
	char target[1024] = "", reason[sizeof(target)] = "";

	if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0) {
		printf("  Image %d: %zu bytes: cannot run: not linked device code (bitcode is compiled"
		       " when the program is linked; JIT is not supported)\n",
		       number, size);
		return;
	}

	int devices = offramp_image_probe(bytes, size, target, reason, sizeof(target));

	printf("  Image %d: %s, %zu bytes: ", number, target, size);
	if (devices > 0)
		printf("runs on %d device%s\n", devices, devices == 1 ? "" : "s");
	else
		printf("cannot run: %s\n", reason);
}

/* Returns the wrapper's size, or 0 if it is damaged. */
static size_t wrapper_list(const char *bytes, size_t limit, int *images)
{
	struct wrapper wrapper;
	struct wrapper_entry entry;

	if (limit < sizeof(wrapper))
		return 0;
	memcpy(&wrapper, bytes, sizeof(wrapper));
	if (wrapper.size < sizeof(wrapper) || wrapper.size > limit)
		return 0;
	for (uint64_t i = 0; i < (wrapper.version < 2 ? 1 : wrapper.entry_count); i++) {
		if (!range_fits(wrapper.entry_offset, (i + 1) * sizeof(entry), wrapper.size))
			return 0;
		memcpy(&entry, bytes + wrapper.entry_offset + i * sizeof(entry), sizeof(entry));
		if (!range_fits(entry.image_offset, entry.image_size, wrapper.size))
			return 0;
		image_print(bytes + entry.image_offset, entry.image_size, (*images)++);
	}
	return wrapper.size;
}

/* Wrappers may have padding between them. Returns false if one is damaged. */
static bool section_list_images(const Elf_Data *data, int *images)
{
	const char *at = data->d_buf, *end = at + data->d_size;

	while ((at = memmem(at, (size_t)(end - at), WRAPPER_MAGIC, strlen(WRAPPER_MAGIC)))) {
		size_t size = wrapper_list(at, (size_t)(end - at), images);

		if (!size)
			return false;
		at += size;
	}
	return true;
}

static void section_list_runtime(Elf *elf, Elf_Data *data, size_t strings)
{
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(data, i, &entry); i++) {
		const char *name = entry.d_tag == DT_NEEDED ?
					   elf_strptr(elf, strings, entry.d_un.d_val) :
					   NULL;

		if (name && !strncmp(name, RUNTIME_SONAME, strlen(RUNTIME_SONAME)))
			printf("  Linked to %s, which Offramp %s\n", name,
			       cli_has_library(name) ? "replaces" : "does not replace");
	}
}

/* Returns why not, or NULL. */
static const char *elf_list(Elf *elf, const char *path)
{
	size_t names;
	int images = 0;

	if (elf_kind(elf) != ELF_K_ELF)
		return "not an ELF file; name the program itself, not a script that starts it";
	if (elf_getshdrstrndx(elf, &names) || !elf_nextscn(elf, NULL))
		return "its section headers are missing; is the file complete?";
	printf("Program %s\n", path);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		Elf_Data *data = elf_getdata(section, NULL);
		GElf_Shdr header;

		if (!data || !gelf_getshdr(section, &header))
			return elf_errmsg(-1);

		const char *name = elf_strptr(elf, names, header.sh_name);

		if (header.sh_type == SHT_DYNAMIC)
			section_list_runtime(elf, data, header.sh_link);
		if (name && data->d_buf && !strncmp(name, IMAGE_SECTION, strlen(IMAGE_SECTION)) &&
		    !section_list_images(data, &images))
			return "a device image is damaged";
	}
	if (!images)
		printf("  No device images. Compile with -fopenmp-targets= or --offload-arch=, or name"
		       " the library that offloads.\n");
	return NULL;
}

bool images_list(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK);
	const char *fault;
	struct stat status;
	Elf *elf = NULL;

	elf_version(EV_CURRENT);
	if (fd < 0 || fstat(fd, &status))
		fault = strerror(errno);
	else if (!S_ISREG(status.st_mode))
		fault = "not a regular file";
	else if (!(elf = elf_begin(fd, ELF_C_READ_MMAP, NULL)))
		fault = elf_errmsg(-1);
	else
		fault = elf_list(elf, path);
	if (fault)
		message_print("%s: %s", path, fault);
	elf_end(elf);
	if (fd >= 0)
		close(fd);
	return !fault;
}
