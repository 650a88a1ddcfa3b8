/*
 * database_list.h
 *		Reading pg_database in the launcher, which is connected to no database.
 */
#ifndef TOPK_DATABASE_LIST_H
#define TOPK_DATABASE_LIST_H

#include "nodes/pg_list.h"

extern List *list_open_databases(Oid database_id);

#endif
