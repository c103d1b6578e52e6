package db_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/db"
)

func TestConfinementHoldsForScopesAndIDs(t *testing.T) {
	_, s := newBrain(t)
	mine := s.text(`SELECT remember('secret of ann', p_scope => 'ann')`)
	shared := s.text(`SELECT remember('secret of the team', p_scope => 'team')`)
	theirs := s.text(`SELECT create_goal('secret of bob', p_scope => 'bob')`)
	s.exec(`SELECT remember('secret of the owner'), create_worldview_memory('secret identity', 'identity')`)

	confined := func(check func(ann session)) {
		t.Helper()
		ann := s.begin()
		ann.exec(`SELECT confine_to_scopes('{ann}', '{team}')`)
		check(ann)
		ann.exec(`ROLLBACK`)
		ann.commit()
	}
	confined(func(ann session) {
		assert.ElementsMatch(t, []string{mine, shared}, ann.texts(`SELECT memory_id FROM recall('secret', 10, '{ann,team}')`))
		assert.Equal(t, []string{"ann", "team"}, ann.texts(`SELECT scope FROM list_scopes()`))
		assert.Equal(t, 1, ann.count(`SELECT touch_memories($1)`, []string{mine, shared, theirs}))
		assert.Equal(t, "[]", ann.text(`SELECT hydrate('secret', 500, '{ann}') ->> 'identity'`))
	})
	for _, call := range []string{
		`recall('secret', 10, '{ann,bob}')`, `fast_recall('secret')`, `remember('x')`, `remember('x', p_scope => 'team')`,
		`erase_scope('bob')`, `confine_to_scopes('{bob}')`, `confine_to_scopes('{team}')`, `set_config('recall.max_pending', '1')`,
		`rebuild_graph()`, `forget('` + shared + `')`, `create_worldview_memory('x')`, `search_working_memory('x')`,
		`profile('bob')`, `profile(NULL)`, `timeline('secret', 'bob')`, `timeline('secret', NULL)`, `get_scope_config('bob', 'user.time_zone')`,
		`set_scope_config('team', 'user.time_zone', '"Asia/Tokyo"')`, `set_scope_config('bob', 'user.time_zone', NULL)`,
		`set_profile_entry('` + shared + `', 'drop')`, `unsupersede('` + shared + `')`, `supersede('` + shared + `', '` + mine + `')`,
	} {
		confined(func(ann session) { ann.fails(db.ErrForbidden, "", "SELECT "+call) })
	}
	for _, call := range []string{
		`get_memory($1)`, `revise($1, 'x')`, `forget($1)`, `forget($1, true)`, `unforget($1)`, `add_goal_progress($1, 'x')`,
		`link_memory_to_concept($1, 'x')`, `create_memory_relationship('` + mine + `', $1, 'CAUSES')`,
		`remember('x', p_scope => 'ann', p_options => jsonb_build_object('supersedes', $1::text))`,
		`may_replace($1)`, `set_profile_entry($1, 'pin')`, `unsupersede($1)`, `supersede($1, '` + mine + `')`, `supersede('` + mine + `', $1)`,
	} {
		confined(func(ann session) { ann.fails(db.ErrNotFound, "no memory", "SELECT "+call, theirs) })
	}

	assert.Len(t, s.texts(`SELECT scope FROM list_scopes()`), 5, "confinement ends with its transaction")
	s.fails(db.ErrInvalid, "cannot cross", `SELECT create_memory_relationship($1, $2, 'CAUSES')`, mine, theirs)
}

func TestGuessesStayInTheirScope(t *testing.T) {
	_, s := newBrain(t)
	say := func(scope, content, at string) string {
		return s.text(`SELECT remember($1, 'episodic', p_scope => $2, p_occurred_at => $3)::text`, content, scope, at)
	}
	berlin := say("ann", "I live in Berlin", "2023-01-01Z")
	say("ann", "I had lunch with Anneke", "2023-02-01Z")
	oslo := say("bob", "I live in Oslo", "2023-01-01Z")
	say("bob", "I am allergic to peanuts, says Anneke Smit", "2023-03-01Z")
	lisbon := say("bob", "I moved to Lisbon", "2024-01-01Z")
	s.exec(`SELECT set_scope_config('bob', 'user.time_zone', '"Asia/Tokyo"'), set_profile_entry($1, 'pin')`, lisbon)

	for range 2 { // before maintenance, and after it
		assert.Equal(t, []string{oslo}, s.texts(`SELECT memory_id FROM may_replace($1, '{"keyword_only": true}')`, lisbon))
		s.organise()
	}
	assert.Equal(t, []string{berlin}, s.texts(`SELECT memory_id FROM profile('ann') WHERE replaced_by IS NULL OR replaced_by = '{}'`))
	assert.Equal(t, []string{"current"}, s.texts(`SELECT status FROM timeline('Berlin', 'ann')`))
	assert.Equal(t, []string{"I had lunch with Anneke"}, s.texts(`SELECT content FROM timeline('Anneke', 'ann')`))
	assert.Empty(t, s.texts(`SELECT content FROM timeline('Smit', 'ann')`))
	assert.ElementsMatch(t, []string{"Anneke", "Berlin"}, s.texts(`SELECT concept FROM memory_concepts WHERE scope = 'ann'`))
	assert.Equal(t, `"UTC"`, s.text(`SELECT get_scope_config('ann', 'user.time_zone')::text`))
	s.fails(db.ErrInvalid, "cannot cross", `SELECT supersede($1, $2)`, berlin, lisbon)
	s.fails(db.ErrInvalid, "nothing has replaced", `SELECT unsupersede($1)`, berlin)

	s.exec(`SELECT unsupersede($1), erase_scope('bob')`, oslo)
	assert.Empty(t, s.tablesWith("bob"))
	assert.Zero(t, s.count(`SELECT count(*) FROM hexis.rejected_replacements`))
}

func TestOneScopeDoesNotMoveAnothersScores(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT remember('red kite', p_scope => 'a'), remember('blue boat', p_scope => 'a')`)
	const score = `SELECT score FROM recall('kite', 1, '{a}')`
	before := one[float64](s, score)
	s.exec(`SELECT remember('kite ' || i, p_scope => 'b') FROM generate_series(1, 50) AS i`)
	assert.InDelta(t, before, one[float64](s, score), 1e-4)

	assert.Equal(t, 50, s.count(`SELECT erase_scope('b')`))
	assert.Equal(t, []string{"a"}, s.texts(`SELECT scope FROM list_scopes()`))
}

func TestAReaderCanRecallAndNothingMore(t *testing.T) {
	_, s := newBrain(t)
	id := s.text(`SELECT remember('green tea')`)
	reader := s.begin()
	reader.exec(`SET LOCAL ROLE hexis_reader; SET LOCAL search_path = ''`)
	assert.Equal(t, id, reader.text(`SELECT memory_id FROM public.fast_recall('tea')`))
	assert.Contains(t, reader.text(`SELECT public.hydrate('green tea') ->> 'text'`), "green tea")

	for _, sql := range []string{
		`SELECT public.remember('x')`, `SELECT public.forget('` + id + `')`, `SELECT public.set_config('recall.max_pending', '1')`,
		`TABLE hexis.memories`, `TABLE public.config`, `TABLE memory_graph."MemoryNode"`,
		`SELECT hexis_bridge.embed('{}', 1)`, `SELECT hexis_http.urlencode('x'::varchar)`,
	} {
		reader.exec(`SAVEPOINT attempt`)
		reader.fails(db.ErrForbidden, "permission denied", sql)
		reader.exec(`ROLLBACK TO attempt`)
	}
	s.fails(db.ErrForbidden, "permission denied", `SELECT hexis_http.urlencode('x'::varchar)`)
	s.fails(db.ErrForbidden, "permission denied", `DELETE FROM hexis_bridge.embedder`)
}

func TestThePublicAPIIsDocumentedAndItsViewsRefuseWrites(t *testing.T) {
	_, s := newBrain(t)
	assert.Empty(t, s.texts(`
		SELECT identity FROM hexis.routines
		WHERE identity LIKE 'public.%' AND CASE kind
			WHEN 'FUNCTION' THEN obj_description(identity::regprocedure, 'pg_proc') IS NULL
			WHEN 'VIEW' THEN obj_description(identity::regclass, 'pg_class') IS NULL END`))

	s.fails(db.ErrInvalid, "revise and forget", `UPDATE memories SET content = 'x'`)
	for _, view := range s.texts(`SELECT identity FROM hexis.routines WHERE kind = 'VIEW' AND identity LIKE 'public.%'`) {
		s.fails(db.ErrInvalid, "cannot be written to", `DELETE FROM `+view)
	}
	// Views run on their reader's path, and so do the functions inside them.
	s.exec(`SELECT create_goal('a goal'), add_to_working_memory('a note')`)
	pathless := s.begin()
	pathless.exec(`SET LOCAL search_path = ''`)
	for _, view := range s.texts(`SELECT identity FROM hexis.routines WHERE kind = 'VIEW' AND identity LIKE 'public.%'`) {
		pathless.exec(`TABLE ` + view)
	}
	pathless.exec(`SELECT public.forget(public.revise(public.remember('x', p_slot => 's'), 'y'), true)`)
}
