# shellcheck shell=bash disable=SC2034,SC2154
# COPY of an hour's events, with and without a stream.

for _ in $(list_rounds); do
	create_table
	run_load 'plain COPY' span=3600
	create_table && create_stream
	run_load 'stored table' span=3600 stream=s
	create_sink && create_stream
	run_load sink span=3600 stream=s
done
print_results 'Binary COPY of 6M events, until they are visible' \
	events_per_s 'events_per_s/plain COPY' wal_mb 'wal_mb/plain COPY' disk_mb recall exact_pct
