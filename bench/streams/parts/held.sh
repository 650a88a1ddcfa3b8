# shellcheck shell=bash disable=SC2034,SC2154
# The workers' CPU time for a refresh while a snapshot is held for DURATION seconds. Needs Linux.

for slices in ${SLICES:-200}; do
	create_table 'slice integer' && create_stream "dimensions => '{slice}', refresh_every => '100ms'"
	run_sql -f "$here/bounded.sql"
	exec {holder}> >(run_sql -o /dev/null)
	echo 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM events;' >&"$holder"
	for tenth in $(seq 10); do
		run_sql -At -F $'\t' -c "CALL measure_refreshes($slices, ${DURATION:-1800} / 10.0)" -c 'TABLE results' |
			record_case "$slices slices, tenth $tenth"
	done
	exec {holder}>&-
done
print_results 'A held snapshot' refresh_cpu_ms refreshes
