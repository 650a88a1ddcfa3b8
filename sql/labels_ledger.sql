-- The status "reconciled" needs a read of the source, and the ledger gets every late event.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE sales (ts timestamptz, item text);
CREATE INDEX ON sales (ts);

-- The bounds of both hours are exact.  Only a read shows that one has lost a row.
SELECT topk_create('sales', 'sales', 'item', 'ts', refresh_every => NULL);
INSERT INTO sales VALUES ('2024-05-01 09:00', 'kept'), ('2024-05-01 10:00', 'purged');
SELECT topk_refresh('sales', '2024-05-01 11:00');
DELETE FROM sales WHERE item = 'purged';
SELECT topk_refresh('sales', '2024-05-01 14:00');
SELECT item, count, status FROM topk_history WHERE period = 'hour';
SELECT window_start, status, rows_inserted, rows_found FROM topk_reconciliations;

-- Version 1.0.0 logged hours that it did not read.
UPDATE topk_internal.reconciliation SET outcome = 2 WHERE stream > 0 AND outcome = 1;
SELECT item, status FROM topk_history WHERE period = 'hour' AND item = 'kept';
SELECT window_start, status, rows_found FROM topk_reconciliations;
SELECT topk_drop('sales');

-- A late event for a finalized day whose rows are purged
TRUNCATE sales;
SELECT topk_create('sales', 'sales', 'item', 'ts', exact => true, refresh_every => NULL,
	keep_minutes => '1h', keep_hours => '1 day', keep_days => '5 days');
INSERT INTO sales VALUES ('2024-05-01 09:00', 'a'), ('2024-05-01 10:00', 'a'), ('2024-05-01 10:00', 'b');
SELECT topk_refresh('sales', '2024-05-02 03:00');
DELETE FROM sales;
INSERT INTO sales VALUES ('2024-05-01 10:30', 'a');
SELECT topk_refresh('sales', '2024-05-02 04:00');
SELECT day, item, version, count, adjustment FROM topk_ledger ORDER BY 1, 2, 3;

-- Late events for an expired day, and for an expired day that had none
INSERT INTO sales VALUES ('2024-05-20 01:00', 'c');
SELECT topk_refresh('sales', '2024-05-21 03:00'), topk_refresh('sales', '2024-05-21 03:01');
INSERT INTO sales VALUES ('2024-05-01 11:00', 'a'), ('2024-05-01 23:00', 'a'), ('2024-05-02 00:00', 'b');
SELECT topk_refresh('sales', '2024-05-21 04:00');
INSERT INTO sales VALUES ('2024-05-01 11:00', 'b');
SELECT topk_refresh('sales', '2024-05-21 05:00');
SELECT day, item, version, count, adjustment FROM topk_ledger ORDER BY 1, 2, 3;
SELECT item, count, sum(adjustment) AS ledger_count
FROM topk('sales', 'all') JOIN topk_ledger l (stream, day, item, version, day_count) USING (item)
GROUP BY 1, 2 ORDER BY 1;
SELECT reconciled_through FROM topk_streams;

SELECT topk_drop('sales');
DROP TABLE sales;
