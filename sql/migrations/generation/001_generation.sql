-- A generation is a view of the journal and the findings. Replay builds another beside it.

CREATE TABLE generation (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    embedder text NOT NULL,
    -- False until it is known to hold everything that the stages have acknowledged.
    complete boolean NOT NULL
);

-- Written with the rows that it accounts for, so a redelivered record is never applied twice.
CREATE TABLE progress (
    log text NOT NULL,
    partition integer NOT NULL,
    next_offset bigint NOT NULL,
    PRIMARY KEY (log, partition)
);

CREATE TABLE erasures (
    log text NOT NULL,
    partition integer NOT NULL,
    key text COLLATE "C" NOT NULL,
    user_key text COLLATE "C" NOT NULL,
    applied bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    body jsonb NOT NULL,
    PRIMARY KEY (key, log, partition)
);
CREATE INDEX erasures_by_user ON erasures (user_key);

-- Lets a process keep a copy of some rows: it fetches those past its revision, or all after a rewrite.
CREATE SEQUENCE revision_numbers;
CREATE TABLE revisions (
    kind text NOT NULL,
    owner text COLLATE "C" NOT NULL,
    members text[] NOT NULL,
    revision bigint NOT NULL,
    rewritten bigint NOT NULL,
    PRIMARY KEY (kind, owner)
) WITH (fillfactor = 50);
CREATE INDEX revisions_by_member ON revisions USING gin (members) WITH (fastupdate = off)
    WHERE kind = 'messages';

-- Every record of the journal, so that an erasure knows each key to tombstone.
CREATE TABLE journal (
    key text COLLATE "C" PRIMARY KEY,
    partition integer NOT NULL,
    user_key text COLLATE "C" NOT NULL,
    scope text COLLATE "C" NOT NULL,  -- a hash of the session's members
    revision bigint NOT NULL,
    session_key text COLLATE "C" NOT NULL,
    message_key text COLLATE "C",
    version bigint NOT NULL,
    arrived_at bigint NOT NULL,
    position bigint NOT NULL,
    body json NOT NULL
);
CREATE INDEX journal_by_user ON journal (user_key);
CREATE INDEX journal_by_scope ON journal (scope, revision);
CREATE INDEX journal_by_session ON journal (session_key);
CREATE INDEX journal_by_message ON journal (message_key);

CREATE VIEW messages AS
SELECT * FROM journal
WHERE message_key IS NOT NULL AND NOT EXISTS (
    SELECT FROM journal newer
    WHERE newer.message_key = journal.message_key
      AND (newer.version, journal.key) > (journal.version, newer.key)
);

CREATE TABLE passages (
    key text COLLATE "C" NOT NULL,
    number integer NOT NULL,
    first_character integer NOT NULL,
    end_character integer NOT NULL,
    terms text NOT NULL,
    awaits_vector boolean NOT NULL,
    embedding vector,
    PRIMARY KEY (key, number)
) WITH (toast_tuple_target = 8160);
-- In line whenever it fits on a page: fetching from TOAST would dominate a scan.
ALTER TABLE passages ALTER embedding SET STORAGE MAIN;
CREATE INDEX passages_awaiting ON passages (key) WHERE awaits_vector;

CREATE TABLE findings (
    key text COLLATE "C" PRIMARY KEY,
    user_key text COLLATE "C" NOT NULL,
    finder text NOT NULL,
    source text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    arrived_at bigint NOT NULL,
    slots text[] NOT NULL,  -- each prefixed with the user's key
    body jsonb NOT NULL
);
CREATE INDEX findings_by_user ON findings (user_key, finder);
CREATE INDEX findings_by_source ON findings (source);
CREATE INDEX findings_by_slot ON findings USING gin (slots) WITH (fastupdate = off) WHERE slots <> '{}';
CREATE INDEX episodes_by_time ON findings (version) WHERE finder = 'episode';
CREATE INDEX commands_by_time ON findings (arrived_at) WHERE finder = 'command';

CREATE VIEW current_findings AS
SELECT * FROM findings
WHERE NOT EXISTS (
    SELECT FROM findings newer
    WHERE newer.source = findings.source
      AND (newer.version, newer.arrived_at, newer.key) > (findings.version, findings.arrived_at, findings.key)
);

-- What folding the findings gives: memories, summaries, style and the rest.
CREATE TABLE objects (
    user_id text COLLATE "C" NOT NULL,
    type text NOT NULL,
    id text COLLATE "C" NOT NULL,
    slot text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    body jsonb NOT NULL,
    search_text text,
    lapses_at timestamptz,
    awaits_vector boolean NOT NULL,
    embedding vector,
    PRIMARY KEY (user_id, type, id)
);
CREATE INDEX objects_by_slot ON objects (slot);
CREATE INDEX objects_by_revision ON objects (user_id, revision);
CREATE INDEX objects_awaiting ON objects (user_id) WHERE awaits_vector;
CREATE INDEX objects_lapsing ON objects (lapses_at) WHERE lapses_at IS NOT NULL;
CREATE INDEX aliases ON objects USING gin ((body -> 'aliases')) WITH (fastupdate = off) WHERE type = 'settings';
