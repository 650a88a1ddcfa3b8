/*
 * group_table.c
 *		Exact hash aggregation of batches, within the memory limit for hash tables.
 *
 * Once the table is full, it admits no group, and spills the rows of other keys.
 * Each group is therefore returned once, complete, and took its rows in the order
 * of the input.  That keeps a floating-point sum equal to the server's.
 */
#include "postgres.h"

#include "executor/nodeHash.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "scan/group_spill.h"
#include "scan/group_table.h"
#include "sketch/hash.h"

static constexpr uint32 INITIAL_SLOT_COUNT = 256;
static constexpr uint32 MAX_SLOT_COUNT = UINT32_C(1) << 31;
static constexpr Size ARENA_BLOCK_BYTES = 8192;
static constexpr Size MAX_CONTEXT_BLOCK_BYTES = 64 * 1024;

/* Most lookups in a restricted table miss, and a miss is fastest at an empty slot. */
static constexpr uint32 RESTRICTED_SLOTS_PER_KEY = 16;

/*
 * Open addressing with linear probing, at most half full.  Unlike simplehash, it
 * grows only when asked, so that the growth can be checked against the limit, and
 * a batch can prefetch its slots and its groups.
 */
typedef struct GroupSlot
{
	uint32 hash;
	uint32 position; /* in "groups", plus 1; 0 in an empty slot */
} GroupSlot;

typedef enum AdmissionPolicy : uint8_t
{
	ADMIT_NEW_KEYS,
	SPILL_NEW_KEYS,
	DISCARD_NEW_KEYS,
} AdmissionPolicy;

struct GroupTable
{
	List *inputs;
	int key_count;
	int aggregate_count;
	KeyCodec *codec;
	BatchAggregate *aggregates;
	Size memory_limit;

	MemoryContext group_context; /* slots, groups and transition states */
	MemoryContext spill_context;
	MemoryContext temporary_context;

	AdmissionPolicy policy;
	GroupSlot *slots; /* nullptr while there is no group */
	uint32 slot_mask;
	GroupEntry **groups; /* in the order of insertion */
	uint32 group_count;
	uint32 next_position; /* for group_table_next() */
	char *arena_next;
	Size arena_free_bytes;

	GroupSpill *spill;	  /* nullptr until a row is spilled */
	uint64 spilled_bytes; /* by spills that are closed */
	GroupedRows grouped;
};

/* Returns the expressions that a batch must have: the keys, then each aggregate's inputs. */
List *
get_grouping_inputs(List *keys, List *aggrefs)
{
	List *inputs = list_copy(keys);

	foreach_node(Aggref, aggref, aggrefs)
		inputs = list_concat(inputs, get_aggregate_inputs(aggref));
	return inputs;
}

/* Returns the memory that a group takes, without any transition state. */
Size
estimate_group_bytes(int key_width, int aggregate_count)
{
	return 3 * sizeof(GroupSlot) + 2 * sizeof(GroupEntry *) + sizeof(GroupEntry) +
		   aggregate_count * sizeof(AggregateValue) + MAXALIGN(key_width);
}

/* Creates an empty table in the current memory context.  Without "keys", it has one group. */
GroupTable *
group_table_create(List *keys, List *aggrefs)
{
	GroupTable *table = palloc0_object(GroupTable);

	table->inputs = get_grouping_inputs(keys, aggrefs);
	table->key_count = list_length(keys);
	table->aggregate_count = list_length(aggrefs);
	table->codec = key_codec_create(keys);
	table->memory_limit = get_hash_memory_limit();
	table->group_context =
		AllocSetContextCreate(CurrentMemoryContext, "batch scan groups", ALLOCSET_DEFAULT_MINSIZE,
							  ALLOCSET_DEFAULT_INITSIZE, MAX_CONTEXT_BLOCK_BYTES);
	table->spill_context =
		AllocSetContextCreate(CurrentMemoryContext, "batch scan spill", ALLOCSET_SMALL_SIZES);
	table->temporary_context = AllocSetContextCreate(CurrentMemoryContext, "batch scan transitions",
													 ALLOCSET_DEFAULT_SIZES);
	table->aggregates = batch_aggregates_create(aggrefs, table->key_count, table->group_context);
	return table;
}

/* Returns the aggregate of the table's Aggref number "index". */
const BatchAggregate *
group_table_get_aggregate(const GroupTable *table, int index)
{
	Assert(index < table->aggregate_count);
	return &table->aggregates[index];
}

static void
clear_groups(GroupTable *table)
{
	MemoryContextReset(table->group_context);
	table->policy = ADMIT_NEW_KEYS;
	table->slots = nullptr;
	table->groups = nullptr;
	table->slot_mask = table->group_count = table->next_position = 0;
	table->arena_free_bytes = 0;
}

/* Discards all groups and temporary files.  Call it before the table's memory is freed. */
void
group_table_reset(GroupTable *table)
{
	table->spilled_bytes = group_table_get_spilled_bytes(table);
	if (table->spill != nullptr)
		group_spill_close(table->spill);
	table->spill = nullptr;
	MemoryContextReset(table->spill_context);
	clear_groups(table);
}

/* Returns how much the table wrote to temporary files since it was created. */
uint64
group_table_get_spilled_bytes(const GroupTable *table)
{
	return table->spilled_bytes + (table->spill ? group_spill_get_written_bytes(table->spill) : 0);
}

static Size
get_index_bytes(Size slot_count)
{
	return slot_count * sizeof(GroupSlot) + slot_count / 2 * sizeof(GroupEntry *);
}

static void
resize_index(GroupTable *table, uint32 slot_count)
{
	GroupSlot *slots = MemoryContextAllocHuge(table->group_context, get_index_bytes(slot_count));
	GroupEntry **groups = (GroupEntry **) (slots + slot_count);
	uint32 mask = slot_count - 1;

	memset(slots, 0, slot_count * sizeof(GroupSlot));
	if (table->slots != nullptr)
	{
		for (Size i = 0; i <= table->slot_mask; i++)
		{
			uint32 index = table->slots[i].hash & mask;

			if (table->slots[i].position == 0)
				continue;
			while (slots[index].position != 0)
				index = (index + 1) & mask;
			slots[index] = table->slots[i];
		}
		memcpy((void *) groups, (void *) table->groups, table->group_count * sizeof(GroupEntry *));
		pfree(table->slots);
	}
	table->slots = slots;
	table->groups = groups;
	table->slot_mask = mask;
}

/*
 * Makes room in the index for "row_count" new groups, or closes the table if that
 * exceeds the limit.  The first rows are always admitted, so a pass makes progress.
 */
static void
reserve_groups(GroupTable *table, uint32 row_count)
{
	Size old_slot_count = table->slots ? (Size) table->slot_mask + 1 : 0;
	Size slot_count = Max(old_slot_count, INITIAL_SLOT_COUNT);

	while (slot_count / 2 < table->group_count + row_count)
		slot_count *= 2;

	Size required_bytes = table->group_context->mem_allocated +
						  (slot_count > old_slot_count ? get_index_bytes(slot_count) : 0);

	if (table->group_count > 0 &&
		(required_bytes > table->memory_limit || slot_count > MAX_SLOT_COUNT))
		table->policy = SPILL_NEW_KEYS;
	else if (slot_count > old_slot_count)
		resize_index(table, (uint32) slot_count);
}

/* Returns the slot of "key", or the empty slot where it belongs. */
static pg_attribute_always_inline GroupSlot *
find_slot(const GroupTable *table, uint32 hash, GroupKey key)
{
	for (uint32 index = hash;; index++)
	{
		GroupSlot *slot = &table->slots[index & table->slot_mask];

		if (slot->position == 0)
			return slot;
		if (slot->hash != hash)
			continue;

		const GroupEntry *group = table->groups[slot->position - 1];

		if (likely(group->key.length == key.length) &&
			likely(item_equal(group->key.bytes, key.bytes, key.length)))
			return slot;
	}
}

static GroupEntry *
insert_group(GroupTable *table, GroupSlot *slot, uint32 hash, GroupKey key)
{
	Size header_size = sizeof(GroupEntry) + table->aggregate_count * sizeof(AggregateValue);
	Size size = MAXALIGN(header_size + key.length);

	if (size > table->arena_free_bytes)
	{
		table->arena_free_bytes = Max(size, ARENA_BLOCK_BYTES);
		table->arena_next = MemoryContextAllocExtended(
			table->group_context, table->arena_free_bytes, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	}

	GroupEntry *group = (GroupEntry *) table->arena_next;

	item_copy(table->arena_next + header_size, key.bytes, key.length);
	group->key = (GroupKey){table->arena_next + header_size, key.length};
	table->arena_next += size;
	table->arena_free_bytes -= size;

	Assert(table->group_count <= table->slot_mask / 2);
	table->groups[table->group_count++] = group;
	*slot = (GroupSlot){hash, table->group_count};
	return group;
}

/* Makes an empty table ignore all keys but the "key_count" that group_table_add_key() adds. */
void
group_table_restrict(GroupTable *table, int key_count)
{
	Assert(table->slots == nullptr);

	Size slot_count = Min((Size) key_count * RESTRICTED_SLOTS_PER_KEY,
						  table->memory_limit / 4 / sizeof(GroupSlot));

	table->policy = DISCARD_NEW_KEYS;
	resize_index(table, pg_nextpower2_32((uint32) Max(slot_count, 2 * (Size) key_count + 2)));
}

/* Adds an empty group for "key", which is not yet in the restricted table, and returns it. */
GroupEntry *
group_table_add_key(GroupTable *table, GroupKey key)
{
	uint32 hash = (uint32) hash_item(key.bytes, key.length);
	GroupSlot *slot = find_slot(table, hash, key);

	Assert(table->policy == DISCARD_NEW_KEYS && slot->position == 0);
	return insert_group(table, slot, hash, key);
}

/* Creates the group of a table without keys, unless it exists, and assigns all rows to it. */
static void
create_only_group(GroupTable *table)
{
	if (table->group_count > 0)
		return;
	group_table_restrict(table, 1);

	GroupEntry *group = group_table_add_key(table, (GroupKey){"", 0});

	for (int row = 0; row < BATCH_MAX_ROWS; row++)
	{
		table->grouped.rows[row] = (uint16) row;
		table->grouped.values[row] = group->values;
	}
}

static void
advance_aggregates(GroupTable *table, const RowBatch *batch)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(table->temporary_context);

	for (int i = 0; i < table->aggregate_count; i++)
		batch_aggregate_advance(&table->aggregates[i], i, batch, &table->grouped);
	MemoryContextSwitchTo(oldcontext);
	MemoryContextReset(table->temporary_context);
}

static void
create_spill(GroupTable *table)
{
	MemoryContext oldcontext = MemoryContextSwitchTo(table->spill_context);

	table->spill = group_spill_create(table->inputs, table->key_count, table->memory_limit);
	MemoryContextSwitchTo(oldcontext);
}

static void
add_rows(GroupTable *table, const RowBatch *batch, const KeyBatch *keys)
{
	GroupedRows *grouped = &table->grouped;
	uint64 hashes[BATCH_MAX_ROWS];
	int count = 0;

	if (table->policy == ADMIT_NEW_KEYS)
		reserve_groups(table, keys->end_row - keys->first_row);
	if (table->policy == SPILL_NEW_KEYS && table->spill == nullptr)
		create_spill(table);

	for (int row = keys->first_row; row < keys->end_row; row++)
	{
		hashes[row] = hash_item(keys->keys[row].bytes, keys->keys[row].length);
		__builtin_prefetch(&table->slots[hashes[row] & table->slot_mask]);
	}
	for (int row = keys->first_row; row < keys->end_row; row++)
	{
		row_batch_prefetch(batch, row, row + 1);

		GroupKey key = keys->keys[row];
		GroupSlot *slot = find_slot(table, (uint32) hashes[row], key);

		if (slot->position != 0)
			grouped->values[count] = table->groups[slot->position - 1]->values;
		else if (table->policy == ADMIT_NEW_KEYS)
			grouped->values[count] = insert_group(table, slot, (uint32) hashes[row], key)->values;
		else
		{
			if (table->policy == SPILL_NEW_KEYS)
				group_spill_write_row(table->spill, hashes[row], key, batch, row);
			continue;
		}
		grouped->rows[count++] = (uint16) row;
	}
	grouped->count = count;
	advance_aggregates(table, batch);
}

/* Aggregates a batch whose columns are get_grouping_inputs(). */
void
group_table_add_batch(GroupTable *table, const RowBatch *batch)
{
	if (table->key_count == 0)
	{
		create_only_group(table);
		table->grouped.count = batch->row_count;
		advance_aggregates(table, batch);
		return;
	}
	for (int row = 0; row < batch->row_count;)
	{
		const KeyBatch *keys = key_codec_encode(table->codec, batch, row);

		add_rows(table, batch, keys);
		row = keys->end_row;
	}
}

/*
 * Returns the next group once all batches are added, or nullptr after the last.
 * It is valid until the next call.  Aggregates spilled rows when it needs to.
 */
GroupEntry *
group_table_next(GroupTable *table)
{
	if (table->key_count == 0)
		create_only_group(table);
	while (table->next_position == table->group_count)
	{
		const RowBatch *batch;
		const KeyBatch *keys;

		if (table->spill == nullptr || !group_spill_open_next_partition(table->spill))
			return nullptr;
		clear_groups(table);
		while (group_spill_read(table->spill, &batch, &keys))
		{
			CHECK_FOR_INTERRUPTS();
			add_rows(table, batch, keys);
		}
	}
	return table->groups[table->next_position++];
}

/*
 * Stores the keys and the partial states of "group" in the virtual "slot", and
 * consumes the group.  The values are valid until the next call on the table.
 */
void
group_table_store_group(GroupTable *table, GroupEntry *group, TupleTableSlot *slot)
{
	ExecClearTuple(slot);
	MemoryContextReset(table->temporary_context);

	MemoryContext oldcontext = MemoryContextSwitchTo(table->temporary_context);

	key_codec_decode(table->codec, group->key, slot->tts_values, slot->tts_isnull);
	for (int i = 0; i < table->aggregate_count; i++)
	{
		int column = table->key_count + i;

		slot->tts_values[column] = batch_aggregate_finish(&table->aggregates[i], &group->values[i],
														  &slot->tts_isnull[column]);
	}
	MemoryContextSwitchTo(oldcontext);
	ExecStoreVirtualTuple(slot);
}
