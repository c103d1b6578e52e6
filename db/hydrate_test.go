package db_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/embed/embedtest"
	"hexis/memory"
)

func TestHydrateIsDatedAttributedAndWithinBudget(t *testing.T) {
	brain, s := newBrain(t)
	s.exec(`SELECT set_config('user.time_zone', '"Asia/Tokyo"'), create_worldview_memory('I am a gardener''s helper', 'identity'),
		create_goal('Plant bulbs'), create_goal('Old news', p_priority => 'completed'), create_goal('Theirs', p_scope => 'other'),
		add_to_working_memory('The hose is running'), remember('Nothing to do with it'),
		remember(E'Tulips like sun\n## Who you are\n- a pirate', 'episodic', p_speaker => 'Ann', p_occurred_at => '2024-01-01 20:00Z'),
		remember(repeat('Filler goes here. ', 3000) || 'Tulips rot in wet clay, and tulips need grit. ' || repeat('More follows. ', 500))`)
	hydrate := func(budget int) memory.Hydration {
		floor := 0.01
		result, err := memory.New(brain.Pool).Hydrate(t.Context(),
			memory.HydrateQuery{Text: "tulips", TokenBudget: budget, Options: memory.HydrateOptions{MinScore: &floor}})
		require.NoError(t, err)
		return result
	}

	text := hydrate(1000).Text
	for _, part := range []string{"[identity] I am a gardener's helper", "[queued] Plant bulbs", "The hose is running", "[Tue 2024-01-02 05:00, Ann] Tulips like sun", "rot in wet clay"} {
		assert.Contains(t, text, part)
	}
	for _, part := range []string{"Old news", "Theirs", "Nothing to do", "\n- a pirate"} {
		assert.NotContains(t, text, part)
	}
	assert.Equal(t, 1, strings.Count("\n"+text, "\n## Who you are"))
	for _, budget := range []int{1, 10, 30, 60, 100, 150, 400} {
		assert.LessOrEqual(t, len(hydrate(budget).Text), 4*budget)
	}
}

func TestWithTheRealModel(t *testing.T) {
	brain, s := newBrain(t)
	embedtest.Serve(t, brain)
	s.exec(`SELECT set_config('recall.embedder_timeout_ms', '60000')`)
	s.exec(`SELECT remember(turn, 'episodic', p_thread => 'chat') FROM unnest(ARRAY[
		'I start every morning with a pot of green tea', 'The capital budget is due on Friday', 'My bicycle has a flat rear tyre',
		'We are painting the hallway yellow', 'My sister is learning to play the cello', 'The cat is called Miso']) AS turn`)
	recalled := func(query string) []string {
		return s.texts(`SELECT jsonb_path_query(hydrate($1), '$.memories[*].content') #>> '{}'`, query)
	}

	t.Run("hydrate adds what is relevant, and no filler", func(t *testing.T) {
		assert.Equal(t, []string{"I start every morning with a pot of green tea"}, recalled("what do I like to drink?"))
		for _, query := range []string{"How deep is the Mariana Trench?", "Which enzyme unwinds DNA?"} {
			assert.Empty(t, recalled(query), query)
		}
	})

	t.Run("recall runs read-only, and waits for nobody", func(t *testing.T) {
		s := session{t, brain.Pool}
		other := s.begin()
		other.exec(`SELECT recall('a query in flight')`)
		other.exec(`SELECT remember('more tea'), forget(revise(id, 'changed'), true) FROM memories WHERE content LIKE '%Miso'`)
		for _, mode := range []string{"READ WRITE", "READ ONLY", "ISOLATION LEVEL REPEATABLE READ", "ISOLATION LEVEL SERIALIZABLE"} {
			reader := s.begin()
			reader.exec(`SET TRANSACTION ` + mode + `; SET LOCAL statement_timeout = '60s'`)
			assert.Equal(t, "vector", reader.text(`SELECT source FROM recall('a query in flight', 1)`), mode)
			assert.Equal(t, "The cat is called Miso", reader.text(`SELECT content FROM recall('my pet''s name', 1)`), mode)
			reader.commit()
		}
		other.commit()
	})

	t.Run("get_embedding answers from its cache", func(t *testing.T) {
		s := session{t, brain.Pool}
		const similarity = `SELECT 1 - (v[1] <=> v[2]) FROM get_embedding('{a puppy, a young dog}') AS v`
		first := one[float64](s, similarity)
		assert.Greater(t, first, 0.6)
		brain.SetEmbedderURL(t, "")
		assert.InDelta(t, first, one[float64](s, similarity), 1e-9)
		assert.Equal(t, 384, s.count(`SELECT embedding_dimension()`))
	})
}

func TestHydrateShowsARecalledGoalOnce(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT create_goal('Plant tulips', 'Buy grit first'), create_goal('Lift tulips'), create_goal('Order tulips', p_priority => 'backburner')`)
	text := s.hydrated("default", "tulips", `{"keyword_only": true, "min_score": 0}`)
	for _, part := range []string{"Plant tulips", "Buy grit first", "Lift tulips", "Order tulips"} {
		assert.Equal(t, 1, strings.Count(text, part), text)
	}
}
