/*
 * group_key.c
 *		Encodes the grouping columns of a row as one byte string.
 *
 * A key of one column is the value's own bytes, and is not copied.  NULL is a
 * zero byte for text, which cannot contain one, and empty for other types.
 * In any other key, each value follows its length: one byte, or LONG_MARKER
 * and four bytes.  NULL_MARKER replaces both for a NULL.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "scan/group_key.h"
#include "scan/page_rows.h"
#include "sketch/item.h"
#include "types/item_datum.h"

static constexpr uint8 LONG_MARKER = 254;
static constexpr uint8 NULL_MARKER = 255;

/* The composite keys of a batch usually fit in the block that a reset keeps. */
static constexpr Size INITIAL_BLOCK_BYTES = 16 * 1024;

typedef struct KeyType
{
	int16 length;
	bool by_value;
} KeyType;

struct KeyCodec
{
	MemoryContext key_context; /* reset for each KeyBatch */
	bool is_composite;
	GroupKey null_key; /* unless it is composite */
	KeyBatch batch;
	int column_count;
	KeyType types[];
};

/* Returns whether values of "key" are equal under "equality_operator" only if their bytes are. */
bool
has_bytewise_equality(Expr *key, Oid equality_operator)
{
	Oid collation = exprCollation((Node *) key);
	bool is_deterministic = OidIsValid(collation) && get_collation_isdeterministic(collation);

	switch (get_opcode(equality_operator))
	{
		case F_BOOLEQ:
		case F_BYTEAEQ:
		case F_CASH_EQ:
		case F_CHAREQ:
		case F_DATE_EQ:
		case F_ENUM_EQ:
		case F_INT2EQ:
		case F_INT4EQ:
		case F_INT8EQ:
		case F_MACADDR_EQ:
		case F_MACADDR8_EQ:
		case F_NETWORK_EQ:
		case F_OIDEQ:
		case F_TIME_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIMESTAMPTZ_EQ:
		case F_UUID_EQ:
			return true;
		case F_TEXTEQ:
			return is_deterministic;
		case F_BPCHAREQ:
			/* Equality ignores trailing spaces, but a char(n) column pads all values alike. */
			return is_deterministic && IsA(key, Var) && ((Var *) key)->vartypmod >= 0;
		default:
			return false;
	}
}

/* Creates a codec, in the current memory context, for the expressions "keys".  NIL is allowed. */
KeyCodec *
key_codec_create(List *keys)
{
	KeyCodec *codec = palloc0(sizeof(KeyCodec) + list_length(keys) * sizeof(KeyType));

	codec->key_context = AllocSetContextCreate(CurrentMemoryContext, "group keys", 0,
											   INITIAL_BLOCK_BYTES, ALLOCSET_DEFAULT_MAXSIZE);
	codec->is_composite = list_length(keys) != 1;
	foreach_ptr(Node, key, keys)
	{
		KeyType *type = &codec->types[codec->column_count++];
		Oid base_type = getBaseType(exprType(key));
		bool is_text = base_type == TEXTOID || base_type == VARCHAROID || base_type == BPCHAROID;

		get_typlenbyval(base_type, &type->length, &type->by_value);
		codec->null_key = (GroupKey){"", is_text};

		/* Another varlena type, such as bytea, has no byte string that is free to mean NULL. */
		if (type->length == -1 && !is_text && base_type != INETOID && base_type != CIDROID)
			codec->is_composite = true;
	}
	return codec;
}

/* The bytes of a value.  For a type that is passed by value, they are within *datum. */
static pg_attribute_always_inline GroupKey
get_value_bytes(KeyType type, const Datum *datum)
{
	if (type.length == -1)
	{
		const struct varlena *value = detoast_packed(*datum);

		return (GroupKey){VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
	}
	if (!type.by_value)
		return (GroupKey){DatumGetPointer(*datum), type.length};
#ifdef WORDS_BIGENDIAN
	return (GroupKey){(const char *) (datum + 1) - type.length, type.length};
#else
	return (GroupKey){(const char *) datum, type.length};
#endif
}

/* Encodes rows from "row" on, and returns the row at which it stopped.  Inlined for varlenas. */
static pg_attribute_always_inline int
encode_single_keys(KeyCodec *codec, KeyType type, const RowBatch *batch, int row)
{
	const BatchColumn *column = batch->columns[0];
	int row_count = batch->row_count;

	for (; row < row_count; row++)
	{
		if (unlikely(column->nulls[row]))
			codec->batch.keys[row] = codec->null_key;
		else if (type.length > 0 || likely(item_is_short(ITEM_TEXT, column->values[row])))
			codec->batch.keys[row] = get_value_bytes(type, &column->values[row]);
		else
		{
			codec->batch.keys[row] = get_value_bytes(type, &column->values[row]);
			codec->batch.has_long_keys = true;
			if (codec->key_context->mem_allocated > BATCH_MAX_BYTES)
				return row + 1;
		}
	}
	return row;
}

/* Adds the encoded size of a column to the lengths of the keys.  Reads no toasted value. */
static void
add_column_sizes(KeyType type, const BatchColumn *column, Size *sizes, int first_row, int end_row)
{
	for (int row = first_row; row < end_row; row++)
	{
		Size length = type.length;

		if (column->nulls[row])
			length = 0;
		else if (type.length == -1 && likely(item_is_short(ITEM_TEXT, column->values[row])))
			length = VARSIZE_SHORT(DatumGetPointer(column->values[row])) - VARHDRSZ_SHORT;
		else if (type.length == -1)
			length = toast_raw_datum_size(column->values[row]) - VARHDRSZ;
		sizes[row] += 1 + length + (length >= LONG_MARKER ? sizeof(uint32) : 0);
	}
}

/* Writes a column at the cursors of its rows, and advances them.  Inlined for common types. */
static pg_attribute_always_inline void
write_column(KeyType type, const BatchColumn *column, char **cursors, int first_row, int end_row)
{
	for (int row = first_row; row < end_row; row++)
	{
		char *next = cursors[row];

		if (unlikely(column->nulls[row]))
		{
			*next = (char) NULL_MARKER;
			cursors[row] = next + 1;
			continue;
		}

		GroupKey value = get_value_bytes(type, &column->values[row]);

		*next++ = (char) Min(value.length, LONG_MARKER);
		if (unlikely(value.length >= LONG_MARKER))
		{
			memcpy(next, &value.length, sizeof(uint32));
			next += sizeof(uint32);
		}
		item_copy(next, value.bytes, value.length);
		cursors[row] = next + value.length;
	}
}

/* Encodes rows from "first_row" on, and returns the row at which it stopped. */
static int
encode_composite_keys(KeyCodec *codec, const RowBatch *batch, int first_row)
{
	Size sizes[BATCH_MAX_ROWS];
	char *cursors[BATCH_MAX_ROWS];
	Size total_size = 0;
	int end_row = first_row;

	memset(sizes, 0, batch->row_count * sizeof(Size));
	for (int i = 0; i < codec->column_count; i++)
		add_column_sizes(codec->types[i], batch->columns[i], sizes, first_row, batch->row_count);
	while (end_row < batch->row_count && total_size < BATCH_MAX_BYTES)
		total_size += sizes[end_row++];

	/* This refuses a key of over 1 GB, which is also too large for a tuple. */
	char *next = palloc(total_size);

	for (int row = first_row; row < end_row; row++)
	{
		codec->batch.keys[row] = (GroupKey){next, (uint32) sizes[row]};
		cursors[row] = next;
		next += sizes[row];
	}
	for (int i = 0; i < codec->column_count; i++)
	{
		KeyType type = codec->types[i];

		if (type.length == -1)
			write_column((KeyType){-1, false}, batch->columns[i], cursors, first_row, end_row);
		else if (type.by_value && type.length == sizeof(int32))
			write_column((KeyType){sizeof(int32), true}, batch->columns[i], cursors, first_row,
						 end_row);
		else
			write_column(type, batch->columns[i], cursors, first_row, end_row);
	}
	return end_row;
}

/*
 * Encodes at least one row of "batch", whose first columns are the keys, from
 * "first_row" on.  The result is valid until the next call or the next batch.
 */
const KeyBatch *
key_codec_encode(KeyCodec *codec, const RowBatch *batch, int first_row)
{
	Assert(first_row < batch->row_count);
	MemoryContextReset(codec->key_context);

	MemoryContext oldcontext = MemoryContextSwitchTo(codec->key_context);

	codec->batch.first_row = first_row;
	codec->batch.has_long_keys = codec->is_composite;
	if (codec->is_composite)
		codec->batch.end_row = encode_composite_keys(codec, batch, first_row);
	else if (codec->types[0].length == -1)
		codec->batch.end_row = encode_single_keys(codec, (KeyType){-1, false}, batch, first_row);
	else
		codec->batch.end_row = encode_single_keys(codec, codec->types[0], batch, first_row);
	MemoryContextSwitchTo(oldcontext);
	return &codec->batch;
}

static Datum
decode_value(KeyType type, const char *bytes, uint32 length)
{
	if (type.by_value)
	{
		Datum aligned = 0;

		return fetch_att(memcpy(&aligned, bytes, length), true, type.length);
	}
	if (type.length > 0)
		return PointerGetDatum(memcpy(palloc(length), bytes, length));

	struct varlena *value = palloc(VARHDRSZ + length);

	SET_VARSIZE(value, VARHDRSZ + length);
	memcpy(VARDATA(value), bytes, length);
	return PointerGetDatum(value);
}

/* Stores the columns of "key" in "values" and "nulls".  Allocates in the current memory context. */
void
key_codec_decode(const KeyCodec *codec, GroupKey key, Datum *values, bool *nulls)
{
	const char *next = key.bytes;

	for (int i = 0; i < codec->column_count; i++)
	{
		uint32 length = key.length;

		if (codec->is_composite)
		{
			length = (uint8) *next++;
			nulls[i] = length == NULL_MARKER;
			if (length == LONG_MARKER)
			{
				memcpy(&length, next, sizeof(uint32));
				next += sizeof(uint32);
			}
		}
		else
			nulls[i] = length == codec->null_key.length && (length == 0 || *next == '\0');

		values[i] = nulls[i] ? (Datum) 0 : decode_value(codec->types[i], next, length);
		next += nulls[i] ? 0 : length;
	}
}
