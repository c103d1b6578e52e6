package tests

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/consent"
	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

const providerKey = "sk-imitated-0123456789"

func initAs(u httpUser, imitation llmtest.Imitation, model *llmtest.Server) testenv.Result {
	model.RequireKey(providerKey)
	return u.stack.WithEnv("HEXIS_HTTP_URL="+u.url, "THE_KEY="+providerKey).Run(
		initFlags(model, "--provider", imitation.Provider, "--key-env", "THE_KEY", "--user-name", "Sam", "--yes")...)
}

// livingWith returns a user whose agent was made by `hexis init`, on a provider's imitation that learns one fact.
func livingWith(t *testing.T, imitation llmtest.Imitation) (httpUser, *llmtest.Server) {
	u, model := newHTTPUser(t), llmtest.Imitate(t, imitation)
	teachFrom(model, "Lisbon", "Sam lives in Lisbon")
	if imitation.Provider == llm.Anthropic {
		require.Contains(t, initAs(u, imitation, model).Stderr, "llm.anthropic_workspace")
		u.stack.MustRun("config", "set", "llm.anthropic_workspace", llmtest.Workspace)
	}
	made := initAs(u, imitation, model)
	require.Zero(t, made.Code, made.Stderr)
	require.NotContains(t, made.Stderr, "cannot call tools")
	return u, model
}

func TestChatLearningAndABeatOnEachProvider(t *testing.T) {
	t.Parallel()
	for _, imitation := range llmtest.Imitations {
		t.Run(imitation.Name, func(t *testing.T) {
			t.Parallel()
			u, model := livingWith(t, imitation)
			turn := func(message string, flags ...string) {
				model.Script(llmtest.CallTool("recall", `{"query": "home"}`), llmtest.Say("Noted."))
				said := u.stack.MustRun(append([]string{"chat", message}, flags...)...)
				assert.Contains(t, said.Stdout, "Noted.")
				assert.NotContains(t, said.Stdout+said.Stderr, llmtest.Thought)
				testenv.Await(t, u.pool, 0, `SELECT count(*)::int FROM hexis.jobs WHERE kind = 'learn' AND state <> 'done'`)
			}
			turn("I have moved to Lisbon.")
			assert.Equal(t, "Sam lives in Lisbon", u.text(`SELECT min(content) FROM memories WHERE source_attribution ->> 'kind' = 'learned'`))
			turn("Where do I live?", "--continue")
			refused := model.Refusals()
			turn("And now?", "--continue")
			if imitation.Provider != llm.OpenRouter { // what it can afford is no quirk
				assert.Equal(t, refused, model.Refusals(), "each quirk is learned once")
			}
			assert.Equal(t, "3", u.text(`SELECT count(*) FROM messages WHERE role = 'tool' AND content NOT LIKE 'Error%'`))

			goal := u.text(`SELECT create_goal('Plan the trip', p_priority => 'active')`)
			model.Script(llmtest.CallTool("reprioritize", `{"id": "`+goal+`", "note": "Chose the coast"}`), llmtest.Say("That will do."))
			u.text(`SELECT concat(hexis.set_clock(hexis.now() + '11 minutes'))`)
			u.stack.MustRun("heartbeat", "run")
			assert.Contains(t, u.stack.MustRun("goals").Stdout, "Chose the coast")

			assert.Equal(t, "0", u.text(`SELECT count(*) FROM memories WHERE content LIKE '%ponder%'`), "thinking is not speech")
			api := map[string]llm.API{llm.OpenAI: llm.ResponsesAPI, llm.Anthropic: llm.MessagesAPI}[imitation.Provider]
			assert.Equal(t, api, model.LastRequest().API)
			var used consent.UsageReport
			u.stack.RunJSON(&used, "usage")
			assert.Equal(t, api != "", used.Total.CachedTokens > 0)
			assert.False(t, slices.ContainsFunc(used.Rows, func(sum consent.UsageSum) bool { return sum.Failed > 0 && sum.Name != "probe" }), "%+v", used.Rows)
		})
	}
}

func TestCachedTokensHaveTheirOwnPrice(t *testing.T) {
	t.Parallel()
	u, _ := livingWith(t, llmtest.Anthropic)
	u.text(`SELECT concat(set_config('llm.chat.input_price', '1000'::jsonb), set_config('llm.chat.cached_input_price', '100'::jsonb))`)
	u.stack.MustRun("chat", "Hello")
	assert.Regexp(t, `(?s)OF THEM CACHED.*chat +1 +0 +100 +60 +10 +\$0\.0460`, u.stack.MustRun("usage").Stdout)
}

func TestAProxiedRequestTeachesNothing(t *testing.T) {
	t.Parallel()
	const withTools = `{"user": "guest", "temperature": 0.2, "messages": [{"role": "user", "content": "Hi"}], "tools": [{"type": "function", "function": {"name": "f"}}]}`
	const known = `SELECT string_agg(m::text, '') FROM hexis.models AS m`
	for refusal, imitation := range map[string]llmtest.Imitation{"": llmtest.OpenAI, "only through its Responses API": llmtest.OpenAIAlwaysThinking} {
		u, model := livingWith(t, imitation)
		before := u.text(known)
		if refusal == "" {
			ask[struct{}](u, completionsRoute, withTools)
			assert.Equal(t, []string{"f"}, model.LastRequest().Tools)
		} else {
			u.refused(completionsRoute, withTools, http.StatusBadRequest, refusal)
		}
		assert.Equal(t, before, u.text(known))
	}
}

func TestInitAndDoctorSayWhenAModelHasNoTools(t *testing.T) {
	t.Parallel()
	u, model := newHTTPUser(t), llmtest.New(t)
	model.RefuseTools()
	assert.Contains(t, initAs(u, llmtest.Imitation{Provider: llm.Custom}, model).Stderr, "scripted does not support tools")
	assert.Contains(t, u.stack.Run("doctor").Stdout, "scripted cannot call tools")
}

func TestAWindowThatShrinksIsNoticed(t *testing.T) {
	t.Parallel()
	u, model := livingWith(t, llmtest.Ollama)
	u.stack.MustRun("config", "set", "learning.enabled", "false")
	model.Reload(2048)
	cut := u.stack.Run("chat", strings.Repeat("A long story. ", 200))
	assert.Contains(t, cmp.Or(cut.Stderr, cut.Stdout), "window of 2048 tokens")
	u.stack.MustRun("chat", "Hello")
	assert.Equal(t, "2048", u.text(`SELECT (hexis.model_for('chat')).context_window`))
}
