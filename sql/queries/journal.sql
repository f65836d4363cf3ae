-- name: copy_journal
COPY journal (key, partition, user_key, scope, revision, session_key, message_key, version, arrived_at, position, body)
FROM STDIN (FORMAT BINARY)

-- name: copy_passages
COPY passages (key, number, first_character, end_character, terms, awaits_vector, embedding)
FROM STDIN (FORMAT BINARY)

-- name: journal_collisions
SELECT key, scope FROM journal WHERE message_key = ANY(%(message_keys)s::text[]) OR key = ANY(%(keys)s::text[]);

-- name: delete_journal
WITH gone AS (DELETE FROM journal WHERE key = ANY(%(keys)s::text[]) RETURNING key, scope),
     gone_passages AS (DELETE FROM passages WHERE key = ANY(%(keys)s::text[]))
SELECT owner, members FROM revisions WHERE kind = 'messages' AND owner IN (SELECT scope FROM gone);

-- name: drop_empty_scopes
DELETE FROM revisions
WHERE kind = 'messages' AND owner = ANY(%(scopes)s::text[])
  AND NOT EXISTS (SELECT FROM journal WHERE scope = owner);

-- name: journal_near_erasure
SELECT (body::jsonb || '{"content": "", "metadata": {}}')::text AS body FROM journal
WHERE user_key = %(user_key)s AND partition = %(partition)s
  AND (%(everything)s OR session_key = %(session_key)s OR message_key = ANY(%(message_keys)s::text[]));

-- name: one_message_per_session
SELECT last.body::text FROM unnest(%(session_keys)s::text[]) AS wanted,
LATERAL (SELECT body FROM journal WHERE session_key = wanted AND message_key IS NOT NULL LIMIT 1) AS last;

-- name: session_messages
SELECT body::text FROM messages WHERE session_key = %(session_key)s ORDER BY arrived_at, position, key;

-- name: messages_by_key
SELECT body::text FROM messages WHERE message_key = ANY(%(message_keys)s::text[]) ORDER BY arrived_at, position;

-- name: sessions_to_extract
SELECT session_key FROM journal
WHERE message_key IS NOT NULL AND (%(user_key)s::text IS NULL OR user_key = %(user_key)s)
GROUP BY session_key ORDER BY min(arrived_at), min(position);

-- name: passage_vectors
SELECT key, first_character, end_character, vector_send(embedding) AS vector FROM passages
WHERE key = ANY(%(keys)s::text[]) AND embedding IS NOT NULL;

-- name: messages_awaiting_vectors
SELECT DISTINCT ON (key) body::text FROM passages JOIN journal USING (key)
WHERE awaits_vector AND partition = ANY(%(partitions)s::integer[])
ORDER BY key LIMIT %(limit)s;

-- name: fill_passage_vectors
UPDATE passages SET embedding = given.embedding::vector, awaits_vector = false
FROM unnest(%(keys)s::text[], %(numbers)s::integer[], %(vectors)s::text[]) AS given (key, number, embedding)
WHERE (passages.key, passages.number) = (given.key, given.number);

-- name: settle_passages
WITH settled AS (UPDATE passages SET awaits_vector = false WHERE key = ANY(%(keys)s::text[]) AND awaits_vector)
SELECT owner, members FROM revisions
WHERE kind = 'messages' AND owner IN (SELECT scope FROM journal WHERE key = ANY(%(keys)s::text[]));

-- name: intake_snapshot
-- One statement, so that the stored versions and the index stage's progress are of one instant.
SELECT (SELECT json_agg(json_build_array(message_key, version, body ->> 'created_at', arrived_at, position))
        FROM journal WHERE message_key = ANY(%(message_keys)s::text[])) AS versions,
       (SELECT json_object_agg(partition, next_offset) FROM progress WHERE log = 'journal') AS indexed;
