/*
 * ranking_json.h
 *		A ranking as members of a JSON object.
 */
#ifndef TOPK_RANKING_JSON_H
#define TOPK_RANKING_JSON_H

#include "common/jsonb_builder.h"
#include "types/ranked_rows.h"

extern void push_ranking_members(JsonbInState *state, const Ranking *ranking, ItemKind kind);

#endif
