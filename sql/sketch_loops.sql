-- topk_add and cms_add share memory between a value and its successor, which must not show.
DO $$
DECLARE
    s topk_summary;
    c cms;
    halfway topk_summary;
    branch topk_summary;
BEGIN
    FOR i IN 1..60000 LOOP
        s := topk_add(s, CASE i % 2 WHEN 0 THEN i % 20 ELSE i END);
        c := cms_add(cms_add(c, i % 1000), i % 1000, 2);
        s := topk_add(s, NULL::bigint);
        IF i = 30000 THEN
            halfway := s;
            branch := topk_add(s, -1, 7);
        END IF;
    END LOOP;
    branch := topk_add(branch, -1);
    RAISE NOTICE 'end %, halfway %, branch %', topk_estimate(s, 0), topk_estimate(halfway, 0),
        topk_estimate(branch, 0);
    RAISE NOTICE 'only in the branch: % %', (topk_estimate(s, -1)).count, (topk_estimate(branch, -1)).count;
    RAISE NOTICE 'same as the aggregates: % %',
        s::text = (SELECT topk_from(CASE i % 2 WHEN 0 THEN i % 20 ELSE i END)::text
                   FROM generate_series(1, 60000) AS i),
        c::text = (SELECT cms_agg(i % 1000, 3)::text FROM generate_series(1, 60000) AS i);
END
$$;

-- A call that fails leaves the variable as it was.
DO $$
DECLARE
    s topk_summary := topk_add(topk_add(NULL, 'a', 9223372036854775800), 'b', -5);
    c cms := cms_add(cms_new(conservative => true), 'a');
BEGIN
    FOR i IN 1..10 LOOP
        BEGIN
            s := topk_add(s, 'a', 3);
            c := cms_add(c, 'a', 1 - i);
        EXCEPTION WHEN numeric_value_out_of_range OR invalid_parameter_value THEN
            NULL;
        END;
    END LOOP;
    RAISE NOTICE '% % %', topk_estimate(s, 'a'), topk_info(s), cms_estimate(c, 'a');
END
$$;

-- Overflow of one item is raised by its call too, although the total has room.
DO $$
DECLARE
    s topk_summary;
    c cms;
    refused integer := 0;
BEGIN
    FOR i IN 1..10 LOOP
        BEGIN
            s := topk_add(topk_add(s, 'a', 2e18::bigint), 'b', -2e18::bigint);
        EXCEPTION WHEN numeric_value_out_of_range THEN
            refused := refused + 1;
        END;
        BEGIN
            c := cms_add(cms_add(c, 'a', 2e18::bigint), 'b', -2e18::bigint);
        EXCEPTION WHEN numeric_value_out_of_range THEN
            refused := refused + 1;
        END;
    END LOOP;
    RAISE NOTICE '% refused: % %', refused, topk_estimate(s, 'b'), cms_estimate(c, 'a');
END
$$;

-- Huge weights do not make each call copy the value, which would take minutes here.
SET statement_timeout = '30s';
DO $$
DECLARE
    s topk_summary := topk_new(10000);
    c cms := cms_new(1e-5);
BEGIN
    FOR i IN 1..45000 LOOP
        s := topk_add(s, i, 2e14::bigint);
        c := cms_add(c, i, 2e14::bigint);
    END LOOP;
    RAISE NOTICE '% %', topk_info(s), (cms_info(c)).total;
END
$$;
RESET statement_timeout;

-- Values outlive a commit, a chain of branches outgrows the events that may wait, and none leaks.
DO $$
DECLARE
    s topk_summary := topk_add(NULL, 'a');
BEGIN
    s := topk_add(s, 'a');
    COMMIT;
    s := topk_add(s, 'a');
    ROLLBACK;
    RAISE NOTICE '%', topk_estimate(s, 'a');
END
$$;
SELECT format('SELECT topk_estimate(%s s %s, 1) FROM (SELECT topk_from(1) AS s) AS t',
              repeat('topk_add(', 40), repeat(', 1)', 40)) \gexec
SELECT count(*) AS left_over FROM pg_backend_memory_contexts WHERE name = 'topk_window sketch';

-- A rollup row that is updated one event at a time
CREATE TEMP TABLE rollup (s topk_summary, c cms);
INSERT INTO rollup VALUES (NULL, NULL);
UPDATE rollup SET s = topk_add(s, 'a', 2), c = cms_add(c, 'a', 2);
UPDATE rollup SET s = topk_add(s, item => 'a', weight => 3), c = cms_add(sketch => c, item => 'a');
SELECT topk_estimate(s, 'a'), cms_estimate(c, 'a') FROM rollup;
