/*
 * summary_format.h
 *		A streaming reader for encoded summaries, as specified in docs/format.md.
 *
 * The reader validates all input, allocates nothing and raises no error.  On invalid input it
 * returns false and sets "problem" to a static error detail.
 */
#ifndef TOPK_SUMMARY_FORMAT_H
#define TOPK_SUMMARY_FORMAT_H

#include <stdckdint.h>

#include "sketch/summary.h"
#include "sketch/varint.h"

/* Flags in the low bits of the varint that holds an entry's suffix length. */
#define ENTRY_HAS_UPPER_ERROR 1
#define ENTRY_HAS_LOWER_ERROR 2
#define ENTRY_UNSEEN 4
#define ENTRY_FLAG_BITS 3

/* Suffixes up to this long are copied as one block of this size. */
#define READER_COPY_BYTES 16

typedef struct SummaryHeader
{
	ItemKind kind;
	int k;
	bool lossy;
	uint32_t entries;
	int64_t total;
	Bounds untracked;
} SummaryHeader;

typedef struct SummaryReader
{
	SummaryHeader header;
	const char *problem; /* error detail; null while the input is valid */
	const char *cursor;
	const char *end;
	uint32_t position; /* how many entries have been read */

	/* The entry last read.  Items come in ascending order of their bytes. */
	Bounds bounds;
	bool seen;
	uint32_t length;
	char item[TOPK_MAX_ITEM_BYTES + READER_COPY_BYTES];
} SummaryReader;

extern bool summary_reader_open(SummaryReader *reader, const char *bytes, size_t size);
extern SummaryHeader summary_get_header(const char *bytes, size_t size);
extern void summary_merge_header(Summary *summary, const SummaryHeader *other);
extern void summary_merge_entry(Summary *summary, const SummaryReader *reader, const char *item,
								uint32_t length);
extern Bounds summary_estimate_encoded(const char *bytes, size_t size, const char *item,
									   uint32_t length);

/* End reading with this error detail, or with nullptr at the end of valid input.  Returns false. */
static inline bool
summary_reader_stop(SummaryReader *reader, const char *problem)
{
	reader->problem = problem;
	return false;
}

/* Read an entry's count and error terms at *cursor.  Returns an error detail, or nullptr. */
static inline const char *
summary_reader_read_bounds(SummaryReader *reader, const char **cursor, uint64_t flags)
{
	uint64_t upper_error = 0;
	uint64_t lower_error = 0;
	int64_t count;

	if (!varint_get_signed(cursor, reader->end, &count) ||
		((flags & ENTRY_HAS_UPPER_ERROR) &&
		 (!varint_get(cursor, reader->end, &upper_error) || upper_error == 0)) ||
		((flags & ENTRY_HAS_LOWER_ERROR) &&
		 (!varint_get(cursor, reader->end, &lower_error) || lower_error == 0)))
		return "An entry's count is cut short or malformed.";
	if (upper_error > INT64_MAX || lower_error > (uint64_t) INT64_MAX + 1 ||
		ckd_add(&reader->bounds.max, count, (int64_t) upper_error) ||
		ckd_add(&reader->bounds.min, count, (int64_t) (0 - lower_error)))
		return "An entry's bounds are crossed or out of range.";
	if (((upper_error | lower_error) != 0 && !reader->header.lossy) ||
		((flags & ENTRY_UNSEEN) && count != 0))
		return "An entry's flags contradict the rest of the value.";
	reader->bounds.count = count;
	reader->seen = !(flags & ENTRY_UNSEEN);
	return nullptr;
}

/*
 * Read the next entry into "reader", after a successful summary_reader_open().  Returns false after
 * the last entry, or with reader->problem set if the input is invalid.
 */
ALWAYS_INLINE bool
summary_reader_next(SummaryReader *reader)
{
	const char *cursor = reader->cursor;
	const char *end = reader->end;
	uint64_t shared;
	uint64_t word;

	if (reader->position == reader->header.entries)
		return summary_reader_stop(reader,
								   cursor == end ? nullptr : "Bytes follow the last entry.");
	if (!varint_get(&cursor, end, &shared) || !varint_get(&cursor, end, &word) ||
		word >> ENTRY_FLAG_BITS > (uint64_t) (end - cursor))
		return summary_reader_stop(reader, "An item is cut short or malformed.");

	uint64_t suffix = word >> ENTRY_FLAG_BITS;

	if (shared > reader->length || suffix > TOPK_MAX_ITEM_BYTES - shared)
		return summary_reader_stop(reader, "An item's length is out of range.");
	if (reader->position > 0 &&
		(suffix == 0 ||
		 (shared < reader->length && (uint8_t) *cursor <= (uint8_t) reader->item[shared])))
		return summary_reader_stop(reader, "An item is repeated or out of order.");

	if (suffix <= READER_COPY_BYTES && end - cursor >= READER_COPY_BYTES)
		memcpy(reader->item + shared, cursor, READER_COPY_BYTES);
	else
		memcpy(reader->item + shared, cursor, suffix);
	cursor += suffix;
	reader->length = (uint32_t) (shared + suffix);
	if (!item_is_valid(reader->header.kind, reader->item, reader->length))
		return summary_reader_stop(reader, "An item is not of the summary's kind.");

	const char *problem =
		summary_reader_read_bounds(reader, &cursor, word & ((1 << ENTRY_FLAG_BITS) - 1));

	if (problem)
		return summary_reader_stop(reader, problem);
	reader->cursor = cursor;
	reader->position++;
	return true;
}

#endif
