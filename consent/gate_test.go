package consent_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/consent"
	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A fixture is a brain whose chat model has consented.
type fixture struct {
	*testenv.Brain

	t      *testing.T
	server *llmtest.Server
	gate   *consent.Gate
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	f := fixture{testenv.NewBrain(t), t, llmtest.New(t), consent.NewGate(t.TempDir())}
	f.server.Configure(f.Pool)
	return f
}

func (f fixture) set(key string, value any) {
	f.t.Helper()
	testenv.Exec(f.t, f.Pool, `SELECT set_config($1, $2::jsonb -> 0)`, key, []any{value})
}

func (f fixture) column(query string) []string {
	f.t.Helper()
	return testenv.Column[string](f.t, f.Pool, query)
}

func hello() llm.Request {
	return llm.Request{Messages: []llm.Message{{Role: llm.RoleUser, Content: "Hello"}}, MaxTokens: 104} // reserves 110, which it then uses
}

func (f fixture) call(purpose consent.Purpose, scope string) error {
	_, err := f.gate.Complete(f.t.Context(), f.Pool, purpose, scope, hello())
	return err
}

func TestConsentBelongsToOneModelEndpointAndAgent(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.call(consent.Heartbeat, "heartbeat"))

	f.set("llm.background.model", llmtest.OtherModel)
	require.ErrorIs(t, f.call(consent.Background, "default"), consent.ErrNoConsent)
	require.NoError(t, f.call(consent.Chat, "default"))

	elsewhere := llmtest.New(t)
	f.set("llm.chat.base_url", elsewhere.URL)
	require.ErrorIs(t, f.call(consent.Chat, "default"), consent.ErrNoConsent)
	assert.Empty(t, elsewhere.Requests())
	f.set("llm.chat.base_url", f.server.URL+"/")
	require.NoError(t, f.call(consent.Chat, "default"))

	f.column(`UPDATE hexis.agents SET ended_at = hexis.now()`)
	require.ErrorContains(t, f.call(consent.Chat, "default"), "has ended")
	f.column(`INSERT INTO hexis.agents DEFAULT VALUES`)
	require.ErrorContains(t, f.call(consent.Chat, "default"), "has not been asked")
	assert.Len(t, f.server.Requests(), 3)

	_, err := f.gate.Forward(t.Context(), f.Pool, "ann", hello())
	require.NoError(t, err, "a client's own call needs no consent")

	f.set("llm.chat.model", "")
	require.ErrorIs(t, f.call(consent.Chat, "default"), consent.ErrNoModel)
	_, err = f.gate.Forward(t.Context(), f.Pool, "ann", hello())
	require.ErrorIs(t, err, consent.ErrNoModel)
}

func TestEveryCallIsRecordedWithItsCost(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.call(consent.Chat, "default"))
	f.set("llm.chat.input_price", 10)
	f.set("llm.chat.output_price", 100)
	f.server.Script(llmtest.Say("Priced"), llmtest.Reply{Text: "Reported", Cost: 0.5}, llmtest.Fail(401, "No"), llmtest.Reply{Text: "Half", Hang: true})
	require.NoError(t, f.call(consent.Background, "ann"))
	require.NoError(t, f.call(consent.Chat, "default"))
	require.ErrorIs(t, f.call(consent.Chat, "default"), llm.ErrBadKey)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request := hello()
	request.OnText = func(string) error { cancel(); return nil }
	_, err := f.gate.Complete(ctx, f.Pool, consent.Chat, "default", request)
	require.ErrorIs(t, err, context.Canceled)

	assert.Equal(t, []string{
		"chat default ok 100 10 f", "background ann ok 100 10 f 0.002", "chat default ok 100 10 f 0.5",
		"chat default bad_key 0 0 f 0", "chat default cancelled 6 1 t 0.00016",
	}, f.column(`SELECT concat_ws(' ', purpose, scope, outcome, input_tokens, output_tokens, is_estimated, cost) FROM model_usage ORDER BY id`))
}

func TestTheDailyCap(t *testing.T) {
	f := newFixture(t)
	f.set("llm.daily_token_cap", 660)
	f.set("user.time_zone", "Asia/Tokyo")
	f.SetClock(t, time.Date(2030, 1, 1, 13, 0, 0, 0, time.UTC)) // 22:00 there

	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() { _ = f.call(consent.Background, "greedy") })
	}
	workers.Wait()
	require.Len(t, f.server.Requests(), 3, "one scope gets half, however many workers it has")

	capped, ok := errors.AsType[*consent.CapError](f.call(consent.Background, "greedy"))
	require.True(t, ok)
	assert.Contains(t, capped.Reason, `scope "greedy"`)
	assert.InDelta(t, 2, capped.RetryAfter.Hours(), 0.25)

	require.NoError(t, f.call(consent.Background, "ann"))
	require.NoError(t, f.call(consent.Background, "bob"))
	require.NoError(t, f.call(consent.Heartbeat, "heartbeat"))
	require.ErrorContains(t, f.call(consent.Background, "cy"), "cap of 660")
	require.NoError(t, f.call(consent.Chat, "greedy"))

	f.SetClock(t, time.Date(2030, 1, 1, 15, 0, 0, 0, time.UTC))
	require.NoError(t, f.call(consent.Background, "greedy"))
}

func TestARefusalOfToolsIsRemembered(t *testing.T) {
	f := newFixture(t)
	f.server.RefuseTools()
	request := hello()
	request.Tools = []llm.Tool{{Name: "recall"}}
	_, err := f.gate.Complete(t.Context(), f.Pool, consent.Chat, "default", request)
	require.ErrorIs(t, err, llm.ErrNoTools)

	model, err := f.gate.Model(t.Context(), f.Pool, consent.Chat)
	require.NoError(t, err)
	assert.False(t, model.SupportsTools)
	assert.Equal(t, llmtest.Window, model.Window)

	probed, err := f.gate.Probe(t.Context(), f.Pool, model, "")
	require.NoError(t, err)
	assert.Contains(t, probed.WhyNoTools, "does not support tools")
	probed.WhyNoTools = ""
	assert.Equal(t, model, probed)
}

func TestAKeyIsKeptOnlyIfItWorksAndOnlyForItsEndpoint(t *testing.T) {
	f := newFixture(t)
	f.server.RequireKey("sk-right-0123456789")
	f.set("llm.chat.api_key_env", "TEST_MODEL_KEY")
	model, err := f.gate.Model(t.Context(), f.Pool, consent.Chat)
	require.NoError(t, err)

	_, err = f.gate.Probe(t.Context(), f.Pool, model, "sk-right-0123456789")
	require.NoError(t, err)
	_, err = f.gate.Probe(t.Context(), f.Pool, model, "sk-wrong-0123456789")
	require.ErrorIs(t, err, llm.ErrBadKey)
	require.NoError(t, f.call(consent.Background, "default"))

	elsewhere := llmtest.New(t)
	f.set("llm.chat.base_url", elsewhere.URL)
	_, err = f.gate.Forward(t.Context(), f.Pool, "default", hello())
	require.ErrorContains(t, err, "was not given for")
	assert.Empty(t, elsewhere.Requests())
}
