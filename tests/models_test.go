package tests

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/embed"
	"hexis/internal/embed/embedtest"
	"hexis/internal/embed/hub"
	"hexis/internal/testenv"
)

// patientDeepRecall is patientRecall for the cross-encoder.
const patientDeepRecall = `SELECT set_config('recall.deep_timeout_ms', '60000')`

// crossScores asks in a read-only transaction, as on a replica.
func crossScores(t *testing.T, pool *pgxpool.Pool) (scores []float32, warnings []db.Warning) {
	t.Helper()
	tx := testenv.Begin(t, pool)
	testenv.Exec(t, tx, `SET TRANSACTION READ ONLY`)
	warnings, err := db.Warnings(tx.Conn(), func() error {
		return tx.QueryRow(t.Context(), `SELECT hexis.cross_scores('Where does Ana live?',
			ARRAY['Ben keeps bees', 'Ana lives in Porto', NULL, repeat('long ', 100000)])`).Scan(&scores)
	})
	require.NoError(t, err)
	require.NoError(t, tx.Rollback(t.Context()))
	return scores, warnings
}

func TestTheCrossEncoderIsFetchedOnFirstUse(t *testing.T) {
	t.Parallel()
	folders := map[string]string{hub.Default.Revision: embedtest.Model(t), hub.Reranker.Revision: embedtest.Fetch(t, hub.Reranker)}
	sendReranker := make(chan struct{})
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parts := strings.SplitN(r.URL.Path, "/", 6) // of /owner/model/resolve/revision/file
		if parts[4] == hub.Reranker.Revision {
			select {
			case <-sendReranker:
			case <-r.Context().Done():
			}
		}
		http.ServeFile(w, r, filepath.Join(folders[parts[4]], parts[5]))
	}))
	t.Cleanup(mirror.Close)
	brain, cache := testenv.NewBrain(t), t.TempDir()
	requireWarning := func(says string) {
		t.Helper()
		scores, warnings := crossScores(t, brain.Pool)
		assert.Nil(t, scores)
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0].Message, says)
		assert.NotEmpty(t, warnings[0].Hint)
	}
	executeAll(t, brain.Pool, patientDeepRecall)
	requireWarning("did not answer")

	daemon := embedtest.Start(t, brain, "HF_ENDPOINT="+mirror.URL, "HEXIS_CACHE="+cache)
	awaitEmbedder(t, daemon.URL, embed.Ready)
	assert.NoDirExists(t, filepath.Join(cache, "models", "cross-encoder"))
	requireWarning("still downloading")

	close(sendReranker)
	var scores []float32
	testenv.WaitUntil(t, func() bool {
		scores, _ = crossScores(t, brain.Pool)
		return scores != nil
	})
	require.Len(t, scores, 4)
	assert.Greater(t, scores[1], max(scores[0], scores[2], scores[3], 0))

	executeAll(t, brain.Pool, `SELECT set_config('recall.deep_timeout_ms', '1'), set_config('recall.deep_tokens', '512')`)
	requireWarning("took more than 1 ms")
	executeAll(t, brain.Pool, patientDeepRecall, `SELECT set_config('recall.deep_model', '"/no/such/folder"')`)
	requireWarning("there is no model.safetensors")
}

func TestPresetsNameThePinnedWeights(t *testing.T) {
	t.Parallel()
	pool := testenv.NewBrain(t).Pool
	for _, model := range []hub.Model{hub.Default, hub.Multilingual, hub.E5, hub.Reranker} {
		assert.Equal(t, model.Revision, testenv.Value[string](t, pool, `SELECT hexis.model_preset('local', $1) ->> 'revision'`, model.Name))
	}
	assert.Equal(t, hub.DefaultModel, testenv.Value[string](t, pool, `SELECT model FROM hexis.wanted_space()
		WHERE state = 'active' AND preset = hexis.model_preset(provider, model)`))
}

func TestTheMultilingualModelNeedsOnlyItsName(t *testing.T) {
	t.Parallel()
	embedtest.Extra(t, hub.Multilingual)
	s := testenv.SharedStack(t)
	s.RequireModel()
	pool := s.Connect()
	executeAll(t, pool, patientRecall, rememberUnrelated, `SELECT remember('Meine Schwester hat einen Hund')`, `SELECT remember('我每天早上喝绿茶')`)
	s.MustRun("embedding", "use", hub.Multilingual.Name)
	for query, want := range map[string]string{"¿Quién tiene perro?": "Meine Schwester hat einen Hund", "Что я пью по утрам?": "我每天早上喝绿茶"} {
		top, warnings := topRecalled(t, pool, query)
		assert.Equal(t, want, top)
		assert.Empty(t, warnings)
	}

	s.MustRun("remember", "Guido una Fiat gialla")
	s.MustRun("embedding", "--wait")
	shares := testenv.Column[string](t, pool, `SELECT content FROM recall('Che automobile ho?', 1) WHERE (why #> '{shares,matter}')::float > 0.1`)
	assert.Equal(t, []string{"Guido una Fiat gialla"}, shares, "a query's matter is found in any language")
}

func TestTryingAModelAgainForgetsItsLastFailure(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.RequireModel()
	s.MustRun("remember", "Ben keeps bees")

	endpoint := embedtest.NewEndpoint(t, 64)
	endpoint.SetFault(func(w http.ResponseWriter, r *http.Request, _ []string) bool {
		http.NotFound(w, r)
		return true
	})
	assert.Contains(t, s.Run("embedding", "use", "not-pulled", "--base-url", endpoint.URL).Stderr, "404")
	endpoint.SetFault(func(http.ResponseWriter, *http.Request, []string) bool { return false })
	s.MustRun("embedding", "use", "not-pulled", "--base-url", endpoint.URL)

	folder := filepath.Join(t.TempDir(), "copied-later")
	assert.Contains(t, s.Run("embedding", "use", folder).Stderr, "Nothing was changed")
	require.NoError(t, os.Symlink(embedtest.Model(t), folder))
	s.MustRun("embedding", "use", folder)
}

func TestAWellKnownModelGetsItsPrefixes(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.RequireModel()
	pool, endpoint, sent := s.Connect(), embedtest.NewEndpoint(t, 64), make(chan string, 1000)
	endpoint.SetFault(func(_ http.ResponseWriter, _ *http.Request, inputs []string) bool {
		for _, input := range inputs {
			sent <- input
		}
		return false
	})
	assertSent := func(query, want string) {
		t.Helper()
		for len(sent) > 0 {
			<-sent
		}
		topRecalled(t, pool, query)
		require.NotEmpty(t, sent)
		assert.Equal(t, want, <-sent)
	}
	executeAll(t, pool, patientRecall)
	use := []string{"embedding", "use", "nomic-embed-text:latest", "--base-url", endpoint.URL}
	s.MustRun(use...)
	assertSent("bees", "search_query: bees")
	s.MustRun(append(use, "--query-prefix", "mine: ")...)
	assertSent("wasps", "mine: wasps")

	// A space that 0.1.0 made has no preset.
	executeAll(t, pool, `UPDATE hexis.spaces SET state = 'retired' WHERE state = 'active';
		INSERT INTO hexis.spaces (id, state, provider, model, base_url, dimension)
		SELECT 7, 'active', provider, model, base_url, 64 FROM hexis.wanted_space();
		SELECT set_config('embedding.query_prefix', NULL)`)
	s.MustRun("embedding", "--wait")
	assertSent("ants", "ants")
	assert.Contains(t, s.Run("doctor").Stdout, `--query-prefix "search_query: "`)
}

// Ollama stops loading a model when the client that asked for it leaves.
func TestRecallAloneWakesAnEndpointThatLoadsSlowly(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.RequireModel()
	pool, endpoint := s.Connect(), embedtest.NewEndpoint(t, 64)
	s.MustRun("embedding", "use", "sleepy", "--base-url", endpoint.URL)
	loaded, stayed := make(chan struct{}), make(chan struct{}, 100)
	endpoint.SetFault(func(_ http.ResponseWriter, r *http.Request, _ []string) bool {
		select {
		case <-loaded:
			stayed <- struct{}{}
		case <-r.Context().Done():
		}
		return false
	})
	_, warnings := topRecalled(t, pool, "bees")
	require.Len(t, warnings, 1)
	close(loaded)
	testenv.WaitUntil(t, func() bool { return len(stayed) > 0 })
}
