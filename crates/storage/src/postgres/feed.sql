-- Runs as one transaction, when the feed is first read. Earlier releases ignore what it adds.
SELECT pg_advisory_xact_lock(114823424994919);
-- Every owner would queue behind a change to the table that waits, as for a dump.
SET LOCAL lock_timeout = '1s';

-- A later schema of the search path may hold another store, so only the first one counts.
DO $$ BEGIN
IF to_regclass(format('%I.homing_feed', current_schema())) IS NULL THEN
    CREATE TABLE homing_feed (
        number bigint PRIMARY KEY,
        -- Random, and the tag of the row before. A row that starts the log has 0 for that.
        tag bigint NOT NULL,
        previous bigint NOT NULL,
        batch bytea NOT NULL
    );
END IF;

IF to_regclass(format('%I.homing_trees_unfed', current_schema())) IS NULL THEN
    -- How many of the journal's events the feed covers.
    ALTER TABLE homing_trees ADD COLUMN IF NOT EXISTS fed bigint NOT NULL DEFAULT 0;
    -- An append by any release puts its tree in here. The planner takes `head > fed` to hold for a
    -- third of all trees, and would read the whole table.
    CREATE INDEX homing_trees_unfed ON homing_trees (key) WHERE sign(head - fed) = 1;
END IF;
END $$;

-- Fails for a user who may not keep the log.
INSERT INTO homing_feed SELECT * FROM homing_feed WHERE false;
UPDATE homing_feed SET tag = tag WHERE false;
DELETE FROM homing_feed WHERE false;
