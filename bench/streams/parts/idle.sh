# shellcheck shell=bash disable=SC2034,SC2154
# The WAL rate of an idle or low-traffic stream, after its initial full-page writes.

measure_wal_rate() {
	local position="SELECT pg_current_wal_insert_lsn() - '0/0'" start=$SECONDS before
	before=$(run_sql -Atc "$position")
	"$@" >/dev/null
	run_sql -At -F $'\t' -c "SELECT 'wal_kb_per_s', (($position) - $before) / 1000 / $((SECONDS - start))"
}

# Keeps autovacuum of the catalogs out of the measurement. The second command is for pg_statistic.
vacuum_catalogs() {
	vacuumdb -q --all --analyze
	vacuumdb -q --all
	sleep 2
}

create_table && create_stream
"$programs/load" span=3600 events=1e6 stream=s >/dev/null
vacuum_catalogs
measure_wal_rate run_sql -f <(yes "INSERT INTO events VALUES (now(), floor(1 / (random() + 1e-6)));
	SELECT pg_sleep(0.1);" | head -n 400) | record_case '10 events/s'

create_table && create_stream
vacuum_catalogs
measure_wal_rate sleep 65 | record_case idle # long enough for a round of autovacuum
print_results 'WAL rate when idle' wal_kb_per_s
