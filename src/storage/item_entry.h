/*
 * item_entry.h
 *		The encoding of an item with its weight, in queue chunks and count segments.
 */
#ifndef TOPK_ITEM_ENTRY_H
#define TOPK_ITEM_ENTRY_H

#include "common/byte_buffer.h"

typedef struct ItemEntry
{
	Bytes item;
	int64 weight;
	bool is_anonymous; /* the item is forgotten, and empty */
} ItemEntry;

/* Flags in the two low bits of an entry's length. */
constexpr uint64 ENTRY_WEIGHTED = 1;
constexpr uint64 ENTRY_ANONYMOUS = 2;

/* Reads the next entry, which points into the input.  Returns false at the end. */
static inline bool
read_item_entry(ByteReader *reader, ItemEntry *entry)
{
	if (!has_remaining_bytes(reader))
		return false;

	uint64 header = read_unsigned(reader);

	if (unlikely(header >> 2 > TOPK_MAX_ITEM_BYTES))
		raise_sketch_error(SKETCH_CORRUPT, "A stream's stored item is too long.");
	entry->item = read_bytes(reader, header >> 2);
	entry->weight = header & ENTRY_WEIGHTED ? read_signed(reader) : 1;
	entry->is_anonymous = header & ENTRY_ANONYMOUS;
	return true;
}

/* Appends "entry".  A weight of 1 takes no space. */
static inline void
write_item_entry(StringInfo buffer, ItemEntry entry)
{
	write_unsigned(buffer, (uint64) entry.item.length << 2 |
							   (entry.weight != 1 ? ENTRY_WEIGHTED : 0) |
							   (entry.is_anonymous ? ENTRY_ANONYMOUS : 0));
	write_bytes(buffer, entry.item);
	if (entry.weight != 1)
		write_signed(buffer, entry.weight);
}

#endif
