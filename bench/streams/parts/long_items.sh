# shellcheck shell=bash disable=SC2034,SC2154
# The WAL of a one-row INSERT and its refresh, while 100 items of 16 KB are in every window.

create_table
run_sql -o /dev/null -f "$here/bounded.sql" \
	-c "INSERT INTO events SELECT '2024-01-01Z', string_agg(md5(i || '.' || j), '')
		FROM generate_series(1, 100) i, generate_series(1, 500) j GROUP BY i" \
	-c "SELECT topk_create('s', 'events', 'item', 'ts', refresh_every => NULL)" \
	-c "SELECT topk_refresh('s', '2024-01-01Z')"
run_sql -At -F $'\t' -c "CALL measure_refresh_wal('2024-01-01Z', 120)" -c 'TABLE results' | record_case '16 KB items'
print_results 'WAL of a refresh after long items' median_wal_kb mean_wal_kb max_wal_kb
