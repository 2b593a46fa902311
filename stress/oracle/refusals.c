/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Bad input and input past the limits: each gets a message that names the cause, and maps nothing.
 */
#include "hooks.h"
#include "program.h"
#include "stress.h"

#define MOST_HOLDS 8191

struct argument {
	void *begin;
	int64_t size, type;
	void *mapper;
	int32_t count; /* how many the list is said to have, if not 1 */
};

static void argument_enter(void *context)
{
	struct argument *argument = context;
	void *base = argument->begin, *name = ";x;stress.c;1;2;;";

	__tgt_target_data_begin_mapper(NULL, DEVICE_DIRECT, argument->count ?: 1, &base,
				       &argument->begin, &argument->size, &argument->type, &name,
				       &argument->mapper);
}

static void refusal_expect(void (*action)(void *), void *context, const char *cause)
{
	if (program_survives(action, context))
		FAIL("nothing said \"%s\"", cause);
	if (!strstr(program_messages(), cause))
		FAIL("\"%s\" does not say \"%s\"", program_messages(), cause);
}

/* What clang makes of a mapper that names a pointer to its own type, if the data is a ring. */
static void mapper_circling(void *handle, void *base, void *begin, int64_t size, int64_t type,
			    const char *name)
{
	/* With small frames, ThreadSanitizer's own stack would run out before the real one. */
	volatile char frame[512] = { 0 };

	if (__tgt_mapper_num_components(handle) == INT64_MAX || frame[size])
		return;
	__tgt_push_mapper_component(handle, base, begin, size, type, name);
	mapper_circling(handle, base, begin, size, type, name);
	__tgt_push_mapper_component(handle, base, begin, size, type, name);
}

static void bad_arguments(void)
{
	struct {
		struct argument argument;
		const char *cause;
	} table[] = {
		{ { world, -8, .type = TYPE_TO }, "'x' at" },
		{ { world, -8, .type = TYPE_TO }, "negative" },
		{ { world, INT64_MAX, .type = TYPE_TO }, "past the end of the address space" },
		{ { (void *)(UINTPTR_MAX - 7), 16, .type = TYPE_TO }, "past the end" },
		{ { (void *)4096, INT64_C(1) << 30, .type = 0 }, "out of memory" },
		{ { world, 8, .type = TYPE_MEMBER_OF(1) }, "argument that does not exist" },
		{ { world, 8, .type = TYPE_MEMBER_OF(65534) }, "argument that does not exist" },
		{ { NULL, 8, .type = TYPE_PTR_AND_OBJ }, "no valid address" },
		{ { world, 4097, .type = TYPE_ATTACH | TYPE_ALWAYS }, "8 to 4096 bytes" },
		{ { world, 8, .type = TYPE_NON_CONTIGUOUS }, "strided" },
		{ { world, 8, .count = -1 }, "arguments" },
		{ { world, 8, .count = 65536 }, "arguments" },
		{ { world, 8, TYPE_TO, .mapper = (void *)mapper_circling },
		  "point back to itself" },
	};

	program_register(STYLE_22);
	for (size_t i = 0; i < COUNT(table); i++) {
		refusal_expect(argument_enter, &table[i].argument, table[i].cause);
		program_expect_empty();
	}
}

static void strided_update(void *base)
{
	uint64_t records[2][3] = { { 0, 2, 16 }, { 0, 1, 8 } };
	int64_t size = 2, type = TYPE_TO | TYPE_PTR_AND_OBJ | TYPE_NON_CONTIGUOUS;

	__tgt_target_data_update_mapper(NULL, DEVICE_DIRECT, 1, &base, &(void *){ records }, &size,
					&type, NULL, NULL);
}

static void bad_section(void)
{
	program_register(STYLE_22);
	refusal_expect(strided_update, (void *)UINTPTR_MAX, "no valid address");
}

static void kernel_launch(void *version)
{
	struct tgt_kernel kernel = { .version = *(uint32_t *)version };

	__tgt_target_kernel(NULL, DEVICE_DIRECT, -1, 0, &program_kernel, &kernel);
}

static void descriptor_register(void *descriptor)
{
	__tgt_register_lib(descriptor);
}

static void unknown_versions(void)
{
	static const struct tgt_entry_20 entries[] = { { 0, 1, 1, .name = "kernel" },
						       { 0, 2, 1, .name = "kernel" } };
	static const struct tgt_entry_20 future[4] = { { 0, 2, 1, .name = "kernel" } };

	program_register(STYLE_22);
	refusal_expect(kernel_launch, &(uint32_t){ 0 }, "version 0 is unknown");
	refusal_expect(kernel_launch, &(uint32_t){ 6 }, "version 6 is unknown");
	for (int first = 0; first < 2; first++)
		refusal_expect(descriptor_register,
			       &(struct tgt_descriptor){ 0, NULL, entries + first, entries + 2 },
			       "unknown");
	/* Four of these are as long as seven of clang 19's. */
	refusal_expect(descriptor_register, &(struct tgt_descriptor){ 0, NULL, future, future + 4 },
		       "unknown version");
}

/* The count that would overflow is refused, and those before it can all be given back. */
static void hold_overflow(void)
{
	struct argument held = { world, 8, .type = TYPE_HOLD };

	delays_enable(false);
	program_register(STYLE_22);
	for (int i = 0; i < MOST_HOLDS; i++)
		argument_enter(&held);
	refusal_expect(argument_enter, &held, "overflows");
	for (int i = 0; i < MOST_HOLDS; i++) {
		EXPECT(omp_target_is_present(world, DEVICE_DIRECT));
		section_run(DEVICE_DIRECT, EXIT_DATA, 0, 1, HOLD);
	}
	program_expect_empty();
}

int main(int argc, char **argv)
{
	static const struct stress_case cases[] = {
		{ "bad_arguments", .once = bad_arguments },
		{ "bad_section", .once = bad_section },
		{ "unknown_versions", .once = unknown_versions },
		{ "hold_overflow", .once = hold_overflow },
	};

	return stress_main(cases, COUNT(cases), argc > 1 ? argv[1] : NULL);
}
