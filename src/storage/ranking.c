/*
 * ranking.c
 *		The materialized rankings: a row of topk_internal.ranking for each slice and window.
 *
 * A row holds no time, since its range follows from the stream's as_of, so it is written
 * only when its ranking changes.  The first ranks have a column of their own, which is
 * all that a short read fetches.  A long item has a row of its own, to which its rank
 * refers, so that a change of counts does not write it again.
 */
#include "postgres.h"

#include "common/compat.h"
#include "sketch/hash.h"
#include "storage/locks.h"
#include "storage/ranking.h"

enum
{
	RANKING_COLUMN_SLICE = 1,
	RANKING_COLUMN_WINDOW_LENGTH,
	RANKING_COLUMN_TOTAL,
	RANKING_COLUMN_HEAD,
	RANKING_COLUMN_TAIL,
	RANKING_COLUMN_COUNT
};

constexpr uint32 HEAD_RANK_COUNT = 100;

/* Flags in the two low bits of an item's length. */
constexpr uint64 RANK_CERTAIN = 1;
constexpr uint64 RANK_INEXACT = 2;

constexpr uint32 MAX_INLINE_ITEM_BYTES = 256;

/* As an item's length: the key of the item's own row follows in place of its bytes. */
constexpr uint64 ITEM_REFERENCE = TOPK_MAX_ITEM_BYTES + 1;

/* The keys of items' rows are below this, and those of windows above it. */
constexpr int64 ITEM_KEY_LIMIT = -((int64) 1 << 40);

/* A rank as it is encoded. */
typedef struct StoredRank
{
	RankedItem row;
	int64 item_key; /* 0 if "row" has the item */
} StoredRank;

/* A ranking that is being saved. */
typedef struct RankingWriter
{
	StreamStorage *storage;
	int64 slice_id;
	int64 window_id;
	StringInfoData old_item_keys; /* an array of int64 */
	StringInfoData new_item_keys;
} RankingWriter;

static bool
read_rank(ByteReader *reader, StoredRank *rank)
{
	if (!has_remaining_bytes(reader))
		return false;

	uint64 header = read_unsigned(reader);
	bool is_reference = header >> 2 == ITEM_REFERENCE;
	Bytes item = is_reference ? EMPTY_BYTES : read_bytes(reader, header >> 2);
	RankedItem *row = &rank->row;

	rank->item_key = is_reference ? read_signed(reader) : 0;
	*row = (RankedItem){.item = item.data,
						.length = item.length,
						.certain = header & RANK_CERTAIN,
						.bounds.count = read_signed(reader)};
	row->bounds.min = header & RANK_INEXACT ? read_signed(reader) : row->bounds.count;
	row->bounds.max = header & RANK_INEXACT ? read_signed(reader) : row->bounds.count;
	return true;
}

static void
append_item_key(StringInfo keys, int64 key)
{
	write_bytes(keys, (Bytes){(char *) &key, sizeof(key)});
}

static int
compare_item_keys(const void *left, const void *right)
{
	return (*(const int64 *) left > *(const int64 *) right) -
		   (*(const int64 *) left < *(const int64 *) right);
}

/* Ensures that "item" has a row, and returns its key; or 0 if another item has that key. */
static int64
store_long_item(RankingWriter *writer, Bytes item)
{
	uint64 hash = hash_item(item.data, item.length) ^
				  (uint64) writer->window_id * UINT64CONST(0x9e3779b97f4a7c15);
	int64 key = ITEM_KEY_LIMIT - 1 - (int64) (hash >> 2);
	RowScan scan;

	begin_prefix_scan(&scan, writer->storage->stream_id, TABLE_RANKING,
					  KEYS(writer->slice_id, key));
	if (!fetch_next_row(&scan))
	{
		Datum values[RANKING_COLUMN_COUNT] = {
			[RANKING_COLUMN_SLICE] = Int64GetDatum(writer->slice_id),
			[RANKING_COLUMN_WINDOW_LENGTH] = Int64GetDatum(key),
			[RANKING_COLUMN_TOTAL] = Int64GetDatum(writer->window_id),
			[RANKING_COLUMN_HEAD] = make_bytea_datum(item),
			[RANKING_COLUMN_TAIL] = make_bytea_datum(EMPTY_BYTES)};

		insert_row(writer->storage, TABLE_RANKING, values, nullptr);
		make_writes_visible();
	}
	else if (get_int64_column(&scan, RANKING_COLUMN_TOTAL) != writer->window_id ||
			 !are_bytes_equal(item, get_bytea_column(&scan, RANKING_COLUMN_HEAD)))
		key = 0;
	end_row_scan(&scan);
	if (key != 0)
		append_item_key(&writer->new_item_keys, key);
	return key;
}

static void
delete_unranked_items(RankingWriter *writer)
{
	const int64 *old_keys = (int64 *) writer->old_item_keys.data;
	size_t new_count = writer->new_item_keys.len / sizeof(int64);

	qsort(writer->new_item_keys.data, new_count, sizeof(int64), compare_item_keys);
	for (size_t i = 0; i < writer->old_item_keys.len / sizeof(int64); i++)
		if (!bsearch(&old_keys[i], writer->new_item_keys.data, new_count, sizeof(int64),
					 compare_item_keys))
			delete_rows(writer->storage, TABLE_RANKING, KEYS(writer->slice_id, old_keys[i]));
}

static Bytes
encode_ranks(RankingWriter *writer, const Ranking *ranking, uint32 start, uint32 end)
{
	StringInfoData buffer;

	if (start >= ranking->count)
		return EMPTY_BYTES;
	initStringInfo(&buffer);
	for (uint32 i = start; i < Min(end, ranking->count); i++)
	{
		const RankedItem *row = &ranking->rows[i];
		bool is_inexact = row->bounds.min != row->bounds.max;
		int64 item_key =
			row->length > MAX_INLINE_ITEM_BYTES ? store_long_item(writer, get_ranked_item(row)) : 0;

		write_unsigned(&buffer, (item_key ? ITEM_REFERENCE : row->length) << 2 |
									(row->certain ? RANK_CERTAIN : 0) |
									(is_inexact ? RANK_INEXACT : 0));
		if (item_key)
			write_signed(&buffer, item_key);
		else
			write_bytes(&buffer, get_ranked_item(row));
		write_signed(&buffer, row->bounds.count);
		if (is_inexact)
		{
			write_signed(&buffer, row->bounds.min);
			write_signed(&buffer, row->bounds.max);
		}
	}
	return get_buffer_bytes(&buffer);
}

/* Stores "ranking" if it changed.  An empty one has no row.  The caller holds LOCK_REFRESH. */
void
save_ranking(StreamStorage *storage, int64 slice_id, int64 window_id, const Ranking *ranking)
{
	Datum values[RANKING_COLUMN_COUNT] = {[RANKING_COLUMN_SLICE] = Int64GetDatum(slice_id),
										  [RANKING_COLUMN_WINDOW_LENGTH] = Int64GetDatum(window_id),
										  [RANKING_COLUMN_TOTAL] = Int64GetDatum(ranking->total)};
	RankingWriter writer = {.storage = storage, .slice_id = slice_id, .window_id = window_id};
	RowScan scan;

	Assert(holds_stream_lock(storage->stream_id, LOCK_REFRESH, ExclusiveLock));
	Assert(window_id >= ITEM_KEY_LIMIT);
	initStringInfo(&writer.old_item_keys);
	initStringInfo(&writer.new_item_keys);
	begin_prefix_scan(&scan, storage->stream_id, TABLE_RANKING, KEYS(slice_id, window_id));

	bool found = fetch_next_row(&scan);
	bool has_changed = !found || get_int64_column(&scan, RANKING_COLUMN_TOTAL) != ranking->total;

	for (int column = RANKING_COLUMN_HEAD; column <= RANKING_COLUMN_TAIL; column++)
	{
		Bytes ranks = column == RANKING_COLUMN_HEAD ?
						  encode_ranks(&writer, ranking, 0, HEAD_RANK_COUNT) :
						  encode_ranks(&writer, ranking, HEAD_RANK_COUNT, ranking->count);
		Bytes old_ranks = found ? get_bytea_column(&scan, column) : EMPTY_BYTES;
		bool is_same = found && are_bytes_equal(ranks, old_ranks);
		ByteReader reader = make_byte_reader(old_ranks);

		for (StoredRank rank; !is_same && read_rank(&reader, &rank);)
			if (rank.item_key)
				append_item_key(&writer.old_item_keys, rank.item_key);

		/* Reusing the old datum keeps an unchanged toasted value from being written again. */
		values[column] = is_same ? scan.values[column] : make_bytea_datum(ranks);
		has_changed |= !is_same;
	}

	if (ranking->count == 0 && ranking->total == 0)
	{
		if (found)
			delete_current_row(storage, &scan);
	}
	else if (!found)
		insert_row(storage, TABLE_RANKING, values, nullptr);
	else if (has_changed)
		update_current_row(storage, &scan, values, nullptr);
	end_row_scan(&scan);
	delete_unranked_items(&writer);
}

static Bytes
load_long_item(int64 stream_id, int64 slice_id, int64 item_key)
{
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_RANKING, KEYS(slice_id, item_key));
	if (!fetch_next_row(&scan))
		raise_sketch_error(SKETCH_CORRUPT, "A ranking refers to an item that is not stored.");

	Bytes item = copy_bytes(get_bytea_column(&scan, RANKING_COLUMN_HEAD));

	end_row_scan(&scan);
	return item;
}

/* Appends the ranks in "column" of the current row, until "ranking" has "limit". */
static void
decode_ranks(Ranking *ranking, RowScan *scan, int column, uint32 limit)
{
	ByteReader reader = make_byte_reader(copy_bytes(get_bytea_column(scan, column)));

	for (StoredRank rank; ranking->count < limit && read_rank(&reader, &rank);)
	{
		if (rank.item_key)
		{
			Bytes item =
				load_long_item(get_int64_column(scan, STREAM_ID_COLUMN),
							   get_int64_column(scan, RANKING_COLUMN_SLICE), rank.item_key);

			rank.row.item = item.data;
			rank.row.length = item.length;
		}
		ranking->rows[ranking->count++] = rank.row;
	}
}

/* Returns up to "limit" ranks, in the current memory context.  "rows" is null if none is stored. */
Ranking
load_ranking(int64 stream_id, int64 slice_id, int64 window_id, uint32 limit)
{
	Ranking ranking = {};
	RowScan scan;

	begin_prefix_scan(&scan, stream_id, TABLE_RANKING, KEYS(slice_id, window_id));
	if (fetch_next_row(&scan))
	{
		ranking.total = get_int64_column(&scan, RANKING_COLUMN_TOTAL);
		ranking.rows = palloc(limit * sizeof(RankedItem));
		decode_ranks(&ranking, &scan, RANKING_COLUMN_HEAD, limit);
		if (limit > HEAD_RANK_COUNT)
			decode_ranks(&ranking, &scan, RANKING_COLUMN_TAIL, limit);
	}
	end_row_scan(&scan);
	return ranking;
}
