/*
 * distinct_fuzz.c
 *		Any input must be rejected, or be a distinct count that round-trips and is safe to use.
 */
#include "harness.h"
#include "sketch/distinct.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
check_copy(void *copy, const char *item, uint32_t length, Bounds bounds)
{
	Bounds copied = distinct_estimate(copy, item, length);

	CHECK(bounds.min >= 0 && bounds.min <= bounds.count && bounds.count <= bounds.max);
	CHECK(copied.count >= bounds.min && copied.count <= bounds.max);
}

static void
exercise_sketch(DistinctSketch *sketch)
{
	DistinctSketch *copy = distinct_create(nullptr, 1, 10000);
	size_t size;
	char *bytes = distinct_encode(sketch, 10000, nullptr, 0, &size);

	distinct_merge_encoded(copy, bytes, size);
	distinct_merge(copy, sketch);
	distinct_visit(sketch, check_copy, copy);
	distinct_add(copy, "", 0, size);
	bytes = distinct_encode(copy, 1, nullptr, 0, &size);
	distinct_merge_encoded(sketch, bytes, size);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	DistinctSketch *sketch = distinct_create(nullptr, 1, 10000);
	jmp_buf jump;

	error_handler = &jump;
	if (setjmp(jump) == 0)
	{
		distinct_merge_encoded(sketch, (const char *) data, size);
		error_handler = nullptr;
		exercise_sketch(sketch);
	}
	else
		CHECK(last_error_code == SKETCH_CORRUPT);
	error_handler = nullptr;
	free_all_allocations();
	return 0;
}
