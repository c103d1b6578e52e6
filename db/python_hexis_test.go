package db_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/db"
)

const insertMemory = `INSERT INTO memories (type, content, embedding, importance, trust_level, status)
	VALUES ('semantic', $1, $2::text::vector, $3, 0.9, $4) RETURNING id::text`

func TestAnInsertIsACallOfRemember(t *testing.T) {
	_, s := newBrain(t)
	tea := s.text(insertMemory, "She drinks tea", nil, 0.8, "active")
	assert.Equal(t, "0.8 0.9 default t", s.text(`SELECT concat_ws(' ', importance, trust_level, scope, embedding IS NULL) FROM memories WHERE id = $1`, tea))
	assert.Equal(t, []string{tea}, s.texts(`SELECT memory_id::text FROM recall('tea')`))
	assert.Equal(t, tea, s.text(insertMemory, "She drinks tea", nil, 0.8, nil), "a repeated fact is the same memory")

	bees := s.text(insertMemory, "She keeps bees", direction(3, 4), 0.5, "active")
	assert.InDelta(t, 0, one[float64](s, `SELECT embedding <-> $2::text::vector FROM memories WHERE id = $1`, bees, direction(0.6, 0.8)), 0.001)
	assert.Equal(t, []string{"ann 2020 semantic active", "ann 2021 semantic active"}, s.texts(`
		INSERT INTO memories (content, scope, created_at, embedding)
		SELECT 'Note ' || year, 'ann', make_date(year, 6, 1), array_fill(0.1, ARRAY[embedding_dimension()])::vector FROM generate_series(2020, 2021) AS year
		RETURNING concat_ws(' ', scope, extract(year FROM occurred_at), type, status)`))

	s.fails(db.ErrInvalid, "2 dimensions", insertMemory, "New", "[1,2]", 0.5, "active")
	s.fails(db.ErrInvalid, "importance", insertMemory, "New", nil, 7, "active")
	s.fails(db.ErrInvalid, "cannot be \"archived\"", insertMemory, "She drinks tea", nil, 0.5, "archived")
	s.fails(db.ErrInvalid, "cannot set id, use_count", `INSERT INTO memories (id, content, use_count) VALUES (gen_random_uuid(), 'New', 3)`)
	assert.Equal(t, 4, s.count(`SELECT count(*) FROM memories WHERE status = 'active'`))

	confined := s.begin()
	confined.exec(`SELECT confine_to_scopes('{ann}')`)
	confined.exec(`SET LOCAL search_path = ''`)
	confined.fails(db.ErrForbidden, "may not write", `INSERT INTO public.memories (content) VALUES ('New')`)
}

func TestExternalDriverCallsAreTheJobsThatCallAModel(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT append_message('t', 'user', 'I keep bees', p_options => '{"learn": true}'), hexis.enqueue_job('backup', NULL, NULL)`)
	const calls = `SELECT concat_ws(' ', driver, payload ->> 'kind', status, error) FROM external_driver_calls ORDER BY driver`
	assert.Equal(t, []string{"embedding embed pending", "llm learn pending"}, s.texts(calls))
	s.exec(`UPDATE hexis.jobs SET state = CASE kind WHEN 'embed' THEN 'done' ELSE 'parked' END, cause = CASE kind WHEN 'learn' THEN 'no JSON' END`)
	assert.Equal(t, []string{"embedding embed completed", "llm learn failed no JSON"}, s.texts(calls))
}
