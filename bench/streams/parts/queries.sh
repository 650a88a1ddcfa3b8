# shellcheck shell=bash disable=SC2034,SC2154
# Every function and view that reads a stream, in milliseconds.

slice="dimension => 'slice', value => '0'"
in_slice="stream = 's' AND dimension = 'slice' AND value = '0'"
queries=(
	topk "SELECT * FROM topk('s', '1d')"
	'topk, a slice' "SELECT * FROM topk('s', '1d', $slice)"
	topk_json "SELECT topk_json('s', '1d')"
	topk_estimate "SELECT * FROM topk_estimate('s', 'not ranked', '1d')"
	topk_between "SELECT * FROM topk_between('s', now() - interval '300 days', now())"
	topk_summary_of "SELECT topk_summary_of('s', now() - interval '300 days', now())"
	topk_series "SELECT * FROM topk_series('s', now() - interval '1h', now(), '1min', 10)"
	topk_trending "SELECT * FROM topk_trending('s', '1h', '1 day')"
	topk_rankings "SELECT * FROM topk_rankings WHERE stream = 's' AND rank <= 10"
	topk_rankings_by_slice "SELECT * FROM topk_rankings_by_slice WHERE $in_slice"
	topk_history "SELECT * FROM topk_history WHERE stream = 's' AND period = 'minute'
		AND window_start > now() - interval '1h' AND rank <= 10"
	topk_history_by_slice "SELECT * FROM topk_history_by_slice WHERE $in_slice AND period = 'hour'
		AND window_start > now() - interval '1 day' AND rank <= 10"
	topk_streams 'TABLE topk_streams'
)

# compare_each_query COLUMN PROTOCOL NAME QUERY...: records one row per query.
compare_each_query() {
	"$programs/compare" "$2" 1 "${@:3}" | sed "s|\t|\t$1\t|" | record_rows
}

# measure_reads CASE STREAM-OPTIONS LOAD-OPTION...
measure_reads() {
	create_sink 'slice integer' && create_stream "dimensions => '{slice}' ${2:+, $2}"
	"$programs/load" span=3600 events=2e6 slices=2 stream=s "${@:3}" >/dev/null
	compare_each_query "$1" prepared "${queries[@]}"
}

measure_reads default ''
compare_each_query 'as text' text "${queries[@]}"
compare_each_query 'by COPY' copy "${queries[@]}"
measure_reads 'a year' '' span=31536000
measure_reads 'k = 10,000' 'k => 10000'
measure_reads '500 bytes' '' bytes=500 events=300e3
measure_reads '10,000 slices' '' slices=10000 events=300e3
print_results 'Reads, in ms' default 'as text' 'by COPY' 'a year' 'k = 10,000' '500 bytes' '10,000 slices'

part=exact_queries
create_table 'slice integer' && create_stream "dimensions => '{slice}', exact => true"
"$programs/load" span=259200 events=1e6 slices=2 stream=s >/dev/null
run_sql -o /dev/null -c "SELECT topk_reconcile('s', now() - interval '4 days', now())"
item=$(run_sql -Atc "SELECT item FROM topk('s', 'all', 1)")
for protocol in prepared text copy; do
	compare_each_query $protocol $protocol \
		topk_exact_counts "SELECT * FROM topk_exact_counts
			WHERE stream = 's' AND period = 'hour' AND item = '$item'" \
		topk_exact_counts_by_slice "SELECT * FROM topk_exact_counts_by_slice
			WHERE $in_slice AND period = 'hour' AND item = '$item'" \
		topk_ledger "SELECT * FROM topk_ledger WHERE stream = 's' AND item = '$item'" \
		topk_reconciliations 'TABLE topk_reconciliations'
done
print_results 'One item of an exact stream over three days, in ms' prepared text copy

part=management
for call in "topk_alter('s', k => 200)" "topk_grant('s', 'public')" "topk_revoke('s', 'public')" \
	"topk_forget('s', '$item')" "topk_forget('s', 'slice', '1')" "topk_drop('s')"; do
	time_statement "${call//$item/item}" seconds "SELECT $call"
done
print_results 'Managing that stream' seconds
