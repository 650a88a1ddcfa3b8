# shellcheck shell=bash disable=SC2034,SC2154
# topk_ingest() with binary arrays, compared with Redis if REDIS_SOCKET is set.

for _ in $(list_rounds); do
	for skew in 1.1 0.8; do
		create_sink && create_stream
		run_load "topk_ingest, Zipf $skew" via=ingest events=12e6 skew=$skew stream=s
		create_sink && create_stream
		run_load "topk_ingest, 2 writers, Zipf $skew" via=ingest events=12e6 skew=$skew writers=2 stream=s
		[ -z "${REDIS_SOCKET:-}" ] ||
			run_load "Redis, Zipf $skew" via=redis events=5e6 skew=$skew redis="$REDIS_SOCKET"
	done
done
print_results 'Batches of 10,000 items, until they are visible' events_per_s wal_mb recall exact_pct
