# shellcheck shell=bash disable=SC2034,SC2154
# Baseline implementations of a top-k ranking in PostgreSQL, fed by text COPY. Each runs once.

minute="date_trunc('minute', now())"

create_table
run_load 'plain COPY' span=3600 events=3e6 via=text

create_table && create_stream
run_load topk_window span=3600 events=3e6 via=text stream=s
compare_queries topk_window prepared 1 top_100_ms "SELECT * FROM topk('s', '1h')" \
	last_5_minutes_ms "SELECT * FROM topk_between('s', $minute - interval '5min', $minute)"

if has_topn; then
	create_table && run_sql -c 'CALL add_topn_rollup()'
	run_load 'topn rollup' span=3600 events=3e6 via=text rollup='CALL roll_up_with_topn()'
	compare_queries 'topn rollup' prepared 1 top_100_ms \
		'SELECT * FROM topn((SELECT topn_union_agg(top) FROM minute_tops), 100)' \
		last_5_minutes_ms 'SELECT * FROM topn((SELECT topn_union_agg(top)
			FROM (SELECT top FROM minute_tops ORDER BY minute DESC LIMIT 5) AS last), 100)'
fi

create_table && run_sql -c 'CALL add_upsert_trigger()'
run_load 'upsert trigger' span=3600 events=3e6 via=text
compare_queries 'upsert trigger' prepared 1 top_100_ms \
	'SELECT item, sum(count) FROM minute_counts GROUP BY item ORDER BY 2 DESC LIMIT 100'

print_results 'Text COPY of 3M events, and the top 100 of the hour' \
	events_per_s 'events_per_s/plain COPY' wal_mb disk_mb top_100_ms top_100_ms/topk_window \
	last_5_minutes_ms
