/*
 * hash.h
 *		The hash function for items.
 *
 * Stored sketches depend on it, so it is part of the format: XXH3, 64 bits,
 * with no seed.
 */
#ifndef TOPK_HASH_H
#define TOPK_HASH_H

#include <stddef.h>
#include <stdint.h>

/*
 * xxHash 0.8.1 calls always_inline functions through pointers, which GCC rejects if constant
 * propagation resolves them late.  The flatten attributes below take the place of its hints.
 */
#define XXH_NO_INLINE_HINTS 1
#define XXH_INLINE_ALL
#include <xxhash.h>

#if XXH_VERSION_NUMBER < 800
#error "topk_window needs xxHash 0.8.0 or later: XXH3 returns different hashes in older versions"
#endif

/* hash_item() for length <= 16. */
static inline __attribute__((flatten)) uint64_t
hash_short_item(const char *item, size_t length)
{
	if (length > 16)
		__builtin_unreachable();
	return XXH3_64bits(item, length);
}

/* hash_item() for length > 16. */
[[gnu::flatten, gnu::noinline, maybe_unused]] static uint64_t
hash_long_item(const char *item, size_t length)
{
	if (length <= 16)
		__builtin_unreachable();
	return XXH3_64bits(item, length);
}

/*
 * Return the hash of an item.  Both branches compute the same function; the first lets the compiler
 * drop XXH3's code for long inputs, and inline the rest.
 */
static inline __attribute__((always_inline)) uint64_t
hash_item(const char *item, size_t length)
{
	return length <= 16 ? hash_short_item(item, length) : hash_long_item(item, length);
}

#endif
