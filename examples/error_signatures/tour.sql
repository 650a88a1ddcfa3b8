-- Replays a day and a half of logs that end in an outage.  Run it with psql.

-- The stream is paused before the worker sees it, so that the replay sets its clock.
BEGIN;
\ir schema.sql
\ir workload.sql
SELECT topk_alter('errors', reset => '{refresh_every}') \gset
COMMIT;
SET search_path = error_signatures, public;
SET timezone = 'UTC';
SET datestyle = 'ISO';

CALL keep_days('2025-03-01', '2025-03-02');
CREATE TABLE sample AS
SELECT * FROM sample_lines('2025-03-01 00:00', '2025-03-02 10:00', 20000) UNION ALL
SELECT * FROM sample_lines('2025-03-02 10:00', '2025-03-02 12:00', 10000) UNION ALL
SELECT * FROM sample_lines('2025-03-02 11:56', '2025-03-02 12:00', 300, outage_in => 'checkout');

\setenv LOG_FILE `mktemp`
\copy sample (logged_at, service, host, level, line) TO PROGRAM 'cat >"$LOG_FILE"'
\copy logs FROM PROGRAM 'cat "$LOG_FILE" && rm "$LOG_FILE"'
SELECT topk_refresh('errors', '2025-03-02 12:00') \gset

\echo 1. The top signatures of one service
SELECT window_name, rank, signature, count FROM top_signatures
WHERE service = 'checkout' AND rank <= 2 ORDER BY window_name::interval, rank;

\echo 2. What spiked, and what is worth an alert
SELECT service, signature, count, round(expected) AS expected, round(score::numeric, 1) AS score
FROM spikes ORDER BY score DESC, service, signature LIMIT 3;
SELECT * FROM alerts;

\echo 3. The top ten of the fleet, and the rest
SELECT * FROM top_ten('1d');

\echo 4. The outage, a day later
SELECT topk_refresh('errors', '2025-03-03 12:00') \gset
SELECT rank, signature, count FROM incident('2025-03-02 11:56', '2025-03-02 12:00', 'checkout')
WHERE rank <= 3;
SELECT window_start, count
FROM series('pool exhausted: <n> waiting for <n>', '2025-03-02 11:54', '2025-03-02 12:02', '2 min');

\echo 5. The lines are dropped, and the history stays
CALL keep_days('2025-03-03', '2025-03-04');
SELECT count(*) AS lines FROM logs;
SELECT window_start, item AS signature, count FROM topk_history
WHERE stream = 'errors' AND period = 'day' AND rank = 1 ORDER BY window_start;
