# shellcheck shell=bash disable=SC2034,SC2154
# 1M events a second for ten minutes, over 500M possible keys.

create_sink && create_stream
run_load '1M/s' rate=1e6 events=600e6 keys=500e6 stream=s
print_results 'Ten minutes at 1M events/s' events_per_s fresh_p99_s backlog_early backlog_late worker_mb \
	read_p99_ms wal_mb disk_mb recall worst_error_pct exact_pct
