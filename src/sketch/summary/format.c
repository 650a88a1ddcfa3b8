/*
 * format.c
 *		Encoding of summaries, as specified in docs/format.md, and reading of their headers.
 *
 * Entries are sorted by item bytes and prefix-compressed.  This makes the encoding compact and
 * canonical, and lets a reader detect duplicate items without a hash table.
 */
#include "sketch/summary_format.h"

#include "sketch/summary/internal.h"

#define FORMAT_TAG 'T'
static constexpr int FORMAT_VERSION = 1;
static constexpr int FLAG_LOSSY = 1;

static constexpr int FIXED_HEADER_BYTES = 4;
static constexpr int MAX_HEADER_BYTES = FIXED_HEADER_BYTES + 5 * VARINT_MAX_BYTES;
static constexpr int MIN_ENTRY_BYTES = 3;
static constexpr int MAX_ENTRY_BYTES = 6 + 3 * VARINT_MAX_BYTES; /* excluding the item's bytes */

/*
 * Parse the header and position "reader" before the first entry.  Returns false, with
 * reader->problem set, if the header is invalid.  "bytes" must outlive the reader.
 */
bool
summary_reader_open(SummaryReader *reader, const char *bytes, size_t size)
{
	SummaryHeader *header = &reader->header;
	const char *end = bytes + size;
	uint64_t k;
	uint64_t entries;

	if (size < FIXED_HEADER_BYTES || bytes[0] != FORMAT_TAG)
		return summary_reader_stop(reader, "It does not start as a summary does.");
	if (bytes[1] != FORMAT_VERSION)
		return summary_reader_stop(reader, "Its format version is unknown.");
	if ((uint8_t) bytes[2] > ITEM_INET || (bytes[3] & ~FLAG_LOSSY))
		return summary_reader_stop(reader, "Its kind of item or a flag is unknown.");

	const char *cursor = bytes + FIXED_HEADER_BYTES;

	if (!varint_get(&cursor, end, &k) || !varint_get_signed(&cursor, end, &header->total) ||
		!varint_get_signed(&cursor, end, &header->untracked.min) ||
		!varint_get_signed(&cursor, end, &header->untracked.max) ||
		!varint_get(&cursor, end, &entries))
		return summary_reader_stop(reader, "Its header is cut short or malformed.");
	if (k < 1 || k > TOPK_MAX_K)
		return summary_reader_stop(reader, "Its k is out of range.");
	if (entries > (uint64_t) (end - cursor) / MIN_ENTRY_BYTES || entries > INT32_MAX)
		return summary_reader_stop(reader, "It is too short for its number of entries.");
	header->kind = (ItemKind) bytes[2];
	header->k = (int) k;
	header->lossy = bytes[3] & FLAG_LOSSY;
	header->entries = (uint32_t) entries;
	header->untracked.count = 0;
	if (header->untracked.min > 0 || header->untracked.max < 0 ||
		(!header->lossy && header->untracked.min != header->untracked.max))
		return summary_reader_stop(reader, "Its floor and ceiling are crossed or out of range.");

	reader->problem = nullptr;
	reader->cursor = cursor;
	reader->end = end;
	reader->position = 0;
	reader->length = 0;
	return true;
}

/* Return the header of an encoded summary.  Raises SKETCH_CORRUPT if it is invalid. */
SummaryHeader
summary_get_header(const char *bytes, size_t size)
{
	SummaryReader reader;

	if (!summary_reader_open(&reader, bytes, size))
		raise_sketch_error(SKETCH_CORRUPT, reader.problem);
	return reader.header;
}

/*
 * Like summary_estimate(), by a linear scan of an encoded summary.  Allocates nothing.  Raises
 * SKETCH_CORRUPT if the bytes that it reads are invalid.
 */
Bounds
summary_estimate_encoded(const char *bytes, size_t size, const char *item, uint32_t length)
{
	SummaryReader reader;

	if (summary_reader_open(&reader, bytes, size))
	{
		while (summary_reader_next(&reader))
		{
			if (reader.length == length && item_equal(reader.item, item, length))
				return reader.bounds;
		}
	}
	if (reader.problem)
		raise_sketch_error(SKETCH_CORRUPT, reader.problem);
	return reader.header.untracked;
}

static char *
write_header(char *out, const SummaryHeader *header)
{
	*out++ = FORMAT_TAG;
	*out++ = FORMAT_VERSION;
	*out++ = (char) header->kind;
	*out++ = header->lossy ? FLAG_LOSSY : 0;
	out = varint_put(out, (uint64_t) header->k);
	out = varint_put_signed(out, header->total);
	out = varint_put_signed(out, header->untracked.min);
	out = varint_put_signed(out, header->untracked.max);
	return varint_put(out, header->entries);
}

/* Write an entry whose item has "shared" leading bytes in common with the previous one. */
static char *
write_entry(char *out, const Summary *summary, const SummaryEntry *entry, uint32_t shared)
{
	Bounds bounds = entry_get_bounds(summary, entry);
	uint64_t upper_error = (uint64_t) bounds.max - (uint64_t) bounds.count;
	uint64_t lower_error = (uint64_t) bounds.count - (uint64_t) bounds.min;
	uint32_t suffix = entry->length - shared;

	out = varint_put(out, shared);
	out = varint_put(out, suffix << ENTRY_FLAG_BITS | (upper_error ? ENTRY_HAS_UPPER_ERROR : 0) |
							  (lower_error ? ENTRY_HAS_LOWER_ERROR : 0) |
							  (entry->seen ? 0 : ENTRY_UNSEEN));
	item_copy(out, entry_get_item(entry) + shared, suffix);
	out = varint_put_signed(out + suffix, bounds.count);
	if (upper_error)
		out = varint_put(out, upper_error);
	if (lower_error)
		out = varint_put(out, lower_error);
	return out;
}

/*
 * Move the "keep" heaviest entries and the pinned ones to the front of "entries", set
 * header->entries to their number, and widen header->untracked to cover the rest.  If the result is
 * lossy, untracked pins are appended as unseen entries, stored in untracked_pins.
 */
static void
select_stored_entries(const Summary *summary, uint32_t keep, SummaryHeader *header,
					  SortElement *entries, SummaryEntry *untracked_pins)
{
	SKETCH_ASSERT(keep < summary->entry_count);

	const Summary *pins = summary->pins;
	uint32_t kept_count = keep;

	summary_select_heaviest(summary, entries, summary->entry_count, keep);
	for (uint32_t i = keep; i < summary->entry_count; i++)
	{
		const SummaryEntry *entry = entries[i].value;
		Bounds bounds = entry_get_bounds(summary, entry);

		if (entry->pinned ||
			(pins && summary_find_entry(pins, entry->hash, entry_get_item(entry), entry->length)))
		{
			entries[kept_count++].value = entry;
			continue;
		}
		header->lossy = true;
		if (bounds.max > header->untracked.max)
			header->untracked.max = bounds.max;
		if (bounds.min < header->untracked.min)
			header->untracked.min = bounds.min;
	}
	for (uint32_t i = 0; pins && header->lossy && i < pins->entry_count; i++)
	{
		const SummaryEntry *pin = &pins->entries[i];

		if (summary_find_entry(summary, pin->hash, entry_get_item(pin), pin->length))
			continue;
		*untracked_pins = *pin;
		untracked_pins->count = 0;
		untracked_pins->seen = false;
		entry_inherit_bounds(summary, untracked_pins);
		entries[kept_count++].value = untracked_pins++;
	}
	header->entries = kept_count;
}

/*
 * Encode the "keep" heaviest entries and all pinned items.  The summary keeps all its entries.  The
 * result is allocated in "pool" and starts with "prefix" uninitialized bytes for the caller's
 * header, which *size includes.
 */
char *
summary_encode(Summary *summary, uint32_t keep, void *pool, size_t prefix, size_t *size)
{
	if (summary->members)
		return distinct_encode(summary->members, keep, pool, prefix, size);

	Bounds untracked = summary_get_untracked_bounds(summary); /* flushes */
	SummaryHeader header = {summary->kind,		  summary->k,	  summary->lossy,
							summary->entry_count, summary->total, untracked};
	size_t pins = summary->pins && summary->entry_count > keep ? summary->pins->entry_count : 0;
	size_t max_entries = summary->entry_count + pins + 1;
	SortElement *entries = sketch_alloc(summary->pool, max_entries * sizeof(SortElement) +
														   pins * sizeof(SummaryEntry));
	size_t max_size = prefix + MAX_HEADER_BYTES;

	summary_mark_zero_counts(summary);
	for (uint32_t i = 0; i < summary->entry_count; i++)
		entries[i].value = &summary->entries[i];
	if (summary->entry_count > keep)
		select_stored_entries(summary, keep, &header, entries,
							  (SummaryEntry *) (entries + max_entries));
	sort_entries_by_bytes(entries, header.entries);

	for (uint32_t i = 0; i < header.entries; i++)
	{
		const SummaryEntry *entry = entries[i].value;

		entries[i].key =
			i > 0 ? get_shared_prefix_length(entries[i - 1].value, entry, 0, UINT32_MAX) : 0;
		max_size += MAX_ENTRY_BYTES + entry->length - entries[i].key;
	}

	char *result = sketch_alloc(pool, max_size);
	char *out = write_header(result + prefix, &header);

	for (uint32_t i = 0; i < header.entries; i++)
		out = write_entry(out, summary, entries[i].value, (uint32_t) entries[i].key);
	sketch_free(entries);
	*size = (size_t) (out - result);
	return result;
}
