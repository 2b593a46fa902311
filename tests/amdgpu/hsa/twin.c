/* SPDX-License-Identifier: Apache-2.0 */
/* Finding a code object's x86_64 twin, and running its constructors and destructors. */
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "image.h"

/* The start of each offload binary in a program's .llvm.offloading section. */
struct wrapper {
	uint32_t magic, version;
	uint64_t size, entry_offset, entry_size;
};

struct wrapper_entry {
	uint16_t image_kind, offload_kind;
	uint32_t flags;
	uint64_t string_offset, string_count, image_offset, image_size;
};

#define WRAPPER_MAGIC 0xad10ff10

struct search {
	const void *code;
	size_t size;
	struct image *twin;
};

static bool section_search(const struct search *search, const char *bytes, size_t size)
{
	const char *twin = NULL;
	size_t twin_size = 0;
	bool has_code = false;

	for (size_t at = 0; at + sizeof(struct wrapper) <= size;) {
		const struct wrapper *wrapper = (const void *)(bytes + at);

		if (wrapper->magic != WRAPPER_MAGIC) {
			at += _Alignof(struct wrapper);
			continue;
		}
		const struct wrapper_entry *entry =
			(const void *)(bytes + at + wrapper->entry_offset);
		const char *image = bytes + at + entry->image_offset;

		if (((const Elf64_Ehdr *)image)->e_machine == EM_X86_64) {
			twin = image;
			twin_size = entry->image_size;
		}
		has_code |= entry->image_size == search->size &&
			    !memcmp(image, search->code, search->size);
		at += wrapper->size;
	}
	return has_code && twin && image_open(search->twin, twin, twin_size);
}

static bool file_search(const struct search *search, Elf *elf)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    !strcmp(elf_strptr(elf, names, header.sh_name), ".llvm.offloading"))
			return section_search(search, elf_rawdata(section, NULL)->d_buf,
					      header.sh_size);
	return false;
}

static int object_search(struct dl_phdr_info *object, size_t size, void *search)
{
	int fd = open(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe",
		      O_RDONLY | O_CLOEXEC);

	(void)size;
	if (fd < 0)
		return 0;
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool found = file_search(search, elf);

	elf_end(elf);
	close(fd);
	return found;
}

void twin_open(struct image *twin, const void *code, size_t size)
{
	dl_iterate_phdr(object_search, &(struct search){ code, size, twin });
}

/* Takes the mutex only to read the section's header: libelf is not thread-safe. */
static void (**twin_array(const struct image *twin, uint32_t type, size_t *count))(void)
{
	MACHINE_GUARD();
	GElf_Shdr header;

	*count = 0;
	if (!gelf_getshdr(image_section(twin, NULL, type), &header))
		return NULL;
	*count = header.sh_size / sizeof(void *);
	return (void (**)(void))(twin->block->address + header.sh_addr);
}

void twin_construct(struct executable *executable)
{
	size_t count;
	void (**functions)(void) = twin_array(&executable->twin, SHT_INIT_ARRAY, &count);

	for (size_t i = 0; i < count; i++)
		words_call((void *)functions[i], NULL, 0);
}

void twin_destruct(struct executable *executable)
{
	size_t count;
	void (**functions)(void) = twin_array(&executable->twin, SHT_FINI_ARRAY, &count);

	while (executable->destructors) {
		struct destructor *destructor = executable->destructors;

		executable->destructors = destructor->next;
		words_call((void *)destructor->function,
			   &(uint64_t){ (uintptr_t)destructor->object }, 1);
		free(destructor);
	}
	while (count--)
		words_call((void *)functions[count], NULL, 0);
}

#define REGISTER_WORDS 6

/* The caller pops stack arguments, so a function may be given more than it takes. */
struct stack_words {
	uint64_t words[MAX_KERNARG / 8];
};

#ifdef __clang__
__attribute__((no_sanitize("function")))
#endif
void words_call(void *function, const uint64_t *words, size_t count)
{
	typedef void callee(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
			    struct stack_words);
	uint64_t first[REGISTER_WORDS] = { 0 };
	struct stack_words rest = { 0 };

	for (size_t i = 0; i < count; i++)
		*(i < REGISTER_WORDS ? &first[i] : &rest.words[i - REGISTER_WORDS]) = words[i];
	((callee *)function)(first[0], first[1], first[2], first[3], first[4], first[5], rest);
}
