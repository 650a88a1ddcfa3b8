/*
 * digest.h
 *		Salted SHA-256 digests, for values that must neither collide nor be recoverable.
 */
#ifndef TOPK_DIGEST_H
#define TOPK_DIGEST_H

#include "common/sha2.h"

#include "common/byte_buffer.h"

typedef struct Digest
{
	char bytes[PG_SHA256_DIGEST_LENGTH];
} Digest;

extern Digest compute_digest(int64 salt, Bytes bytes);

#endif
