package tests

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/agent"
	"hexis/internal/api/apiclient"
	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
	"hexis/internal/text"
)

func (c chatUser) open(body string) (io.ReadCloser, error) {
	return apiclient.New(c.Endpoints().HTTPURL, c.Brain).Open(c.Context(), http.MethodPost, "/api/chat", json.RawMessage(body))
}

// post returns a turn's last event.
func (c chatUser) post(body string) (last agent.Event) {
	c.Helper()
	stream, err := c.open(body)
	require.NoError(c.T, err)
	defer stream.Close()
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			last = agent.Event{}
			require.NoError(c.T, json.Unmarshal([]byte(data), &last))
		}
	}
	return last
}

func repeated(n int, reply llmtest.Reply) (replies []llmtest.Reply) {
	for range n {
		replies = append(replies, reply)
	}
	return replies
}

func TestModelFailuresLoseNoTurn(t *testing.T) {
	c := newChatUser(t)
	c.MustRun("config", "set", "chat.max_steps", "2")
	for _, fault := range []struct {
		name           string
		script         []llmtest.Reply
		code           int
		stdout, stderr string
	}{
		{"one 429", []llmtest.Reply{llmtest.Fail(429, "slow down"), llmtest.Say("Here.")}, 0, "Here.\n", ""},
		{"lasting 429", repeated(3, llmtest.Fail(429, "slow down")), 1, "", "limiting requests"},
		{"lasting 500", repeated(3, llmtest.Fail(500, "on fire")), 1, "", "failed (500): on fire"},
		{"cut stream", []llmtest.Reply{{Text: "Half a", Cut: true}}, 1, "Half a\n", "before it was finished"},
		{"empty reply", []llmtest.Reply{llmtest.Say("")}, 1, "", "answered with nothing"},
		{"bad arguments", []llmtest.Reply{llmtest.CallTool("recall", `{"query": `), llmtest.Say("Oops.")}, 0, "Oops.\n", "not a JSON object"},
		{"unknown tool", []llmtest.Reply{llmtest.CallTool("launch", `{}`), llmtest.Say("Oops.")}, 0, "Oops.\n", `no tool named "launch"`},
		{"long loop", append(repeated(3, llmtest.CallTool("list_goals", "")), llmtest.Say("Done.")), 0, "Done.\n", "no more tools"},
		{"endless loop", repeated(4, llmtest.CallTool("list_goals", "")), 1, "", "kept calling tools"},
		{"small window", []llmtest.Reply{llmtest.Fail(400, "context length exceeded"), llmtest.Say("Fits.")}, 0, "Fits.\n", "was sent less"},
	} {
		c.model.Script(fault.script...)
		result := c.Stack.Run("chat", "--thread", "faults", "Testing a "+fault.name)
		assert.Equal(t, fault.code, result.Code, fault.name)
		assert.Equal(t, fault.stdout, result.Stdout, fault.name)
		assert.Contains(t, result.Stderr, fault.stderr, fault.name)
		assert.Equal(t, 1, strings.Count(c.transcript(), "user: Testing a "+fault.name), fault.name)
		requireValidPrompt(t, c.lastPrompt())
	}
	assert.Contains(t, c.transcript(), "assistant: Half a")

	c.model.RefuseTools()
	assert.Contains(t, c.MustRun("chat", "--thread", "faults", "No tools").Stderr, "cannot call tools")
	assert.NotContains(t, c.MustRun("chat", "--thread", "faults", "Still none").Stderr, "cannot call tools")
	assert.NotContains(t, c.lastPrompt().Body, "tool_call")
}

// requireValidPrompt checks that strict providers and chat templates would accept a request.
func requireValidPrompt(t *testing.T, prompt llmtest.Request) {
	t.Helper()
	require.Equal(t, llm.RoleUser, prompt.Messages[1].Role)
	var awaited []llm.ToolCall
	for i, message := range prompt.Messages[1:] {
		if message.Role == llm.RoleTool {
			require.NotEmpty(t, awaited, "a result with no call")
			require.Equal(t, awaited[0].ID, message.ToolCallID)
			awaited = awaited[1:]
			continue
		}
		require.Empty(t, awaited, "a call with no result")
		require.NotEqual(t, prompt.Messages[i].Role, message.Role)
		awaited = message.ToolCalls
	}
	require.Empty(t, awaited)
}

func TestEveryPromptFitsASmallWindow(t *testing.T) {
	const window = 4096
	c := newChatUser(t)
	c.MustRun("config", "set", "llm.chat.context_window", fmt.Sprint(window))
	c.MustRun("config", "set", "embedding.provider", "off") // embedding so much text is slow, and sends no prompt
	c.text(`SELECT count(create_worldview_memory('I value patience, number ' || n, 'value'))::text FROM generate_series(1, 20) AS n`)
	c.text(`SELECT count(remember(repeat('Сад и garden, note ' || n || '. ', 20)))::text FROM generate_series(1, 40) AS n`)
	for i := range 6 {
		c.model.Script(repeated(i, llmtest.CallTool("recall", `{"query": "garden"}`))...)
		c.model.Script(llmtest.Say(strings.Repeat("The garden grows. ", 30)))
		assert.Equal(t, agent.DoneEvent, c.post(fmt.Sprintf(`{"thread": "long", "message": %q}`, strings.Repeat("My garden, сад? ", 1+i%3*i*150))).Type)
	}
	c.post(`{"thread": "long", "message": "Short one"}`)
	c.post(`{"thread": "long", "message": "And the garden?"}`)
	c.waitFor("0", `SELECT count(*)::text FROM hexis.jobs WHERE kind IN ('learn', 'compact', 'word_summaries') AND state <> 'done'`)

	for _, request := range c.model.Requests() {
		var sent struct{ Tools json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(request.Body), &sent))
		assert.Less(t, llm.Request{Messages: request.Messages}.EstimateTokens()+text.Tokens(string(sent.Tools)), window*7/8)
		requireValidPrompt(t, request)
	}
	last := c.lastPrompt()
	assert.Subset(t, last.Tools, []string{"recall", "remember", "forget", "revise"})
	for _, part := range []string{"I value patience, number 20", "Recalled memories", "Short one"} {
		assert.Contains(t, last.Text(), part)
	}
}

func TestTurnsInOneThreadDoNotInterleave(t *testing.T) {
	c := newChatUser(t)
	assert.Equal(t, "false", c.text(`SELECT is_chatting()::text`))
	var turns sync.WaitGroup
	for range 5 {
		turns.Go(func() { c.post(`{"thread": "busy", "message": "Hi"}`) })
	}
	turns.Wait()
	assert.Equal(t, strings.Repeat("user assistant ", 5), c.text(`SELECT string_agg(role || ' ', '' ORDER BY seq) FROM messages`))

	var status struct {
		Agent struct {
			Model      string
			IsChatting bool `json:"is_chatting"`
		}
		Memories int
	}
	require.NoError(t, apiclient.New(c.Endpoints().HTTPURL, c.Brain).Call(t.Context(), http.MethodGet, "/api/status", nil, &status))
	assert.Equal(t, llmtest.Model, status.Agent.Model)
	assert.True(t, status.Agent.IsChatting)
	assert.Equal(t, 10, status.Memories)
	c.text(`SELECT concat(hexis.set_clock(hexis.now() + '6 minutes'))`)
	assert.Equal(t, "false", c.text(`SELECT is_chatting()::text`))
}

func TestRetryRepeatsNeitherMessageNorTool(t *testing.T) {
	c := newChatUser(t)
	const request = `{"thread": "t", "message": "Set a goal", "idempotency_key": "1"}`
	c.model.Script(llmtest.CallTool("create_goal", `{"title": "Swim"}`), llmtest.Reply{Text: "It is", Cut: true}, llmtest.Say("It is set."))
	assert.Equal(t, agent.ErrorEvent, c.post(request).Type)
	assert.Equal(t, "It is set.", c.post(request).Text)
	assert.Equal(t, llm.RoleTool, c.lastPrompt().Last().Role, "it went on from the tool's result")
	assert.Equal(t, "It is set.", c.post(request).Text)
	assert.Equal(t, "user assistant tool assistant assistant", c.text(`SELECT string_agg(role, ' ' ORDER BY seq) FROM messages`))

	for body, cause := range map[string]string{
		`{"thread": "t", "message": "Other", "idempotency_key": "1"}`: "another message",
		`{"message": " "}`:                   "empty",
		`{"message": "a\u0000"}`:             "NUL",
		`{"message": "Hi", "scope": "self"}`: "the agent's own",
	} {
		_, err := c.open(body)
		require.ErrorContains(t, err, cause)
	}
}

func TestRetryIsRefusedOnceTheThreadHasMovedOn(t *testing.T) {
	c := newChatUser(t)
	const request = `{"thread": "t", "message": "First", "idempotency_key": "1"}`
	c.model.Script(llmtest.Reply{Text: "It is", Cut: true}, llmtest.Say("To the second."))
	assert.Equal(t, agent.ErrorEvent, c.post(request).Type)
	assert.Equal(t, "To the second.", c.post(`{"thread": "t", "message": "Second"}`).Text)

	_, err := c.open(request)
	require.ErrorContains(t, err, "the thread has moved on. Send it as a new one.")
	assert.Equal(t, "First Second", c.text(`SELECT string_agg(content, ' ' ORDER BY seq) FROM messages WHERE role = 'user'`))
}

func TestAnotherScopeSeesNothingOfTheOwner(t *testing.T) {
	c := newChatUser(t)
	c.text(`SELECT create_goal('Hide the spare key')::text`)
	c.say("The spare key is under the gnome.")
	c.model.Script(llmtest.CallTool("recall", `{"query": "spare key"}`))
	c.post(`{"scope": "club", "speaker": "Kim", "message": "Where is the spare key?"}`)

	assert.Contains(t, c.lastPrompt().Text(), "This message is from Kim.")
	for _, private := range []string{"gnome", "Hide", "Sam"} {
		assert.NotContains(t, c.lastPrompt().Text(), private)
	}
}

func TestInterruptKeepsWhatWasSaid(t *testing.T) {
	c := newChatUser(t)
	c.model.Script(llmtest.Reply{Text: "Once upon ", Hang: true})
	chat := c.Command("chat", "--thread", "t", "Tell a story")
	output, err := chat.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, chat.Start())
	_, err = io.ReadFull(output, make([]byte, len("Once upon ")))
	require.NoError(t, err)
	require.NoError(t, chat.Process.Signal(os.Interrupt))
	require.EqualError(t, chat.Wait(), "exit status 130")

	var answer struct{ Reply string }
	c.RunJSON(&answer, "chat", "--thread", "t", "Go on")
	assert.Equal(t, llmtest.DefaultText, answer.Reply)
	assert.Equal(t, "user: Tell a story; assistant: Once upon ; user: Go on; assistant: OK.", c.transcript())
}
