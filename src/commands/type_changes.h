/*
 * type_changes.h
 *		Following an ALTER TYPE that changes the text of the values that a stream stores.
 */
#ifndef TOPK_TYPE_CHANGES_H
#define TOPK_TYPE_CHANGES_H

#include "nodes/parsenodes.h"

extern void handle_row_type_change(const AlterTableStmt *statement, Oid table_id);
extern void handle_type_change(const Node *statement);

#endif
