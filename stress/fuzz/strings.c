/* SPDX-License-Identifier: Apache-2.0 */
/* Source locations and the values of settings. */
#include <inttypes.h>

#include "base/settings.h"
#include "base/source.h"
#include "input.h"

static void field_check(struct source_text field, bool known, const char *text)
{
	EXPECT(field.length >= 0);
	if (known)
		EXPECT(field.start >= text && field.start + field.length <= text + strlen(text));
	else
		EXPECT(field.length == 7 && !memcmp(field.start, "unknown", 7));
}

static void source_check(bool (*parse)(const char *, struct source *), const char *text)
{
	struct source source;
	bool known = parse(text, &source);

	field_check(source.file, known, text);
	field_check(source.name, known, text);
}

/* A value that is accepted is within its bounds, and whether it is accepted depends on no more. */
static void number_check(const char *text, uint64_t min, uint64_t max)
{
	uint64_t unbounded, value;
	bool is_number = !setting_parse_number(text, 0, UINT64_MAX, &unbounded);
	char printed[32];

	if (setting_parse_number(text, min, max, &value)) {
		EXPECT(!is_number || unbounded < min || unbounded > max);
		return;
	}
	EXPECT(is_number && min <= value && value <= max);
	EXPECT(value == unbounded || setting_is(text, "-1"));
	snprintf(printed, sizeof(printed), " %#" PRIX64 " ", value);
	EXPECT(!setting_parse_number(printed, min, max, &unbounded) && unbounded == value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	bool flag;

	source_check(source_parse_position, text);
	source_check(source_parse_variable, text);
	number_check(text, 0, UINT64_MAX);
	number_check(text, 16, 1 << 20);
	setting_parse_flag(text, &flag);
	free(text);
	return 0;
}
