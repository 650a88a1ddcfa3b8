/*
 * member_set.c
 *		Adding to and merging sets of hashes.
 */
#include "sketch/hll/member_set.h"

/* With more coupons than this, the slots would be larger than the registers. */
constexpr uint32_t MAX_SPARSE_COUPONS = 384;

static void
insert_into_slots(MemberSet *set, uint64_t hash)
{
	uint32_t mask = set->slot_count - 1;

	/* The size is mixed in, or copying a set in slot order would make long clusters. */
	uint32_t slot =
		(uint32_t) (((hash ^ hash >> 32) + mask) * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;

	while (set->slots[slot] != 0 && set->slots[slot] != hash)
		slot = (slot + 1) & mask;
	set->count += set->slots[slot] == 0;
	set->slots[slot] = hash;
}

static void
grow_slots(MemberSet *set, SetMemory *memory)
{
	MemberSet old = *set;

	set->slot_count = old.slot_count ? 4 * old.slot_count : 2;
	set->slots = memset(sketch_alloc(memory->pool, set->slot_count * sizeof(uint64_t)), 0,
						set->slot_count * sizeof(uint64_t));
	set->count = 0;
	memory->size_bytes += set->slot_count * sizeof(uint64_t);
	for (uint32_t i = 0; i < old.slot_count; i++)
		if (old.slots[i] != 0)
			insert_into_slots(set, old.slots[i]);
	member_set_clear(&old, memory);
}

static void
insert_hash(MemberSet *set, SetMemory *memory, uint64_t hash)
{
	if (4 * (set->count + 1) > 3 * set->slot_count)
		grow_slots(set, memory);
	insert_into_slots(set, hash);
	if (set->count > (set->is_approximate ? MAX_SPARSE_COUPONS : MAX_EXACT_MEMBERS))
		member_set_make_dense(set, memory);
}

/* Free the set's memory, and make it empty and exact. */
void
member_set_clear(MemberSet *set, SetMemory *memory)
{
	if (set->slots)
		sketch_free(set->slots);
	if (set->registers)
		sketch_free(set->registers);
	memory->size_bytes -=
		set->slot_count * sizeof(uint64_t) + (set->registers ? HLL_REGISTER_COUNT : 0);
	*set = (MemberSet){};
}

/* Replace the contents of "set" by "replacement" with those contents added, as coupons. */
static void
convert_set(MemberSet *set, SetMemory *memory, MemberSet replacement)
{
	member_set_merge_sample(&replacement, memory, set, 0);
	member_set_clear(set, memory);
	*set = replacement;
}

/* Convert the set to registers, and return them. */
uint8_t *
member_set_make_dense(MemberSet *set, SetMemory *memory)
{
	if (set->registers == nullptr)
	{
		uint8_t *registers =
			memset(sketch_alloc(memory->pool, HLL_REGISTER_COUNT), 0, HLL_REGISTER_COUNT);

		memory->size_bytes += HLL_REGISTER_COUNT;
		convert_set(set, memory, (MemberSet){.registers = registers, .is_approximate = true});
	}
	return set->registers;
}

/* Raise a register to "rank", from 1 to HLL_MAX_RANK.  The set becomes approximate. */
void
member_set_add_coupon(MemberSet *set, SetMemory *memory, uint32_t index, int rank)
{
	SKETCH_ASSERT(index < HLL_REGISTER_COUNT && rank >= 1 && rank <= HLL_MAX_RANK);
	if (!set->is_approximate)
		convert_set(set, memory, (MemberSet){.is_approximate = true});
	if (set->registers == nullptr)
		insert_hash(set, memory,
					(uint64_t) index << (64 - HLL_INDEX_BITS) |
						UINT64_C(1) << (64 - HLL_INDEX_BITS - rank));
	else if (set->registers[index] < rank)
		set->registers[index] = (uint8_t) rank;
}

/* Add a hash.  0 stands for 1, since it marks an empty slot. */
void
member_set_add(MemberSet *set, SetMemory *memory, uint64_t hash)
{
	if (set->is_approximate)
		member_set_add_coupon(set, memory, get_register_index(hash), get_hash_rank(hash));
	else
		insert_hash(set, memory, hash + (hash == 0));
}

/* Add, as coupons, the hashes of "other" whose rank exceeds "level": a sample of 1 in 2^level. */
void
member_set_merge_sample(MemberSet *set, SetMemory *memory, const MemberSet *other, int level)
{
	for (CouponIterator coupon = {.set = other}; read_next_coupon(&coupon);)
		if (coupon.rank > level)
			member_set_add_coupon(set, memory, coupon.index, coupon.rank);
}

/* Add all of "other", which is another set. */
void
member_set_merge(MemberSet *set, SetMemory *memory, const MemberSet *other)
{
	if (other->registers)
	{
		uint8_t *restrict to = member_set_make_dense(set, memory);
		const uint8_t *restrict from = other->registers;

		for (uint32_t i = 0; i < HLL_REGISTER_COUNT; i++)
			to[i] = to[i] > from[i] ? to[i] : from[i];
	}
	else if (other->is_approximate)
		member_set_merge_sample(set, memory, other, 0);
	else
		for (uint32_t i = 0; i < other->slot_count; i++)
			if (other->slots[i] != 0)
				member_set_add(set, memory, other->slots[i]);
}
