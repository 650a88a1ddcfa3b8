/*
 * extension.h
 *		The names under which the extension is installed.
 */
#ifndef TOPK_EXTENSION_H
#define TOPK_EXTENSION_H

#define EXTENSION_NAME "topk_window"
#define PRIVATE_SCHEMA "topk_internal"

#endif
