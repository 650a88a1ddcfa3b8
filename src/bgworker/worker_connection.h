/*
 * worker_connection.h
 *		Connecting a background process to its database.
 */
#ifndef TOPK_WORKER_CONNECTION_H
#define TOPK_WORKER_CONNECTION_H

extern void install_signal_handlers(void);
extern void connect_worker(Oid database_id);
extern void follow_database_owner(void);

#endif
