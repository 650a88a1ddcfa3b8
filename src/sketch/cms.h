/*
 * cms.h
 *		A Count-Min sketch, which gives an upper bound on the count of any item.
 *
 * Each of "depth" rows adds an item's weight to one of its "width" cells, and the estimate is the
 * minimum of those cells.  If no item's net count is negative, the estimate is never too low.  The
 * expected excess in one row is at most total / width, so by Markov's inequality it exceeds e *
 * total / width with probability at most 1 / e, and in all rows with probability exp(-depth).
 *
 * A negative cell shows that some net count is negative, and the minimum then picks the worst of
 * such collisions.  cms_view_estimate_count() takes the median instead, which errs to either side.
 *
 * Items are identified by hash_item().  Errors are raised through raise_sketch_error().
 */
#ifndef TOPK_CMS_H
#define TOPK_CMS_H

#include "sketch/item.h"

#define CMS_MAX_DEPTH 64
#define CMS_MAX_CELLS (1 << 25)

#define CMS_DEFAULT_WIDTH 2719
#define CMS_DEFAULT_DEPTH 5

typedef struct Cms Cms;

/* Only sketches of one shape can be merged. */
typedef struct CmsShape
{
	uint32_t width;
	uint32_t depth;
	bool conservative; /* conservative update; rejects negative weights */
} CmsShape;

typedef struct CmsHeader
{
	CmsShape shape;
	ItemKind kind;
	bool has_negative_weight; /* if set, cells may be outside [0, total] */
	int64_t total;
} CmsHeader;

/* An encoded sketch, read in place. */
typedef struct CmsView
{
	CmsHeader header;
	uint32_t index_bytes; /* 0 if every cell is stored, and so needs no index */
	uint32_t cell_bytes;
	uint32_t cell_count; /* number of stored cells */
	const char *cells;
} CmsView;

static inline bool
cms_shape_equal(CmsShape a, CmsShape b)
{
	return a.width == b.width && a.depth == b.depth && a.conservative == b.conservative;
}

extern Cms *cms_create(void *pool, ItemKind kind, CmsShape shape);
extern Cms *cms_copy(const Cms *cms, void *pool);
extern const CmsHeader *cms_get_header(const Cms *cms);
extern void cms_set_kind(Cms *cms, ItemKind kind);
extern void cms_add_hash(Cms *cms, uint64_t hash, int64_t weight);
extern int64_t cms_estimate_hash(const Cms *cms, uint64_t hash);
extern uint64_t cms_get_max_magnitude(const Cms *cms, uint64_t hash);
extern void cms_merge_view(Cms *cms, const CmsView *view);
extern char *cms_encode(const Cms *cms, void *pool, size_t prefix, size_t *size);

/* Returns what is wrong with untrusted bytes, or null. */
[[nodiscard]] extern const char *cms_validate(const char *bytes, size_t size);
extern CmsView cms_open_view(const char *bytes, size_t size);
extern int64_t cms_view_estimate_hash(const CmsView *view, uint64_t hash);
extern int64_t cms_view_estimate_count(const CmsView *view, uint64_t hash);
extern int64_t cms_view_get_max_error(const CmsView *view);

#endif
