package llm_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"hexis/internal/home/secrets"
	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const key = "sk-test/0123456789"

func newClient(t *testing.T, config llm.Config) *llm.Client {
	var err error
	config.Key, err = secrets.NewKey(key, config.BaseURL)
	require.NoError(t, err)
	return llm.New(config)
}

func scripted(t *testing.T, config llm.Config, replies ...llmtest.Reply) (*llm.Client, *llmtest.Server) {
	server := llmtest.New(t)
	server.Script(replies...)
	config.BaseURL = server.URL
	return newClient(t, config), server
}

func hello(streamed bool) llm.Request {
	request := llm.Request{Messages: []llm.Message{{Role: llm.RoleUser, Content: "Hello"}}}
	if streamed {
		request.OnText = func(string) error { return nil }
	}
	return request
}

func stream(events ...string) llmtest.Reply {
	return llmtest.Reply{Raw: "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"}
}

func calls(parts string) string { return `{"choices":[{"delta":{"tool_calls":[` + parts + `]}}]}` }

const (
	hi   = `{"choices":[{"delta":{"content":"Hi"}}]}`
	stop = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
)

func TestStreamedAndPlainRepliesAgree(t *testing.T) {
	reply := llmtest.Reply{Text: "Let me look.", Cost: 0.25, ToolCalls: []llm.ToolCall{
		{ID: "a", Name: "recall", Arguments: `{"query": "tea"}`}, {ID: "b", Name: "list_goals"},
	}}
	client, _ := scripted(t, llm.Config{}, reply, reply)
	plain, err := client.Complete(t.Context(), hello(false))
	require.NoError(t, err)

	var pieces []string
	request := hello(false)
	request.OnText = func(text string) error { pieces = append(pieces, text); return nil }
	streamed, err := client.Complete(t.Context(), request)
	require.NoError(t, err)

	assert.Equal(t, plain, streamed)
	assert.Equal(t, []string{"Let ", "me ", "look."}, pieces)
	assert.Equal(t, llm.Usage{InputTokens: llmtest.InputTokens, OutputTokens: llmtest.OutputTokens, Cost: new(0.25)}, plain.Usage)
	assert.Equal(t, "{}", plain.Message.ToolCalls[1].Arguments)
}

func TestToolCallsAreJoined(t *testing.T) {
	for name, events := range map[string][]string{
		"by index, interleaved": {
			calls(`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\""}},{"index":1,"id":"2","function":{"name":"b"}}`),
			calls(`{"index":0,"function":{"arguments":":1}"}}`),
		},
		"by id": {
			calls(`{"id":"1","function":{"name":"a","arguments":"{\"x\""}},{"id":"2","function":{"name":"b"}}`),
			calls(`{"id":"1","function":{"arguments":":1}"}}`),
		},
		"with no index or id": {
			calls(`{"id":"","function":{"name":"a","arguments":"{\"x\""}}`), calls(`{"function":{"arguments":":1}"}}`),
			calls(`{"id":"","function":{"name":"b"}}`),
		},
		"with one index for all": {
			calls(`{"index":0,"id":"1","function":{"name":"a","arguments":{"x":1}}}`), calls(`{"index":0,"id":"2","function":{"name":"b"}}`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			client, _ := scripted(t, llm.Config{}, stream(append(events, stop)...))
			response, err := client.Complete(t.Context(), hello(true))
			require.NoError(t, err)
			got := response.Message.ToolCalls
			require.Len(t, got, 2)
			assert.Equal(t, []string{"a", `{"x":1}`, "b", "{}"}, []string{got[0].Name, got[0].Arguments, got[1].Name, got[1].Arguments})
			assert.NotEmpty(t, got[0].ID)
			assert.NotEqual(t, got[0].ID, got[1].ID)
		})
	}
}

func TestSignaturesAreEchoedToTheirProviderAlone(t *testing.T) {
	client, server := scripted(t, llm.Config{Provider: llm.Gemini}, stream(
		`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"Let me "}]}}]}`,
		`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"see.","signature":"R"}]}}]}`,
		calls(`{"id":"1","function":{"name":"a","arguments":"{broken"},"extra_content":{"google":{"thought_signature":"S"}}}`), stop))
	response, err := client.Complete(t.Context(), hello(true))
	require.NoError(t, err)
	assert.Equal(t, "{broken", response.Message.ToolCalls[0].Arguments)

	stored, err := json.Marshal(response.Message)
	require.NoError(t, err)
	next := llm.Request{Messages: []llm.Message{{}, {Role: llm.RoleTool, ToolCallID: "1"}, {Role: llm.RoleAssistant}}}
	require.NoError(t, json.Unmarshal(stored, &next.Messages[0]))
	_, err = client.Complete(t.Context(), next)
	require.NoError(t, err)
	assert.JSONEq(t, `[
		{"role": "assistant", "content": null,
		 "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "R"}],
		 "tool_calls": [{"id": "1", "type": "function", "function": {"name": "a", "arguments": "{}"},
		                 "extra_content": {"google": {"thought_signature": "S"}}}]},
		{"role": "tool", "tool_call_id": "1", "content": "(no output)"}]`, sent(t, server)["messages"])

	other, server := scripted(t, llm.Config{Provider: llm.OpenAI})
	_, err = other.Complete(t.Context(), next)
	require.NoError(t, err)
	assert.NotContains(t, server.LastRequest().Body, "signature")
}

func sent(t *testing.T, server *llmtest.Server) map[string]string {
	var raw map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(server.LastRequest().Body), &raw))
	fields := map[string]string{}
	for name, value := range raw {
		fields[name] = string(value)
	}
	return fields
}

func TestFailuresAreTypedAndHoldNoKey(t *testing.T) {
	comments := strings.Repeat(": waiting\n\n", 3)
	for name, c := range map[string]struct {
		reply llmtest.Reply
		want  error
	}{
		"401":                 {llmtest.Fail(401, "Incorrect key "+key), llm.ErrBadKey},
		"a key at the cut":    {llmtest.Fail(401, strings.Repeat("x", 385)+key), llm.ErrBadKey},
		"an escaped key":      {llmtest.Reply{Status: 401, Raw: `{"detail": "sk-test\/0123456789"}`}, llm.ErrBadKey},
		"Gemini's array":      {llmtest.Reply{Status: 400, Raw: `[{"error":{"code":400,"message":"API key not valid: ` + key + `"}}]`}, llm.ErrBadKey},
		"402":                 {llmtest.Fail(402, "Pay"), llm.ErrNoCredit},
		"a quota under 429":   {llmtest.Reply{Status: 429, Raw: `{"error":{"code":"insufficient_quota","message":"No"}}`}, llm.ErrNoCredit},
		"429":                 {llmtest.Fail(429, "Slow down"), llm.ErrRateLimit},
		"404":                 {llmtest.Fail(404, "model not found"), llm.ErrUnknownModel},
		"a page":              {llmtest.Reply{Raw: "<html>" + key}, llm.ErrUnknownModel},
		"a proxy's 502":       {llmtest.Reply{Status: 502, Raw: "<html>" + key}, llm.ErrUnavailable},
		"Ollama's no tools":   {llmtest.Reply{Status: 400, Raw: `{"error":"gemma does not support tools"}`}, llm.ErrNoTools},
		"OpenRouter's":        {llmtest.Fail(404, "No endpoints found that support tool use"), llm.ErrNoTools},
		"llama.cpp's":         {llmtest.Fail(500, "tools param requires --jinja flag"), llm.ErrNoTools},
		"OpenAI's overflow":   {llmtest.Fail(400, "This model's maximum context length is 8192 tokens"), llm.ErrContextOverflow},
		"Anthropic's":         {llmtest.Fail(400, "prompt is too long: 210000 tokens"), llm.ErrContextOverflow},
		"a timeout upstream":  {llmtest.Fail(500, "context deadline exceeded"), llm.ErrUnavailable},
		"an error under 200":  {llmtest.Reply{Raw: `{"error":{"code":429,"message":"` + key + `"}}`}, llm.ErrRateLimit},
		"an event's error":    {llmtest.Reply{Raw: comments + `data: {"error":{"code":429,"message":"` + key + `"}}`}, llm.ErrRateLimit},
		"an error not first":  {stream(hi, `{"id":"1","error":{"message":"`+key+`"}}`, stop, "[DONE]"), llm.ErrUnavailable},
		"finishing in error":  {stream(hi, `{"choices":[{"finish_reason":"error"}]}`, "[DONE]"), llm.ErrUnavailable},
		"no finish":           {stream(hi), llm.ErrCutStream},
		"[DONE] but unended":  {stream(hi, "[DONE]"), llm.ErrCutStream},
		"half an event":       {stream(hi, `{"choices":[{"del`), llm.ErrCutStream},
		"half a call":         {llmtest.Reply{Cut: true, ToolCalls: []llm.ToolCall{{Name: "forget", Arguments: "{}"}}}, llm.ErrCutStream},
		"an answer with none": {llmtest.Reply{Raw: `{"choices":[]}`}, llm.ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			client, _ := scripted(t, llm.Config{}, c.reply)
			response, err := client.Complete(t.Context(), hello(true))
			require.ErrorIs(t, err, c.want)
			assert.NotContains(t, err.Error(), "sk-test")
			assert.Empty(t, response.Message.ToolCalls)
		})
	}
}

func TestOddButWholeRepliesAreRead(t *testing.T) {
	for name, reply := range map[string]llmtest.Reply{
		"after many comments": {Raw: strings.Repeat(": waiting\n\n", 1000) + stream(hi, stop).Raw},
		"with CRLF, unended":  {Raw: "event: x\r\ndata:" + hi + "\r\n\r\ndata:" + stop},
		"not streamed":        {Raw: `{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}`},
		"with a NUL":          stream(`{"error":null,"choices":[{"delta":{"content":"H\u0000i"}}]}`, stop),
	} {
		client, _ := scripted(t, llm.Config{}, reply)
		response, err := client.Complete(t.Context(), hello(true))
		require.NoError(t, err, name)
		assert.Equal(t, "Hi", response.Message.Content, name)
		assert.True(t, response.Usage.Estimated, name)
		assert.Positive(t, response.Usage.InputTokens, name)
	}
}

func TestAKeyInAReplyIsHiddenHoweverItIsSplit(t *testing.T) {
	for cut := range len(key) {
		client, _ := scripted(t, llm.Config{}, stream(
			`{"choices":[{"delta":{"content":"It is `+key[:cut]+`"}}]}`, `{"choices":[{"delta":{"content":"`+key[cut:]+`, yes"}}]}`,
			calls(`{"id":"1","function":{"name":"remember","arguments":"`+key+`"}}`), stop))
		shown, request := "", hello(false)
		request.OnText = func(text string) error { shown += text; return nil }
		response, err := client.Complete(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, "It is [key], yes", shown)
		stored, err := json.Marshal(response)
		require.NoError(t, err)
		assert.NotContains(t, string(stored), "sk-test")
	}
}

func TestRetries(t *testing.T) {
	later := llmtest.Reply{Status: 429, Text: "Later", RetryAfter: time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}
	busy := llmtest.Fail(500, "Busy")
	for name, c := range map[string]struct {
		replies  []llmtest.Reply
		requests int
		want     error
	}{
		"until it works":       {[]llmtest.Reply{llmtest.Fail(429, "Slow down"), busy}, 3, nil},
		"up to the limit":      {[]llmtest.Reply{busy, busy, busy}, 3, llm.ErrUnavailable},
		"not a wrong key":      {[]llmtest.Reply{llmtest.Fail(401, "No")}, 1, llm.ErrBadKey},
		"not after a long ask": {[]llmtest.Reply{later}, 1, llm.ErrRateLimit},
		"not after shown text": {[]llmtest.Reply{{Text: "Half", Cut: true}}, 1, llm.ErrCutStream},
		"a cut before any":     {[]llmtest.Reply{{Cut: true}}, 2, nil},
	} {
		client, server := scripted(t, llm.Config{Retries: 2}, c.replies...)
		_, err := client.Complete(t.Context(), hello(true))
		require.ErrorIs(t, err, c.want, name)
		assert.Len(t, server.Requests(), c.requests, name)
		if failure, ok := errors.AsType[*llm.Error](err); ok && failure.Is(llm.ErrRateLimit) {
			assert.Greater(t, failure.RetryAfter, 30*time.Minute)
		}
	}
}

func TestRetryAfterIsWaitedFor(t *testing.T) {
	client, _ := scripted(t, llm.Config{Retries: 1}, llmtest.Reply{Status: 429, Text: "Later", RetryAfter: "1"})
	started := time.Now()
	_, err := client.Complete(t.Context(), hello(false))
	require.NoError(t, err)
	assert.GreaterOrEqual(t, time.Since(started), time.Second)
}

func TestSilenceAndCancelling(t *testing.T) {
	client, _ := scripted(t, llm.Config{Timeout: 50 * time.Millisecond}, llmtest.Reply{Hang: true})
	_, err := client.Complete(t.Context(), hello(true))
	require.ErrorIs(t, err, llm.ErrTimeout)

	client, _ = scripted(t, llm.Config{}, llmtest.Reply{Text: "Half", Hang: true})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request := hello(false)
	request.OnText = func(string) error { cancel(); return nil }
	response, err := client.Complete(ctx, request)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "Half", response.Message.Content)
	assert.Positive(t, response.Usage.OutputTokens)
}

func TestAKeyDoesNotFollowARedirect(t *testing.T) {
	elsewhere := llmtest.New(t)
	front := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/chat/completions", http.StatusTemporaryRedirect))
	defer front.Close()
	_, err := newClient(t, llm.Config{BaseURL: front.URL}).Complete(t.Context(), hello(false))
	require.NoError(t, err)
	assert.Empty(t, elsewhere.LastRequest().Header.Get("Authorization"))
}

func TestDecodeJSON(t *testing.T) {
	for reply, readable := range map[string]bool{
		`{"n": 1}`: true, "Here:\n```json\n{\"n\": 1}\n```": true, `<think>{"n": 2}?</think> {"n": 1}`: true,
		"": false, `{"n": 1`: false, `{"n": 1} or {"n": 2}`: false, `<think>{"n": 1}`: false, `{"n": "one"}`: false,
	} {
		var value struct{ N int }
		err := llm.DecodeJSON(reply, &value)
		assert.Equal(t, readable, err == nil && value.N == 1, reply)
	}
}
