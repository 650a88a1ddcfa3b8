/*
 * item_datum.h
 *		Conversion between datums and items, and per-call-site checks and caches.
 */
#ifndef TOPK_ITEM_DATUM_H
#define TOPK_ITEM_DATUM_H

#include <sys/socket.h>

#include "fmgr.h"
#include "nodes/primnodes.h"

#include "access/tupdesc.h"
#include "common/compat.h"
#include "port/pg_bswap.h"
#include "sketch/item.h"
#include "utils/inet.h"

/* An item's bytes.  "bytes" may point into "buffer", so the struct must not be copied. */
typedef struct ItemBytes
{
	const char *bytes;
	uint32 length;
	char buffer[sizeof(uint64) * 3];
} ItemBytes;

/*
 * Defines the SQL-callable functions name_text, name_bigint, name_uuid and
 * name_inet, each as name(fcinfo, kind).  A function cannot ask for its
 * argument's type instead: Citus calls it on a shard with no expression.
 */
#define DEFINE_ITEM_FUNCTION(name, suffix, kind)                                                   \
	PG_FUNCTION_INFO_V1(name##_##suffix);                                                          \
	Datum name##_##suffix(PG_FUNCTION_ARGS)                                                        \
	{                                                                                              \
		return name(fcinfo, kind);                                                                 \
	}
#define DEFINE_ITEM_FUNCTIONS(name)                                                                \
	DEFINE_ITEM_FUNCTION(name, text, ITEM_TEXT)                                                    \
	DEFINE_ITEM_FUNCTION(name, bigint, ITEM_BIGINT)                                                \
	DEFINE_ITEM_FUNCTION(name, uuid, ITEM_UUID)                                                    \
	DEFINE_ITEM_FUNCTION(name, inet, ITEM_INET)                                                    \
	extern int no_such_variable

/* pg_detoast_datum_packed(), without a function call for a value that is not toasted. */
static pg_attribute_always_inline struct varlena *
detoast_packed(Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);

	if (unlikely(VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value)))
		return pg_detoast_datum_packed(value);
	return value;
}

/* Return whether "datum" has a fixed size or a one-byte header, and so needs no detoasting. */
static pg_attribute_always_inline bool
item_is_short(ItemKind kind, Datum datum)
{
	const char *value = DatumGetPointer(datum);

	return kind == ITEM_BIGINT || kind == ITEM_UUID ||
		   (likely(VARATT_IS_SHORT(value)) && likely(!VARATT_IS_EXTERNAL(value)));
}

/* Set the item to the "length" most significant bytes of "word", in big-endian order. */
static pg_attribute_always_inline void
item_from_word(ItemBytes *item, uint64 word, uint32 length)
{
	word = convert_big_endian(word);
	memcpy(item->buffer, &word, sizeof(word));
	item->length = length;
}

/*
 * Set *item to the representation of "datum" that sketch/item.h defines.  It may point into the
 * datum, or into a detoasted copy in CurrentMemoryContext.
 */
static pg_attribute_always_inline void
item_from_datum(ItemBytes *item, ItemKind kind, Datum datum)
{
	item->bytes = item->buffer;
	if (kind == ITEM_TEXT)
	{
		text *value = detoast_packed(datum);

		item->bytes = VARDATA_ANY(value);
		item->length = VARSIZE_ANY_EXHDR(value);
	}
	else if (kind == ITEM_BIGINT)
		item_from_word(item, (uint64) DatumGetInt64(datum), 8);
	else if (kind == ITEM_UUID)
	{
		item->bytes = DatumGetPointer(datum);
		item->length = 16;
	}
	else
	{
		struct varlena *address = detoast_packed(datum);
		const inet_struct *parts = (inet_struct *) VARDATA_ANY(address);

		if (parts->family == PGSQL_AF_INET)
		{
			uint32 number;

			/* Use one store: a load that spans two stores defeats store forwarding. */
			memcpy(&number, parts->ipaddr, sizeof(number));
			item_from_word(item, (uint64) pg_ntoh32(number) << 32 | (uint64) parts->bits << 24, 5);
			return;
		}
		memcpy(item->buffer, parts->ipaddr, 16);
		item->buffer[16] = (char) parts->bits;
		item->length = 17;
	}
}

extern text *item_to_text(ItemKind kind, const char *item, uint32 length);
extern void item_check_kind(const char *type, ItemKind stored_kind, ItemKind input_kind);

typedef struct CallSite CallSite;
extern void check_text_equality(const Expr *item);
extern CallSite *item_check_call(FunctionCallInfo fcinfo, ItemKind kind, bool has_k);
extern TupleDesc get_result_descriptor(FunctionCallInfo fcinfo);
extern Datum build_result_row(FunctionCallInfo fcinfo, Datum *values);
extern struct varlena *call_site_detoast(CallSite *site, Datum datum);

#endif
