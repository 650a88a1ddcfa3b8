/*
 * hash_aggregate.c
 *		The exact count of every item, in bounded memory.
 *
 * A hash table that, when full, spills into temporary files by the leading bits of
 * the hash.  Aggregating the files in turn keeps the items in the order of their hash.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "aggregate/hash_aggregate.h"
#include "common/count_math.h"
#include "sketch/hash.h"
#include "storage/item_entry.h"

constexpr size_t MAX_TABLE_BYTES = (size_t) 24 * 1024 * 1024;

constexpr int PARTITION_BITS = 5;
constexpr int PARTITION_COUNT = 1 << PARTITION_BITS;

/* How many additions are delayed while their slots are prefetched. */
constexpr uint32 MAX_PENDING = 16;

/* A slot holds an index into "counts" plus one, and above that some bits of the hash. */
constexpr uint32 INDEX_MASK = 0xffffff;

typedef struct ItemCount
{
	uint64 hash;
	int64 count;
	uint32 offset; /* in "items" */
	uint32 length;
} ItemCount;

struct CountHashTable
{
	MemoryContext context;
	int shared_bits; /* how many leading bits all its hashes have in common */
	int64 total;

	StringInfoData items;
	ItemCount *counts;
	uint32 item_count;
	uint32 *slots;
	uint32 mask;

	ItemCount pending[MAX_PENDING];
	uint32 pending_count;

	BufFile *partitions[PARTITION_COUNT];
	bool has_spilled;
};

/* Returns an empty table in a child of the current memory context.  Draining it frees it. */
CountHashTable *
create_count_table(void)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "topk_window counts", ALLOCSET_DEFAULT_SIZES);
	MemoryContext oldcontext = MemoryContextSwitchTo(context);
	CountHashTable *table = palloc0(sizeof(CountHashTable));

	table->context = context;
	table->mask = 63;
	table->slots = palloc0(sizeof(uint32) * (table->mask + 1));
	table->counts = palloc(sizeof(ItemCount) * (table->mask + 1) / 2);
	initStringInfo(&table->items);
	MemoryContextSwitchTo(oldcontext);
	return table;
}

static inline Bytes
get_counted_item(const CountHashTable *table, const ItemCount *count)
{
	return (Bytes){table->items.data + count->offset, count->length};
}

static inline uint32
get_slot_tag(uint64 hash)
{
	return (uint32) hash & ~INDEX_MASK;
}

static void
grow_table(CountHashTable *table)
{
	table->mask = table->mask * (table->mask < 65535 ? 4 : 2) | 3;
	pfree(table->slots);
	table->slots = MemoryContextAllocZero(table->context, sizeof(uint32) * (table->mask + 1));
	table->counts = repalloc(table->counts, sizeof(ItemCount) * (table->mask + 1) / 2);
	for (uint32 i = 0; i < table->item_count; i++)
	{
		uint32 index = table->counts[i].hash & table->mask;

		if (i + MAX_PENDING < table->item_count)
			__builtin_prefetch(&table->slots[table->counts[i + MAX_PENDING].hash & table->mask]);
		while (table->slots[index] != 0)
			index = (index + 1) & table->mask;
		table->slots[index] = get_slot_tag(table->counts[i].hash) | (i + 1);
	}
}

/* Prefetches the count in the first slot of each pending item, and then that count's item. */
static inline void
prefetch_pending_matches(const CountHashTable *table)
{
	const ItemCount *matches[MAX_PENDING];
	uint32 match_count = 0;

	for (uint32 i = 0; i < table->pending_count; i++)
	{
		uint32 number = table->slots[table->pending[i].hash & table->mask] & INDEX_MASK;

		matches[match_count] = &table->counts[Max(number, 1) - 1];
		__builtin_prefetch(matches[match_count]);
		match_count += number != 0;
	}
	for (uint32 i = 0; i < match_count; i++)
		__builtin_prefetch(table->items.data + matches[i]->offset);
}

/* The bytes of the pending items are at the end of "items".  Only those of new items are kept. */
static void
apply_pending_counts(CountHashTable *table)
{
	uint32 end = table->pending[0].offset;

	if (table->pending_count == 0)
		return;
	if (table->item_count + MAX_PENDING > (table->mask + 1) / 2)
		grow_table(table);

	prefetch_pending_matches(table);
	for (uint32 i = 0; i < table->pending_count; i++)
	{
		ItemCount *added = &table->pending[i];
		const char *item = table->items.data + added->offset;

		for (uint32 index = added->hash & table->mask;; index = (index + 1) & table->mask)
		{
			uint32 slot = table->slots[index];

			if (slot == 0)
			{
				if (added->offset - end >= added->length)
					item_copy(table->items.data + end, item, added->length);
				else if (added->offset != end)
					memmove(table->items.data + end, item, added->length);
				table->counts[table->item_count++] =
					(ItemCount){added->hash, added->count, end, added->length};
				end += added->length;
				table->slots[index] = get_slot_tag(added->hash) | table->item_count;
				break;
			}

			ItemCount *count = &table->counts[(slot & INDEX_MASK) - 1];

			if ((slot & ~INDEX_MASK) == get_slot_tag(added->hash) && count->hash == added->hash &&
				count->length == added->length &&
				item_equal(table->items.data + count->offset, item, added->length))
			{
				count->count = add_counts(count->count, added->count);
				break;
			}
		}
	}
	table->items.len = (int) end;
	table->pending_count = 0;
}

static void
write_spill_block(CountHashTable *table, int partition, StringInfo block)
{
	if (block->len == 0)
		return;
	if (table->partitions[partition] == nullptr)
		table->partitions[partition] = BufFileCreateTemp(false);
	BufFileWrite(table->partitions[partition], &block->len, sizeof(block->len));
	BufFileWrite(table->partitions[partition], block->data, block->len);
	block->len = 0;
}

/* Moves every count from memory into the file of its partition. */
static void
spill_table(CountHashTable *table)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(table->context);
	StringInfoData blocks[PARTITION_COUNT];

	for (int partition = 0; partition < PARTITION_COUNT; partition++)
		initStringInfo(&blocks[partition]);
	for (uint32 i = 0; i < table->item_count; i++)
	{
		const ItemCount *count = &table->counts[i];
		int partition = (int) (count->hash << table->shared_bits >> (64 - PARTITION_BITS));

		write_item_entry(&blocks[partition],
						 (ItemEntry){get_counted_item(table, count), count->count, false});
		if (blocks[partition].len > 4 * BLCKSZ)
			write_spill_block(table, partition, &blocks[partition]);
	}
	for (int partition = 0; partition < PARTITION_COUNT; partition++)
	{
		write_spill_block(table, partition, &blocks[partition]);
		pfree(blocks[partition].data);
	}

	table->item_count = 0;
	table->items.len = 0;
	memset(table->slots, 0, sizeof(uint32) * (table->mask + 1));
	table->has_spilled = true;
	MemoryContextSwitchTo(oldcontext);
}

/* Adds "weight" to the count of "item", which is copied.  "hash" is its hash_item(). */
void
add_item_count(CountHashTable *table, Bytes item, uint64 hash, int64 weight)
{
	__builtin_prefetch(&table->slots[hash & table->mask]);
	table->total = add_counts(table->total, weight);
	table->pending[table->pending_count++] =
		(ItemCount){hash, weight, table->items.len, item.length};
	write_bytes(&table->items, item);
	if (table->pending_count < MAX_PENDING)
		return;

	apply_pending_counts(table);
	if (table->items.len + table->item_count * (sizeof(ItemCount) + 2 * sizeof(uint32)) >
			MAX_TABLE_BYTES &&
		table->shared_bits + PARTITION_BITS <= 64)
		spill_table(table);
}

/* Adds the weight of a forgotten item, to the total only. */
void
add_anonymous_count(CountHashTable *table, int64 weight)
{
	table->total = add_counts(table->total, weight);
}

/* Adds the encoded ItemEntries "entries", or subtracts them if "sign" is negative. */
void
add_entry_counts(CountHashTable *table, Bytes entries, int sign)
{
	ByteReader reader = make_byte_reader(entries);
	ItemEntry entry;

	CHECK_FOR_INTERRUPTS();
	while (read_item_entry(&reader, &entry))
	{
		int64 weight = sign < 0 ? subtract_counts(0, entry.weight) : entry.weight;

		if (unlikely(entry.is_anonymous))
			add_anonymous_count(table, weight);
		else
			add_item_count(table, entry.item, hash_item(entry.item.data, entry.item.length),
						   weight);
	}
}

/* Returns the sum of all weights, including those of forgotten items. */
int64
get_count_table_total(const CountHashTable *table)
{
	return table->total;
}

/* Hashes are uniform, so after a counting sort on their leading bits an insertion sort is linear.
 */
static void
sort_by_hash(CountHashTable *table)
{
	int bits = pg_leftmost_one_pos32(table->mask);
	int shared_bits = Min(table->shared_bits, 63);
	ItemCount *sorted = MemoryContextAlloc(table->context, sizeof(ItemCount) * table->item_count);
	uint32 *starts = memset(table->slots, 0, sizeof(uint32) * (table->mask + 1));

	for (uint32 i = 0; i < table->item_count; i++)
		starts[(table->counts[i].hash << shared_bits >> (64 - bits)) + 1]++;
	for (uint32 i = 1; i < 1U << bits; i++)
		starts[i] += starts[i - 1];
	for (uint32 i = 0; i < table->item_count; i++)
		sorted[starts[table->counts[i].hash << shared_bits >> (64 - bits)]++] = table->counts[i];

	for (uint32 i = 1; i < table->item_count; i++)
	{
		ItemCount count = sorted[i];
		uint32 index = i;

		for (; index > 0 && sorted[index - 1].hash > count.hash; index--)
			sorted[index] = sorted[index - 1];
		sorted[index] = count;
	}
	pfree(table->counts);
	table->counts = sorted;
}

/* Aggregates and closes one partition's file. */
static CountHashTable *
load_partition(const CountHashTable *parent, BufFile *file)
{
	CountHashTable *table = create_count_table();
	StringInfoData block;
	int length;

	table->shared_bits = parent->shared_bits + PARTITION_BITS;
	initStringInfo(&block);
	if (BufFileSeek(file, 0, 0, SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not rewind a temporary file"));
	while (BufFileRead(file, &length, sizeof(length)) == sizeof(length))
	{
		if (BufFileRead(file, reserve_bytes(&block, length), length) != (size_t) length)
			ereport(ERROR, errcode_for_file_access(), errmsg("could not read a temporary file"));
		add_entry_counts(table, (Bytes){block.data, length}, 1);
	}
	BufFileClose(file);
	pfree(block.data);
	return table;
}

/* Calls "receive" once for each item, in ascending order of hash if asked, and frees "table". */
void
drain_count_table(CountHashTable *table, bool in_hash_order, CountReceiver receive, void *argument)
{
	apply_pending_counts(table);
	if (table->has_spilled)
	{
		spill_table(table);
		pfree(table->counts);
		pfree(table->slots);
		pfree(table->items.data);
		for (int i = 0; i < PARTITION_COUNT; i++)
			if (table->partitions[i])
				drain_count_table(load_partition(table, table->partitions[i]), in_hash_order,
								  receive, argument);
	}
	else if (in_hash_order)
		sort_by_hash(table);

	for (uint32 i = 0; i < table->item_count; i++)
	{
		const ItemCount *count = &table->counts[i];

		if (in_hash_order && i + 8 < table->item_count)
			__builtin_prefetch(table->items.data + count[8].offset);
		receive(argument, get_counted_item(table, count), count->hash, count->count);
	}
	MemoryContextDelete(table->context);
}
