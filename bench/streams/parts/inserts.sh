# shellcheck shell=bash disable=SC2034,SC2154
# One row to a transaction, and one item that takes half of the traffic of many writers.

for _ in $(list_rounds); do
	# Disk throughput drifts, so alternate many short runs.
	for _ in 1 2 3; do
		create_table
		run_load plain via=insert events=2500
		create_table && create_stream
		run_load stream via=insert events=2500 stream=s
	done
	create_table
	PGOPTIONS='-c synchronous_commit=off' run_load 'plain, asynchronous' via=insert events=20000
	create_table && create_stream
	PGOPTIONS='-c synchronous_commit=off' run_load 'stream, asynchronous' via=insert events=20000 stream=s
	for hot in 0 0.5; do
		create_table && create_stream
		run_load "16 writers, hot share $hot" events=1e6 batch=100 writers=16 hot=$hot stream=s
	done
done
print_results 'Small transactions' events_per_s events_per_s/plain 'events_per_s/plain, asynchronous' wal_mb
