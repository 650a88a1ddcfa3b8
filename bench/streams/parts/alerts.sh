# shellcheck shell=bash disable=SC2034,SC2154
# The latency from commit until a listening client has the alert's event, beside other traffic.

compile_program listener listener
create_table
create_stream "weight => \$\$CASE WHEN item LIKE 'marker%' THEN 10000000 ELSE 1 END\$\$"
run_sql -o /dev/null -c "SELECT topk_create_alert('markers', 's', '5m', threshold => 10000000)"
run_sql <<-'EOF' &
	DO $$
	DECLARE
		start_time timestamptz := now();
	BEGIN
		FOR batch IN 1..120 LOOP
			INSERT INTO events SELECT now(), floor(1e6 ^ random()) FROM generate_series(1, 5000);
			COMMIT;
			PERFORM pg_sleep_until(start_time + batch * interval '100 ms');
		END LOOP;
	END
	$$
EOF
"$programs/listener" | record_case '50K/s'
wait $!
print_results 'Commit to alert' alert_p50_s alert_p99_s
