# shellcheck shell=bash disable=SC2154
# Helpers for the files in parts/. Each metric is stored in table "metrics" under the current part.

run_sql() {
	psql -Xq -v ON_ERROR_STOP=1 -P footer=off "$@"
}

# compile_program PROGRAM SOURCE...
compile_program() {
	local program=$programs/$1 sources=("${@:2}")
	sources=("${sources[@]/#/$here/}")
	mkdir -p "$programs"
	if [ ! -e "$program" ] || [ -n "$(find "$here" -name '*.[ch]' -newer "$program")" ]; then
		"$(find_compiler)" -std=gnu23 -O2 -Wall -Wextra -D_GNU_SOURCE -pthread \
			-I"$("$PG_CONFIG" --includedir)" "${sources[@]/%/.c}" \
			-L"$("$PG_CONFIG" --libdir)" -Wl,-rpath,"$("$PG_CONFIG" --libdir)" -lpq -lm -o "$program"
	fi
}

list_rounds() {
	seq "${ROUNDS:-3}"
}

# create_table [COLUMNS [METHOD]]: a new, empty "events" with those extra columns, and no streams.
create_table() {
	run_sql -c 'CALL reset_extension()' -c CHECKPOINT \
		-c "CREATE TABLE events (ts timestamptz, item text ${1:+, $1}) USING ${2:-heap}"
}

create_sink() {
	create_table "${1:-}" topk_sink
}

# create_stream [OPTIONS [NAME]]: a stream on "events", live once this returns.
create_stream() {
	run_sql -o /dev/null -c "SELECT topk_create('${2:-s}', 'events', 'item', 'ts' ${1:+, $1})" \
		-c "SELECT topk_refresh('${2:-s}')"
}

# Stores input lines of case, metric name and value. It reads all input first, because a COPY that
# stayed open during a load would prevent autovacuum from removing dead rows.
record_rows() {
	local rows
	rows=$(sed "s|^|$part\t|")
	[ -z "$rows" ] || run_sql -c '\copy metrics (part, label, name, value) FROM pstdin' <<<"$rows"
}

# record_case CASE: the same, for lines without their case.
record_case() {
	sed "s|^|$1\t|" | record_rows
}

# run_load CASE OPTION...
run_load() {
	"$programs/load" "${@:2}" | record_case "$1"
}

# compare_queries CASE PROTOCOL SECONDS NAME QUERY...
compare_queries() {
	"$programs/compare" "${@:2}" | record_case "$1"
}

# time_statement CASE NAME SQL: the seconds that one statement takes.
time_statement() {
	run_sql -Atc "SELECT time_statement(\$sql\$$3\$sql\$)" | sed "s|^|$2\t|" | record_case "$1"
}

# print_results TITLE METRIC...: prints the cases of the current part. A metric is a name, or
# "name/case" for its ratio to the value of that case.
print_results() {
	local IFS='|'
	run_sql -v part="$part" -v title="$1" -v metrics="${*:2}" <<-'EOF'
		\echo :title
		SELECT build_report_query(:'part', string_to_array(:'metrics', '|')) \gexec
	EOF
}

has_topn() {
	[ -n "$(run_sql -Atc "SELECT 1 FROM pg_extension WHERE extname = 'topn'")" ]
}
