-- The agent's energy, drives and mood.
--
-- Each is stored with the time of its last change, and its growth or decay since then is computed when it is read.
-- Only a beat writes them, under the lock on hexis.heartbeat, so writers of memories and goals never wait for them.

CREATE OR REPLACE FUNCTION hexis.hours_since(p_at timestamptz) RETURNS float
LANGUAGE sql STABLE AS $$ SELECT greatest(0, extract(epoch FROM hexis.now() - p_at) / 3600)::float $$;

-- Energy

CREATE OR REPLACE FUNCTION hexis.regained_energy(p_state hexis.heartbeat) RETURNS numeric
LANGUAGE sql STABLE AS $$
    SELECT trim_scale(least(
        hexis.setting('heartbeat.max_energy')::numeric,
        p_state.energy + round((hexis.hours_since(p_state.energy_at) * hexis.setting_number('heartbeat.energy_per_hour'))::numeric, 2)))
$$;

-- The one place where energy changes, so the ledger always sums to it.
CREATE OR REPLACE FUNCTION hexis.move_energy(p_amount numeric, p_reason text, p_beat_id bigint) RETURNS void
LANGUAGE sql AS $$
    WITH moved AS (UPDATE hexis.heartbeat SET energy = trim_scale(energy + p_amount) WHERE p_amount <> 0 RETURNING energy)
    INSERT INTO hexis.energy_ledger (beat_id, amount, balance, reason) SELECT p_beat_id, p_amount, energy, p_reason FROM moved
$$;

CREATE OR REPLACE VIEW public.energy_ledger AS
SELECT key AS position, created_at, beat_id AS heartbeat_id, reason, amount, balance FROM hexis.energy_ledger;
COMMENT ON VIEW public.energy_ledger IS 'Every gain and charge of the heartbeat''s energy, with the balance after it. Beats write it; see run_heartbeat.';

-- Drives

CREATE OR REPLACE VIEW public.drives AS
SELECT name, least(1, level + rise_per_hour * hexis.hours_since(level_at)) AS level, rise_per_hour FROM hexis.drives;
COMMENT ON VIEW public.drives IS
    'What the agent wants, from 0 (satisfied) to 1. Each builds with time, and falls when a beat acts on it; see run_heartbeat.';

CREATE OR REPLACE FUNCTION hexis.move_drive(p_name text, p_by float) RETURNS void
LANGUAGE sql AS $$
    UPDATE hexis.drives AS d SET level = least(1, greatest(0, current.level + p_by)), level_at = hexis.now()
    FROM public.drives AS current
    WHERE d.name = p_name AND current.name = p_name
$$;

-- Mood

CREATE OR REPLACE FUNCTION hexis.mood(OUT valence float, OUT arousal float)
LANGUAGE sql STABLE AS $$
    SELECT valence * remaining, arousal * remaining
    FROM hexis.heartbeat,
         LATERAL (SELECT 0.5 ^ least(50, hexis.hours_since(mood_at) / hexis.setting_number('heartbeat.mood_half_life_hours'))) AS faded (remaining)
$$;

CREATE OR REPLACE FUNCTION hexis.mood_name(p_valence float, p_arousal float) RETURNS text
LANGUAGE sql IMMUTABLE STRICT AS $$
    SELECT CASE
        WHEN p_valence >= 0.2 THEN CASE WHEN p_valence >= 0.6 AND p_arousal >= 0.4 THEN 'elated' ELSE 'content' END
        WHEN p_valence <= -0.2 THEN CASE WHEN p_arousal >= 0.4 THEN 'frustrated' ELSE 'low' END
        WHEN p_arousal >= 0.4 THEN 'alert'
        ELSE 'calm'
    END
$$;

-- Applies an action or other event: lowers the drive that it relieves, and moves the mood a share of the way to its limit.
CREATE OR REPLACE FUNCTION hexis.feel(p_event text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_effect record;
BEGIN
    SELECT * INTO v_effect
    FROM (VALUES
        ('recall',                'curiosity',  0.05,  0,     0),
        ('inquire_shallow',       'curiosity',  0.3,   0.05,  0.1),
        ('inquire_deep',          'curiosity',  0.6,   0.1,   0.2),
        ('brainstorm_goals',      'curiosity',  0.2,   0.05,  0.15),
        ('connect',               'coherence',  0.1,   0,     0),
        ('reflect',               'coherence',  0.25,  0.03,  -0.1),
        ('maintain',              'coherence',  0.3,   0.05,  0),
        ('synthesize',            'coherence',  0.3,   0.1,   0.05),
        ('resolve_contradiction', 'coherence',  0.5,   0.1,   0),
        ('reach_out_user',        'connection', 0.3,   0.05,  0.1),
        ('reach_out_public',      'connection', 0.2,   0.05,  0.2),
        ('heard_from_user',       'connection', 0.5,   0.1,   0.05),
        ('goal_progress',         'competence', 0.15,  0.08,  0.05),
        ('goal_completed',        'competence', 0.6,   0.35,  0.25),
        ('goal_abandoned',        NULL,         0,     -0.15, 0),
        ('rest',                  'rest',       0.15,  0,     -0.1),
        ('refused',               NULL,         0,     -0.08, 0.1),
        ('failed',                NULL,         0,     -0.1,  0.1)
    ) AS effects (event, drive, relief, valence, arousal)
    WHERE event = p_event;
    IF FOUND THEN
        PERFORM hexis.move_drive(v_effect.drive, -v_effect.relief);
        UPDATE hexis.heartbeat
        SET valence = mood.valence + abs(v_effect.valence) * (sign(v_effect.valence) - mood.valence),
            arousal = mood.arousal + abs(v_effect.arousal) * ((v_effect.arousal > 0)::int - mood.arousal),
            mood_at = hexis.now()
        FROM hexis.mood() AS mood;
    END IF;
END $$;

-- Applies the changes to the owner's goals since the last call, whoever made them.
CREATE OR REPLACE FUNCTION hexis.feel_goal_events() RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.feel('goal_' || coalesce(e.new_priority::text, 'progress'))
    FROM hexis.goal_events AS e JOIN hexis.memories AS m ON m.key = e.memory_key
    WHERE e.key > (SELECT goal_event_key FROM hexis.heartbeat) AND m.scope = 'default'
    ORDER BY e.key
    LIMIT 100;

    UPDATE hexis.heartbeat SET goal_event_key = last FROM (SELECT max(key) FROM hexis.goal_events) AS e (last) WHERE last > goal_event_key;
$$;

-- The drives that are strong enough to be noticed.
CREATE OR REPLACE FUNCTION hexis.strong_drives() RETURNS SETOF public.drives
LANGUAGE sql STABLE AS $$ SELECT * FROM public.drives WHERE level >= 0.8 $$;

-- The inner state as the model reads it.
CREATE OR REPLACE FUNCTION hexis.describe_inner_state() RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format(E'Energy: %s of %s; %s return each hour.\nMood: %s.\nDrives (0 is satisfied, 1 is strong): %s.\n%s',
                  energy, hexis.setting('heartbeat.max_energy'), hexis.setting('heartbeat.energy_per_hour'),
                  hexis.mood_name(mood.valence, mood.arousal),
                  (SELECT string_agg(name || ' ' || round(level::numeric, 1), ', ' ORDER BY level DESC, name) FROM public.drives),
                  (SELECT 'You feel like ' || string_agg(urge, ', or ' ORDER BY level DESC, name) || E'.\n'
                   FROM hexis.strong_drives()
                   JOIN (VALUES ('curiosity', 'looking into something'), ('coherence', 'reflecting'), ('connection', 'getting in touch'),
                                ('competence', 'working on a goal'), ('rest', 'resting')) AS urges (name, urge) USING (name)))
    FROM hexis.heartbeat, hexis.mood() AS mood
$$;
