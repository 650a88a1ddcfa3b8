/*
 * harness.c
 *		An implementation of sketch/platform.h without a server, and shared test utilities.
 */
#include "harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Precedes each allocation, and links it into a circular list. */
typedef struct AllocationHeader
{
	struct AllocationHeader *previous;
	struct AllocationHeader *next;
	size_t size;
} AllocationHeader;

jmp_buf *error_handler;
SketchErrorCode last_error_code;

static AllocationHeader blocks = {&blocks, &blocks, 0};
static size_t live_bytes;
static const char *current_test = "";
static uint64_t seed;
static uint64_t random_state;

/* Allocate "size" bytes, filled with 0xA5 to expose uninitialized reads.  Ignores "pool". */
void *
sketch_alloc(void *pool, size_t size)
{
	AllocationHeader *block = malloc(sizeof(AllocationHeader) + size);

	CHECK(block != nullptr);
	*block = (AllocationHeader){&blocks, blocks.next, size};
	blocks.next->previous = block;
	blocks.next = block;
	live_bytes += size;
	return memset(block + 1, 0xA5, size);
}

/* Free a result of sketch_alloc(). */
void
sketch_free(void *pointer)
{
	AllocationHeader *block = (AllocationHeader *) pointer - 1;

	block->previous->next = block->next;
	block->next->previous = block->previous;
	live_bytes -= block->size;
	free(block);
}

/* Return the total size of all live allocations. */
size_t
get_allocated_bytes(void)
{
	return live_bytes;
}

/* Free every live allocation, as a memory context reset would. */
void
free_all_allocations(void)
{
	for (AllocationHeader *block = blocks.next, *next; block != &blocks; block = next)
	{
		next = block->next;
		sketch_free(block + 1);
	}
}

/* Set last_error_code, clear error_handler and jump to it.  Fails the test if there is none. */
void
raise_sketch_error(SketchErrorCode error_code, const char *detail)
{
	jmp_buf *handler = error_handler;

	if (handler == nullptr)
		report_check_failure(detail ? detail : "unexpected sketch error", __FILE__, __LINE__);
	error_handler = nullptr;
	last_error_code = error_code;
	longjmp(*handler, 1);
}

/* Print the failed condition with the test's name and seed, and abort. */
void
report_check_failure(const char *condition, const char *file, int line)
{
	printf("not ok %s (seed %" PRIu64 "): %s:%d: %s\n", current_test, seed, file, line, condition);
	(void) fflush(stdout);
	abort();
}

/* Return the integer in the environment variable "name", or 1 if it is unset. */
static uint64_t
get_env_setting(const char *name)
{
	const char *value = getenv(name);

	return value ? strtoull(value, nullptr, 10) : 1;
}

/* Return "cases" times TOPK_TEST_SCALE. */
int
scale_case_count(int cases)
{
	return cases * (int) get_env_setting("TOPK_TEST_SCALE");
}

/* Seed the generator from TOPK_TEST_SEED, run "test", and check that it leaked nothing. */
void
run_test(const char *name, void (*test)(void))
{
	current_test = name;
	random_state = seed = get_env_setting("TOPK_TEST_SEED");
	test();
	CHECK(blocks.next == &blocks);
	printf("ok %s\n", name);
}

/* Return the next output of SplitMix64. */
uint64_t
draw_random_word(void)
{
	uint64_t word = random_state += UINT64_C(0x9E3779B97F4A7C15);

	word = (word ^ word >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
	word = (word ^ word >> 27) * UINT64_C(0x94D049BB133111EB);
	return word ^ word >> 31;
}

/* Return a random integer in [0, limit). */
uint32_t
draw_random_below(uint32_t limit)
{
	return (uint32_t) (draw_random_word() % limit);
}
