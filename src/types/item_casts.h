/*
 * item_casts.h
 *		Refusing items that are cast to a type whose equality is not bytewise.
 */
#ifndef TOPK_ITEM_CASTS_H
#define TOPK_ITEM_CASTS_H

extern void install_item_cast_check(void);

#endif
