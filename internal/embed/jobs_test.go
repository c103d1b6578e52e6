package embed

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/embed/embedtest"
	"hexis/internal/home/secrets"
	"hexis/internal/testenv"
	"hexis/worker"
)

// A rig is a brain whose jobs run in this process, against a fake endpoint of 64 dimensions.
type rig struct {
	*testenv.Brain
	t        *testing.T
	service  *Service
	endpoint *embedtest.Endpoint
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Brain: testenv.NewBrain(t), t: t, endpoint: embedtest.NewEndpoint(t, 64)}
	brains := testenv.OpenBrains(t, r.URL, 0)
	r.service = New(Config{Brains: brains, Secrets: secrets.Open(t.TempDir()), Cache: t.TempDir(), Runtime: onnxRuntime, Log: testenv.Log(t)})
	t.Cleanup(r.service.Close)
	handlers := r.service.Handlers()
	for i := range handlers {
		handlers[i].MaxAttempts, handlers[i].Backoff = 2, time.Millisecond
	}
	r.use(r.endpoint)
	testenv.RunWorker(t, worker.Config{Brains: brains, Handlers: handlers, Grace: time.Millisecond})
	r.awaitSettled(64)
	return r
}

func (r *rig) exec(sql string, args ...any) {
	r.t.Helper()
	testenv.Exec(r.t, r.Pool, sql, args...)
}

func (r *rig) use(endpoint *embedtest.Endpoint) {
	r.t.Helper()
	r.exec(`SELECT set_config('embedding.provider', '"openai"'), set_config('embedding.model', '"fake"'),
	               set_config('embedding.base_url', to_jsonb($1::text))`, endpoint.URL)
}

func (r *rig) await(condition string, args ...any) {
	r.t.Helper()
	testenv.Await(r.t, r.Pool, true, `SELECT (`+condition+`)`, args...)
}

// awaitSettled waits until no job is live and one space is left.
func (r *rig) awaitSettled(dimension int) {
	r.t.Helper()
	r.await(`(SELECT array_agg(dimension) FROM hexis.spaces) = ARRAY[$1::int]
		AND NOT EXISTS (SELECT FROM hexis.jobs WHERE state IN ('queued', 'running'))`, dimension)
}

// requireVectors checks that the memories with vectors are these, each with the vector of its present words.
func (r *rig) requireVectors(dimension int, contents ...string) {
	r.t.Helper()
	r.awaitSettled(dimension)
	stored := testenv.Value[map[string][]float32](r.t, r.Pool, `
		SELECT jsonb_object_agg(content, embedding::real[])
		FROM hexis.memories JOIN hexis.vectors ON memory_key = key`)
	require.Len(r.t, stored, len(contents))
	for _, content := range contents {
		want := embedtest.Vector(content, dimension)
		require.NoError(r.t, normalize(want))
		require.InDeltaSlice(r.t, want, stored[content], 1e-3, content)
	}
}

// holdAt keeps the endpoint's first request that has the word in flight, until release.
func holdAt(t *testing.T, endpoint *embedtest.Endpoint, word string) (arrived <-chan struct{}, release func()) {
	t.Helper()
	held, noteHeld := context.WithCancel(t.Context())
	released, release := context.WithCancel(t.Context())
	endpoint.SetFault(func(_ http.ResponseWriter, _ *http.Request, inputs []string) bool {
		if strings.Contains(strings.Join(inputs, " "), word) && held.Err() == nil {
			noteHeld()
			<-released.Done()
		}
		return false
	})
	return held.Done(), release
}

func TestRevisionAndErasureDuringEmbedding(t *testing.T) {
	r := newRig(t)
	arrived, release := holdAt(t, r.endpoint, "wrong")
	r.exec(`SELECT remember('wrong words'), remember('to be erased'), remember('left alone')`)
	<-arrived
	r.exec(`SELECT revise(id, 'right ones') FROM memories WHERE content = 'wrong words'`)
	r.exec(`SELECT forget(id, true) FROM memories WHERE content = 'to be erased'`)
	r.await(`SELECT embedded = 1 FROM embedding_status`)
	// Delete the revision's vector, so that only the check of the id can keep the stale vector out.
	r.exec(`DELETE FROM hexis.vectors`)
	release()
	r.requireVectors(64, "left alone")
}

func TestOnlyARefusedTextUsesAttempts(t *testing.T) {
	r := newRig(t)
	r.endpoint.SetFault(func(w http.ResponseWriter, _ *http.Request, _ []string) bool {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return true
	})
	r.exec(`SELECT remember('green tea'), remember('poison'), remember('black coffee')`)
	r.await(`SELECT count(*) = 3 FROM hexis.jobs WHERE state = 'queued' AND attempts = 0 AND cause LIKE '%429%'`)
	assert.Contains(t, r.service.Status(t.Context(), "").Error, "429")

	r.endpoint.SetFault(answering(400, "no", isPoison))
	r.requireVectors(64, "green tea", "black coffee")
	r.await(`SELECT (embedded, pending, failed) = (2, 0, 1) FROM embedding_status`)
	assert.Equal(t, Ready, r.service.Status(t.Context(), "").State)

	r.use(embedtest.NewEndpoint(t, 32))
	r.requireVectors(32, "green tea", "black coffee", "poison")
}

func TestLongMemoriesTakeTurns(t *testing.T) {
	r := newRig(t)
	third, release := holdAt(t, r.endpoint, "3 word")
	r.exec(`SELECT remember(repeat(n || ' word ', 20000)) FROM generate_series(1, 3) AS n`)
	<-third
	// Two of them fill a batch, so they are stored while the third is still being embedded.
	r.await(`SELECT (embedded, pending, failed) = (2, 1, 0) FROM embedding_status`)
	release()
	r.await(`SELECT (embedded, pending, failed) = (3, 0, 0) FROM embedding_status`)
	r.await(`SELECT max(attempts) = 1 FROM hexis.jobs WHERE kind = 'embed'`)
	r.await(`SELECT count(*) > 3 * 140 FROM hexis.vectors`)
}

func TestSwitchMissesNoWrite(t *testing.T) {
	r := newRig(t)
	r.exec(`SELECT remember('old fact'), remember('old mistake'), remember('old but retagged')`)
	r.awaitSettled(64)
	straddling, releaseStraddler := holdAt(t, r.endpoint, "straddles")
	r.exec(`SELECT remember('straddles the flip')`)
	<-straddling

	next := embedtest.NewEndpoint(t, 32)
	filling, releaseFill := holdAt(t, next, "old")
	r.use(next)
	<-filling
	r.exec(`SELECT remember('written meanwhile')`)
	r.exec(`SELECT revise(id, 'mended meanwhile') FROM memories WHERE content = 'old mistake'`)
	r.exec(`SELECT revise(id, content, p_options => '{"importance": 1}') FROM memories WHERE content = 'old but retagged'`)
	r.await(`SELECT (dimension, embedded, pending) = (64, 4, 1) FROM embedding_status`)

	releaseFill()
	r.await(`embedding_dimension() = 32`)
	releaseStraddler()
	r.requireVectors(32, "old fact", "mended meanwhile", "old but retagged", "written meanwhile", "straddles the flip")
	r.await(`SELECT array_agg(indexname::text) = ARRAY['vectors_hnsw_' || (hexis.active_space()).id]
		FROM pg_indexes WHERE indexname LIKE 'vectors_hnsw%'`)
}

func TestSwitchQueuesALargeBrainInSteps(t *testing.T) {
	testenv.Slow(t)
	r := newRig(t)
	r.exec(`SELECT count(remember('memory ' || n)) FROM generate_series(1, 1100) AS n`)
	r.awaitSettled(64)
	r.use(embedtest.NewEndpoint(t, 32))
	r.awaitSettled(32)
	r.await(`SELECT embedded = 1100 FROM embedding_status`)
}

func TestAModelThatRefusesMuchIsNotSwitchedTo(t *testing.T) {
	r := newRig(t)
	r.exec(`SELECT remember('green tea'), remember('poison')`)
	r.awaitSettled(64)
	picky := embedtest.NewEndpoint(t, 32)
	picky.SetFault(answering(400, "no", isPoison))
	r.use(picky)
	r.await(`EXISTS (SELECT FROM hexis.jobs WHERE cause LIKE '%the old one stays%')`)
	assert.Contains(t, r.service.Status(t.Context(), "").Error, "the old one stays")

	r.use(r.endpoint)
	r.requireVectors(64, "green tea", "poison")
	r.await(`NOT EXISTS (SELECT FROM hexis.jobs WHERE state = 'parked')`)
}

func TestWrongSettingsShowAndHarmNothing(t *testing.T) {
	r := newRig(t)
	for _, url := range []string{"localhost:11434", "https://me:sk-example@one.example", "https://one.example/v1?key=sk-example"} {
		_, err := r.Pool.Exec(t.Context(), `SELECT set_config('embedding.base_url', to_jsonb($1::text))`, url)
		require.ErrorIs(t, db.Translate(err), db.ErrInvalid)
		assert.NotContains(t, err.Error(), "sk-example")
	}
	var written []string
	for _, c := range []struct{ key, value, says string }{
		{"base_url", "", "embedding.base_url is empty"},
		{"base_url", r.endpoint.URL + "/wrong", "404"},
		{"base_url", embedtest.NewEndpoint(t, 16001).URL, "pgvector can store 16000"},
		{"model", "", "embedding.model is empty"},
		{"provider", "local", "neither a hub name"},
		{"api_key_env", "HEXIS_ABSENT_KEY", "HEXIS_ABSENT_KEY is not set"},
	} {
		r.use(r.endpoint)
		r.exec(`SELECT set_config('embedding.' || $1, to_jsonb($2::text))`, c.key, c.value)
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			status := r.service.Status(t.Context(), "")
			assert.Equal(collect, Failed, status.State)
			assert.Contains(collect, status.Error, c.says)
		}, time.Minute, 20*time.Millisecond)
		written = append(written, fmt.Sprint("memory ", len(written)))
		r.exec(`SELECT remember($1)`, written[len(written)-1])
		r.await(`SELECT embedded = $1 FROM embedding_status`, len(written))
	}
	r.exec(`SELECT set_config('embedding.provider', '"off"')`)
	assert.Equal(t, Status{State: Off}, r.service.Status(t.Context(), ""))
	r.requireVectors(64, written...)
}

func TestCallsAreChecked(t *testing.T) {
	r := newRig(t)
	good := Call{Brain: r.Name, Role: roleDocument, Texts: []string{"tea", strings.Repeat("word ", 300)}}
	require.NoError(t, r.Pool.QueryRow(t.Context(), `SELECT id FROM hexis.spaces`).Scan(&good.Space))
	answer, err := r.service.Embed(t.Context(), good)
	require.NoError(t, err)
	assert.Equal(t, [][]float32{unitVector(t, "tea")}, answer.Vectors[0])
	assert.Len(t, answer.Vectors[1], 2)

	for _, c := range []struct {
		call Call
		want error
	}{
		{Call{Brain: r.Name, Space: good.Space, Role: "passage"}, db.ErrInvalid},
		{Call{Brain: r.Name, Space: good.Space, Role: roleQuery, Texts: make([]string, textsPerCall+1)}, db.ErrInvalid},
		{Call{Brain: r.Name, Space: 2, Role: roleQuery}, db.ErrNotFound},
		{Call{Brain: "absent", Space: good.Space, Role: roleQuery}, db.ErrNotFound},
	} {
		_, err := r.service.Embed(t.Context(), c.call)
		require.ErrorIs(t, err, c.want)
	}

	r.endpoint.SetFault(answering(200, `{"data": [{"embedding": [1, 2]}]}`, always))
	_, err = r.service.Embed(t.Context(), Call{Brain: r.Name, Space: good.Space, Role: roleQuery, Texts: []string{"tea"}})
	require.ErrorContains(t, err, "now gives 2 dimensions, not 64")
}

func TestANewKeyKeepsTheVectors(t *testing.T) {
	r := newRig(t)
	before := testenv.Value[int](t, r.Pool, `SELECT id FROM hexis.spaces`)
	require.NoError(t, r.service.secrets.Set("MY_KEY", "sk-example", r.endpoint.URL))
	r.exec(`SELECT set_config('embedding.api_key_env', '"MY_KEY"')`)
	r.awaitSettled(64)
	r.await(`SELECT (id, api_key_env) = ($1, 'MY_KEY') FROM hexis.spaces`, before)
}

func TestAScopesBacklogDoesNotHoldUpAnothersVectors(t *testing.T) {
	for name, backlog := range map[string]struct{ memories, words int }{"many": {1000, 1}, "long": {40, 20_000}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.exec(`SELECT remember(repeat('ann ', $2) || n, p_scope => 'ann') FROM generate_series(1, $1::int) AS n
			        UNION ALL SELECT remember('bob ' || n, p_scope => 'bob') FROM generate_series(1, 20) AS n`, backlog.memories, backlog.words)
			r.await(`SELECT count(*) = 20 FROM hexis.memories JOIN hexis.vectors ON memory_key = key WHERE scope = 'bob'`)
			assert.Less(t, testenv.Value[int](t, r.Pool, `
				SELECT count(*) FROM hexis.jobs WHERE scope = 'ann' AND finished_at <= (SELECT max(finished_at) FROM hexis.jobs WHERE scope = 'bob')`),
				backlog.memories/2)
		})
	}
}
