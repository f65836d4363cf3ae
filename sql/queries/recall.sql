-- name: revisions_for_audience
-- All that a recall must ask when nothing has changed: whom the names mean, and the revision of
-- everything that those people might see.
WITH named AS (
    SELECT name, coalesce(
        (SELECT (array_agg(user_id ORDER BY user_id))[1] FROM objects
         WHERE type = 'settings' AND body -> 'aliases' ? name),
        name) COLLATE "default" AS user_id
    FROM unnest(%(people)s::text[] || %(about)s::text[]) AS name
), scopes AS (
    SELECT * FROM revisions
    WHERE kind = 'messages' AND members @> ARRAY(SELECT user_id FROM named WHERE name = ANY(%(people)s::text[]))
), owners AS (
    SELECT * FROM revisions
    WHERE kind = 'objects'
      AND owner = ANY(ARRAY(SELECT user_id FROM named UNION ALL SELECT unnest(members) FROM scopes))
)
SELECT json_build_array(
    id, embedder,
    (SELECT json_object_agg(name, user_id) FROM named),
    (SELECT json_agg(json_build_array(owner, revision, rewritten)) FROM scopes),
    (SELECT json_agg(json_build_array(owner, revision, rewritten)) FROM owners),
    -- Hardly ever does any passage await its vector, and the first test costs one look at an empty index.
    CASE WHEN (SELECT min(key) FROM passages WHERE awaits_vector) IS NULL THEN false
         ELSE EXISTS (SELECT FROM journal JOIN passages USING (key)
                      WHERE awaits_vector AND scope = ANY(ARRAY(SELECT owner FROM scopes))) END)::text
FROM generation;

-- name: objects_since
-- Each owner's objects past a revision: whole revisions, until there are `most`. For an owner who is
-- `relisted`, one more row has the ids of all their objects.
-- Like the queries below, it gives at least one row, which says whether the generation is still the same.
SELECT generation.id = %(generation)s::uuid AS is_current, found.* FROM generation LEFT JOIN (
    SELECT owner AS user_id, own.*
    FROM unnest(%(owners)s::text[], %(afters)s::bigint[], %(relisted)s::boolean[]) AS wanted (owner, after, relisted),
    LATERAL (SELECT id AS key, type, revision, body::text, vector_send(embedding) AS vector,
                    NULL::text[] AS types, NULL::text[] AS ids
             FROM (SELECT * FROM objects WHERE user_id = owner AND revision > after
                   ORDER BY revision FETCH FIRST (%(most)s::integer) ROWS WITH TIES) AS page
             UNION ALL
             SELECT NULL, NULL, NULL, NULL, NULL, coalesce(array_agg(type), '{}'), coalesce(array_agg(id), '{}')
             FROM objects WHERE user_id = owner AND relisted HAVING relisted
             OFFSET 0) AS own  -- the offset keeps the plan to index scans for each owner
) AS found ON true;

-- name: essential_objects
-- For owners of more than `many` objects: those that decide what a prompt may say, and the memories of `keys`.
-- It leaves out what is only searched, and the memories that have always held beside their key's other values.
WITH marked AS MATERIALIZED (
    SELECT user_id, type, id, body ->> 'replaced_by' AS replaced_by FROM objects
    WHERE user_id = ANY(%(owners)s::text[]) AND type <> ALL(%(searched)s::text[])
      AND (SELECT count(*) FROM objects WHERE user_id = ANY(%(owners)s::text[])) > %(many)s::integer
      -- One expression, since each use of a body decompresses it.
      AND (type <> 'memory' OR jsonb_path_exists(body, '$ ? (
          @.status != "active" || @.expires_at != null || @.reworded_at != null || @.periods.size() > 1
          || !exists(@.many ? (@ == true)) || @.pinned == true || @.key == $keys[*] || @.tags[*] == "health"
          || ($has_view == true && exists(@.views)))',
          (SELECT jsonb_build_object('keys', %(keys)s::text[], 'has_view', %(has_view)s::boolean))))
    LIMIT %(many)s::integer
)
SELECT generation.id = %(generation)s::uuid AS is_current, found.* FROM generation LEFT JOIN (
    SELECT id AS key, user_id, type, body::text
    FROM (SELECT user_id, type, id FROM marked UNION SELECT user_id, type, replaced_by FROM marked) AS wanted
    JOIN objects USING (user_id, type, id)
    WHERE (SELECT count(*) FROM marked) < %(many)s::integer
) AS found ON true;

-- name: scope_pages
-- How many records each revision added, the newest first, so that a large history can be read in pages.
SELECT revision, count FROM unnest(%(scopes)s::text[], %(afters)s::bigint[], %(untils)s::bigint[])
    AS wanted (owner, after, until),
LATERAL (SELECT revision, count(*) AS count FROM journal
         WHERE scope = owner AND revision > after AND revision <= until GROUP BY revision) AS own
ORDER BY revision DESC;

-- name: scope_records
SELECT generation.id = %(generation)s::uuid AS is_current, found.* FROM generation LEFT JOIN (
    SELECT owner AS scope, (SELECT string_agg(key, ' ') FROM journal WHERE scope = owner) AS key
    FROM unnest(%(scopes)s::text[]) AS owner
) AS found ON true;

-- name: indexed_messages
-- A row for each passage of the messages between two revisions of each scope, and of those named.
-- If the first kind are more than `most`, it gives only their number.
WITH wanted AS (
    SELECT * FROM unnest(%(scopes)s::text[], %(afters)s::bigint[], %(untils)s::bigint[]) AS wanted (owner, after, until)
), backlog AS MATERIALIZED (
    SELECT coalesce(sum((SELECT count(*) FROM journal
                         WHERE scope = owner AND revision > after AND revision <= until)), 0)::bigint AS backlog
    FROM wanted
), chosen AS (
    SELECT own.* FROM wanted,
    LATERAL (SELECT key, scope, body FROM messages
             WHERE scope = owner AND revision > after AND revision <= until OFFSET 0) AS own
    WHERE (SELECT backlog FROM backlog) <= %(most)s::bigint
    UNION ALL
    SELECT own.* FROM unnest(%(message_keys)s::text[]) AS named,
    LATERAL (SELECT key, scope, body FROM messages WHERE message_key = named OFFSET 0) AS own
)
SELECT generation.id = %(generation)s::uuid AS is_current, backlog, found.* FROM generation CROSS JOIN backlog LEFT JOIN (
    SELECT key, scope, CASE WHEN coalesce(number, 0) = 0 THEN body::text END AS body, own.* FROM chosen
    LEFT JOIN LATERAL (SELECT number, first_character, end_character, terms, vector_send(embedding) AS vector
                       FROM passages WHERE passages.key = chosen.key OFFSET 0) AS own ON true
) AS found ON true;

-- name: shortlisted_messages
-- For a history that is not in memory: an exact pgvector scan, the passages with most query terms, and the
-- live session's last turns.
WITH visible AS MATERIALIZED (
    SELECT message_key, (embedding <#> %(vector)s::vector) AS distance,
           CASE WHEN terms LIKE ANY(ARRAY(SELECT '%%' || term || '%%' FROM unnest(%(terms)s::text[]) AS term))
                THEN (SELECT sum(length(term)) FROM unnest(%(terms)s::text[]) AS term
                      WHERE strpos(' ' || terms || ' ', ' ' || term || ' ') > 0) END AS overlap
    FROM journal JOIN passages USING (key)
    WHERE scope = ANY(%(scopes)s::text[])
      AND (%(agent_id)s::text IS NULL OR coalesce(body ->> 'agent_id' = %(agent_id)s, true))
      AND (%(among)s::text[] IS NULL OR message_key IN (SELECT unnest(%(among)s::text[])))
)
(SELECT message_key FROM visible WHERE distance IS NOT NULL ORDER BY distance LIMIT %(limit)s)
UNION
(SELECT message_key FROM visible WHERE overlap > 0 ORDER BY overlap DESC, distance LIMIT %(limit)s)
UNION
(SELECT message_key FROM journal
 WHERE session_key = %(session_key)s AND scope = ANY(%(scopes)s::text[]) AND message_key IS NOT NULL
 ORDER BY arrived_at DESC, position DESC LIMIT %(turns)s);

-- name: log_recalls
INSERT INTO recalls (user_key, session_key, at, learning_ids, body)
SELECT * FROM json_to_recordset(%(rows)s::json) AS given
    (user_key text, session_key text, at timestamptz, learning_ids text[], body json)
WHERE NOT EXISTS (
    SELECT FROM erasures
    WHERE erasures.user_key = given.user_key AND log = 'findings' AND erasures.body ->> 'scope' = 'user'
      AND to_timestamp((erasures.body ->> 'cutoff')::bigint / 1000.0) >= given.at - interval '2 seconds'
);

-- name: recalls_before
SELECT id, body::text FROM recalls WHERE user_key = %(user_key)s AND id < %(before)s
  AND (%(agent_id)s::text IS NULL OR body ->> 'agent_id' = %(agent_id)s)
ORDER BY id DESC LIMIT %(limit)s;

-- name: learnings_given_out
SELECT DISTINCT unnest(learning_ids) AS id FROM recalls
WHERE user_key = %(user_key)s
  AND (session_key = %(session_key)s OR (session_key IS NULL AND at BETWEEN %(since)s AND %(until)s));

-- name: delete_recalls
DELETE FROM recalls WHERE user_key = %(user_key)s AND (%(session_key)s::text IS NULL OR session_key = %(session_key)s);

-- name: revisions_of
SELECT generation.id = %(generation)s::uuid AS is_current, owner AS key, revision, rewritten
FROM generation LEFT JOIN revisions ON kind = %(kind)s AND owner = ANY(%(owners)s::text[]);
