/*
 * group_key.h
 *		Encodes the grouping columns of a row as one byte string.
 *
 * Two rows are in the same group exactly when their strings are equal.
 */
#ifndef TOPK_GROUP_KEY_H
#define TOPK_GROUP_KEY_H

#include "nodes/parsenodes.h"

#include "scan/row_batch.h"
#include "sketch/item.h"

typedef ItemSpan GroupKey;

/* The keys of rows first_row to end_row - 1 of a batch, indexed by row. */
typedef struct KeyBatch
{
	int first_row;
	int end_row;
	bool has_long_keys; /* if false, no key is longer than TOPK_MAX_ITEM_BYTES */
	GroupKey keys[BATCH_MAX_ROWS];
} KeyBatch;

typedef struct KeyCodec KeyCodec;

extern bool has_bytewise_equality(Expr *key, Oid equality_operator);
extern KeyCodec *key_codec_create(List *keys);
extern const KeyBatch *key_codec_encode(KeyCodec *codec, const RowBatch *batch, int first_row);
extern void key_codec_decode(const KeyCodec *codec, GroupKey key, Datum *values, bool *nulls);

#endif
