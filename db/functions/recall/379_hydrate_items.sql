-- The items that hydrate (380_hydrate.sql) packs. Each is a JSON object, with its `line` of the text.

-- One entry of the text. Its later lines are indented, so that stored text cannot pass for a heading or an entry.
CREATE OR REPLACE FUNCTION hexis.entry_line(p_label text, p_content text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT '- ' || regexp_replace(coalesce('[' || nullif(p_label, '') || '] ', '') || btrim(p_content, E' \r\n'),
                                  '[\r\n\u000b\u000c\u0085\u2028\u2029]+', E'\n  ', 'g') || E'\n'
$$;

CREATE OR REPLACE FUNCTION hexis.local_time(p_at timestamptz, p_scope text DEFAULT NULL) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT to_char(p_at AT TIME ZONE hexis.time_zone(p_scope), 'Dy YYYY-MM-DD HH24:MI')
$$;

-- At most about p_tokens of a text: all of it, or the run of sentences that has most of the terms.
CREATE OR REPLACE FUNCTION hexis.excerpt(p_content text, p_terms text[], p_tokens int) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN hexis.estimate_tokens(p_content) <= p_tokens THEN p_content ELSE (
        WITH pieces AS (
            -- A piece ends at a sentence's end, or after 60 characters, and so is never more than 60 tokens. Positions are in quarters of a token.
            SELECT piece[1] AS piece, sum(hexis.token_quarters(piece[1])) OVER (ORDER BY number) AS ends_at,
                   (SELECT count(*) FROM unnest(p_terms) AS term WHERE strpos(folded, term) > 0) AS matches
            FROM regexp_matches(p_content, '[^.!?\n。]{1,59}(?:[.!?\n。 ]|$)|[^.!?\n。]{1,60}|.', 'g') WITH ORDINALITY AS cut (piece, number),
                 hexis.search_form(piece[1]) AS folded
        ), best AS (
            SELECT greatest(0, least(ends_at - 2 * p_tokens, (SELECT hexis.token_quarters(p_content)) - 4 * p_tokens)) AS starts_at
            FROM pieces
            ORDER BY sum(matches) OVER (ORDER BY ends_at RANGE BETWEEN p_tokens PRECEDING AND p_tokens FOLLOWING) DESC, matches DESC, ends_at
            LIMIT 1
        )
        SELECT concat(CASE WHEN min(starts_at) > 0 THEN '…' END, string_agg(piece, '' ORDER BY ends_at),
                      CASE WHEN max(ends_at) < (SELECT hexis.token_quarters(p_content)) THEN '…' END)
        FROM pieces, best
        WHERE ends_at - hexis.token_quarters(piece) >= starts_at AND ends_at <= starts_at + 4 * p_tokens
    ) END
$$;

-- Boundaries come first, as they are the last thing to leave out.
CREATE OR REPLACE FUNCTION hexis.identity_items() RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('id', id, 'content', content, 'category', category, 'line', hexis.entry_line(category, content))
                     ORDER BY array_position('{boundary,identity,self,value,belief}', category), importance DESC, key)
    FROM hexis.memories AS m, hexis.make_filter('{self}') AS filter,
         LATERAL (SELECT coalesce(m.metadata ->> 'category', 'belief')) AS kind (category)
    WHERE scope = 'self' AND type = 'worldview' AND hexis.is_eligible(m, filter)
$$;

-- A goal's line has its title, or the wording that p_wordings has under its id.
CREATE OR REPLACE FUNCTION hexis.goal_items(p_filter hexis.recall_filter, p_wordings jsonb) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('id', id, 'content', title, 'priority', priority, 'due_at', due_at,
                                        'line', hexis.entry_line(concat_ws(CASE WHEN due_at < p_filter.now THEN ', OVERDUE since ' ELSE ', due ' END,
                                                                           priority, hexis.local_time(due_at, scope)),
                                                                 coalesce(p_wordings ->> id::text, title)))
                     ORDER BY priority, due_at, importance DESC, key)
    FROM hexis.memories AS m JOIN hexis.goals AS g ON g.memory_key = m.key, hexis.goal_title(m.content) AS title
    WHERE scope = ANY (p_filter.scopes) AND type = 'goal' AND priority IN ('active', 'queued') AND hexis.is_eligible(m, p_filter)
$$;

CREATE OR REPLACE FUNCTION hexis.working_items(p_filter hexis.recall_filter) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('id', id, 'content', content, 'occurred_at', occurred_at,
                                        'line', hexis.entry_line(hexis.local_time(occurred_at, scope), content)))
    FROM (
        SELECT * FROM hexis.memories
        WHERE scope = ANY (p_filter.scopes) AND expires_at > p_filter.now AND archived_at IS NULL
        ORDER BY importance DESC, key DESC
        LIMIT 100
    ) AS held
$$;

-- What a label says after a memory's time and speaker: the day that it tells of, and whether something later may replace it.
CREATE OR REPLACE FUNCTION hexis.time_notes(p_memory hexis.memories, p_replaced_by uuid[], p_is_successor boolean, p_filter hexis.recall_filter)
RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN nullif(concat_ws(', ',
        (SELECT CASE WHEN lower(happened) > p_memory.occurred_at THEN 'about ' ELSE 'happened ' END || hexis.shown_days(happened, p_memory.occurred_at, hexis.time_zone(scope))
         FROM hexis.statements WHERE memory_key = p_memory.key AND happened IS NOT NULL),
        CASE WHEN p_replaced_by <> '{}' THEN
            (SELECT 'may be outdated by what was said on ' || string_agg(DISTINCT to_char(hexis.shown_time(m, p_filter) AT TIME ZONE hexis.time_zone(scope), 'YYYY-MM-DD'), ' or ')
             FROM hexis.memories AS m WHERE id = ANY (p_replaced_by))
        WHEN p_is_successor THEN 'the latest on this' END), '');
END $$;

-- A memory as an item of the recalled section.
CREATE OR REPLACE FUNCTION hexis.memory_item(
    p_memory hexis.memories, p_score float, p_source text, p_why jsonb, p_is_successor boolean, p_tokens int, p_filter hexis.recall_filter
) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_shown text := p_memory.content;
    v_at    timestamptz := hexis.shown_time(p_memory, p_filter);
BEGIN
    -- The test spares planning excerpt's query, which costs more than all the rest.
    IF hexis.estimate_tokens(v_shown) > p_tokens THEN
        v_shown := hexis.excerpt(v_shown, ARRAY(SELECT jsonb_array_elements_text(p_why -> 'terms')), p_tokens);
    END IF;
    RETURN jsonb_build_object(
        'id', p_memory.id, 'content', v_shown, 'is_excerpt', v_shown <> p_memory.content, 'type', p_memory.type, 'speaker', p_memory.speaker,
        'occurred_at', v_at, 'score', p_score, 'source', p_source, 'metadata', p_memory.metadata, 'why', p_why,
        'line', hexis.entry_line(concat_ws(', ', hexis.local_time(v_at, p_memory.scope), coalesce(p_memory.speaker, p_memory.type::text),
                                           'from ' || left(p_memory.metadata ->> 'cite', 300),
                                           hexis.time_notes(p_memory, ARRAY(SELECT jsonb_array_elements_text(p_why -> 'replaced_by')::uuid),
                                                            p_is_successor, p_filter)), v_shown));
END $$;

-- The items that must be shown with a memory: those of p_ids and their own successors, the latest first. p_known has the
-- items that exist already, by id. A successor that the caller has excluded, or whose time it has not asked for, is only named in the label.
CREATE OR REPLACE FUNCTION hexis.successor_items(p_ids uuid[], p_score float, p_known jsonb, p_tokens int, p_filter hexis.recall_filter)
RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_keys bigint[];
BEGIN
    IF p_ids = '{}' THEN
        RETURN '[]';
    END IF;
    v_keys := ARRAY(SELECT unnest(key || hexis.likely_successors(key, p_filter)) FROM hexis.memories WHERE id = ANY (p_ids));
    RETURN (
        SELECT coalesce(jsonb_agg(coalesce(p_known -> m.id::text, hexis.memory_item(
                   m, p_score, 'history',
                   jsonb_strip_nulls(jsonb_build_object('shares', '{"history": 1}'::jsonb, 'scope', m.scope, 'terms', '[]'::jsonb,
                                                        'replaced_by', nullif(hexis.ids_of(hexis.likely_successors(m.key, p_filter)), '{}'))),
                   true, p_tokens, p_filter)) ORDER BY hexis.shown_time(m, p_filter) DESC, m.key DESC), '[]')
        FROM hexis.memories AS m
        WHERE m.key = ANY (v_keys) AND hexis.is_eligible(m, p_filter));
END $$;

-- A memory gets at most a third of the room. It is left out if it repeats a better one's words, scores far below the
-- best, or matches only by being in the same episode as another.
CREATE OR REPLACE FUNCTION hexis.recalled_items(p_query text, p_scopes text[], p_tokens int, p_options jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    v_filter hexis.recall_filter := hexis.make_filter(p_scopes, p_metadata => p_options -> 'filter', p_options => p_options);
    v_room   int := greatest(p_tokens / 3, 80);
BEGIN
    RETURN (
        WITH hits AS MATERIALIZED (
            SELECT *, ARRAY(SELECT jsonb_array_elements_text(why -> 'replaced_by')::uuid) AS replaced_by
            FROM (
                SELECT DISTINCT ON (speaker, content) *, max(score) OVER () AS best
                FROM public.recall(p_query, least(50, 5 + p_tokens / 100), p_scopes, p_filter => p_options -> 'filter',
                                   p_options => p_options - 'filter') WITH ORDINALITY
                ORDER BY speaker, content, ordinality
            ) AS hit
            WHERE hexis.own_score(score, why) >= greatest(best / 3, (p_options -> 'min_score')::float) OR p_options -> 'min_score' = '0'
        ), items AS MATERIALIZED (
            SELECT hits.memory_id, ordinality, score, replaced_by,
                   hexis.memory_item(m, score, hits.source, why, m.id IN (SELECT unnest(replaced_by) FROM hits), v_room, v_filter) AS item
            FROM hits, LATERAL (SELECT * FROM hexis.memories WHERE id = hits.memory_id LIMIT 1) AS m
        )
        SELECT jsonb_agg(item || jsonb_build_object('needs', hexis.successor_items(
                   replaced_by, score, (SELECT jsonb_object_agg(memory_id, item) FROM items), v_room, v_filter)) ORDER BY ordinality)
        FROM items);
END $$;

CREATE OR REPLACE FUNCTION hexis.profile_items(p_filter hexis.recall_filter, p_tokens int) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object(
               'id', (memory).id, 'content', content, 'kind', kind, 'is_pinned', is_pinned, 'occurred_at', said_at, 'replaced_by', replaced_by,
               'line', hexis.entry_line(concat_ws(', ', kind, left(substr(hexis.local_time(said_at, (memory).scope), 5), 10),
                                                  nullif((memory).speaker, 'user'), hexis.time_notes(memory, replaced_by, false, p_filter)), content),
               'needs', (SELECT coalesce(jsonb_agg(jsonb_build_object(
                             'id', item -> 'id', 'content', item -> 'content', 'kind', 'fact', 'is_pinned', false, 'occurred_at', item -> 'occurred_at',
                             'replaced_by', coalesce(item #> '{why,replaced_by}', '[]'), 'line', item -> 'line')), '[]')
                         FROM jsonb_array_elements(hexis.successor_items(replaced_by, 0, '{}', 80, p_filter)) AS item)))
    FROM hexis.profile_entries(p_filter, p_tokens), hexis.shown_time(memory, p_filter) AS said_at, hexis.ids_of(successors) AS replaced_by
$$;
