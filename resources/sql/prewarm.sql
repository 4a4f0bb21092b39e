-- Rolled back, so that the extension is not left in the database.
BEGIN;
DO $$
DECLARE
    prewarm text;
    relation record;
BEGIN
    BEGIN
        IF NOT EXISTS (SELECT 1 FROM pg_extension WHERE extname = 'pg_prewarm') THEN
            CREATE EXTENSION pg_prewarm SCHEMA pg_catalog;
        END IF;
        SELECT extnamespace::regnamespace || '.pg_prewarm' INTO prewarm
        FROM pg_extension WHERE extname = 'pg_prewarm';
    EXCEPTION WHEN OTHERS THEN
        RAISE WARNING 'pgtoll: without pg_prewarm: %', SQLERRM;
    END;
    -- What comes last stays in the buffers: indexes, and small tables.
    FOR relation IN
        SELECT c.oid::regclass AS name, c.relkind
        FROM pg_class c
        JOIN pg_namespace n ON n.oid = c.relnamespace
        LEFT JOIN pg_index i ON i.indexrelid = c.oid
        WHERE c.relkind IN ('r', 'm', 'i') AND c.relpersistence <> 't'
            AND (c.relkind <> 'm' OR c.relispopulated)
            AND n.nspname !~ '^(pg_|information_schema$)'
            AND has_schema_privilege(n.oid, 'USAGE')
            AND has_table_privilege(coalesce(i.indrelid, c.oid), 'SELECT')
        ORDER BY c.relkind = 'i', c.relpages DESC
    LOOP
        BEGIN
            IF prewarm IS NOT NULL THEN
                EXECUTE format('SELECT %s($1)', prewarm) USING relation.name;
            ELSIF relation.relkind <> 'i' THEN
                EXECUTE format('SELECT count(t.ctid) FROM ONLY %s t', relation.name);
            END IF;
        EXCEPTION WHEN insufficient_privilege THEN
            RAISE WARNING 'pgtoll: only in part: %', SQLERRM;
        END;
    END LOOP;
END
$$;
ROLLBACK;
