/*
 * platform.h
 *		The allocator, error reporting and assertions that the sketch core depends on.
 *
 * src/sketch includes no server header, so that it can be tested and fuzzed alone.  The functions
 * declared here are defined by common/sketch_platform.c and by test/unit/harness.c.
 */
#ifndef TOPK_PLATFORM_H
#define TOPK_PLATFORM_H

#include <assert.h>
#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>

/* Like the server's Assert(): "condition" is evaluated only if USE_ASSERT_CHECKING is defined. */
#ifdef USE_ASSERT_CHECKING
#define SKETCH_ASSERT(condition) assert(condition)
#else
#define SKETCH_ASSERT(condition) ((void) 0)
#endif

typedef enum SketchErrorCode
{
	SKETCH_OVERFLOW, /* a count left the range of int64_t */
	SKETCH_CORRUPT,	 /* encoded bytes are not a valid value */
	SKETCH_NEGATIVE, /* a conservative cms was given a negative weight */
	SKETCH_TOO_LONG	 /* an item exceeds TOPK_MAX_ITEM_BYTES */
} SketchErrorCode;

/* "pool" is opaque to the core; in the server it is a MemoryContext.  Never returns nullptr. */
extern void *sketch_alloc(void *pool, size_t size);
extern void sketch_free(void *pointer);
[[noreturn]] extern void raise_sketch_error(SketchErrorCode error_code, const char *detail);

/* The result is unsigned so that INT64_MIN has one. */
static inline uint64_t
get_absolute_value(int64_t value)
{
	return value < 0 ? 0 - (uint64_t) value : (uint64_t) value;
}

/* Return a + b, or raise SKETCH_OVERFLOW. */
static inline int64_t
checked_add(int64_t a, int64_t b)
{
	int64_t sum;

	if (ckd_add(&sum, a, b))
		raise_sketch_error(SKETCH_OVERFLOW, nullptr);
	return sum;
}

/* Return a - b, or raise SKETCH_OVERFLOW. */
static inline int64_t
checked_subtract(int64_t a, int64_t b)
{
	int64_t difference;

	if (ckd_sub(&difference, a, b))
		raise_sketch_error(SKETCH_OVERFLOW, nullptr);
	return difference;
}

#endif
