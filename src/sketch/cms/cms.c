/*
 * cms.c
 *		A Count-Min sketch in memory.
 */
#include "sketch/cms/internal.h"

static constexpr int INITIAL_SLOTS = 8;

static void *
allocate_zeroed(void *pool, size_t size)
{
	return memset(sketch_alloc(pool, size), 0, size);
}

/*
 * Create an empty sketch, which is freed with "pool".  It starts as a small hash table, and
 * allocates all cells once 1 / SPARSE_RATIO of them are in use.
 */
Cms *
cms_create(void *pool, ItemKind kind, CmsShape shape)
{
	SKETCH_ASSERT(shape.depth >= 1 && shape.depth <= CMS_MAX_DEPTH);
	SKETCH_ASSERT(shape.width >= 1 && shape.width <= CMS_MAX_CELLS / shape.depth);

	Cms *cms = sketch_alloc(pool, sizeof(Cms));

	*cms = (Cms){.header = {shape, kind, false, 0}, .slot_count = INITIAL_SLOTS, .pool = pool};
	cms->sparse = allocate_zeroed(pool, INITIAL_SLOTS * sizeof(SparseCell));
	return cms;
}

/* Return a deep copy of the sketch, allocated in "pool". */
Cms *
cms_copy(const Cms *cms, void *pool)
{
	size_t size = cms->dense ? cms_get_cell_count(cms->header.shape) * sizeof(int64_t) :
							   cms->slot_count * sizeof(SparseCell);
	Cms *copy = sketch_alloc(pool, sizeof(Cms));

	*copy = *cms;
	copy->pool = pool;
	if (cms->dense)
		copy->dense = memcpy(sketch_alloc(pool, size), cms->dense, size);
	else
		copy->sparse = memcpy(sketch_alloc(pool, size), cms->sparse, size);
	return copy;
}

/* Return the sketch's shape, item kind and total.  The result points into the sketch. */
const CmsHeader *
cms_get_header(const Cms *cms)
{
	return &cms->header;
}

/* Set the item kind.  The current kind must be ITEM_NONE or "kind". */
void
cms_set_kind(Cms *cms, ItemKind kind)
{
	SKETCH_ASSERT(cms->header.kind == ITEM_NONE || cms->header.kind == kind);

	cms->header.kind = kind;
}

/* Return the slot that holds "key", or the empty slot for it.  slot_count is a power of two. */
static SparseCell *
find_sparse_slot(SparseCell *table, uint32_t slot_count, uint32_t key)
{
	uint32_t slot = (uint32_t) (((uint64_t) (key * UINT32_C(0x9E3779B1)) * slot_count) >> 32);

	while (table[slot].key != 0 && table[slot].key != key)
		slot = (slot + 1) & (slot_count - 1);
	return &table[slot];
}

/* Convert the sketch to the dense representation, unless it is dense already. */
void
cms_make_dense(Cms *cms)
{
	if (cms->dense)
		return;
	cms->dense =
		allocate_zeroed(cms->pool, cms_get_cell_count(cms->header.shape) * sizeof(int64_t));
	for (const SparseCell *cell = cms->sparse; cell < cms->sparse + cms->slot_count; cell++)
	{
		if (cell->key != 0)
			cms->dense[cell->key - 1] = cell->value;
	}
	sketch_free(cms->sparse);
	cms->sparse = nullptr;
}

static void
grow_sparse_table(Cms *cms)
{
	SparseCell *table = allocate_zeroed(cms->pool, cms->slot_count * sizeof(SparseCell) * 2);

	for (const SparseCell *cell = cms->sparse; cell < cms->sparse + cms->slot_count; cell++)
	{
		if (cell->key != 0)
			*find_sparse_slot(table, cms->slot_count * 2, cell->key) = *cell;
	}
	sketch_free(cms->sparse);
	cms->sparse = table;
	cms->slot_count *= 2;
}

/*
 * Return the cell at "index" (row * width + column), inserting it if the sketch is sparse.  The
 * pointer is valid until the next call, which may reallocate the cells.
 */
int64_t *
cms_get_writable_cell(Cms *cms, uint32_t index)
{
	SKETCH_ASSERT(index < cms_get_cell_count(cms->header.shape));

	if (cms->used_slot_count >= cms_get_cell_count(cms->header.shape) / SPARSE_RATIO)
		cms_make_dense(cms);
	if (cms->dense)
		return &cms->dense[index];
	if (cms->used_slot_count >= cms->slot_count / 4 * 3)
		grow_sparse_table(cms);

	SparseCell *cell = find_sparse_slot(cms->sparse, cms->slot_count, index + 1);

	cms->used_slot_count += cell->key == 0;
	cell->key = index + 1;
	return &cell->value;
}

/* Return an item's cell in the row that begins at row_start, and advance *hash to the next row. */
static inline int64_t
read_next_row(const Cms *cms, uint32_t row_start, uint64_t *hash)
{
	uint32_t index = row_start + cms_compute_next_column(hash, cms->header.shape.width);

	return cms->dense ? cms->dense[index] :
						find_sparse_slot(cms->sparse, cms->slot_count, index + 1)->value;
}

/* Return the estimated count of the item with this hash: the minimum of its cells. */
int64_t
cms_estimate_hash(const Cms *cms, uint64_t hash)
{
	CmsShape shape = cms->header.shape;
	int64_t minimum = INT64_MAX;

	for (uint32_t row_start = 0; row_start < cms_get_cell_count(shape); row_start += shape.width)
	{
		int64_t value = read_next_row(cms, row_start, &hash);

		minimum = value < minimum ? value : minimum;
	}
	return minimum;
}

/*
 * Return the largest absolute value among the total and the item's cells, with which a caller can
 * predict overflow.  Without negative weights no cell exceeds the total, so none is read.
 */
uint64_t
cms_get_max_magnitude(const Cms *cms, uint64_t hash)
{
	CmsShape shape = cms->header.shape;
	uint64_t maximum = get_absolute_value(cms->header.total);

	for (uint32_t row_start = 0;
		 cms->header.has_negative_weight && row_start < cms_get_cell_count(shape);
		 row_start += shape.width)
	{
		uint64_t value = get_absolute_value(read_next_row(cms, row_start, &hash));

		maximum = value > maximum ? value : maximum;
	}
	return maximum;
}

/*
 * Add "weight" to an item's cell in each row.  A conservative update raises cells only up to the
 * old estimate plus "weight".  Callers pass constant flags, so that the dense loops have no branch.
 */
ALWAYS_INLINE void
update_cells(Cms *cms, uint64_t hash, int64_t weight, bool dense, bool conservative)
{
	uint32_t width = cms->header.shape.width;
	uint32_t cells = cms_get_cell_count(cms->header.shape);
	int64_t *array = cms->dense;
	int64_t target = conservative ? checked_add(cms_estimate_hash(cms, hash), weight) : 0;

	for (uint32_t row_start = 0; row_start < cells; row_start += width)
	{
		uint32_t index = row_start + cms_compute_next_column(&hash, width);
		int64_t *cell = dense ? &array[index] : cms_get_writable_cell(cms, index);

		if (conservative)
			*cell = *cell > target ? *cell : target;
		else
			*cell = checked_add(*cell, weight);
	}
}

/* The sparse and conservative cases, out of line to keep cms_add_hash() small. */
[[gnu::noinline]] static void
update_cells_general(Cms *cms, uint64_t hash, int64_t weight)
{
	if (cms->dense)
		update_cells(cms, hash, weight, true, true);
	else
		update_cells(cms, hash, weight, false, cms->header.shape.conservative);
}

/*
 * Add "weight" to the item with this hash.  Raises SKETCH_NEGATIVE for a negative weight in a
 * conservative sketch, and SKETCH_OVERFLOW, after which the sketch may be partly updated.
 */
void
cms_add_hash(Cms *cms, uint64_t hash, int64_t weight)
{
	if (weight < 0)
	{
		if (cms->header.shape.conservative)
			raise_sketch_error(SKETCH_NEGATIVE, nullptr);
		cms->header.has_negative_weight = true;
	}
	cms->header.total = checked_add(cms->header.total, weight);
	if (cms->dense && !cms->header.shape.conservative)
		update_cells(cms, hash, weight, true, false);
	else
		update_cells_general(cms, hash, weight);
}
