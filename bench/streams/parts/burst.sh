# shellcheck shell=bash disable=SC2034,SC2154
# One INSERT with SLICES new dimension values: its cost, and the lag of another stream meanwhile.

for slices in ${SLICES:-300000}; do
	create_table 'slice integer' && create_stream "dimensions => '{slice}'"
	run_sql -o /dev/null -f "$here/bounded.sql" \
		-c "SELECT topk_create('other', 'other', 'item', 'ts')" -c "SELECT topk_refresh('other')"
	run_sql -At -F $'\t' -c "CALL measure_burst($slices)" -c 'TABLE results' | record_case "$slices slices"
	run_sql -c 'DROP TABLE other'

	# A paused stream reaches the next minute, quarter, hour and day without waiting for them.
	create_table 'slice integer'
	run_sql -o /dev/null \
		-c "INSERT INTO events SELECT '2024-01-01Z', 'x', i FROM generate_series(1, $slices) i" \
		-c "SELECT topk_create('s', 'events', 'item', 'ts', dimensions => '{slice}', refresh_every => NULL)" \
		-c "SELECT topk_refresh('s', '2024-01-01Z')"
	time_statement "$slices slices" next_day_s "SELECT count(topk_refresh('s', timestamptz '2024-01-01Z' + step))
		FROM unnest('{1min,15min,1h,1d}'::interval[]) step"
done
print_results 'New slices, until they are visible' visible_s wal_mb other_lag_s next_day_s
