-- Comments on the views' columns, which BI tools display beside them.

COMMENT ON COLUMN topk_rankings.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_rankings.window_name
	IS 'the rolling window, such as 5m; windows overlap, so choose one';
COMMENT ON COLUMN topk_rankings.rank IS '1 for the greatest count; ties go by item';
COMMENT ON COLUMN topk_rankings.item IS 'what is counted';
COMMENT ON COLUMN topk_rankings.count IS 'the best estimate, between min_count and max_count';
COMMENT ON COLUMN topk_rankings.min_count IS 'the true count is never below this';
COMMENT ON COLUMN topk_rankings.max_count IS 'the true count is never above this';
COMMENT ON COLUMN topk_rankings.is_exact IS 'whether min_count equals max_count';
COMMENT ON COLUMN topk_rankings.is_rank_certain
	IS 'whether no item ranked lower can have a greater true count';
COMMENT ON COLUMN topk_rankings.share IS 'count divided by total';
COMMENT ON COLUMN topk_rankings.total
	IS 'the exact count of all items in the window, repeated on each row';
COMMENT ON COLUMN topk_rankings.window_start IS 'where the window begins; NULL for all time';
COMMENT ON COLUMN topk_rankings.window_end IS 'where the window ends, exclusive';
COMMENT ON COLUMN topk_rankings.as_of
	IS 'the time of the last refresh; events committed before it are counted';

COMMENT ON COLUMN topk_rankings_by_slice.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_rankings_by_slice.dimension IS 'the dimension that the slice belongs to';
COMMENT ON COLUMN topk_rankings_by_slice.value IS 'the slice: one value of the dimension';
COMMENT ON COLUMN topk_rankings_by_slice.window_name
	IS 'the rolling window, such as 5m; windows overlap, so choose one';
COMMENT ON COLUMN topk_rankings_by_slice.rank IS '1 for the greatest count; ties go by item';
COMMENT ON COLUMN topk_rankings_by_slice.item IS 'what is counted';
COMMENT ON COLUMN topk_rankings_by_slice.count
	IS 'the best estimate, between min_count and max_count';
COMMENT ON COLUMN topk_rankings_by_slice.min_count IS 'the true count is never below this';
COMMENT ON COLUMN topk_rankings_by_slice.max_count IS 'the true count is never above this';
COMMENT ON COLUMN topk_rankings_by_slice.is_exact IS 'whether min_count equals max_count';
COMMENT ON COLUMN topk_rankings_by_slice.is_rank_certain
	IS 'whether no item ranked lower can have a greater true count';
COMMENT ON COLUMN topk_rankings_by_slice.share IS 'count divided by total';
COMMENT ON COLUMN topk_rankings_by_slice.total
	IS 'the exact count of all items in the window, repeated on each row';
COMMENT ON COLUMN topk_rankings_by_slice.window_start
	IS 'where the window begins; NULL for all time';
COMMENT ON COLUMN topk_rankings_by_slice.window_end IS 'where the window ends, exclusive';
COMMENT ON COLUMN topk_rankings_by_slice.as_of
	IS 'the time of the last refresh; events committed before it are counted';

COMMENT ON COLUMN topk_history.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_history.period
	IS 'minute, hour or day; each covers the same events, so choose one';
COMMENT ON COLUMN topk_history.rank IS '1 for the greatest count; ties go by item';
COMMENT ON COLUMN topk_history.item IS 'what is counted';
COMMENT ON COLUMN topk_history.count IS 'the best estimate, between min_count and max_count';
COMMENT ON COLUMN topk_history.min_count IS 'the true count is never below this';
COMMENT ON COLUMN topk_history.max_count IS 'the true count is never above this';
COMMENT ON COLUMN topk_history.is_exact IS 'whether min_count equals max_count';
COMMENT ON COLUMN topk_history.is_rank_certain
	IS 'whether no item ranked lower can have a greater true count';
COMMENT ON COLUMN topk_history.share IS 'count divided by total';
COMMENT ON COLUMN topk_history.total
	IS 'the exact count of all items in the window, repeated on each row';
COMMENT ON COLUMN topk_history.window_start IS 'where the window begins; NULL for all time';
COMMENT ON COLUMN topk_history.window_end IS 'where the window ends, exclusive';
COMMENT ON COLUMN topk_history.as_of
	IS 'the time of the last refresh; events committed before it are counted';
COMMENT ON COLUMN topk_history.status IS 'provisional, closed, reconciled or mismatch';
COMMENT ON COLUMN topk_history.version IS 'increases whenever the window''s counts are revised';

COMMENT ON COLUMN topk_history_by_slice.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_history_by_slice.dimension IS 'the dimension that the slice belongs to';
COMMENT ON COLUMN topk_history_by_slice.value IS 'the slice: one value of the dimension';
COMMENT ON COLUMN topk_history_by_slice.period
	IS 'minute, hour or day; each covers the same events, so choose one';
COMMENT ON COLUMN topk_history_by_slice.rank IS '1 for the greatest count; ties go by item';
COMMENT ON COLUMN topk_history_by_slice.item IS 'what is counted';
COMMENT ON COLUMN topk_history_by_slice.count
	IS 'the best estimate, between min_count and max_count';
COMMENT ON COLUMN topk_history_by_slice.min_count IS 'the true count is never below this';
COMMENT ON COLUMN topk_history_by_slice.max_count IS 'the true count is never above this';
COMMENT ON COLUMN topk_history_by_slice.is_exact IS 'whether min_count equals max_count';
COMMENT ON COLUMN topk_history_by_slice.is_rank_certain
	IS 'whether no item ranked lower can have a greater true count';
COMMENT ON COLUMN topk_history_by_slice.share IS 'count divided by total';
COMMENT ON COLUMN topk_history_by_slice.total
	IS 'the exact count of all items in the window, repeated on each row';
COMMENT ON COLUMN topk_history_by_slice.window_start
	IS 'where the window begins; NULL for all time';
COMMENT ON COLUMN topk_history_by_slice.window_end IS 'where the window ends, exclusive';
COMMENT ON COLUMN topk_history_by_slice.as_of
	IS 'the time of the last refresh; events committed before it are counted';
COMMENT ON COLUMN topk_history_by_slice.status IS 'provisional, closed, reconciled or mismatch';
COMMENT ON COLUMN topk_history_by_slice.version
	IS 'increases whenever the window''s counts are revised';

COMMENT ON COLUMN topk_exact_counts.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_exact_counts.period
	IS 'minute, hour or day; each covers the same events, so choose one';
COMMENT ON COLUMN topk_exact_counts.window_start IS 'where the window begins; NULL for all time';
COMMENT ON COLUMN topk_exact_counts.window_end IS 'where the window ends, exclusive';
COMMENT ON COLUMN topk_exact_counts.status IS 'provisional, closed, reconciled or mismatch';
COMMENT ON COLUMN topk_exact_counts.item IS 'what is counted';
COMMENT ON COLUMN topk_exact_counts.count IS 'the exact count';

COMMENT ON COLUMN topk_exact_counts_by_slice.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_exact_counts_by_slice.dimension IS 'the dimension that the slice belongs to';
COMMENT ON COLUMN topk_exact_counts_by_slice.value IS 'the slice: one value of the dimension';
COMMENT ON COLUMN topk_exact_counts_by_slice.period
	IS 'minute, hour or day; each covers the same events, so choose one';
COMMENT ON COLUMN topk_exact_counts_by_slice.window_start
	IS 'where the window begins; NULL for all time';
COMMENT ON COLUMN topk_exact_counts_by_slice.window_end IS 'where the window ends, exclusive';
COMMENT ON COLUMN topk_exact_counts_by_slice.status
	IS 'provisional, closed, reconciled or mismatch';
COMMENT ON COLUMN topk_exact_counts_by_slice.item IS 'what is counted';
COMMENT ON COLUMN topk_exact_counts_by_slice.count IS 'the exact count';

COMMENT ON COLUMN topk_ledger.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_ledger.day IS 'where the day begins, in the stream''s time zone';
COMMENT ON COLUMN topk_ledger.item IS 'what is counted';
COMMENT ON COLUMN topk_ledger.version IS 'increases whenever the window''s counts are revised';
COMMENT ON COLUMN topk_ledger.count IS 'the exact count as of this version';
COMMENT ON COLUMN topk_ledger.adjustment
	IS 'the difference from the previous version; adjustments sum to count';
COMMENT ON COLUMN topk_ledger.recorded_at IS 'when this row was added';

COMMENT ON COLUMN topk_reconciliations.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_reconciliations.period IS 'hour or day';
COMMENT ON COLUMN topk_reconciliations.window_start IS 'where the window begins; NULL for all time';
COMMENT ON COLUMN topk_reconciliations.window_end IS 'where the window ends, exclusive';
COMMENT ON COLUMN topk_reconciliations.status IS 'reconciled, or mismatch if the source lost rows';
COMMENT ON COLUMN topk_reconciliations.streamed_total IS 'the total before the reconciliation';
COMMENT ON COLUMN topk_reconciliations.recounted_total IS 'the total found in the source';
COMMENT ON COLUMN topk_reconciliations.items_differed IS 'how many items had another count';
COMMENT ON COLUMN topk_reconciliations.rows_inserted IS 'how many rows the stream saw inserted';
COMMENT ON COLUMN topk_reconciliations.rows_found IS 'how many rows the source still held';
COMMENT ON COLUMN topk_reconciliations.recounted_at IS 'when the reconciliation ran';

COMMENT ON COLUMN topk_nodes.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_nodes.node IS 'the foreign server, or the Citus node';
COMMENT ON COLUMN topk_nodes.state IS 'live, failing or retired';
COMMENT ON COLUMN topk_nodes.as_of IS 'the node''s last refresh that has been synchronized';
COMMENT ON COLUMN topk_nodes.gathered_at IS 'when the node last replied';
COMMENT ON COLUMN topk_nodes.events IS 'events that the node has counted';
COMMENT ON COLUMN topk_nodes.bytes IS 'the size of the replica of its summaries';
COMMENT ON COLUMN topk_nodes.bytes_received IS 'the size of all its replies so far';
COMMENT ON COLUMN topk_nodes.last_error IS 'why the last synchronization failed';

COMMENT ON COLUMN topk_streams.stream IS 'the name of the stream';
COMMENT ON COLUMN topk_streams.source IS 'the table whose inserts are counted';
COMMENT ON COLUMN topk_streams.item IS 'the expression that gives the item';
COMMENT ON COLUMN topk_streams.event_time IS 'the expression that gives the time; NULL: arrival';
COMMENT ON COLUMN topk_streams.weight IS 'the expression that gives the weight; NULL: 1';
COMMENT ON COLUMN topk_streams.filter IS 'the condition that a row must meet to count';
COMMENT ON COLUMN topk_streams.event_id IS 'the expression that identifies duplicate events';
COMMENT ON COLUMN topk_streams.dimensions IS 'what the stream is sliced by';
COMMENT ON COLUMN topk_streams.measures IS 'the aggregates that it ranks by, besides count';
COMMENT ON COLUMN topk_streams.on_update IS 'whether an UPDATE changes the counts';
COMMENT ON COLUMN topk_streams.on_delete IS 'whether a DELETE changes the counts';
COMMENT ON COLUMN topk_streams.max_slices IS 'the maximum number of slices';
COMMENT ON COLUMN topk_streams.k IS 'the maximum length of a ranking';
COMMENT ON COLUMN topk_streams.windows IS 'the materialized rolling windows';
COMMENT ON COLUMN topk_streams.time_zone IS 'where hours and days begin';
COMMENT ON COLUMN topk_streams.exact IS 'whether every item''s count is kept';
COMMENT ON COLUMN topk_streams.refresh_every
	IS 'the worker''s refresh interval; NULL: only topk_refresh()';
COMMENT ON COLUMN topk_streams.close_after IS 'how long after its end a window stays provisional';
COMMENT ON COLUMN topk_streams.keep_minutes IS 'how long minutes are kept';
COMMENT ON COLUMN topk_streams.keep_hours IS 'how long hours are kept';
COMMENT ON COLUMN topk_streams.keep_days IS 'how long days are kept; NULL: for ever';
COMMENT ON COLUMN topk_streams.dedupe_for IS 'how long an event id is retained';
COMMENT ON COLUMN topk_streams.reconcile_after
	IS 'the delay before closed windows are reconciled; NULL: never';
COMMENT ON COLUMN topk_streams.state IS 'live when the stream is healthy; otherwise see advice';
COMMENT ON COLUMN topk_streams.as_of
	IS 'the time of the last refresh; events committed before it are counted';
COMMENT ON COLUMN topk_streams.watermark IS 'windows that end by this time are closed';
COMMENT ON COLUMN topk_streams.reconciled_through IS 'windows that end by this time are reconciled';
COMMENT ON COLUMN topk_streams.lag IS 'seconds since as_of';
COMMENT ON COLUMN topk_streams.first_event IS 'the time of the oldest event counted';
COMMENT ON COLUMN topk_streams.last_event IS 'the time of the newest event counted';
COMMENT ON COLUMN topk_streams.backlog IS 'committed events that no refresh has processed';
COMMENT ON COLUMN topk_streams.events IS 'events counted so far';
COMMENT ON COLUMN topk_streams.events_late IS 'events that arrived after their window had closed';
COMMENT ON COLUMN topk_streams.events_future IS 'events with a future event time, not yet counted';
COMMENT ON COLUMN topk_streams.events_skipped IS 'rows without a usable item, time or weight';
COMMENT ON COLUMN topk_streams.events_duplicate IS 'events discarded for a duplicate id';
COMMENT ON COLUMN topk_streams.bytes IS 'the size of what the stream stores';
COMMENT ON COLUMN topk_streams.rows_backfilled IS 'the number of rows that the backfill has read';
COMMENT ON COLUMN topk_streams.last_error IS 'why the worker last failed on this stream';
COMMENT ON COLUMN topk_streams.advice IS 'what to do about the state';

COMMENT ON COLUMN topk_rankings.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_rankings_by_slice.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_history.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_history_by_slice.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_exact_counts.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_exact_counts_by_slice.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_ledger.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_reconciliations.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_streams.stream_schema IS 'the schema of the stream';
COMMENT ON COLUMN topk_nodes.stream_schema IS 'the schema of the stream';
