# shellcheck shell=bash disable=SC2034,SC2154
# topk_query() with each of its arguments, in milliseconds.

query="SELECT * FROM topk_query('s'"
year="now() - interval '300 days'"
argument_queries=(
	'topk()' "SELECT * FROM topk('s', '1d')"
	'a declared window' "$query, '1d')"
	'topk(), 3 columns' "SELECT rank, item, count FROM topk('s', '1d')"
	'a declared window, 3 columns' "SELECT rank, item, value FROM topk_query('s', '1d')"
	'an undeclared window' "$query, '3 hours')"
	'today' "$query, 'today')"
	'this_month, time_zone' "$query, 'this_month', time_zone => 'Asia/Kolkata')"
	'since, 300 days' "$query, since => $year)"
	'topk_summary_of(), 300 days' "SELECT topk_summary_of('s', $year, now())"
	'filters, 1 slice' "$query, '1d', filters => '{\"slice\": 0}')"
	'filters, 2 slices' "$query, '1d', filters => '{\"slice\": [0, 1]}')"
	'step, 60 minutes' "$query, '1h', 10, step => '1 min')"
	'step, 30 days' "$query, '30 days', 10, step => '1 day')"
	half_life "$query, half_life => '1 hour')"
	threshold "$query, '1h', threshold => THRESHOLD)"
	items "$query, '1d', items => '{a,b,c}')"
	excluded_items "$query, '1d', excluded_items => '{a,b,c}')"
	compare_previous "$query, '1h', compare_previous => true)"
)

# measure_arguments CASE THRESHOLD LOAD-OPTION...
measure_arguments() {
	create_sink 'slice integer' && create_stream "dimensions => '{slice}'"
	"$programs/load" slices=2 stream=s "${@:3}" >/dev/null
	"$programs/compare" prepared 1 "${argument_queries[@]/THRESHOLD/$2}" |
		sed "s|\t|\t$1\t|" | record_rows
}

measure_arguments '2,000 events' 2 span=3600 events=2e3 batch=1e3
measure_arguments 'an hour' 1000 span=3600 events=2e6
measure_arguments 'a year' 2 span=31536000 events=2e6
print_results 'topk_query(), in ms' '2,000 events' 'an hour' 'a year'
