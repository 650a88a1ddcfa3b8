/*
 * digest.c
 *		Salted SHA-256 digests, for values that must neither collide nor be recoverable.
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "port/pg_bswap.h"

#include "common/digest.h"

/* Returns the digest of "salt", in big-endian order, followed by "bytes". */
Digest
compute_digest(int64 salt, Bytes bytes)
{
	pg_cryptohash_ctx *context = pg_cryptohash_create(PG_SHA256);
	uint64 prefix = pg_hton64(salt);
	Digest digest;

	if (pg_cryptohash_init(context) < 0 ||
		pg_cryptohash_update(context, (const uint8 *) &prefix, sizeof(prefix)) < 0 ||
		pg_cryptohash_update(context, (const uint8 *) bytes.data, bytes.length) < 0 ||
		pg_cryptohash_final(context, (uint8 *) digest.bytes, sizeof(digest.bytes)) < 0)
		elog(ERROR, "could not compute a SHA-256 digest");
	pg_cryptohash_free(context);
	return digest;
}
