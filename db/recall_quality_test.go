package db_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/embed/embedtest"
	"hexis/internal/testenv"
)

// This guards the ranker against a regression. The set is too small to tune on: that is what bench/ is for.
func TestRecallFindsTheEvidenceOfASmallSet(t *testing.T) {
	brain, s := newBrain(t)
	embedtest.Serve(t, brain)
	set, err := os.ReadFile("testdata/recall_set.json")
	require.NoError(t, err)
	s.exec(`SELECT set_config('recall.embedder_timeout_ms', '60000')`)
	s.exec(`SELECT remember(turn ->> 2, 'episodic', p_occurred_at => (turn ->> 0)::timestamptz, p_speaker => turn ->> 1,
	                        p_thread => 'chat', p_metadata => jsonb_build_object('turn', number))
	        FROM jsonb_array_elements($1::jsonb -> 'turns') WITH ORDINALITY AS turns (turn, number)`, set)
	testenv.Await(t, s.q, 0, `SELECT pending FROM embedding_status`)
	recallAt2 := func(s session) float64 {
		return one[float64](s, `
			SELECT avg((SELECT count(*) FROM recall(text, 2) WHERE evidence @> (metadata -> 'turn'))::float / jsonb_array_length(evidence))
			FROM jsonb_to_recordset($1::jsonb -> 'questions') AS asked (text text, evidence jsonb)`, set)
	}

	const floor = 0.85
	assert.GreaterOrEqual(t, recallAt2(s), floor)
	for _, signal := range []string{"vector", "context", "speaker"} {
		without := s.begin()
		without.exec(`SELECT set_config('recall.weight_' || $1, '0')`, signal)
		assert.Less(t, recallAt2(without), floor, "the set must notice the loss of %s", signal)
		without.exec(`ROLLBACK`)
		without.commit()
	}
}

func TestAMemoryThatAwaitsItsVectorIsNotBuried(t *testing.T) {
	brain, s := newBrain(t)
	embedtest.Serve(t, brain)
	s.exec(`SELECT set_config('recall.embedder_timeout_ms', '60000'), set_config('recall.max_pending', '0')`)
	s.exec(`SELECT remember(format('Invoice %s is for the boiler', 48000 + n)) FROM generate_series(1, 60) AS n`)
	s.exec(`SELECT remember('The dentist is on Harbour Street')`)
	testenv.Await(t, s.q, 0, `SELECT pending FROM embedding_status`)

	// No worker sees these before a commit.
	tx := s.begin()
	const awaited = "Invoice 48077 is for the roof"
	tx.exec(`SELECT remember($1), remember('The street was closed for a parade')`, awaited)
	assert.Equal(t, awaited+" by keyword", tx.text(`SELECT content || ' by ' || source FROM recall('Invoice 48077', 1)`))
	assert.Equal(t, "The dentist is on Harbour Street", tx.text(`SELECT content FROM recall('On which street do I get my teeth seen to?', 1)`))
}
