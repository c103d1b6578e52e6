-- What a chunk takes from its document: the words that it is searched with, and its date.

-- A path's last part, without its extension.
CREATE OR REPLACE FUNCTION hexis.file_stem(p_path text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT regexp_replace(p_path COLLATE "C", '^.*[/\\]|\.[A-Za-z]\w{0,8}$', '', 'g')
$$;

-- The time that a text gives, or the start of the one day that it names with its year. NULL if it does neither.
CREATE OR REPLACE FUNCTION hexis.named_day(p_text text, p_scope text) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- 20260302 is a day too, and so is a note's id that goes on with the time.
    v_text text := regexp_replace(lower(translate(left(p_text, 300), '_\', '-/') COLLATE "C"),
                                  '\m((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:t?\d{4}(?:\d\d)?)?\M', '\1-\2-\3');
    v_days tsrange;
BEGIN
    IF (v_text ~ '(19|20)\d\d') IS NOT TRUE THEN
        RETURN NULL;
    ELSIF p_text ~ '^(19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?( ?(Z|[+-]\d\d(:?\d\d)?))?$' AND pg_input_is_valid(p_text, 'timestamptz') THEN
        RETURN hexis.user_time(regexp_replace(p_text, ' ([Z+-])', '\1'), p_scope);
    END IF;
    v_days := coalesce(hexis.numeric_date(v_text, hexis.now()::date), hexis.written_date(replace(v_text, '-', ' '), hexis.now()::date));
    RETURN CASE WHEN upper(v_days) - lower(v_days) = '1 day' AND strpos(v_text, to_char(lower(v_days), 'YYYY')) > 0
                THEN lower(v_days) AT TIME ZONE hexis.time_zone(p_scope) END;
END $$;

-- The date that was given, or else the one in the file's name, which may run through folders as in 2026/03/02.md.
CREATE OR REPLACE FUNCTION hexis.document_date(p_document hexis.documents, p_given text) RETURNS timestamptz
LANGUAGE sql STABLE AS $$
    SELECT coalesce(
        hexis.named_day(p_given, p_document.scope),
        CASE WHEN p_document.format <> 'code'
             THEN hexis.named_day(substring(p_document.name FROM '(?:\d{4}[/\\]\d\d[/\\](?=\d\d\D))?[^/\\]*$'), p_document.scope) END)
$$;

-- How a document is known to a search: its label, and a title that says more. A label made from a hash says nothing.
CREATE OR REPLACE FUNCTION hexis.document_heading(p_document hexis.documents) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT nullif(concat_ws(' > ',
        CASE WHEN p_document.format = 'code' THEN p_document.label
             WHEN p_document.label !~ '^stdin/[0-9a-f]{12}$' THEN regexp_replace(p_document.label COLLATE "C", '\.[A-Za-z]\w{0,8}$', '') END,
        nullif(p_document.title COLLATE "C", hexis.file_stem(p_document.label))), '')
$$;

-- A chunk's `source`. Its searched_with is indexed and embedded with the chunk (hexis.indexed_text): the document's
-- heading, the headings above the chunk, and the names that it declares. "Lines 3-9" or "page 2" is no heading.
CREATE OR REPLACE FUNCTION hexis.chunk_source(p_name text, p_heading text, p_place text, p_symbols jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_words text := concat_ws(' > ', p_heading, nullif(regexp_replace(p_place COLLATE "C", '(^|, )[a-z]+ \d+(-\d+)?$', ''), ''));
BEGIN
    IF p_symbols @? 'strict $[*] ? (!(exists(@.name ? (@.type() == "string")) && exists(@.line ? (@ >= 1 && @ < 2147483647)))
                                   || (exists(@.name) && exists(@.line)) is unknown)' THEN
        PERFORM hexis.fail('invalid', 'one of a chunk''s symbols lacks its name or its line', 'Give an array such as [{"name": "main", "line": 3}].');
    ELSIF p_symbols <> '[]' THEN
        v_words := concat_ws(' > ', v_words, (SELECT string_agg(symbol ->> 'name', ', ') FROM jsonb_array_elements(p_symbols) AS symbol));
    END IF;
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'kind', 'document', 'ref', p_name, 'searched_with', nullif(left(v_words, 600), ''), 'symbols', nullif(p_symbols, '[]')));
END $$;
