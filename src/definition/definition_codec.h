/*
 * definition_codec.h
 *		Encoding, decoding and comparing the definitions that servers exchange.
 */
#ifndef TOPK_DEFINITION_CODEC_H
#define TOPK_DEFINITION_CODEC_H

#include "definition/stream_definition.h"

/* How closely two definitions must match.  Each level includes those before it. */
typedef enum MatchLevel
{
	MATCH_BUCKETS,	   /* their buckets can be merged */
	MATCH_EXPRESSIONS, /* they also count the same thing */
	MATCH_RANKINGS	   /* they also materialize the same rankings */
} MatchLevel;

extern void check_well_formed(bool is_well_formed);
extern Bytes encode_definition(const StreamDefinition *definition);
extern StreamDefinition *decode_definition(Bytes encoded);
extern char *find_definition_difference(const StreamDefinition *left, const char *left_name,
										const StreamDefinition *right, const char *right_name,
										MatchLevel level);
extern void copy_expression_texts(StreamDefinition *definition, const StreamDefinition *model);
extern void apply_decoded_definition(StreamDefinition *definition, const StreamDefinition *decoded);

#endif
