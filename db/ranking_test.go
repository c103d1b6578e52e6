package db_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/internal/testenv"
)

func TestEachTraitLiftsItsTurn(t *testing.T) {
	_, s := newBrain(t)
	// Each pair is as long and matches as well, and a tie would go to the loser, which is written last.
	for factor, c := range map[string]struct{ winner, loser, query string }{
		"asking":       {"The kiln is hot.", "The kiln is hot?", "kiln"},
		"first_person": {"I think my kiln is hot", "You think your kiln is hot", "kiln"},
		"detail":       {"We took the kiln to Leeds", "We took the kiln to work", "Where did the kiln go?"},
		"novelty":      {"The kiln has cobalt glaze", "The kiln has cobalt glaze!", "kiln"},
	} {
		tx := s.begin()
		tx.exec(`SELECT set_config('recall.weight_' || name, '0') FROM unnest('{asking, first_person, detail, novelty}'::text[]) AS name WHERE name <> $1`, factor)
		tx.exec(`SELECT remember(turn, 'episodic', p_thread => turn, p_occurred_at => '2024-01-01') FROM unnest(ARRAY[$1, $2]) AS turn`, c.winner, c.loser)
		assert.Equal(t, c.loser, tx.text(`SELECT content FROM recall($1, 1)`, c.query), "%s, before maintenance", factor)
		tx.exec(`SELECT run_subconscious_maintenance()`)
		assert.Equal(t, []string{c.winner, c.loser}, tx.texts(`SELECT content FROM recall($1) ORDER BY (why ->> $2)::float DESC`, c.query, factor), factor)
		assert.Equal(t, c.winner, tx.text(`SELECT content FROM recall($1, 1)`, c.query), factor)
		tx.exec(`ROLLBACK`)
		tx.commit()
	}
}

func TestASpeakersNameIsLeftOutOfTheVector(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT remember('Hello', p_speaker => 'Zoë Ito'), remember('Hello', p_speaker => 'User'), remember('Hi', p_speaker => 'Bo', p_scope => 'other')`)
	for query, embedded := range map[string]string{
		"What is Zoë’s job?":     "What is job?",
		"Does Zoë swim with Bo?": "Does swim with Bo?",
		"Who is Zoë?":            "Who is Zoë?",
		"User settings page":     "User settings page",
	} {
		assert.Equal(t, embedded, s.text(`SELECT text_to_embed($1)`, query))
	}

	s.exec(`SELECT hexis.cache_embedding((hexis.active_space()).id, 'query', hexis.text_hash('What is job?'), $1::text::halfvec)`, direction(1))
	s.exec(`SELECT remember('I am a vet', p_source => '[1]'); UPDATE hexis.memories SET source = '[0, 1]' WHERE source IS NULL`)
	placeVectors(s)
	assert.InDelta(t, 1, one[float64](s, `SELECT max((why ->> 'similarity')::float) FROM recall('What is Zoë’s job?')`), 0.01)
}

func TestCopiesHideNoOtherMemory(t *testing.T) {
	testenv.Slow(t)
	_, s := newBrain(t)
	const distinct = `SELECT remember('Heartbeat trouble of kind ' || i, p_source => to_jsonb(1 || array_fill(0, ARRAY[i]) || 2)) FROM generate_series($1::int, $2) AS i`
	s.exec(distinct, 1, 10)
	s.exec(`SELECT remember('Heartbeat OK', 'episodic', p_source => '[1]', p_thread => CASE WHEN i = 700 THEN 'odd' END) FROM generate_series(1, 1200) AS i`)
	s.exec(distinct, 11, 30)
	placeVectors(s)
	assert.Equal(t, 31, s.count(`SELECT count(*) FROM hexis.vectors WHERE NOT is_copy`))

	assert.Equal(t, 30, s.count(`
		SELECT count(*) FROM memories AS m, recall('unheard', 1, p_options => jsonb_build_object('query_vector', m.embedding::text)) AS r
		WHERE m.type = 'semantic' AND r.memory_id = m.id`), "each is found by its own vector")
	const copies = `SELECT count(*) FROM recall($1, $2, p_options => $3) WHERE content = 'Heartbeat OK'`
	assert.Equal(t, 3, s.count(copies, "heartbeat", 10, `{"keyword_only": true}`))
	assert.Equal(t, 3, s.count(copies, "unheard", 10, pointing(1)))
	assert.Equal(t, 70, s.count(copies, "unheard", 100, pointing(1)), "copies fill the room that is left")
	assert.Equal(t, 1, s.count(`SELECT count(*) FROM recall('unheard', p_options => $1::jsonb || '{"thread": "odd"}')`, pointing(1)))

	const original = `(SELECT id FROM hexis.memories JOIN hexis.vectors ON memory_key = key WHERE content = 'Heartbeat OK' AND NOT is_copy)`
	s.exec(`SELECT forget(` + original + `)`)
	assert.Equal(t, "Heartbeat OK", s.text(`SELECT content FROM recall('unheard', 1, p_options => $1)`, pointing(1)), "with the original forgotten")
	s.exec(`SELECT forget(` + original + `, true)`)
	assert.Equal(t, "Heartbeat OK", s.text(`SELECT content FROM recall('unheard', 1, p_options => $1)`, pointing(1)), "with the original erased")
}

func TestNearCopiesHideNoOtherMemory(t *testing.T) {
	testenv.Slow(t)
	_, s := newBrain(t)
	s.exec(`SELECT remember('Build ' || i || ' passed', p_source => to_jsonb(20::float || ARRAY(SELECT sin(i * n * n) FROM generate_series(1, 30) AS n)))
	        FROM generate_series(1, 1200) AS i`)
	s.exec(`SELECT remember('Fact ' || i, p_source => to_jsonb(array_fill(0, ARRAY[40 + i]) || 1)) FROM generate_series(1, 8) AS i`)
	placeVectors(s)
	assert.Equal(t, 8, s.count(`
		SELECT count(*) FROM memories AS m, recall('unheard', 1, p_options => jsonb_build_object('query_vector', m.embedding::text)) AS r
		WHERE m.content LIKE 'Fact%' AND r.memory_id = m.id`))
}
