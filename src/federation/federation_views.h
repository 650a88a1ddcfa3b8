/*
 * federation_views.h
 *		The rows of topk_nodes and of the export view, and a coordinator's health.
 */
#ifndef TOPK_FEDERATION_VIEWS_H
#define TOPK_FEDERATION_VIEWS_H

extern void init_federation_views(void);

#endif
