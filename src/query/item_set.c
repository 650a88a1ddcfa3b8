/*
 * item_set.c
 *		The items that a query names.
 *
 * A set is allocated in the current memory context, and shares the bytes of its items.
 */
#include "postgres.h"

#include "lib/qunique.h"

#include "common/compat.h"
#include "query/item_set.h"

static int
compare_items(const void *left, const void *right)
{
	return compare_bytes(*(const Bytes *) left, *(const Bytes *) right);
}

/* Returns the set of "items", which may repeat. */
ItemSet *
create_item_set(const Bytes *items, int count)
{
	ItemSet *set = palloc_object(ItemSet);
	bool *is_ordered = palloc0_array(bool, count);

	*set = (ItemSet){.items = memcpy(palloc_array(Bytes, count), items, count * sizeof(Bytes)),
					 .given_order = palloc_array(int, count)};
	qsort(set->items, count, sizeof(Bytes), compare_items);
	set->count = (int) qunique(set->items, count, sizeof(Bytes), compare_items);
	for (int i = 0, ordered_count = 0; i < count; i++)
	{
		int index = find_set_item(set, items[i]);

		if (!is_ordered[index])
			set->given_order[ordered_count++] = index;
		is_ordered[index] = true;
	}
	pfree(is_ordered);
	return set;
}

/* Returns the items of either set.  "right" may be null. */
const ItemSet *
unite_item_sets(const ItemSet *left, const ItemSet *right)
{
	if (right == nullptr)
		return left;

	Bytes *items = palloc_array(Bytes, left->count + right->count);

	memcpy(items, left->items, left->count * sizeof(Bytes));
	memcpy(items + left->count, right->items, right->count * sizeof(Bytes));
	return create_item_set(items, left->count + right->count);
}

/* Returns the index of "item" in set->items, or -1.  A null "set" is empty. */
int
find_set_item(const ItemSet *set, Bytes item)
{
	const Bytes *found =
		set ? bsearch(&item, set->items, set->count, sizeof(Bytes), compare_items) : nullptr;

	return found ? (int) (found - set->items) : -1;
}
