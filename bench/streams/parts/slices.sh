# shellcheck shell=bash disable=SC2034,SC2154
# Freshness with many slices, all equally busy. DURATION is the seconds of each load; the default
# is long enough for the 5m window to move and for seconds to expire.

for slices in ${SLICES:-200 10000}; do
	create_sink 'slice integer' && create_stream "dimensions => '{slice}'"
	run_load "150K/s, $slices slices" rate=150e3 batch=1000 slices="$slices" stream=s \
		events=$((150000 * ${DURATION:-450}))
done
print_results 'Commit to visible, with slices' \
	fresh_p50_s fresh_p99_s read_p99_ms worker_mb wal_mb disk_mb recall exact_pct
