/*
 * format.c
 *		The encoding of a DistinctSketch, as specified in docs/format.md.
 */
#include <stdlib.h>

#include "sketch/hll/internal.h"
#include "sketch/varint.h"

static int
compare_items(const char *a, uint32_t a_length, const char *b, uint32_t b_length)
{
	int order = memcmp(a, b, a_length < b_length ? a_length : b_length);

	return order != 0 ? order : (a_length > b_length) - (a_length < b_length);
}

static int
compare_entries(const void *a, const void *b)
{
	const DistinctEntry *left = *(DistinctEntry *const *) a;
	const DistinctEntry *right = *(DistinctEntry *const *) b;

	return compare_items(left->item, left->length, right->item, right->length);
}

static size_t
get_max_set_size(const MemberSet *set)
{
	return VARINT_MAX_BYTES + 3 * member_set_get_encoded_size(set);
}

static char *
encode_entry(const DistinctEntry *entry, const DistinctEntry *previous, void *pool, char *out)
{
	uint32_t shared = 0;

	while (previous && shared < previous->length && previous->item[shared] == entry->item[shared])
		shared++;
	out = varint_put(varint_put(out, shared), entry->length - shared);
	out =
		(char *) memcpy(out, entry->item + shared, entry->length - shared) + entry->length - shared;
	out = member_set_encode(&entry->known, pool, varint_put(out, entry->level));
	return entry->level > 0 ? member_set_encode(&entry->sampled, pool, out) : out;
}

/*
 * Encode the sketch, truncated to "capacity", in "pool" after "prefix" bytes that are left for the
 * caller.  Returns the allocation, and sets *size to its length with the prefix.
 */
char *
distinct_encode(const DistinctSketch *sketch, uint32_t capacity, void *pool, size_t prefix,
				size_t *size)
{
	DistinctSketch *kept = distinct_truncate(sketch, capacity);
	DistinctEntry **entries = (DistinctEntry **) sketch_alloc(
		kept->memory.pool, (kept->entry_count + 1) * sizeof(DistinctEntry *));
	size_t max_size = (size_t) 3 * VARINT_MAX_BYTES + get_max_set_size(&kept->all_members);
	uint32_t count = 0;

	for (uint32_t i = 0; i < kept->slot_count; i++)
	{
		DistinctEntry *entry = kept->slots[i];

		if (entry == nullptr)
			continue;
		entries[count++] = entry;
		max_size += VARINT_MAX_BYTES + entry->length + get_max_set_size(&entry->known) +
					get_max_set_size(&entry->sampled);
	}
	qsort((void *) entries, count, sizeof(DistinctEntry *), compare_entries);

	char *buffer = sketch_alloc(pool, prefix + max_size);
	char *out = buffer + prefix;

	*out++ = (char) DISTINCT_FORMAT_TAG;
	out = member_set_encode(&kept->all_members, pool,
							varint_put(varint_put(out, kept->level), count));
	for (uint32_t i = 0; i < count; i++)
		out = encode_entry(entries[i], i > 0 ? entries[i - 1] : nullptr, pool, out);
	*size = out - buffer;
	sketch_free((void *) entries);
	distinct_free(kept);
	return buffer;
}

static void
check_encoding(bool is_valid, const char *problem)
{
	if (!is_valid)
		raise_sketch_error(SKETCH_CORRUPT, problem);
}

/* Add an encoded sketch.  After SKETCH_CORRUPT, "sketch" is partly updated and must only be freed.
 */
void
distinct_merge_encoded(DistinctSketch *sketch, const char *bytes, size_t size)
{
	const char *end = bytes + size;
	char item[TOPK_MAX_ITEM_BYTES];
	uint64_t length = 0;
	uint64_t level = 0;
	uint64_t count = 0;

	check_encoding(size > 0 && (uint8_t) bytes[0] == DISTINCT_FORMAT_TAG,
				   "It does not start as a distinct count does.");
	bytes++;
	check_encoding(varint_get(&bytes, end, &level) && level <= MAX_SAMPLE_LEVEL &&
					   varint_get(&bytes, end, &count),
				   "The header of a distinct count is malformed.");
	member_set_merge_encoded(&sketch->all_members, &sketch->memory, &bytes, end);
	for (uint64_t i = 0; i < count; i++)
	{
		uint64_t shared = 0;
		uint64_t suffix = 0;
		uint64_t entry_level = 0;

		check_encoding(varint_get(&bytes, end, &shared) && varint_get(&bytes, end, &suffix) &&
						   shared <= length && suffix <= (uint64_t) (end - bytes) &&
						   suffix <= TOPK_MAX_ITEM_BYTES - shared,
					   "An item is truncated or too long.");
		check_encoding(i == 0 || compare_items(item + shared, (uint32_t) (length - shared), bytes,
											   (uint32_t) suffix) < 0,
					   "An item is repeated or out of order.");
		memcpy(item + shared, bytes, suffix);
		length = shared + suffix;
		bytes += suffix;
		check_encoding(varint_get(&bytes, end, &entry_level) && entry_level <= level,
					   "An item's level is out of range.");

		DistinctEntry *entry = distinct_get_entry(sketch, item, (uint32_t) length);

		entry->level = entry->level > entry_level ? entry->level : (uint8_t) entry_level;
		entry->is_merged = level > 0;
		member_set_merge_encoded(&entry->known, &sketch->memory, &bytes, end);
		if (entry_level > 0)
			member_set_merge_encoded(&entry->sampled, &sketch->memory, &bytes, end);
	}
	check_encoding(bytes == end, "Bytes follow the last entry.");
	distinct_finish_merge(sketch, (int) level);
}
