# shellcheck shell=bash disable=SC2034,SC2154
# The latency from commit to visibility, at a steady rate.

create_table && create_stream
run_load '150K/s' rate=150e3 events=3e6 batch=1000 stream=s
create_sink && create_stream
run_load '1M/s' rate=1e6 events=20e6 keys=500e6 stream=s
print_results 'Commit to visible, and reads meanwhile' \
	fresh_p50_s fresh_p99_s read_p50_ms read_p99_ms worker_mb wal_mb recall exact_pct
