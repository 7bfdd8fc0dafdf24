-- Format 2: work is each file's list of changes, and no longer a column of `checkpoint`.

-- Contents named here or in `pre_conflict` never age out.
CREATE TABLE work (
    path TEXT PRIMARY KEY,
    version BLOB,              -- The text that `record` describes; null for an absent file.
    origin TEXT,               -- Another name of the file's: the one in `HEAD`, if that differs.
    holds INTEGER NOT NULL,    -- See `work::Holds`.
    awaited INTEGER NOT NULL,  -- Some of it is selected for a commit.
    at INTEGER NOT NULL,
    record BLOB NOT NULL       -- An encoded `TrackedFile`, compressed.
) STRICT;
CREATE INDEX work_by_holds ON work (holds, path);
CREATE INDEX work_by_name ON work (path COLLATE NOCASE);
CREATE INDEX work_by_version ON work (version);
CREATE INDEX work_by_origin ON work (origin) WHERE origin IS NOT NULL;
CREATE INDEX awaited_work ON work (path) WHERE awaited;
CREATE INDEX ended_work ON work (at) WHERE holds < 2;

-- Each actor who has, or may have, uncommitted changes in a file, or has dropped another's there.
CREATE TABLE work_actors (
    actor TEXT NOT NULL,
    part INTEGER NOT NULL,  -- See `work::Part`.
    at INTEGER NOT NULL,    -- Of its newest change there.
    path TEXT NOT NULL,
    PRIMARY KEY (actor, part, at, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX work_actors_by_path ON work_actors (path);

-- Work as it was before git stopped on a conflict, to be checked when git is done.
CREATE TABLE pre_conflict (
    path TEXT PRIMARY KEY,
    version BLOB,
    record BLOB NOT NULL,
    overtaken INTEGER NOT NULL  -- A tool has changed the file since.
) STRICT;

-- The change `seq` gave what `target` did to a file from one actor to another.
CREATE TABLE adoptions (
    seq INTEGER NOT NULL,
    path TEXT NOT NULL,
    target INTEGER NOT NULL,
    was TEXT NOT NULL,  -- Both are JSON, of `ownership::Change`.
    became TEXT NOT NULL
) STRICT;
CREATE INDEX adoptions_by_seq ON adoptions (seq);

-- What the person has yet to learn of. Each is the JSON of `protocol::alert::Alert`.
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    alert TEXT NOT NULL
) STRICT;
CREATE INDEX alerts_by_time ON alerts (at);

-- The contents of files that git ignores, and copies of them. No session is shown these.
CREATE TABLE secrets (version BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

-- The lines of commands' reports are of other kinds now.
UPDATE commands SET command = json_set(command, '$.outcome.topics', json('[]'));

-- The files in which format 1 had work, each with its oldest change. The coordinator plays their
-- changes again, with git at hand, and then empties this.
CREATE TABLE format1_work (
    path TEXT PRIMARY KEY,
    seq INTEGER NOT NULL,
    pre_conflict TEXT  -- The hex of the version that was parked; empty for an absent file.
) STRICT;
INSERT INTO format1_work
    SELECT old.path, min(owner.atom), max(old.parked) FROM (
        SELECT path, work, NULL AS parked FROM checkpoint WHERE work IS NOT NULL
        UNION ALL SELECT path, work, NULL FROM shelved
        UNION ALL SELECT path, parcel, lower(hex(version)) FROM parked
    ) old, json_tree(old.work) owner WHERE owner.key = 'seq' GROUP BY old.path;

DROP TABLE parked;
DROP TABLE shelved;
DROP INDEX files_with_work;
DELETE FROM checkpoint WHERE stamp IS NULL;
ALTER TABLE checkpoint DROP COLUMN work;
ALTER TABLE ledger RENAME TO tracker;

-- The sessions that have not hung up. After a restart, they are expected back.
CREATE TABLE connected (session TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- What a search reads of each change that has ended, under its seq. See `search.rs`.
CREATE VIRTUAL TABLE search
    USING fts5(text, tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0);
-- A command's text goes from here when it goes off the record, and leaves no trigram behind.
INSERT INTO search (search, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER command_dropped AFTER DELETE ON commands BEGIN
    UPDATE search SET text = substr(text, 1, instr(text, 'RAN') - 1) WHERE instr(text, 'RAN')
        AND rowid = (SELECT seq FROM changes WHERE id = old.id AND session = old.session);
END;
ALTER TABLE upkeep ADD COLUMN searchable INTEGER NOT NULL DEFAULT 0;  -- The last event in `search`.
CREATE INDEX moves_by_path ON files (path, seq) WHERE source IS NOT NULL;
