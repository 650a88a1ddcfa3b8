/*
 * group_spill.c
 *		Temporary files for the rows whose groups do not fit in memory.
 *
 * Rows are partitioned by the hash of their key, so a group is within one
 * partition.  Rows that are written while a partition is read go to new
 * partitions, by other bits of the hash.  A partition keeps the order of its rows.
 *
 * A file is a sequence of blocks, each read back as one batch.  A row is its key's
 * length and bytes, then for each input a NULL flag and the datum, or the datum's
 * size and its bytes at an aligned offset.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "storage/buffile.h"
#include "utils/datum.h"

#include "common/compat.h"
#include "scan/group_spill.h"
#include "sketch/item.h"

static constexpr int MIN_PARTITION_BITS = 2;
static constexpr int MAX_PARTITION_BITS = 7;

/* A block and its file's buffer.  The partitions take at most a quarter of the memory limit. */
static constexpr Size BYTES_PER_PARTITION = 2 * BLCKSZ;
static constexpr int BLOCK_TARGET_BYTES = BLCKSZ - 256;

typedef struct BlockHeader
{
	int32 size;
	int32 row_count;
} BlockHeader;

typedef struct SpillPartition
{
	BufFile *file; /* nullptr until its first block */
	int used_hash_bits;
	int block_row_count;
	StringInfoData block;
} SpillPartition;

typedef struct SpillColumn
{
	int16 type_length;
	bool type_by_value;
	BatchColumn storage;
} SpillColumn;

struct GroupSpill
{
	MemoryContext context;
	int partition_bits;
	uint64 written_bytes;
	SpillPartition *outputs[1 << MAX_PARTITION_BITS];
	List *pending;		  /* a stack of complete partitions */
	SpillPartition input; /* the one that is being read */
	RowBatch batch;
	KeyBatch keys;
	int key_count;
	int column_count;
	SpillColumn columns[];
};

/*
 * Creates a spill, in the current memory context, for batches of the expressions
 * "inputs".  The first "key_count" of them are stored only as an encoded key.
 */
GroupSpill *
group_spill_create(List *inputs, int key_count, Size memory_limit)
{
	int column_count = list_length(inputs) - key_count;
	GroupSpill *spill = palloc0(sizeof(GroupSpill) + column_count * sizeof(SpillColumn));

	spill->context = CurrentMemoryContext;
	spill->key_count = key_count;
	spill->column_count = column_count;
	spill->batch.columns = palloc0_array(const BatchColumn *, list_length(inputs));
	initStringInfo(&spill->input.block);
	for (int i = 0; i < column_count; i++)
	{
		SpillColumn *column = &spill->columns[i];

		get_typlenbyval(exprType(list_nth(inputs, key_count + i)), &column->type_length,
						&column->type_by_value);
		column->storage.has_nulls = true;
		spill->batch.columns[key_count + i] = &column->storage;
	}
	spill->partition_bits = MAX_PARTITION_BITS;
	while (spill->partition_bits > MIN_PARTITION_BITS &&
		   BYTES_PER_PARTITION << spill->partition_bits > memory_limit / 4)
		spill->partition_bits--;
	return spill;
}

static void
write_block(GroupSpill *spill, SpillPartition *partition)
{
	BlockHeader header = {partition->block.len, partition->block_row_count};
	MemoryContext oldcontext = MemoryContextSwitchTo(spill->context);

	if (partition->file == nullptr)
		partition->file = BufFileCreateTemp(false);
	BufFileWrite(partition->file, &header, sizeof(header));
	BufFileWrite(partition->file, partition->block.data, header.size);
	spill->written_bytes += sizeof(header) + header.size;
	partition->block_row_count = 0;
	resetStringInfo(&partition->block);

	/* Release the space that a long row took. */
	if (partition->block.maxlen > 2 * BLCKSZ)
	{
		pfree(partition->block.data);
		initStringInfo(&partition->block);
	}
	MemoryContextSwitchTo(oldcontext);
}

static pg_attribute_always_inline void
append_bytes(StringInfo block, const void *bytes, Size length)
{
	if (unlikely((Size) (block->maxlen - block->len) <= length))
		enlargeStringInfo(block, (int) length);
	item_copy(block->data + block->len, bytes, (uint32) length);
	block->len += (int) length;
}

static void
append_datum(StringInfo block, const SpillColumn *column, Datum value)
{
	if (column->type_by_value)
	{
		append_bytes(block, &value, sizeof(value));
		return;
	}

	/* A batch has no expanded values.  A TOAST pointer stays valid under the scan's snapshot. */
	uint32 size = (uint32) datumGetSize(value, false, column->type_length);

	append_bytes(block, &size, sizeof(size));
	appendStringInfoSpaces(block, (int) (MAXALIGN(block->len) - block->len));
	append_bytes(block, DatumGetPointer(value), size);
}

static SpillPartition *
create_partition(const GroupSpill *spill)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(spill->context);
	SpillPartition *partition = palloc0_object(SpillPartition);

	partition->used_hash_bits = spill->input.used_hash_bits + spill->partition_bits;
	initStringInfo(&partition->block);
	MemoryContextSwitchTo(oldcontext);
	return partition;
}

/* Appends "row" of "batch", whose key has that 64-bit "hash", to its partition. */
void
group_spill_write_row(GroupSpill *spill, uint64 hash, GroupKey key, const RowBatch *batch, int row)
{
	/* Even if the bits run out, each level of partitions completes some groups. */
	uint64 index = hash << spill->input.used_hash_bits % 64 >> (64 - spill->partition_bits);

	if (unlikely(spill->outputs[index] == nullptr))
		spill->outputs[index] = create_partition(spill);

	SpillPartition *partition = spill->outputs[index];

	append_bytes(&partition->block, &key.length, sizeof(key.length));
	append_bytes(&partition->block, key.bytes, key.length);
	for (int i = 0; i < spill->column_count; i++)
	{
		const BatchColumn *column = batch->columns[spill->key_count + i];

		append_bytes(&partition->block, &column->nulls[row], sizeof(bool));
		if (!column->nulls[row])
			append_datum(&partition->block, &spill->columns[i], column->values[row]);
	}
	if (++partition->block_row_count == BATCH_MAX_ROWS ||
		partition->block.len >= BLOCK_TARGET_BYTES)
		write_block(spill, partition);
}

/*
 * Ends the partitions that were being written, and starts reading a partition.
 * Returns false if all have been read.
 */
bool
group_spill_open_next_partition(GroupSpill *spill)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(spill->context);

	for (size_t i = 0; i < lengthof(spill->outputs); i++)
	{
		SpillPartition *partition = spill->outputs[i];

		if (partition == nullptr)
			continue;
		if (partition->block_row_count > 0)
			write_block(spill, partition);
		pfree(partition->block.data);
		spill->pending = lappend(spill->pending, partition);
		spill->outputs[i] = nullptr;
	}
	MemoryContextSwitchTo(oldcontext);

	if (spill->input.file != nullptr)
		BufFileClose(spill->input.file);
	spill->input.file = nullptr;
	if (spill->pending == NIL)
		return false;

	SpillPartition *next = llast(spill->pending);

	spill->pending = list_delete_last(spill->pending);
	spill->input.file = next->file;
	spill->input.used_hash_bits = next->used_hash_bits;
	pfree(next);
	if (BufFileSeek(spill->input.file, 0, 0, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not rewind a temporary file of a batch scan"));
	return true;
}

/* Reads the datum at "next" into "row" of "column", and returns the address after it. */
static const char *
read_datum(SpillColumn *column, int row, const char *next)
{
	uint32 size;

	column->storage.nulls[row] = *next++;
	if (column->storage.nulls[row])
		return next;
	if (column->type_by_value)
	{
		memcpy(&column->storage.values[row], next, sizeof(Datum));
		return next + sizeof(Datum);
	}
	memcpy(&size, next, sizeof(size));
	next += sizeof(size);
	next += MAXALIGN(next) - (uintptr_t) next;
	column->storage.values[row] = PointerGetDatum(next);
	return next + size;
}

/*
 * Reads the next rows of the open partition, or returns false at its end.  The
 * results are valid until the next call.  The batch lacks the key columns.
 */
bool
group_spill_read(GroupSpill *spill, const RowBatch **batch, const KeyBatch **keys)
{
	StringInfo block = &spill->input.block;
	BlockHeader header = {};
	size_t header_size = BufFileRead(spill->input.file, &header, sizeof(header));

	if (header_size == 0)
		return false;
	resetStringInfo(block);
	enlargeStringInfo(block, header.size);
	if (header_size != sizeof(header) ||
		BufFileRead(spill->input.file, block->data, header.size) != (size_t) header.size)
		ereport(
			ERROR, errcode(ERRCODE_IO_ERROR),
			errmsg("could not read %d bytes from a temporary file of a batch scan", header.size));

	const char *next = block->data;

	for (int row = 0; row < header.row_count; row++)
	{
		GroupKey *key = &spill->keys.keys[row];

		memcpy(&key->length, next, sizeof(key->length));
		key->bytes = next + sizeof(key->length);
		next = key->bytes + key->length;
		for (int i = 0; i < spill->column_count; i++)
			next = read_datum(&spill->columns[i], row, next);
	}
	Assert(next == block->data + header.size);
	spill->batch.row_count = spill->keys.end_row = header.row_count;
	*batch = &spill->batch;
	*keys = &spill->keys;
	return true;
}

/* Returns the size of all blocks that were written. */
uint64
group_spill_get_written_bytes(const GroupSpill *spill)
{
	return spill->written_bytes;
}

/* Deletes all files.  The caller then frees the spill's memory context. */
void
group_spill_close(GroupSpill *spill)
{
	for (size_t i = 0; i < lengthof(spill->outputs); i++)
		if (spill->outputs[i] != nullptr && spill->outputs[i]->file != nullptr)
			BufFileClose(spill->outputs[i]->file);
	foreach_ptr(SpillPartition, partition, spill->pending)
		BufFileClose(partition->file);
	if (spill->input.file != nullptr)
		BufFileClose(spill->input.file);
}
