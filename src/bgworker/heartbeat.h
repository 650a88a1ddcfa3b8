/*
 * heartbeat.h
 *		Showing standbys that they are current while the primary commits nothing.
 */
#ifndef TOPK_HEARTBEAT_H
#define TOPK_HEARTBEAT_H

extern void send_standby_heartbeat(void);

#endif
