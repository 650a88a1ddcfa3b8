/*
 * canonical_input.h
 *		Converting a user's spelling of a value to its canonical text.
 */
#ifndef TOPK_CANONICAL_INPUT_H
#define TOPK_CANONICAL_INPUT_H

#include "common/byte_buffer.h"
#include "common/type_descriptor.h"

extern TypeTree *create_input_parser(const char *descriptor);
extern Bytes canonicalize_input(TypeTree *parser, Bytes spelling);
[[nodiscard]] extern bool try_canonicalize_input(TypeTree *parser, Bytes spelling,
												 Bytes *canonical);

#endif
