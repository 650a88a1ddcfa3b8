# shellcheck shell=bash disable=SC2034,SC2154
# The materialized ranking compared with a plain table, and a range with topn's union of minutes.

create_table && create_stream "" && create_stream 'k => 1000' large
if has_topn; then
	run_sql -c 'CALL add_topn_rollup()'
	run_load load span=86400 events=7.2e6 batch=5000 stream=s rollup='CALL roll_up_with_topn()'
else
	run_load load span=86400 events=7.2e6 batch=5000 stream=s
fi
run_sql -c 'CREATE TABLE plain_ranking AS TABLE topk_rankings' \
	-c 'CREATE UNIQUE INDEX ON plain_ranking (stream, window_name, rank)' -c 'ANALYZE plain_ranking'

part=materialized
columns='rank, item, count, min_count, max_count, is_exact, is_rank_certain, share, total,
	window_start, window_end, as_of'
for protocol in text prepared copy; do
	compare_queries $protocol $protocol 2 \
		table_ms "SELECT $columns FROM plain_ranking WHERE stream = 's' AND window_name = '1h' ORDER BY rank" \
		topk_ms "SELECT * FROM topk('s', '1h')" \
		view_ms "SELECT $columns FROM topk_rankings WHERE stream = 's' AND window_name = '1h'" \
		10_of_100_ms "SELECT * FROM topk('s', '1h', 10)" \
		10_of_1000_ms "SELECT * FROM topk('large', '1h', 10)"
done
print_results 'The materialized top 100' table_ms topk_ms view_ms 10_of_100_ms 10_of_1000_ms

part=ranges
for minutes in 5 28 60 388 1380; do
	since="date_trunc('hour', now()) - interval '7min' - interval '${minutes}min'"
	until="date_trunc('hour', now()) - interval '7min'"
	baseline=()
	! has_topn || baseline=(topn_ms "SELECT * FROM topn((SELECT topn_union_agg(top) FROM minute_tops
		WHERE minute >= $since AND minute < $until), 100)")
	compare_queries "$minutes minutes" prepared 0.5 \
		between_ms "SELECT * FROM topk_between('s', $since, $until)" "${baseline[@]}"
done
print_results 'The top 100 of a range' between_ms topn_ms
