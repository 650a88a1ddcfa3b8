# shellcheck shell=bash disable=SC2034,SC2154
# Writing, in cases that differ from the first in one respect.

# run_variant CASE COLUMNS STREAM-OPTIONS LOAD-OPTION...
run_variant() {
	create_sink "$2" && create_stream "$3"
	run_load "$1" span=60 events=2e6 stream=s "${@:4}"
}

run_variant default '' ''
run_variant '10 times the events' '' '' events=20e6
run_variant 'k = 10' '' 'k => 10'
run_variant 'k = 10,000' '' 'k => 10000'
run_variant '8-byte items' '' '' bytes=8
run_variant '500-byte items' '' '' bytes=500 events=500e3
run_variant 'batches of 1' '' '' batch=1 events=5000
run_variant 'batches of 1M' '' '' batch=1e6
run_variant '200 slices' 'slice integer' "dimensions => '{slice}'" slices=200
run_variant '10,000 slices' 'slice integer' "dimensions => '{slice}'" slices=10000
run_variant '100,000 slices' 'slice integer' "dimensions => '{slice}'" slices=100000
run_variant 'a year of history' '' '' span=31536000

create_sink && create_stream
run_sql -o /dev/null -c "SELECT topk_create('s' || n, 'events', 'item', 'ts') FROM generate_series(2, 100) n"
run_load '100 streams' span=60 events=200e3 stream=s
print_results 'Binary COPY into a sink, until it is visible' events_per_s events_per_s/default wal_mb recall

part=backlog
for millions in 1 10; do
	create_table
	run_load "${millions}M events" span=3600 events=${millions}e6
	time_statement "${millions}M events" backfill_s \
		"SELECT topk_create('s', 'events', 'item', 'ts'); SELECT topk_refresh('s')"
	create_sink && create_stream 'refresh_every => NULL'
	run_load "${millions}M events" span=3600 events=${millions}e6
	time_statement "${millions}M events" backlog_s "SELECT topk_refresh('s')"
done
print_results 'An hour of events: counting a loaded table, and draining the queue' backfill_s backlog_s
