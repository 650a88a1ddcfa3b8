/*
 * member_format.c
 *		The encoding of a set of hashes, as specified in docs/format.md.
 */
#include "sketch/hll/member_set.h"
#include "sketch/sort.h"
#include "sketch/varint.h"

/* The low bits of a set's header. */
typedef enum SetForm
{
	FORM_EXACT,
	FORM_SPARSE,
	FORM_DENSE,
	FORM_BITS = 2
} SetForm;

constexpr uint32_t DENSE_BYTES = HLL_REGISTER_COUNT / 2;

/* A register with this offset from the base has its rank in a byte after the nibbles. */
constexpr int ESCAPE_NIBBLE = 15;

/* A sparse coupon takes about two bytes. */
constexpr uint32_t MAX_ENCODED_COUPONS = DENSE_BYTES / 2;

static uint32_t
count_coupons(const MemberSet *set)
{
	uint32_t count = set->count;

	for (uint32_t i = 0; set->registers && i < HLL_REGISTER_COUNT; i++)
		count += set->registers[i] != 0;
	return count;
}

/* Return the usual size of the encoding.  It takes at most VARINT_MAX_BYTES plus three times that.
 */
size_t
member_set_get_encoded_size(const MemberSet *set)
{
	size_t count = count_coupons(set);

	return 1 + (!set->is_approximate		? sizeof(uint64_t) * count :
				count > MAX_ENCODED_COUPONS ? DENSE_BYTES :
											  2 * count);
}

static char *
encode_dense(const uint8_t *registers, char *out)
{
	uint8_t base = HLL_MAX_RANK;

	for (uint32_t i = 0; i < HLL_REGISTER_COUNT; i++)
		base = registers[i] < base ? registers[i] : base;

	uint8_t *nibbles =
		memset(varint_put(out, (uint64_t) base << FORM_BITS | FORM_DENSE), 0, DENSE_BYTES);

	out = (char *) nibbles + DENSE_BYTES;
	for (uint32_t i = 0; i < HLL_REGISTER_COUNT; i++)
	{
		int offset = registers[i] - base;

		if (offset >= ESCAPE_NIBBLE)
			*out++ = (char) registers[i];
		nibbles[i / 2] |= (offset < ESCAPE_NIBBLE ? offset : ESCAPE_NIBBLE) << i % 2 * 4;
	}
	return out;
}

/* "sorted" has the key index * 64 + rank.  Only the greatest rank of a register is written. */
static char *
encode_sparse(const SortElement *sorted, uint32_t count, char *out)
{
	uint32_t register_count = 0;
	uint64_t next_index = 0;

	for (uint32_t i = 0; i < count; i++)
		register_count += i + 1 == count || sorted[i].key / 64 != sorted[i + 1].key / 64;
	out = varint_put(out, (uint64_t) register_count << FORM_BITS | FORM_SPARSE);
	for (uint32_t i = 0; i < count; i++)
		if (i + 1 == count || sorted[i].key / 64 != sorted[i + 1].key / 64)
		{
			out = varint_put(out, sorted[i].key - next_index * 64);
			next_index = sorted[i].key / 64 + 1;
		}
	return out;
}

/* Write the set to "out", and return the address after it.  "pool" is for temporary memory. */
char *
member_set_encode(const MemberSet *set, void *pool, char *out)
{
	uint32_t count = count_coupons(set);

	if (count == 0)
		return varint_put(out, FORM_EXACT);
	if (set->registers && count > MAX_ENCODED_COUPONS)
		return encode_dense(set->registers, out);

	SortElement *sorted = sketch_alloc(pool, count * sizeof(SortElement));

	count = 0;
	for (CouponIterator coupon = {.set = set}; read_next_coupon(&coupon);)
		sorted[count++].key =
			set->is_approximate ? coupon.index * 64 + coupon.rank : set->slots[coupon.position - 1];
	sort_by_key(sorted, count);
	if (set->is_approximate)
		out = encode_sparse(sorted, count, out);
	else
	{
		out = varint_put(out, (uint64_t) count << FORM_BITS | FORM_EXACT);
		for (uint32_t i = 0; i < count; i++, out += sizeof(uint64_t))
			memcpy(out, &(uint64_t){convert_big_endian(sorted[i].key)}, sizeof(uint64_t));
	}
	sketch_free(sorted);
	return out;
}

static void
check_set(bool is_valid)
{
	if (!is_valid)
		raise_sketch_error(SKETCH_CORRUPT, "A set of members is truncated or malformed.");
}

static const char *
merge_dense(uint8_t *restrict registers, uint64_t base, const char *in, const char *end)
{
	check_set(base <= HLL_MAX_RANK && end - in >= DENSE_BYTES);

	const uint8_t *restrict nibbles = (const uint8_t *) in;
	uint8_t ranks[HLL_REGISTER_COUNT];
	uint8_t escape_rank = (uint8_t) (base + ESCAPE_NIBBLE);
	uint8_t max_rank = 0;

	for (size_t i = 0; i < DENSE_BYTES; i++)
	{
		ranks[2 * i] = (uint8_t) (base + (nibbles[i] & 15));
		ranks[2 * i + 1] = (uint8_t) (base + (nibbles[i] >> 4));
	}
	in += DENSE_BYTES;
	for (uint8_t *rank = ranks;
		 (rank = memchr(rank, escape_rank, ranks + HLL_REGISTER_COUNT - rank)); rank++)
	{
		check_set(in < end && (uint8_t) *in >= escape_rank);
		*rank = (uint8_t) *in++;
	}
	for (uint32_t i = 0; i < HLL_REGISTER_COUNT; i++)
		max_rank = ranks[i] > max_rank ? ranks[i] : max_rank;
	check_set(max_rank > 0 && max_rank <= HLL_MAX_RANK);
	for (uint32_t i = 0; i < HLL_REGISTER_COUNT; i++)
		registers[i] = registers[i] > ranks[i] ? registers[i] : ranks[i];
	return in;
}

/* Add the set that is encoded at *cursor, and advance that.  Raises SKETCH_CORRUPT if it is
 * invalid. */
void
member_set_merge_encoded(MemberSet *set, SetMemory *memory, const char **cursor, const char *end)
{
	uint64_t header = 0;

	check_set(varint_get(cursor, end, &header));

	SetForm form = header % (1 << FORM_BITS);
	uint64_t count = header >> FORM_BITS;
	uint64_t previous = 0;

	check_set(form <= FORM_DENSE);
	if (form == FORM_DENSE)
		*cursor = merge_dense(member_set_make_dense(set, memory), count, *cursor, end);
	for (uint64_t i = 0; form == FORM_EXACT && i < count; i++, *cursor += sizeof(uint64_t))
	{
		uint64_t hash;

		check_set(end - *cursor >= (ptrdiff_t) sizeof(hash));
		memcpy(&hash, *cursor, sizeof(hash));
		hash = convert_big_endian(hash);
		check_set(hash > previous);
		member_set_add(set, memory, previous = hash);
	}
	for (uint64_t i = 0; form == FORM_SPARSE && i < count; i++)
	{
		uint64_t step = 0;

		check_set(varint_get(cursor, end, &step) && step / 64 < HLL_REGISTER_COUNT - previous &&
				  step % 64 >= 1 && step % 64 <= HLL_MAX_RANK);
		previous += step / 64 + 1;
		member_set_add_coupon(set, memory, (uint32_t) previous - 1, (int) (step % 64));
	}
}
