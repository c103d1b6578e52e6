-- Bringing the spellings of a word together, and cutting a text into words.
--
-- Everything here uses the built-in collation, so that no result depends on the server's locale.

-- normalize() sorts each run of combining marks in quadratic time, and cannot be cancelled. So a run that is longer than any
-- language has is broken up with U+034F, as in Unicode's stream-safe format. A test checks that no such mark is missing here.
CREATE OR REPLACE FUNCTION hexis.break_mark_runs(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT regexp_replace(p_text COLLATE pg_c_utf8,
        '[\u0300-\u036f\u0483-\u0487\u0591-\u05bd\u05bf\u05c1-\u05c2\u05c4-\u05c5\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06dc'
        '\u06df-\u06e4\u06e7-\u06e8\u06ea-\u06ed\u0711\u0730-\u074a\u07eb-\u07f3\u07fd\u0816-\u0819\u081b-\u0823\u0825-\u0827'
        '\u0829-\u082d\u0859-\u085b\u0897-\u089f\u08ca-\u08e1\u08e3-\u08ff\u093c\u094d\u0951-\u0954\u09bc\u09cd\u09fe\u0a3c-\u0a4d\u0abc'
        '\u0acd\u0b3c\u0b4d\u0bcd\u0c3c\u0c4d-\u0c56\u0cbc\u0ccd\u0d3b-\u0d3c\u0d4d\u0dca\u0e38-\u0e3a\u0e48-\u0e4b\u0eb8-\u0eba'
        '\u0ec8-\u0ecb\u0f18-\u0f19\u0f35\u0f37\u0f39\u0f71-\u0f84\u0f86-\u0f87\u0fc6\u1037-\u103a\u108d\u135d-\u135f\u1714-\u1715\u1734'
        '\u17d2\u17dd\u18a9\u1939-\u193b\u1a17-\u1a18\u1a60-\u1a7f\u1ab0-\u1ace\u1b34-\u1b44\u1b6b-\u1b73\u1baa-\u1bab\u1be6-\u1bf3\u1c37'
        '\u1cd0-\u1cd2\u1cd4-\u1ce8\u1ced\u1cf4\u1cf8-\u1cf9\u1dc0-\u1dff\u20d0-\u20f0\u2cef-\u2cf1\u2d7f\u2de0-\u2dff\u302a-\u302f'
        '\u3099-\u309a\ua66f\ua674-\ua67d\ua69e-\ua69f\ua6f0-\ua6f1\ua806\ua82c\ua8c4\ua8e0-\ua8f1\ua92b-\ua92d\ua953\ua9b3-\ua9c0\uaab0'
        '\uaab2-\uaab4\uaab7-\uaab8\uaabe-\uaabf\uaac1\uaaf6\uabed\ufb1e\ufe20-\ufe2f\uff9e-\uff9f\U000101fd\U000102e0'
        '\U00010376-\U0001037a\U00010a0d-\U00010a0f\U00010a38-\U00010a3f\U00010ae5-\U00010ae6\U00010d24-\U00010d27\U00010d69-\U00010d6d'
        '\U00010eab-\U00010eac\U00010efd-\U00010eff\U00010f46-\U00010f50\U00010f82-\U00010f85\U00011046\U00011070\U0001107f'
        '\U000110b9-\U000110ba\U00011100-\U00011102\U00011133-\U00011134\U00011173\U000111c0\U000111ca\U00011235-\U00011236'
        '\U000112e9-\U000112ea\U0001133b-\U0001133c\U0001134d\U00011366-\U00011374\U000113ce-\U000113d0\U00011442-\U00011446\U0001145e'
        '\U000114c2-\U000114c3\U000115bf-\U000115c0\U0001163f\U000116b6-\U000116b7\U0001172b\U00011839-\U0001183a\U0001193d-\U0001193e'
        '\U00011943\U000119e0\U00011a34\U00011a47\U00011a99\U00011c3f\U00011d42-\U00011d45\U00011d97\U00011f41-\U00011f42\U0001612f'
        '\U00016af0-\U00016af4\U00016b30-\U00016b36\U00016ff0-\U00016ff1\U0001bc9e\U0001d165-\U0001d169\U0001d16d-\U0001d172'
        '\U0001d17b-\U0001d182\U0001d185-\U0001d18b\U0001d1aa-\U0001d1ad\U0001d242-\U0001d244\U0001e000-\U0001e02a\U0001e08f'
        '\U0001e130-\U0001e136\U0001e2ae\U0001e2ec-\U0001e2ef\U0001e4ec-\U0001e4ef\U0001e5ee-\U0001e5ef\U0001e8d0-\U0001e8d6'
        '\U0001e944-\U0001e94a]{64}',
        E'\\&\u034f', 'g')
$$;

-- Whether a text has nothing but ASCII, dashes, curly quotes and emoji. Most English has, and needs no normalising.
CREATE OR REPLACE FUNCTION hexis.is_plain(p_text text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT octet_length(p_text) = length(p_text) OR p_text COLLATE "C" !~ '[^\x01-\x7f\u2012-\u2015\u2018-\u2022\U0001f300-\U0001faff]'
$$;

-- Undoes width, ligatures and accents, and keeps case. Marks that make another letter, as in Hindi or Japanese, stay.
CREATE OR REPLACE FUNCTION hexis.unaccent(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN hexis.is_plain(p_text) THEN p_text ELSE
        replace(replace(replace(replace(replace(replace(translate(
            normalize(hexis.break_mark_runs(regexp_replace(  -- again, as what is taken out here may have kept two runs apart
                normalize(hexis.break_mark_runs(p_text), NFKD) COLLATE pg_c_utf8,
                '([A-Za-z\u0370-\u03ffеЕ])[\u0300-\u036f]+|[\u00ad\u200c\u200d\ufe0e\ufe0f\u064b-\u0652]', '\1', 'g')), NFC),
            'øØłŁđĐıς', 'oOlLdDiσ'), 'ß', 'ss'), 'ẞ', 'SS'), 'æ', 'ae'), 'Æ', 'AE'), 'œ', 'oe'), 'Œ', 'OE')
    END
$$;

-- Concepts are stored under this form, so it must not change.
CREATE OR REPLACE FUNCTION hexis.fold(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT lower(hexis.unaccent(p_text) COLLATE pg_c_utf8)
$$;

-- The digits 0 to 9 of one script after another, from Arabic to Mongolian.
CREATE OR REPLACE FUNCTION hexis.other_digits() RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT string_agg(chr(ascii(zero) + digit), '' ORDER BY zero COLLATE "C", digit)
    FROM string_to_table(U&'\0660\06f0\07c0\0966\09e6\0a66\0ae6\0b66\0be6\0c66\0ce6\0d66\0de6\0e50\0ed0\0f20\1040\1090\17e0\1810', NULL) AS zero,
         generate_series(0, 9) AS digit
$$;

-- Writes digits in ASCII, and gives one form to the letters that Arabic, Persian, Urdu and Hebrew write in several. It drops
-- what their writers may leave out (vowel points, hamza, tatweel), and the invisible marks of direction.
CREATE OR REPLACE FUNCTION hexis.unify(p_text text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    v_text text COLLATE "C" := p_text;
BEGIN
    IF v_text !~ '[\u0591-\u1819\u200c-\u200f\u202a-\u202e\u2066-\u2069]' THEN
        RETURN p_text;
    END IF;
    v_text := regexp_replace(v_text, '[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u061c\u0640\u064b-\u065f\u0670'
                                     '\u06d6-\u06ed\u200c-\u200f\u202a-\u202e\u2066-\u2069]+', '', 'g');
    IF v_text ~ '[\u05d0-\u06ff]' THEN
        v_text := translate(v_text, U&'\0622\0623\0625\0671\0624\0626\0649\06cc\06d2\06d3\06a9\06aa\0629\06be\06c0\06c1\06c2\06c3\06d5\066b',
                                    U&'\0627\0627\0627\0627\0648\064a\064a\064a\064a\064a\0643\0643\0647\0647\0647\0647\0647\0647\0647.');
        v_text := replace(replace(replace(v_text, U&'\05f0', U&'\05d5\05d5'), U&'\05f1', U&'\05d5\05d9'), U&'\05f2', U&'\05d9\05d9');
    END IF;
    RETURN CASE WHEN v_text ~ ('[' || hexis.other_digits() || ']') THEN translate(v_text, hexis.other_digits(), repeat('0123456789', 20)) ELSE v_text END;
END $$;

-- A text as its terms spell it.
CREATE OR REPLACE FUNCTION hexis.search_form(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN hexis.is_plain(p_text) THEN lower(p_text COLLATE "C") COLLATE pg_c_utf8 ELSE hexis.unify(hexis.fold(p_text)) END
$$;

-- Scripts written without spaces between words (Thai, Lao, Myanmar, Khmer, kana, Han), and Hangul, whose words
-- carry their particles.
CREATE OR REPLACE FUNCTION hexis.unspaced_run() RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT '[\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af]+'
$$;

-- A text with case, accents and punctuation taken out, and a space around each word, or each character of an
-- unspaced script. One such text contains another exactly when it has that phrase.
CREATE OR REPLACE FUNCTION hexis.phrase(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT regexp_replace(
        ' ' || regexp_replace(hexis.search_form(p_text), rtrim(hexis.unspaced_run(), '+'), ' \& ', 'g') || ' ' COLLATE pg_c_utf8,
        '[[:space:][:punct:]\u200b\ufeff]+', ' ', 'g')
$$;

-- Puts a space in place of punctuation, so that a word that follows any comes after two spaces. \x01 stands in for the
-- underscore, which would count as punctuation.
CREATE OR REPLACE FUNCTION hexis.spaced(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT regexp_replace(replace(p_text, '_', E'\x01') COLLATE pg_c_utf8, '[[:punct:]\x02-\x1f\x85\u1680\u2028\u2029\u200b\ufeff]+', ' ', 'g')
$$;

-- Where two parts of an identifier meet, in a spaced text.
CREATE OR REPLACE FUNCTION hexis.joint() RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT '[[:lower:][:digit:]][[:upper:]]|[[:upper:]]{2}[[:lower:]]{2}|\x01' $$;

-- buildSystemPrompt and build_system_prompt both give build, system and prompt.
CREATE OR REPLACE FUNCTION hexis.identifier_parts(p_spaced text) RETURNS SETOF text
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 10 AS $$
    SELECT lower(part)
    FROM (SELECT word, replace(word, E'\x01', '') AS whole FROM string_to_table(p_spaced COLLATE pg_c_utf8, ' ') AS word WHERE word ~ hexis.joint()
          OFFSET 0) AS joined,  -- or whole would be worked out again for each part
         string_to_table(regexp_replace(word, '([[:lower:][:digit:]])([[:upper:]])|([[:upper:]])([[:upper:]][[:lower:]]{2})',
                                        E'\\1\\3\x01\\2\\4', 'g'), E'\x01') AS part
    WHERE part NOT IN ('', whole)
$$;

-- Every spaced word of a text, folded. An identifier gives itself and its parts.
CREATE OR REPLACE FUNCTION hexis.words(p_text text) RETURNS SETOF text
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 30 AS $$
    SELECT word
    FROM hexis.spaced(regexp_replace(hexis.unaccent(p_text) COLLATE pg_c_utf8, hexis.unspaced_run(), ' ', 'g')) AS spaced,
         LATERAL (SELECT string_to_table(lower(replace(spaced, E'\x01', '')), ' ') UNION ALL SELECT * FROM hexis.identifier_parts(spaced)) AS words (word)
    WHERE word <> ''
$$;

-- Each character, and each pair of neighbours, of a text's unspaced runs.
CREATE OR REPLACE FUNCTION hexis.character_grams(p_text text) RETURNS SETOF text
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 10 AS $$
    SELECT gram
    FROM regexp_matches(normalize(hexis.break_mark_runs(p_text), NFKC) COLLATE pg_c_utf8, hexis.unspaced_run(), 'g') AS run,
         string_to_array(run[1], NULL) AS characters,
         unnest(characters, characters[2:]) AS pair (first, second),
         unnest(ARRAY[first, first || second]) AS gram
    WHERE gram IS NOT NULL
$$;
