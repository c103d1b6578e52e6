-- Data that the agent keeps out of its memory, because a boundary such as "I never store card numbers" says so.
--
-- Only data with a fixed form can be found in a text, so only these kinds are enforced.

CREATE OR REPLACE FUNCTION hexis.is_boundary(p_memory hexis.memories) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_memory.scope = 'self' AND p_memory.type = 'worldview' AND p_memory.metadata @> '{"category": "boundary"}'
$$;

CREATE OR REPLACE FUNCTION hexis.current_boundaries() RETURNS SETOF hexis.memories
LANGUAGE sql STABLE ROWS 5 AS $$
    SELECT * FROM hexis.memories AS m WHERE scope = 'self' AND type = 'worldview' AND hexis.is_boundary(m) AND hexis.status(m, hexis.now()) = 'active'
$$;

-- Each kind, how a boundary names it, and its form. "Ana's email address" names one address, and so not the kind.
CREATE OR REPLACE FUNCTION hexis.data_kinds() RETURNS TABLE (kind text, name_pattern text, form text)
LANGUAGE sql IMMUTABLE AS $$
    VALUES ('card number', 'card (number|detail)|(credit|debit|payment|bank) card',
            '(?<![\d-])(?<!\d\.)(?:\d{13,19}|\d{4}(?:[ .-]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5})(?!\w|-\w)'),
           ('IBAN', '\miban|bank (account|detail)',
            '(?<![A-Z\d])[A-Z]{2}\d\d(?=(?: ?[A-Z]){0,6}(?: ?\d){7})(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?(?!\w)'),
           ('social security number', 'social security|\mssn', '(?<![\d-])\d{3}-\d\d-\d{4}(?![\d-])'),
           ('email address', '(?<![''’]s )\me-?mail address', '[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+')
$$;

-- The kinds that a boundary forbids storing. Words after "but" or "except" are not read.
CREATE OR REPLACE FUNCTION hexis.kinds_withheld_by(p_boundary hexis.memories) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(
        SELECT kind
        FROM hexis.data_kinds(), regexp_replace(lower(p_boundary.content COLLATE "C"), '\m(but|except|unless)\M.*', '') AS rule
        WHERE p_boundary.metadata ->> 'response_type' = 'refuse' AND rule ~ name_pattern AND rule ~ '\m(never|not|no|cannot|refuse)\M|n[''’]t\M'
          AND rule ~ '\m(stor(e|ed|ing)|keep(ing)?|kept|sav(e|ed|ing)|record(ed)?|remember(ed)?|retain(ed)?|memori[sz]e|hold|write down)\M')
$$;

CREATE OR REPLACE FUNCTION hexis.withheld_kinds() RETURNS SETOF text
LANGUAGE sql STABLE ROWS 2 AS $$ SELECT DISTINCT unnest(hexis.kinds_withheld_by(b)) FROM hexis.current_boundaries() AS b $$;

-- Whether a number begins as a payment card's does, and has Luhn's check digit.
CREATE OR REPLACE FUNCTION hexis.is_card_number(p_number text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_number ~ '^[2-6]' AND sum(CASE WHEN place % 2 = 1 THEN digit::int ELSE 2 * digit::int % 10 + digit::int / 5 END) % 10 = 0
    FROM string_to_table(reverse(regexp_replace(p_number, '[^0-9]', '', 'g')), NULL) WITH ORDINALITY AS digits (digit, place)
$$;

-- A text with a mark in the place of each datum of these kinds. A long number is taken for a card's if it checks out as
-- one, or if the few words before it speak of a card.
CREATE OR REPLACE FUNCTION hexis.withhold(p_text text, p_kinds text[] DEFAULT NULL) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_text text COLLATE "C" := p_text;
    v_kind record;
    v_mark text;
BEGIN
    FOR v_kind IN SELECT * FROM hexis.data_kinds() WHERE kind = ANY (coalesce(p_kinds, ARRAY(SELECT hexis.withheld_kinds()))) ORDER BY kind <> 'IBAN' LOOP
        v_mark := format('[%s withheld]', v_kind.kind);
        IF v_kind.kind <> 'card number' THEN
            v_text := regexp_replace(v_text, v_kind.form, v_mark, 'g');
        ELSIF v_text ~ v_kind.form THEN
            SELECT string_agg(concat(around, CASE
                WHEN number IS NOT NULL AND (hexis.is_card_number(number[1]) OR right(around, 40) ~* '\m((master)?cards?|visa|amex)\M') THEN v_mark
                ELSE number[1] END), '' ORDER BY place)
            INTO v_text
            FROM ROWS FROM (regexp_split_to_table(v_text, v_kind.form), regexp_matches(v_text, v_kind.form, 'g')) WITH ORDINALITY AS cut (around, number, place);
        END IF;
    END LOOP;
    RETURN v_text;
END $$;
