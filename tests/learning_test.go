package tests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

// learnerOf is a model that draws one fact from any message that has the cue, and none from others.
func learnerOf(t *testing.T, cue, fact string) *llmtest.Server {
	return teachFrom(llmtest.New(t), cue, fact)
}

func teachFrom(model *llmtest.Server, cue, fact string) *llmtest.Server {
	model.Handle(func(request llmtest.Request) *llmtest.Reply {
		if !isLearningRequest(request) {
			return nil
		}
		if _, message, _ := strings.Cut(request.Last().Content, "The message, from"); !strings.Contains(message, cue) {
			return new(llmtest.Say(`{"facts": []}`))
		}
		return new(llmtest.Say(`{"facts": [{"content": "` + fact + `", "type": "fact"}]}`))
	})
	return model
}

// initForBackground runs the one command that an application needs in order to learn. It has no terminal.
func (u httpUser) initForBackground(model *llmtest.Server) testenv.Result {
	return u.stack.WithEnv("HEXIS_HTTP_URL=" + u.url).Run(initFlags(model, "--for", "background")...)
}

func TestAnApplicationLearnsWithoutAnAgent(t *testing.T) {
	t.Parallel()
	u, model := newHTTPUser(t), learnerOf(t, "Lisbon", "Ann lives in Lisbon")
	say := func(messages string) {
		ask[struct{}](u, "POST /api/v1/threads/support/messages", `{"scope": "ann", "messages": [`+messages+`]}`)
	}

	model.ScriptConsent(llmtest.Say(declined))
	refused := u.initForBackground(model)
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stdout, "no facts are learned")
	assert.Contains(t, refused.Stderr, "init --for background")

	done := u.initForBackground(model)
	require.Zero(t, done.Code, done.Stderr)
	assert.Contains(t, done.Stderr, "no agent and no heartbeat")
	assert.Contains(t, model.LastRequest().Text(), "No character has been chosen", "the model is told what it is asked for")

	say(`{"role": "user", "name": "Ann", "content": "My sister is in Lisbon too."},
		{"role": "user", "name": "Ann", "content": "I have moved to Lisbon.", "learn": true}`)
	testenv.Await(t, u.pool, "ann: Ann lives in Lisbon", `SELECT coalesce(string_agg(scope || ': ' || content, '; '), '')
		FROM memories WHERE source_attribution ->> 'kind' = 'learned'`)
	assert.Contains(t, u.stack.MustRun("recall", "--scope", "ann", "where does Ann live?").Stdout, "Ann lives in Lisbon")
	assert.Equal(t, "1", u.text(`SELECT count(*) FROM model_usage WHERE purpose = 'background'`), "only the message with learn is read")

	assert.Equal(t, "0", u.text(`SELECT count(*) FROM memories WHERE type = 'worldview'`))
	assert.Equal(t, "unconfigured", u.text(`SELECT code FROM hexis.beat_obstacle()`))
	u.refused("POST /api/chat", `{"message": "Hello"}`, http.StatusConflict, "no language model has been chosen")

	model.RequireKey("sk-new-0123456789")
	say(`{"role": "user", "content": "I keep bees.", "learn": true}`)
	testenv.Await(t, u.pool, true, `SELECT EXISTS (SELECT FROM job_backlog WHERE cause LIKE '%hexis init --for background%')`)
}
