-- Runs as one transaction. The lock lets workers start together.
SELECT pg_advisory_xact_lock(114823424994919);

DO $$ BEGIN
IF EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'homing_schema')
THEN RETURN; END IF;

CREATE TABLE homing_schema (version integer PRIMARY KEY);
INSERT INTO homing_schema VALUES (1);

CREATE TABLE homing_trees (
    id text COLLATE "C" PRIMARY KEY,
    -- Never used again, so a tree is told from an earlier one of the same name.
    key bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    -- The lease. The epoch grows each time that the tree is taken.
    owner bigint,
    epoch bigint NOT NULL DEFAULT 1,
    expires timestamptz,
    -- How many events the journal holds.
    head bigint NOT NULL DEFAULT 0,
    unfinished boolean NOT NULL DEFAULT false,
    -- Milliseconds since 1970: the last commit, and when a tree with no owner has work.
    changed bigint NOT NULL DEFAULT 0,
    due bigint,
    -- The only host that may run the tree.
    host text
) WITH (fillfactor = 70);
CREATE INDEX homing_trees_owned ON homing_trees (owner) WHERE owner IS NOT NULL;
CREATE INDEX homing_trees_due ON homing_trees (due) WHERE due IS NOT NULL;
CREATE INDEX homing_trees_unfinished ON homing_trees (id) WHERE unfinished;
CREATE INDEX homing_trees_recent ON homing_trees ((-changed), id) WHERE head > 0;

CREATE TABLE homing_commits (
    tree bigint,
    first bigint,
    at bigint NOT NULL,
    -- Lines of JSON. Not jsonb, which rejects NUL and would not give the same bytes back.
    events bytea NOT NULL,
    PRIMARY KEY (tree, first)
);
-- Uncompressed, so that one event can be read without the rest of its commit.
ALTER TABLE homing_commits ALTER events SET STORAGE EXTERNAL;

CREATE TABLE homing_mail (
    -- The reference is what keeps a tree with mail from being deleted.
    tree text COLLATE "C" REFERENCES homing_trees,
    key bigint GENERATED ALWAYS AS IDENTITY,
    -- Null in the row that guards mail of a later format from the first release.
    body bytea,
    PRIMARY KEY (tree, key)
);
END $$;
