/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Map argument lists, mapper components and strided sections. Each construct must run or be refused
 * with a message, and whatever it leaves mapped must be removable.
 *
 * No runtime can tell whether a plausible range is really there, so plausible ones lie in the
 * arena.
 */
#include "hooks.h"
#include "input.h"
#include "inspect.h"
#include "program.h"

#define MOST 8 /* arguments, and constructs */
#define REACH 256 /* of any range that can be mapped */
#define RECORDS 20

static char arena[8192] __attribute__((aligned(4096)));
static struct input input;
static int device;

static struct {
	void *bases[MOST], *begins[MOST], *names[MOST], *mappers[MOST];
	int64_t sizes[MOST], types[MOST];
	uint64_t records[MOST][RECORDS][3];
} list;

static void *address_read(void)
{
	static const uintptr_t absurd[] = { 0, UINTPTR_MAX, UINTPTR_MAX - 64, UINT64_C(1) << 63 };
	unsigned int choice = input_byte(&input);

	return choice < 252 ? arena + choice % (REACH / 2) : (void *)absurd[choice - 252];
}

static int64_t size_read(void)
{
	static const int64_t absurd[] = {
		-1, -64, INT64_MIN, INT64_MAX, INT64_C(1) << 57, 0, 0, 8
	};
	unsigned int choice = input_byte(&input);

	return choice < 248 ? choice % (REACH / 2) : absurd[choice - 248];
}

static int64_t type_read(void)
{
	uint64_t type = input_bytes(&input, 2), parent = input_byte(&input);

	return (int64_t)(type | (parent < 240 ? parent % MOST : parent << 8) << 48);
}

static void mapper_scripted(void *handle, void *base, void *begin, int64_t size, int64_t type,
			    const char *name)
{
	for (unsigned int count = input_byte(&input) % MOST; count; count--) {
		if (input_byte(&input) % 2) {
			base = address_read();
			begin = address_read();
			size = size_read();
			type = type_read();
		}
		__tgt_push_mapper_component(handle, base, begin, size, type, name);
	}
}

static void records_read(int i)
{
	int count = (int)input_byte(&input) % (RECORDS + 1);

	memset(list.records[i], 0, sizeof(list.records[i]));
	for (int record = 0; record < count; record++)
		for (int field = 0; field < 3; field++)
			list.records[i][record][field] = (uint64_t)size_read();
	list.begins[i] = list.records[i];
	list.types[i] |= TYPE_NON_CONTIGUOUS;
}

static void argument_read(int i)
{
	static const char *const names[] = { NULL, ";a[0:n];f.c;1;2;;", ";f.f90;a;1;2;;", ";;;" };
	unsigned int extra = input_byte(&input);

	list.bases[i] = address_read();
	list.begins[i] = extra & 1 ? list.bases[i] : address_read();
	list.sizes[i] = size_read();
	list.types[i] = type_read();
	list.names[i] = (void *)names[extra >> 6];
	list.mappers[i] = (extra & 6) == 6 ? (void *)mapper_scripted : NULL;
	if ((extra & 0x38) == 0x38)
		records_read(i);
}

static void kernel_idle(struct callback *callback, void **words)
{
	(void)callback;
	(void)words;
}

static void target_run(uint32_t count, void **mappers)
{
	static const uint32_t versions[] = { 3, 3, 3, 1, 2, 4, 5, 0, 6, UINT32_MAX };
	static struct callback idle = { kernel_idle };
	struct tgt_kernel kernel = { INPUT_PICK(&input, versions),
				     count,
				     list.bases,
				     list.begins,
				     list.sizes,
				     list.types,
				     list.names,
				     .mappers = mappers };

	list.bases[0] = list.begins[0] = &idle;
	list.types[0] = TYPE_LITERAL | TYPE_PARAMETER;
	EXPECT(!__tgt_target_kernel(NULL, device, -1, 0, &program_kernel, &kernel));
}

static CALLS_RUNTIME void construct_read_and_run(void *unused)
{
	static tgt_data_fn *const routines[] = { __tgt_target_data_begin_mapper,
						 __tgt_target_data_end_mapper,
						 __tgt_target_data_update_mapper, NULL };
	static const int32_t absurd[] = { -1, INT32_MIN, 65536, INT32_MAX };
	tgt_data_fn *routine = INPUT_PICK(&input, routines);
	unsigned int choice = input_byte(&input);
	int32_t count = choice < 252 ? 1 + (int32_t)choice % MOST : absurd[choice - 252];
	void **mappers;
	int read;

	(void)unused;
	for (read = 0; read < count && read < MOST; read++)
		argument_read(read);
	mappers = mappers_if_any(list.mappers, read);
	if (routine)
		routine(NULL, device, count, list.bases, list.begins, list.sizes, list.types,
			list.names, mappers);
	else
		target_run((uint32_t)count, mappers);
}

static void mapping_remove(void *begin)
{
	int64_t size = 1, hold = TYPE_HOLD, remove = TYPE_DELETE;

	for (uint64_t holds = mapping_inspect(device, begin).hold; holds; holds--)
		__tgt_target_data_end_mapper(NULL, device, 1, &begin, &begin, &size, &hold, NULL,
					     NULL);
	__tgt_target_data_end_mapper(NULL, device, 1, &begin, &begin, &size, &remove, NULL, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!omp_get_num_devices()) {
		delays_enable(false);
		program_register(STYLE_22);
	}
	input = (struct input){ data, data + size };
	device = (int)input_byte(&input) % DEVICES;
	memset(arena, 0, REACH);
	for (int i = 0; i < MOST && input.at < input.end; i++)
		program_survives(construct_read_and_run, NULL);
	for (char *at = arena; at < arena + REACH; at++)
		if (omp_target_is_present(at, device))
			mapping_remove(at);
	program_expect_empty();
	return 0;
}
