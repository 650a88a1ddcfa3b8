/*
 * cms_type.h
 *		The SQL type cms: a varlena header, then cms_encode()'s bytes.
 */
#ifndef TOPK_CMS_TYPE_H
#define TOPK_CMS_TYPE_H

#include "mb/pg_wchar.h"
#include "sketch/cms.h"
#include "sketch/hash.h"

extern struct varlena *cms_to_varlena(const Cms *cms);
extern CmsView cms_open_varlena(struct varlena *value);
extern uint64 cms_hash_as_utf8(const char *item, uint32 length);

/*
 * Hash an item for a cms.  Text is hashed as UTF-8, so that a sketch is portable across encodings.
 */
static inline uint64
cms_hash_item(ItemKind kind, const char *item, uint32 length)
{
	if (kind == ITEM_TEXT && unlikely(GetDatabaseEncoding() != PG_UTF8) &&
		!item_is_ascii(item, length))
		return cms_hash_as_utf8(item, length);
	return hash_item(item, length);
}

#endif
