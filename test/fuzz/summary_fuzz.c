/*
 * summary_fuzz.c
 *		Any input must be rejected, or be a summary that round-trips and is safe to use.
 */
#include "harness.h"
#include "sketch/summary_format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool
is_valid(const char *bytes, size_t size)
{
	SummaryReader reader;
	bool more = summary_reader_open(&reader, bytes, size);

	while (more)
		more = summary_reader_next(&reader);
	return reader.problem == nullptr;
}

/*
 * Decoding with enough capacity is lossless and the encoding is canonical, so the bytes must match.
 */
static void
check_round_trip(const char *bytes, size_t size)
{
	SummaryHeader header = summary_get_header(bytes, size);
	Summary *summary = summary_create(nullptr, ITEM_NONE, header.k, header.entries);
	size_t copy_size;

	summary_merge_encoded(summary, bytes, size);

	const char *copy = summary_encode(summary, header.entries, nullptr, 0, &copy_size);

	CHECK(copy_size == size && memcmp(copy, bytes, size) == 0);
}

static void
exercise_summary(const char *bytes, size_t size)
{
	Summary *summary = summary_create(nullptr, ITEM_NONE, 2, 4);
	RankedItem rows[3];

	summary_merge_encoded(summary, bytes, size);
	summary_merge_encoded(summary, bytes, size);
	summary_rank(summary, 3, rows);
	summary_estimate_encoded(bytes, size, "a", 1);
	bytes = summary_encode(summary, 3, nullptr, 0, &size);
	CHECK(is_valid(bytes, size));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *bytes = (const char *) data;
	const bool valid = is_valid(bytes, size);
	jmp_buf jump;

	error_handler = &jump;
	if (setjmp(jump) == 0)
	{
		if (valid)
			check_round_trip(bytes, size);
		exercise_summary(bytes, size);
		CHECK(valid);
	}
	else
		CHECK(!valid || last_error_code == SKETCH_OVERFLOW);
	error_handler = nullptr;
	free_all_allocations();
	return 0;
}
