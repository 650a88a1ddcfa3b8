/*
 * format.c
 *		Encoding and decoding of Count-Min sketches, as specified in docs/format.md.
 *
 * All stored cells have the same size, which allows random access without decoding.  The dense
 * layout stores every cell.  The sparse layout stores (index, value) pairs for nonzero cells,
 * sorted by index for binary search.
 */
#include "sketch/cms/internal.h"
#include "sketch/sort.h"
#include "sketch/varint.h"

#define FORMAT_TAG 'C'
static constexpr int FORMAT_VERSION = 1;
static constexpr int FLAG_CONSERVATIVE = 1;
static constexpr int FLAG_NEGATIVE = 2;
static constexpr int LAYOUT_SPARSE = 16; /* added to the size of a cell */

static constexpr int FIXED_HEADER_BYTES = 5;
static constexpr int MAX_HEADER_BYTES = FIXED_HEADER_BYTES + 3 * VARINT_MAX_BYTES;

/* An iterator over the stored cells of a view. */
typedef struct CellReader
{
	const CmsView *view;
	uint32_t position;
	uint32_t next_index; /* the index after the cell last read */
	int64_t value;
	bool malformed;
} CellReader;

/* Read a little-endian two's-complement integer.  "bytes" is a constant: 1, 2, 4 or 8. */
ALWAYS_INLINE int64_t
read_fixed_int(const char *in, uint32_t bytes)
{
	uint32_t unused = 64 - 8 * bytes;
	uint64_t word = 0;

	memcpy(&word, in, bytes);
	word = __builtin_bswap64(convert_big_endian(word));
	return (int64_t) (word << unused) >> unused;
}

static inline int64_t
read_int(const char *in, uint32_t bytes)
{
	switch (bytes)
	{
		case 1:
			return read_fixed_int(in, 1);
		case 2:
			return read_fixed_int(in, 2);
		case 4:
			return read_fixed_int(in, 4);
		default:
			return read_fixed_int(in, 8);
	}
}

static uint32_t
get_index_bytes(CmsShape shape)
{
	return cms_get_cell_count(shape) <= UINT16_MAX + 1 ? 2 : 4;
}

static inline const char *
get_stored_address(const CmsView *view, size_t position)
{
	return view->cells + position * (view->index_bytes + view->cell_bytes);
}

static inline uint32_t
get_stored_index(const CmsView *view, uint32_t position)
{
	const char *in = get_stored_address(view, position);

	if (view->index_bytes == 0)
		return position;
	return view->index_bytes == 2 ? (uint16_t) read_fixed_int(in, 2) :
									(uint32_t) read_fixed_int(in, 4);
}

static inline int64_t
get_stored_value(const CmsView *view, uint32_t position)
{
	return read_int(get_stored_address(view, position) + view->index_bytes, view->cell_bytes);
}

/* Advance to the next stored cell.  Returns false at the end, or with reader->malformed set. */
static inline bool
read_next_cell(CellReader *reader)
{
	const CmsView *view = reader->view;

	if (reader->position == view->cell_count)
		return false;

	uint32_t index = get_stored_index(view, reader->position);

	reader->value = get_stored_value(view, reader->position++);
	reader->malformed = view->index_bytes > 0 &&
						(index < reader->next_index ||
						 index >= cms_get_cell_count(view->header.shape) || reader->value == 0);
	reader->next_index = index + 1;
	return !reader->malformed;
}

static const char *const malformed_cell_message =
	"A listed cell is zero, out of order or out of range.";

/* Fill *view and check the header against "size".  Returns an error detail, or nullptr if valid. */
static const char *
parse_header(CmsView *view, const char *bytes, size_t size)
{
	CmsHeader *header = &view->header;
	const char *end = bytes + size;
	uint64_t width;
	uint64_t depth;

	if (size < FIXED_HEADER_BYTES || bytes[0] != FORMAT_TAG)
		return "It does not start as a sketch does.";
	if (bytes[1] != FORMAT_VERSION)
		return "Its format version is unknown.";
	view->cell_bytes = (uint8_t) bytes[4] & ~LAYOUT_SPARSE;
	if ((uint8_t) bytes[2] > ITEM_INET || (uint8_t) bytes[3] > FLAG_NEGATIVE ||
		view->cell_bytes < 1 || view->cell_bytes > 8 || (view->cell_bytes & (view->cell_bytes - 1)))
		return "Its kind of item, its size of cell or a flag is unknown.";
	view->cells = bytes + FIXED_HEADER_BYTES;
	if (!varint_get(&view->cells, end, &width) || !varint_get(&view->cells, end, &depth) ||
		!varint_get_signed(&view->cells, end, &header->total))
		return "Its header is cut short or malformed.";
	if (depth < 1 || depth > CMS_MAX_DEPTH || width < 1 || width > CMS_MAX_CELLS / depth)
		return "Its width or depth is out of range.";
	header->shape = (CmsShape){(uint32_t) width, (uint32_t) depth, bytes[3] & FLAG_CONSERVATIVE};
	header->kind = (ItemKind) bytes[2];
	header->has_negative_weight = bytes[3] & FLAG_NEGATIVE;

	view->index_bytes = bytes[4] & LAYOUT_SPARSE ? get_index_bytes(header->shape) : 0;

	size_t stride = view->index_bytes + view->cell_bytes;
	size_t remaining_bytes = (size_t) (end - view->cells);

	view->cell_count = cms_get_cell_count(header->shape);
	if (view->index_bytes > 0 && remaining_bytes < view->cell_count * stride)
		view->cell_count = (uint32_t) (remaining_bytes / stride);
	if (remaining_bytes != view->cell_count * stride)
		return "Its size does not match its width and depth.";
	return nullptr;
}

/*
 * Return a view that points into "bytes", in constant time.  Raises SKETCH_CORRUPT if the header or
 * the size is invalid.  Cells are not validated, but a view is memory-safe with any cell values.
 */
CmsView
cms_open_view(const char *bytes, size_t size)
{
	CmsView view;
	const char *problem = parse_header(&view, bytes, size);

	if (problem)
		raise_sketch_error(SKETCH_CORRUPT, problem);
	return view;
}

/*
 * Check untrusted bytes against every rule of the format.  Returns a static error detail, or
 * nullptr if they are valid.  Allocates nothing and raises no error.
 */
const char *
cms_validate(const char *bytes, size_t size)
{
	const char *const total_mismatch_message = "Its cells contradict its total.";
	uint64_t sums[CMS_MAX_DEPTH] = {0}; /* per row, modulo 2^64 */
	CmsView view;
	const CmsHeader *header = &view.header;
	const char *problem = parse_header(&view, bytes, size);
	CellReader reader = {.view = &view};

	if (problem)
		return problem;
	while (read_next_cell(&reader))
	{
		if (!header->has_negative_weight && (reader.value < 0 || reader.value > header->total))
			return total_mismatch_message;
		sums[(reader.next_index - 1) / header->shape.width] += (uint64_t) reader.value;
	}
	if (reader.malformed)
		return malformed_cell_message;
	if (header->kind == ITEM_NONE && (header->total != 0 || header->has_negative_weight))
		return "It has counts but no kind of item.";
	for (uint32_t row = 0; row < header->shape.depth; row++)
	{
		if (header->shape.conservative ?
				sums[row] > (uint64_t) header->total || (sums[row] == 0) != (header->total == 0) :
				sums[row] != (uint64_t) header->total)
			return total_mismatch_message;
	}
	return nullptr;
}

/* Return the cell at "index" of a sparse view, by branch-free binary search; 0 if not stored. */
static int64_t
search_sparse_cell(const CmsView *view, uint32_t index)
{
	uint32_t position = 0;

	for (uint32_t size = view->cell_count; size > 1; size -= size / 2)
		position += get_stored_index(view, position + size / 2) <= index ? size / 2 : 0;
	return view->cell_count > 0 && get_stored_index(view, position) == index ?
			   get_stored_value(view, position) :
			   0;
}

/* Return the cell at "index" (row * width + column). */
int64_t
cms_view_get_cell(const CmsView *view, uint32_t index)
{
	return view->index_bytes > 0 ? search_sparse_cell(view, index) : get_stored_value(view, index);
}

/* Return the value of the stored cell at "position", which is below view->cell_count. */
int64_t
cms_view_get_stored_cell(const CmsView *view, uint32_t position)
{
	return get_stored_value(view, position);
}

/* Like cms_estimate_hash(), but on an encoded sketch. */
int64_t
cms_view_estimate_hash(const CmsView *view, uint64_t hash)
{
	CmsShape shape = view->header.shape;
	int64_t minimum = INT64_MAX;

	for (uint32_t row = 0; row < cms_get_cell_count(shape); row += shape.width)
	{
		int64_t value = cms_view_get_cell(view, row + cms_compute_next_column(&hash, shape.width));

		minimum = value < minimum ? value : minimum;
	}
	return minimum;
}

/*
 * Add "count" encoded cells to "cells", and return a negative number if any sum overflowed.  A sum
 * overflows if its sign differs from both operands'; accumulating that test lets the loop
 * vectorize.
 */
ALWAYS_INLINE int64_t
add_cells(int64_t *restrict cells, const char *restrict in, size_t count, uint32_t bytes)
{
	int64_t overflow = 0;

	for (size_t i = 0; i < count; i++)
	{
		int64_t value = read_fixed_int(in + i * bytes, bytes);
		int64_t sum = (int64_t) ((uint64_t) cells[i] + (uint64_t) value);

		overflow |= (cells[i] ^ sum) & (value ^ sum);
		cells[i] = sum;
	}
	return overflow;
}

static int64_t
add_dense_cells(int64_t *cells, const CmsView *view)
{
	uint32_t count = cms_get_cell_count(view->header.shape);

	switch (view->cell_bytes)
	{
		case 1:
			return add_cells(cells, view->cells, count, 1);
		case 2:
			return add_cells(cells, view->cells, count, 2);
		case 4:
			return add_cells(cells, view->cells, count, 4);
		default:
			return add_cells(cells, view->cells, count, 8);
	}
}

/*
 * Add an encoded sketch to "cms", cell by cell.  Raises SKETCH_CORRUPT if the shapes or item kinds
 * differ or a cell is malformed, and SKETCH_OVERFLOW.  After an error "cms" may be partly updated.
 */
void
cms_merge_view(Cms *cms, const CmsView *view)
{
	CmsHeader *header = &cms->header;
	CellReader reader = {.view = view};

	if (header->kind == ITEM_NONE)
		header->kind = view->header.kind;
	if (!cms_shape_equal(header->shape, view->header.shape) ||
		(view->header.kind != ITEM_NONE && view->header.kind != header->kind))
		raise_sketch_error(SKETCH_CORRUPT, "It has another shape or holds another kind of item.");
	header->total = checked_add(header->total, view->header.total);
	header->has_negative_weight |= view->header.has_negative_weight;

	if (view->index_bytes == 0)
	{
		cms_make_dense(cms);
		if (add_dense_cells(cms->dense, view) < 0)
			raise_sketch_error(SKETCH_OVERFLOW, nullptr);
		return;
	}
	while (read_next_cell(&reader))
	{
		int64_t *cell = cms->dense ? &cms->dense[reader.next_index - 1] :
									 cms_get_writable_cell(cms, reader.next_index - 1);

		*cell = checked_add(*cell, reader.value);
	}
	if (reader.malformed)
		raise_sketch_error(SKETCH_CORRUPT, malformed_cell_message);
}

static char *
write_header(char *out, const CmsHeader *header, uint32_t layout)
{
	*out++ = FORMAT_TAG;
	*out++ = FORMAT_VERSION;
	*out++ = (char) header->kind;
	*out++ = (char) ((header->shape.conservative ? FLAG_CONSERVATIVE : 0) |
					 (header->has_negative_weight ? FLAG_NEGATIVE : 0));
	*out++ = (char) layout;
	out = varint_put(out, header->shape.width);
	out = varint_put(out, header->shape.depth);
	return varint_put_signed(out, header->total);
}

/* Write a little-endian integer and advance by "bytes".  Always stores 8 bytes at "out". */
static inline char *
write_int(char *out, int64_t number, uint32_t bytes)
{
	uint64_t word = __builtin_bswap64(convert_big_endian((uint64_t) number));

	memcpy(out, &word, sizeof(word));
	return out + bytes;
}

static char *
write_dense_cells(char *out, const Cms *cms, uint32_t cell_bytes)
{
	const int64_t *end = cms->dense + cms_get_cell_count(cms->header.shape);

	for (const int64_t *cell = cms->dense; cell < end; cell++)
		out = write_int(out, *cell, cell_bytes);
	return out;
}

static char *
write_sparse_cells(char *out, const Cms *cms, uint32_t nonzero_count, uint32_t cell_bytes)
{
	uint32_t count = cms->dense ? cms_get_cell_count(cms->header.shape) : cms->slot_count;
	SortElement *cells = sketch_alloc(cms->pool, (nonzero_count + 1) * sizeof(SortElement));
	uint32_t index_bytes = get_index_bytes(cms->header.shape);

	nonzero_count = 0;
	for (uint32_t i = 0; i < count; i++)
	{
		const int64_t *value = cms->dense ? &cms->dense[i] : &cms->sparse[i].value;

		cells[nonzero_count] = (SortElement){cms->dense ? i : cms->sparse[i].key - 1, value};
		nonzero_count += *value != 0;
	}
	if (cms->sparse)
		sort_by_key(cells, nonzero_count);
	for (uint32_t i = 0; i < nonzero_count; i++)
	{
		out = write_int(out, (int64_t) cells[i].key, index_bytes);
		out = write_int(out, *(const int64_t *) cells[i].value, cell_bytes);
	}
	sketch_free(cells);
	return out;
}

/*
 * Encode the sketch with the smallest cell size that fits.  The result is allocated in "pool" and
 * starts with "prefix" uninitialized bytes for the caller's header, which *size includes.
 */
char *
cms_encode(const Cms *cms, void *pool, size_t prefix, size_t *size)
{
	uint32_t cells = cms_get_cell_count(cms->header.shape);
	uint32_t nonzero_count = 0;
	uint32_t cell_bytes = 1;
	uint64_t bits = 0;

	for (uint32_t i = 0; cms->dense && i < cells; i++)
	{
		nonzero_count += cms->dense[i] != 0;
		bits |= zigzag_encode(cms->dense[i]);
	}
	for (uint32_t i = 0; !cms->dense && i < cms->slot_count; i++)
	{
		nonzero_count += cms->sparse[i].value != 0;
		bits |= zigzag_encode(cms->sparse[i].value);
	}
	while (cell_bytes < 8 && bits >> (8 * cell_bytes) != 0)
		cell_bytes *= 2;

	bool sparse = nonzero_count <= cells / SPARSE_RATIO;
	size_t cells_size =
		sparse ? (size_t) nonzero_count * (get_index_bytes(cms->header.shape) + cell_bytes) :
				 (size_t) cells * cell_bytes;
	char *result = sketch_alloc(pool, prefix + MAX_HEADER_BYTES + cells_size + sizeof(int64_t));
	char *out =
		write_header(result + prefix, &cms->header, cell_bytes | (sparse ? LAYOUT_SPARSE : 0));

	out = sparse ? write_sparse_cells(out, cms, nonzero_count, cell_bytes) :
				   write_dense_cells(out, cms, cell_bytes);
	*size = (size_t) (out - result);
	return result;
}
