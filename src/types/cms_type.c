/*
 * cms_type.c
 *		The SQL type cms: input, output, and the functions that read it.
 */
#include "postgres.h"

#include "types/cms_type.h"

#include "types/type_io.h"
#include "types/item_datum.h"

/* Encode "cms" as a flat value, allocated in CurrentMemoryContext. */
struct varlena *
cms_to_varlena(const Cms *cms)
{
	size_t size;
	char *bytes = cms_encode(cms, CurrentMemoryContext, VARHDRSZ, &size);

	return finish_varlena(bytes, size);
}

/* Return a view that points into "value", which must be detoasted but may have a short header. */
CmsView
cms_open_varlena(struct varlena *value)
{
	Assert(!VARATT_IS_EXTERNAL(value) && !VARATT_IS_COMPRESSED(value));

	return cms_open_view(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

/*
 * The slow path of cms_hash_item(), for non-ASCII text in a database that is not UTF-8.  SQL_ASCII
 * text has no conversion and is hashed as is.
 */
uint64
cms_hash_as_utf8(const char *item, uint32 length)
{
	Assert(GetDatabaseEncoding() != PG_UTF8 && length > 0);

	if (GetDatabaseEncoding() == PG_SQL_ASCII)
		return hash_item(item, length);

	char *converted = pg_server_to_any(item, (int) length, PG_UTF8);
	uint64 hash = hash_item(converted, strlen(converted));

	pfree(converted);
	return hash;
}

/* TypeIoMethods.import.  A cms stores no text, so "encoding" is irrelevant. */
static struct varlena *
import_cms(const char *bytes, size_t size, int encoding, const char **problem)
{
	*problem = cms_validate(bytes, size);
	return *problem ? nullptr : copy_to_varlena(bytes, size);
}

static const TypeIoMethods cms_io_methods = {"cms", nullptr, import_cms};

DEFINE_IO_FUNCTIONS(cms, cms_io_methods);

/* cms_estimate(sketch, item): the item's estimated count, read without decoding the sketch. */
static inline Datum
cms_estimate(FunctionCallInfo fcinfo, ItemKind kind)
{
	CallSite *site = item_check_call(fcinfo, kind, false);
	CmsView view = cms_open_varlena(call_site_detoast(site, PG_GETARG_DATUM(0)));
	ItemBytes item;

	item_check_kind("cms", view.header.kind, kind);
	item_from_datum(&item, kind, PG_GETARG_DATUM(1));
	PG_RETURN_INT64(cms_view_estimate_count(&view, cms_hash_item(kind, item.bytes, item.length)));
}
DEFINE_ITEM_FUNCTIONS(cms_estimate);

/* cms_info(sketch): width, depth, total, the error bound of its estimates, and conservative. */
PG_FUNCTION_INFO_V1(cms_info);
Datum
cms_info(PG_FUNCTION_ARGS)
{
	CmsView view = cms_open_varlena(detoast_packed(PG_GETARG_DATUM(0)));
	CmsHeader header = view.header;

	return build_result_row(fcinfo, (Datum[]){Int32GetDatum((int32) header.shape.width),
											  Int32GetDatum((int32) header.shape.depth),
											  Int64GetDatum(header.total),
											  Int64GetDatum(cms_view_get_max_error(&view)),
											  BoolGetDatum(header.shape.conservative)});
}
