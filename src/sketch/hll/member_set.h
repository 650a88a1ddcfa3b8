/*
 * member_set.h
 *		A set of hashes that is exact while it is small, and then a HyperLogLog.
 *
 * The top HLL_INDEX_BITS of a hash select a register.  Its rank is 1 plus the number of zero bits
 * that follow.  A coupon is a hash with all bits after the first 1 cleared, so it holds only these.
 */
#ifndef TOPK_MEMBER_SET_H
#define TOPK_MEMBER_SET_H

#include "sketch/platform.h"
#include "sketch/summary.h"

constexpr int HLL_INDEX_BITS = 12;
constexpr uint32_t HLL_REGISTER_COUNT = 1 << HLL_INDEX_BITS;
constexpr int HLL_MAX_RANK = 48;

/* An exact set with more hashes than this becomes a HyperLogLog. */
constexpr uint32_t MAX_EXACT_MEMBERS = 4096;

/* All zeros is the empty, exact set. */
typedef struct MemberSet
{
	uint64_t *slots;	/* open addressing; 0 is an empty slot */
	uint8_t *registers; /* if not null, it replaces the slots */
	uint32_t slot_count;
	uint32_t count;		 /* of used slots */
	bool is_approximate; /* the slots hold coupons */
} MemberSet;

/* Where sets allocate, and how much they hold. */
typedef struct SetMemory
{
	void *pool;
	size_t size_bytes;
} SetMemory;

extern void member_set_add(MemberSet *set, SetMemory *memory, uint64_t hash);
extern void member_set_add_coupon(MemberSet *set, SetMemory *memory, uint32_t index, int rank);
extern uint8_t *member_set_make_dense(MemberSet *set, SetMemory *memory);
extern void member_set_merge(MemberSet *set, SetMemory *memory, const MemberSet *other);
extern void member_set_merge_sample(MemberSet *set, SetMemory *memory, const MemberSet *other,
									int level);
extern void member_set_clear(MemberSet *set, SetMemory *memory);
extern Bounds estimate_members(const MemberSet *known, const MemberSet *sampled, int level);

extern size_t member_set_get_encoded_size(const MemberSet *set);
extern char *member_set_encode(const MemberSet *set, void *pool, char *out);
extern void member_set_merge_encoded(MemberSet *set, SetMemory *memory, const char **cursor,
									 const char *end);

static inline uint32_t
get_register_index(uint64_t hash)
{
	return (uint32_t) (hash >> (64 - HLL_INDEX_BITS));
}

static inline int
get_hash_rank(uint64_t hash)
{
	return 1 + __builtin_clzll(hash << HLL_INDEX_BITS | UINT64_C(1) << (64 - HLL_MAX_RANK));
}

static inline bool
is_member_set_empty(const MemberSet *set)
{
	return set->count == 0 && set->registers == nullptr;
}

/* Iterates over the hashes or coupons of a set without registers, or over its nonzero registers. */
typedef struct CouponIterator
{
	const MemberSet *set;
	uint32_t position;
	uint32_t index; /* of the current coupon */
	int rank;
} CouponIterator;

static inline bool
read_next_coupon(CouponIterator *iterator)
{
	const MemberSet *set = iterator->set;

	while (set->registers && iterator->position < HLL_REGISTER_COUNT)
	{
		iterator->index = iterator->position++;
		iterator->rank = set->registers[iterator->index];
		if (iterator->rank > 0)
			return true;
	}
	while (iterator->position < set->slot_count)
	{
		uint64_t hash = set->slots[iterator->position++];

		if (hash == 0)
			continue;
		iterator->index = get_register_index(hash);
		iterator->rank = get_hash_rank(hash);
		return true;
	}
	return false;
}

#endif
