-- Format 1. A `seq` is the coordinator's epoch in the high 32 bits and a counter in the low ones.

CREATE TABLE meta (
    id TEXT NOT NULL,      -- Names this journal, and starts the names of its staged files.
    secret BLOB NOT NULL,  -- Signs receipts and incarnations.
    epoch INTEGER NOT NULL
) STRICT;

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    host TEXT NOT NULL,
    parent TEXT,
    task TEXT,
    incarnation INTEGER NOT NULL,  -- The seq at which the newest one began.
    last_seen INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX sessions_by_name ON sessions (name, incarnation);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;

CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    session TEXT NOT NULL,  -- A session's id, or 'person' or 'outside'.
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    fingerprint BLOB,       -- Null for an id that was asked about before it was used.
    outcome TEXT NOT NULL CHECK (outcome IN ('applied', 'rejected', 'unknown')),
    at INTEGER NOT NULL,
    refusal TEXT
) STRICT;
CREATE UNIQUE INDEX changes_by_id ON changes (id, session);
CREATE INDEX changes_by_session ON changes (session);
CREATE INDEX open_changes ON changes (seq) WHERE outcome = 'unknown';

CREATE TABLE files (
    seq INTEGER NOT NULL,
    position INTEGER NOT NULL,
    path TEXT NOT NULL,
    source TEXT,  -- Where a moved file came from.
    effect TEXT,  -- Null if the change was refused before its effect was known.
    old BLOB,     -- Versions; null for an absent file.
    new BLOB,
    old_mode INTEGER,  -- Permission bits, or 0o120000 for a link; null if not known.
    new_mode INTEGER,
    PRIMARY KEY (seq, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX files_by_path ON files (path, seq);
CREATE INDEX files_by_source ON files (source, seq) WHERE source IS NOT NULL;

CREATE TABLE intents (
    seq INTEGER PRIMARY KEY,
    steps TEXT NOT NULL,  -- The evidence that recovery compares with the disk.
    seal BLOB NOT NULL,   -- The SHA-256 of the change's fingerprint and `steps`.
    witnessed INTEGER NOT NULL DEFAULT 0,  -- How many steps are known to have been published.
    overruled INTEGER NOT NULL DEFAULT 0,  -- A person has chosen, so the evidence no longer counts.
    doubt TEXT,           -- Why the change is frozen.
    result TEXT           -- What a retry is answered.
) STRICT;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL
) STRICT;

-- Bytes that a put-back or a person's choice displaced.
CREATE TABLE kept (
    seq INTEGER NOT NULL,
    path TEXT NOT NULL,
    version BLOB NOT NULL,
    PRIMARY KEY (seq, path, version)
) STRICT, WITHOUT ROWID;

CREATE TABLE contents (
    version BLOB NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    base BLOB,  -- The version that `zstd` needs as its prefix. A base has none itself.
    zstd BLOB NOT NULL
) STRICT;
CREATE INDEX contents_by_base ON contents (base) WHERE base IS NOT NULL;

-- When a change last named each version.
CREATE TABLE uses (
    version BLOB PRIMARY KEY,
    at INTEGER NOT NULL,
    bytes INTEGER NOT NULL  -- What it takes as old contents; 0 while it is a file's newest.
) STRICT, WITHOUT ROWID;
CREATE INDEX uses_by_time ON uses (at);
CREATE INDEX old_uses ON uses (at) WHERE bytes > 0;

CREATE TABLE upkeep (
    noted INTEGER NOT NULL,     -- The last event that `uses` takes into account.
    packed INTEGER NOT NULL,    -- The last whose contents were packed.
    silenced INTEGER NOT NULL,  -- The last whose stored reply was dropped.
    bytes INTEGER NOT NULL,     -- The sum over `uses`.
    flushes INTEGER NOT NULL    -- Raised to have something to flush.
) STRICT;
INSERT INTO upkeep VALUES (0, 0, 0, 0, 0);
CREATE TRIGGER use_added AFTER INSERT ON uses
    BEGIN UPDATE upkeep SET bytes = bytes + new.bytes; END;
CREATE TRIGGER use_changed AFTER UPDATE OF bytes ON uses
    BEGIN UPDATE upkeep SET bytes = bytes + new.bytes - old.bytes; END;
CREATE TRIGGER use_removed AFTER DELETE ON uses
    BEGIN UPDATE upkeep SET bytes = bytes - old.bytes; END;

-- The change `seq`, if it is applied, takes back what `target` did to the file of that name.
CREATE TABLE undoes (
    seq INTEGER NOT NULL,
    target INTEGER NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (seq, target, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX undoes_by_target ON undoes (target, path);

CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    sender TEXT NOT NULL,
    request TEXT NOT NULL,
    recipient TEXT NOT NULL,
    text TEXT NOT NULL,
    at INTEGER NOT NULL,
    shown INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX messages_by_request ON messages (sender, request);
CREATE INDEX unread_messages ON messages (recipient) WHERE NOT shown;

-- Each file as it was last known, and whose work is in it. Contents named here or in `parked`
-- never age out.
CREATE TABLE checkpoint (
    path TEXT PRIMARY KEY,
    version BLOB,              -- Null for a file that is absent, or that could not be read.
    mode INTEGER,
    stamp INTEGER,             -- Of its metadata; null for an absent file.
    seq INTEGER NOT NULL,      -- No change up to this one is news.
    written INTEGER NOT NULL,  -- A tool has written it, so it is covered even if git ignores it.
    work TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX files_by_version ON checkpoint (version);
CREATE INDEX files_with_work ON checkpoint (path) WHERE work IS NOT NULL;

-- Work as it was before git stopped on a conflict, to be checked when git is done.
CREATE TABLE parked (
    path TEXT PRIMARY KEY,
    version BLOB,
    parcel TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Work that an outside program has dropped, for the case that its lines come back.
CREATE TABLE shelved (
    path TEXT NOT NULL,
    version BLOB,  -- What `work` describes; null for an absent file. It does not keep the bytes.
    work TEXT NOT NULL,
    at INTEGER NOT NULL
) STRICT;
CREATE INDEX shelved_by_path ON shelved (path);

CREATE TABLE ledger (
    event INTEGER NOT NULL,  -- The last event that `checkpoint` takes into account.
    head TEXT,               -- The commit from which its work differs.
    whole INTEGER NOT NULL   -- Every file has been read once.
) STRICT;
INSERT INTO ledger VALUES (0, NULL, 0);

CREATE TABLE commands (
    session TEXT NOT NULL,
    id TEXT NOT NULL,
    ended INTEGER,
    command TEXT NOT NULL,
    PRIMARY KEY (session, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX commands_by_end ON commands (ended);
