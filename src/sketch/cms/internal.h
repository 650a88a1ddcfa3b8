/*
 * internal.h
 *		The sketch's layout, shared by the files that implement it.
 */
#ifndef TOPK_CMS_INTERNAL_H
#define TOPK_CMS_INTERNAL_H

#include "sketch/cms.h"
#include "sketch/platform.h"

/*
 * A sketch is sparse, in memory and encoded, while at most 1 / SPARSE_RATIO of its cells are used.
 */
#define SPARSE_RATIO 8

typedef struct SparseCell
{
	uint32_t key; /* the cell's index plus one; 0 in an empty slot */
	int64_t value;
} SparseCell;

struct Cms
{
	CmsHeader header;
	int64_t *dense;		/* row-major; null while sparse */
	SparseCell *sparse; /* hash table with linear probing; null once dense */
	uint32_t slot_count;
	uint32_t used_slot_count;
	void *pool;
};

extern int64_t *cms_get_writable_cell(Cms *cms, uint32_t index);
extern void cms_make_dense(Cms *cms);
extern int64_t cms_view_get_cell(const CmsView *view, uint32_t index);
extern int64_t cms_view_get_stored_cell(const CmsView *view, uint32_t position);

static inline uint32_t
cms_get_cell_count(CmsShape shape)
{
	return shape.width * shape.depth;
}

/*
 * Return an item's column in the current row, and advance *hash to the next row.
 *
 * Each row takes the high bits of a different odd multiple of the hash.  With double hashing (h1 +
 * row * h2), two items would collide in all rows with probability 1 / width^2 at any depth.
 */
static inline uint32_t
cms_compute_next_column(uint64_t *hash, uint32_t width)
{
	uint64_t top = *hash >> 32;

	*hash *= UINT64_C(0xD1342543DE82EF95);
	return (uint32_t) ((top * width) >> 32);
}

#endif
