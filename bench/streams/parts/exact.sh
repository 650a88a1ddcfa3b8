# shellcheck shell=bash disable=SC2034,SC2154
# Streams with event ids or exact counts, and reconciliation compared with GROUP BY.

for ids in ordered random; do
	create_table 'id bigint' && create_stream "event_id => 'id'"
	run_load "$ids ids" span=20 events=3e6 ids=$ids stream=s
done
create_table && create_stream 'exact => true'
run_load 'exact, 1M items a minute' span=60 events=9e6 keys=1.1e6 skew=0.8 stream=s
print_results 'Binary COPY into a stored table, until it is visible' events_per_s wal_mb disk_mb

part=reconcile
for exact in false true; do
	create_table && create_stream "exact => $exact, reconcile_after => NULL"
	run_sql -o /dev/null -c "SELECT topk_alter('s', reset => '{refresh_every}')"
	run_load "exact => $exact" span=14400 events=4e6 stream=s
	run_sql -c "UPDATE events SET item = 'changed' WHERE ctid < '(1,0)'" -c 'VACUUM ANALYZE events'
	time_statement "exact => $exact" group_by_s "SET max_parallel_workers_per_gather = 0;
		SELECT count(*) FROM (SELECT date_trunc('hour', ts), item, count(*) FROM events
			WHERE ts < date_trunc('hour', now() - interval '10min') GROUP BY 1, 2) AS groups"
	time_statement "exact => $exact" reconcile_s \
		"SELECT count(*) FROM topk_reconcile('s', now() - interval '5h', now())"
done
print_results 'Reconciling the closed hours of 4M events' group_by_s reconcile_s
