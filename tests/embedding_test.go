package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/embed"
	"hexis/internal/embed/embedtest"
	"hexis/internal/testenv"
	"hexis/memory"
)

// rememberUnrelated writes 50 memories that have nothing to do with colours or screens.
const rememberUnrelated = `SELECT count(remember(who || ' ' || what))
	FROM unnest('{Ana,Ben,The landlord,My sister,The user}'::text[]) AS who,
	     unnest('{bought a used bicycle,is allergic to peanuts,flies to Lima in May,plays the cello,paid the gas bill,
	              prefers trains to buses,keeps bees,broke an ankle,is learning Welsh,bakes rye bread}'::text[]) AS what`

func awaitEmbedded(t *testing.T, pool *pgxpool.Pool, memories, dimension int) {
	t.Helper()
	testenv.Await(t, pool, [4]int{memories, dimension, 0, 0}, `SELECT ARRAY[embedded, dimension, pending, failed] FROM embedding_status`)
}

// topRecalled returns the best memory, if any, and the warnings that came with it.
func topRecalled(t *testing.T, pool *pgxpool.Pool, query string) (content string, warnings []db.Warning) {
	t.Helper()
	conn, err := pool.Acquire(t.Context())
	require.NoError(t, err)
	defer conn.Release()
	warnings, err = db.Warnings(conn.Conn(), func() error {
		return conn.QueryRow(t.Context(), `SELECT coalesce((SELECT content FROM recall($1, 1)), '')`, query).Scan(&content)
	})
	require.NoError(t, err)
	return content, warnings
}

func executeAll(t *testing.T, pool *pgxpool.Pool, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		testenv.Exec(t, pool, statement)
	}
}

// patientRecall keeps a loaded machine from degrading a recall that a test expects to be whole.
const patientRecall = `SELECT set_config('recall.embedder_timeout_ms', '60000')`

func awaitEmbedder(t *testing.T, url string, state embed.State) (status embed.Status) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		body, _ := fetch(c, url+"/health")
		var health struct{ Embedder embed.Status }
		require.NoError(c, json.Unmarshal([]byte(body), &health))
		status = health.Embedder
		require.Equal(c, state, status.State, status.Error)
	}, 2*time.Minute, 20*time.Millisecond)
	return status
}

func TestPsqlRecallsByMeaningInOneTransaction(t *testing.T) {
	t.Parallel()
	for _, embeddedBefore := range []bool{true, false} {
		t.Run(fmt.Sprint("others embedded: ", embeddedBefore), func(t *testing.T) {
			s := testenv.SharedStack(t)
			s.RequireModel()
			pool := s.Connect()
			executeAll(t, pool, patientRecall)
			others := rememberUnrelated
			if embeddedBefore {
				executeAll(t, pool, rememberUnrelated)
				awaitEmbedded(t, pool, 50, 384)
				others = "SELECT 1"
			}
			result := s.WithInput(`\set ON_ERROR_STOP on
				BEGIN;
				` + others + `;
				SELECT create_semantic_memory('User prefers dark mode', 0.9);
				SELECT 'first: ' || content FROM fast_recall('which colour theme?', 5) LIMIT 1;
				COMMIT;`).MustRun("sql")
			assert.Contains(t, result.Stdout, "first: User prefers dark mode")
			assert.NotContains(t, result.Stderr, "WARNING")
		})
	}
}

func TestLongMemoryIsFoundByItsLastParagraph(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.RequireModel()
	pool := s.Connect()
	executeAll(t, pool, patientRecall, rememberUnrelated, `SELECT remember('The user went to the zoo with a sick friend')`)
	minutes := strings.Repeat("The committee reviewed the quarterly budget and approved the invoices for the new roof. ", 100) +
		"\n\nAfterwards Marta took her puppy to the veterinarian for a vaccination."
	s.MustRun("remember", minutes)
	awaitEmbedded(t, pool, 52, 384)

	top, warnings := topRecalled(t, pool, "dog seeing an animal doctor")
	assert.Equal(t, minutes, top)
	assert.Empty(t, warnings)
}

func TestVectorsCatchUpOnceTheModelArrives(t *testing.T) {
	t.Parallel()
	model := embedtest.Model(t)
	var online atomic.Bool
	sendWeights := make(chan struct{})
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !online.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		file := strings.SplitN(r.URL.Path, "/", 6)[5] // after /owner/model/resolve/revision/
		if strings.HasSuffix(file, ".safetensors") {
			select {
			case <-sendWeights:
			case <-r.Context().Done():
			}
		}
		http.ServeFile(w, r, filepath.Join(model, file))
	}))
	t.Cleanup(hub.Close)
	brain := testenv.NewBrain(t)
	requireDegraded := func(says string) {
		t.Helper()
		top, warnings := topRecalled(t, brain.Pool, "dark mode")
		assert.Equal(t, "User prefers dark mode", top)
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0].Message, says)
	}

	executeAll(t, brain.Pool, patientRecall, rememberUnrelated, `SELECT remember('User prefers dark mode')`)
	requireDegraded("did not answer")

	daemon := embedtest.Start(t, brain, "HF_ENDPOINT="+hub.URL, "HEXIS_CACHE="+t.TempDir())
	assert.Contains(t, awaitEmbedder(t, daemon.URL, embed.Failed).Error, "502")
	requireDegraded("502")

	online.Store(true)
	assert.Greater(t, awaitEmbedder(t, daemon.URL, embed.Downloading).TotalBytes, int64(90e6))
	requireDegraded("still downloading")

	close(sendWeights)
	awaitEmbedded(t, brain.Pool, 51, 384)
	top, warnings := topRecalled(t, brain.Pool, "which colour theme?")
	assert.Equal(t, "User prefers dark mode", top)
	assert.Empty(t, warnings)
	attempts := testenv.Value[int](t, brain.Pool, `SELECT max(attempts) FROM hexis.jobs WHERE kind = 'embed'`)
	assert.Equal(t, 1, attempts, "waiting for the model uses no attempts")
	assert.NotContains(t, daemon.Kill(), "Schema error")
}

func TestSwitchToAnEndpointAndBack(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.RequireModel()
	pool := s.Connect()
	executeAll(t, pool, patientRecall, rememberUnrelated, `SELECT remember('User prefers dark mode')`)
	awaitEmbedded(t, pool, 51, 384)

	const key = "sk-example-0123"
	var hanging atomic.Bool
	endpoint := embedtest.NewEndpoint(t, 768)
	thaw := make(chan struct{})
	endpoint.SetFault(func(_ http.ResponseWriter, r *http.Request, _ []string) bool {
		assert.Equal(t, "Bearer "+key, r.Header.Get("Authorization"))
		if hanging.Load() {
			select {
			case <-thaw:
			case <-r.Context().Done():
			}
		}
		return false
	})
	s.WithInput(key+"\n").MustRun("key", "set", "SWITCH_TEST_KEY", endpoint.URL)
	assert.Contains(t, s.MustRun("key", "list").Stdout, "SWITCH_TEST_KEY")
	var report memory.EmbeddingStatus
	s.RunJSON(&report, "embedding", "use", "fake-768", "--base-url", endpoint.URL, "--api-key-env", "SWITCH_TEST_KEY")
	assert.Equal(t, memory.EmbeddingStatus{Model: "fake-768", Dimension: 768, Embedded: 51, Space: report.Space}, report)
	found := testenv.Column[string](t, pool, `SELECT content FROM search_similar_memories('Ben keeps bees', 1) WHERE similarity > 0.99`)
	assert.Equal(t, []string{"Ben keeps bees"}, found)

	hanging.Store(true)
	executeAll(t, pool, `SELECT set_config('recall.embedder_timeout_ms', NULL)`, `SELECT remember('Written while the endpoint hangs')`)
	top, warnings := topRecalled(t, pool, "endpoint hangs")
	assert.Equal(t, "Written while the endpoint hangs", top)
	assert.Len(t, warnings, 1)
	close(thaw)
	awaitEmbedded(t, pool, 52, 768)

	executeAll(t, pool, patientRecall, `SELECT set_config('embedding.provider', NULL), set_config('embedding.model', NULL)`)
	awaitEmbedded(t, pool, 52, 384)
	top, _ = topRecalled(t, pool, "which colour theme?")
	assert.Equal(t, "User prefers dark mode", top)
	assert.NotContains(t, s.MustRun("logs").Stdout, key)
	s.MustRun("key", "remove", "SWITCH_TEST_KEY", "--yes")
}

func TestASwitchWaitsForATransactionThatHoldsTheVectors(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	pool := s.Connect()
	endpoint := embedtest.NewEndpoint(t, 64)
	storing := testenv.Begin(t, pool)
	testenv.Exec(t, storing, `SELECT hexis.lock_spaces(p_to_change => false)`)

	switching := s.Command("embedding", "use", "fake-64", "--base-url", endpoint.URL)
	require.NoError(t, switching.Start())
	testenv.Await(t, pool, true, `SELECT EXISTS (SELECT FROM hexis.jobs WHERE kind = 'switch_model' AND cause IS NOT NULL)`)
	assert.Contains(t, s.MustRun("embedding").Stdout, "(loading)", "waiting is no failure of the model")
	require.NoError(t, storing.Rollback(t.Context()))
	require.NoError(t, switching.Wait())
	assert.Equal(t, 64, testenv.Value[int](t, pool, `SELECT embedding_dimension()`))
}

func TestRecallAnswersWhileTheModelChanges(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	s.RequireModel()
	pool := s.Connect()
	executeAll(t, pool, patientRecall, rememberUnrelated, `SELECT remember('User prefers dark mode')`)
	var before memory.EmbeddingStatus
	s.RunJSON(&before, "embedding", "--wait")
	require.Equal(t, 51, before.Embedded)

	assert.Equal(t, 2, s.Run("embedding", "use", "").Code)
	assert.NotContains(t, s.Run("embedding", "use", "./mistyped").Stderr, "absolute path", "a relative one will do")
	refused := s.Run("embedding", "use", t.TempDir())
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, "Nothing was changed")
	assert.Equal(t, before.Model+"\n", s.MustRun("config", "get", "embedding.model").Stdout)

	// The new model has the old one's dimension, so only the space tells their vectors apart.
	endpoint, thaw := embedtest.NewEndpoint(t, before.Dimension), make(chan struct{})
	endpoint.SetFault(func(_ http.ResponseWriter, r *http.Request, inputs []string) bool {
		if slices.Contains(inputs, "User prefers dark mode") {
			select {
			case <-thaw:
			case <-r.Context().Done():
			}
		}
		return false
	})
	change := s.Command("embedding", "use", "word-counts", "--base-url", endpoint.URL)
	require.NoError(t, change.Start())
	progress := regexp.MustCompile(`Next model +word-counts has embedded \d+ of 51\n`)
	testenv.WaitUntil(t, func() bool { return progress.MatchString(s.MustRun("status").Stdout) })
	top, warnings := topRecalled(t, pool, "which colour theme?")
	assert.Equal(t, "User prefers dark mode", top)
	assert.Empty(t, warnings)
	old := memory.Embedding{Space: before.Space}
	require.NoError(t, pool.QueryRow(t.Context(), `SELECT (get_embedding('{bees}'))[1]::real[]`).Scan(&old.Vector))

	close(thaw)
	require.NoError(t, change.Wait())
	found, err := memory.New(pool).Recall(t.Context(), memory.Query{Text: "bees", Options: memory.QueryOptions{Embedding: old}})
	require.NoError(t, err)
	require.NotEmpty(t, found.Hits)
	assert.Nil(t, found.Hits[0].Why.Similarity, "the old model's vector is not compared with the new one's")
	require.Len(t, found.Warnings, 1)
	assert.Contains(t, found.Warnings[0].Message, "not of the embedding model now in use")
}

func TestKeyCommandRefusesMistakes(t *testing.T) {
	t.Parallel()
	s := testenv.NewStack(t)
	for says, result := range map[string]testenv.Result{
		"give the name, not the key": s.WithInput("x").Run("key", "set", "sk-example", "https://one.example"),
		"http or https URL":          s.WithInput("x").Run("key", "set", "MY_KEY", "one.example"),
		"Paste the key":              s.Run("key", "set", "MY_KEY", "https://one.example"),
		"one line":                   s.WithInput("sk-example\nmore").Run("key", "set", "MY_KEY", "https://one.example"),
		"is not set":                 s.Run("key", "remove", "MY_KEY", "--yes"),
	} {
		assert.NotZero(t, result.Code, says)
		assert.Contains(t, result.Stderr, says)
		assert.NotContains(t, result.Stderr, "sk-example")
	}
	assert.JSONEq(t, "[]", s.MustRun("key", "list", "--json").Stdout)
}
