-- What outlives a replay: the feed's place, and bookkeeping that is not memory.

CREATE TABLE installation (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    partitions integer,  -- of the topics, when they were first seen
    coming_embedder text,  -- of the latest replay, so that recall can load it before the switch
    epoch bigint NOT NULL DEFAULT (extract(epoch FROM clock_timestamp()) * 1000)::bigint
);
INSERT INTO installation DEFAULT VALUES;

-- Keyed by hash, so that a sequence can go on after its user is erased.
CREATE TABLE feeds (
    user_key text COLLATE "C" PRIMARY KEY,
    sequence bigint NOT NULL
);

-- The outbox. A sent row loses its user id, and stays a while so that event streams can resume.
CREATE TABLE updates (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_key text COLLATE "C" NOT NULL,
    sequence bigint NOT NULL,
    unsent_for text,
    discard_when_sent boolean NOT NULL DEFAULT false,
    at timestamptz NOT NULL DEFAULT now(),
    body json NOT NULL,
    UNIQUE (user_key, sequence)
);
CREATE INDEX updates_unsent ON updates (id) WHERE unsent_for IS NOT NULL;
CREATE INDEX updates_by_age ON updates USING brin (at);

-- Which ids each recall gave out. It holds neither the query nor any text.
CREATE TABLE recalls (
    id bigint GENERATED ALWAYS AS IDENTITY,
    user_key text COLLATE "C" NOT NULL,
    session_key text COLLATE "C",
    at timestamptz NOT NULL,
    learning_ids text[] NOT NULL,
    body json NOT NULL,
    PRIMARY KEY (user_key, id)
);
CREATE INDEX recalls_by_age ON recalls USING brin (at);

CREATE TABLE schedules (
    type text PRIMARY KEY,
    announced_until timestamptz NOT NULL
);

CREATE TABLE retried_dead_letters (
    id text PRIMARY KEY,
    partition integer NOT NULL,
    "offset" bigint NOT NULL
);
