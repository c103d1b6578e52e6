package llm_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
	"hexis/internal/llm/messages"
	"hexis/internal/llm/responses"
)

func init() {
	llm.Register(llm.MessagesAPI, messages.Speak)
	llm.Register(llm.ResponsesAPI, responses.Speak)
}

var withSDKs = map[llm.API]llmtest.Imitation{llm.MessagesAPI: llmtest.Anthropic, llm.ResponsesAPI: llmtest.OpenAIAlwaysThinking}

func clientOf(t *testing.T, imitation llmtest.Imitation, url string) *llm.Client {
	return newClient(t, llm.Config{
		Provider: imitation.Provider, BaseURL: url, Model: llmtest.Model, Workspace: llmtest.Workspace,
		Quirks: llm.Quirks{NeedsResponses: imitation.Provider == llm.OpenAI},
	})
}

func TestThinkingGoesBackWithinItsTurnAlone(t *testing.T) {
	for api, signed := range map[llm.API]string{llm.MessagesAPI: `"signature"`, llm.ResponsesAPI: `"encrypted_content":`} {
		server := llmtest.Imitate(t, withSDKs[api])
		client := clientOf(t, withSDKs[api], server.URL)
		server.Script(llmtest.Reply{Text: "Looking.", ToolCalls: []llm.ToolCall{{Name: "a", Arguments: `{"x":1}`}}})
		request := hello(true)
		request.Tools = []llm.Tool{{Name: "a"}}
		response, err := client.Complete(t.Context(), request)
		require.NoError(t, err, api)
		assert.Equal(t, [2]string{"Looking.", llmtest.Thought}, [2]string{response.Message.Content, response.Thinking})
		assert.Equal(t, llm.Usage{InputTokens: llmtest.InputTokens, OutputTokens: llmtest.OutputTokens, CachedTokens: llmtest.CachedTokens}, response.Usage)
		require.Len(t, response.Message.ToolCalls, 1)
		assert.JSONEq(t, `{"x":1}`, response.Message.ToolCalls[0].Arguments)

		request.Messages = append(request.Messages, response.Message, llm.Message{Role: llm.RoleTool, ToolCallID: response.Message.ToolCalls[0].ID})
		_, err = client.Complete(t.Context(), request)
		require.NoError(t, err, api)
		assert.Contains(t, server.LastRequest().Body, signed)
		assert.Empty(t, server.Refusals())

		request.Messages[0].Content = "Hello, as compaction has reworded it"
		_, err = client.Complete(t.Context(), request)
		require.NoError(t, err, api)

		request.Messages = append(request.Messages, llm.Message{Role: llm.RoleAssistant, Content: "Done."}, llm.Message{Role: llm.RoleUser, Content: "Thanks"})
		refused := len(server.Refusals())
		_, err = client.Complete(t.Context(), request)
		require.NoError(t, err, api)
		assert.NotContains(t, server.LastRequest().Body, signed)
		assert.Len(t, server.Refusals(), refused)
		assert.Equal(t, api, server.LastRequest().API)
	}
}

func TestAnthropicTakesAnyHistoryAndCachesIt(t *testing.T) {
	server := llmtest.Imitate(t, llmtest.Anthropic)
	request := demanding()
	request.Messages = []llm.Message{
		{Role: llm.RoleSystem, Content: "Stable"}, {Role: llm.RoleSystem, Content: "Changing"},
		{Role: llm.RoleAssistant, ToolCalls: []llm.ToolCall{
			{ID: "functions.a:0", Name: "a", Arguments: "{broken", Provider: llm.OpenRouter, Reasoning: json.RawMessage(`[{"type": "thinking"}]`)}, {ID: "b", Name: "a"},
		}},
		{Role: llm.RoleTool, ToolCallID: "functions.a:0"}, {Role: llm.RoleSystem, Content: "A note"}, {Role: llm.RoleTool, ToolCallID: "b"},
		{Role: llm.RoleAssistant, Content: " "}, {Role: llm.RoleAssistant, Content: "Earlier"}, {Role: llm.RoleUser, Content: "Now"},
	}
	_, err := clientOf(t, llmtest.Anthropic, server.URL).Complete(t.Context(), request)
	require.NoError(t, err)
	assert.Len(t, server.Refusals(), 2, "only the temperature, and turning its thinking off")
	body := server.LastRequest().Body
	for _, cached := range []string{"Stable", "Earlier", "Now"} {
		assert.Contains(t, body, `"text":"`+cached+`","cache_control"`)
	}
	for _, part := range []string{`"effort":"low"`, `"disable_parallel_tool_use":true`, `"properties":{"z":{"type":"array","items":{"type":"string"}},"maxLength"`} {
		assert.Contains(t, body, part)
	}
}

func TestHowAnSDKsStreamEnds(t *testing.T) {
	half := []llm.ToolCall{{Name: "forget", Arguments: `{"id`}}
	failing := func(event string) llmtest.Reply { return llmtest.Reply{Raw: "event: error\ndata: " + event + "\n\n"} }
	for _, c := range []struct {
		api                 llm.API
		reply               llmtest.Reply
		truncated, filtered bool
		want                error
	}{
		{llm.MessagesAPI, llmtest.Reply{Finish: "max_tokens", ToolCalls: half}, true, false, nil},
		{llm.MessagesAPI, llmtest.Reply{Finish: "refusal"}, false, true, nil},
		{llm.MessagesAPI, llmtest.Reply{Cut: true, ToolCalls: half}, false, false, llm.ErrCutStream},
		{llm.MessagesAPI, failing(`{"type":"error","error":{"type":"rate_limit_error","message":"` + key + `"}}`), false, false, llm.ErrRateLimit},
		{llm.MessagesAPI, llmtest.Fail(529, "Overloaded"), false, false, llm.ErrUnavailable},
		{llm.MessagesAPI, llmtest.Reply{Raw: "<html>"}, false, false, llm.ErrCutStream},
		{llm.ResponsesAPI, llmtest.Reply{Finish: "max_output_tokens", ToolCalls: half}, true, false, nil},
		{llm.ResponsesAPI, llmtest.Reply{Finish: "content_filter"}, false, true, nil},
		{llm.ResponsesAPI, llmtest.Reply{Cut: true, ToolCalls: half}, false, false, llm.ErrCutStream},
		{llm.ResponsesAPI, failing(`{"type":"error","error":{"code":"context_length_exceeded","message":"` + key + `"}}`), false, false, llm.ErrContextOverflow},
		{llm.ResponsesAPI, failing(`{"type":"response.failed","response":{"status":"failed","error":{"code":"server_error","message":"No"}}}`), false, false, llm.ErrUnavailable},
		{llm.ResponsesAPI, llmtest.Fail(401, key), false, false, llm.ErrBadKey},
	} {
		server := llmtest.Imitate(t, withSDKs[c.api])
		server.Script(c.reply)
		response, err := clientOf(t, withSDKs[c.api], server.URL).Complete(t.Context(), hello(false))
		require.ErrorIs(t, err, c.want, "%+v", c)
		assert.Equal(t, [2]bool{c.truncated, c.filtered}, [2]bool{response.Truncated, response.Filtered}, "%+v", c)
		assert.Empty(t, response.Message.ToolCalls, "%+v", c)
		assert.Len(t, server.Requests(), 1, "the SDK makes no retry of its own")
		if err != nil {
			assert.NotContains(t, err.Error(), "sk-test")
		}
	}
}

func TestAnSDKSendsOnlyTheGivenKeyAndOnlyToItsOrigin(t *testing.T) {
	bystander := llmtest.New(t)
	for name := range strings.FieldsSeq("ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN OPENAI_API_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID") {
		t.Setenv(name, "from-the-environment")
	}
	t.Setenv("ANTHROPIC_BASE_URL", bystander.URL)
	t.Setenv("OPENAI_BASE_URL", bystander.URL)
	for api, route := range map[llm.API]string{llm.MessagesAPI: "/messages", llm.ResponsesAPI: "/responses"} {
		server := llmtest.Imitate(t, withSDKs[api])
		front := httptest.NewServer(http.RedirectHandler(server.URL+route, http.StatusTemporaryRedirect))
		t.Cleanup(front.Close)
		for url, keys := range map[string]int{server.URL: 1, front.URL + "/v1": 0} {
			_, err := clientOf(t, withSDKs[api], url).Complete(t.Context(), hello(false))
			require.NoError(t, err, api)
			var header strings.Builder
			require.NoError(t, server.LastRequest().Header.Write(&header))
			assert.Equal(t, keys, strings.Count(header.String(), key), header.String())
			assert.NotContains(t, header.String(), "from-the-environment")
		}
	}
}

func TestAGatewayWithNoResponsesAPIIsAskedForNoThinking(t *testing.T) {
	var learned llm.Quirks
	client, server := scripted(t, llm.Config{Learn: func(lesson llm.Lesson) { learned = lesson.Quirks }})
	server.Handle(func(request llmtest.Request) *llmtest.Reply {
		if strings.Contains(request.Body, `"reasoning_effort":"none"`) {
			return nil
		}
		return new(llmtest.Fail(400, "Function tools with reasoning_effort are not supported. Use /v1/responses or set reasoning_effort to 'none'."))
	})
	request := hello(true)
	request.Tools = []llm.Tool{{Name: "a"}}
	_, err := client.Complete(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, llm.Quirks{ToolsNeedNoEffort: true}, learned)
}

func TestAGatewayWithNoMessagesAPIIsCalledThroughTheChatAPI(t *testing.T) {
	var learned llm.Quirks
	client, _ := scripted(t, llm.Config{Provider: llm.Anthropic, Learn: func(lesson llm.Lesson) { learned = lesson.Quirks }})
	_, err := client.Complete(t.Context(), hello(true))
	require.NoError(t, err)
	assert.Equal(t, llm.Quirks{NoMessagesAPI: true}, learned)
}

func TestOllamasWindowIsWatched(t *testing.T) {
	server, window := llmtest.Imitate(t, llmtest.Ollama), 0
	client := newClient(t, llm.Config{Provider: llm.Ollama, BaseURL: server.URL, Model: llmtest.Model, Learn: func(lesson llm.Lesson) { window = lesson.Window }})
	request := llm.Request{Messages: []llm.Message{{Role: llm.RoleUser, Content: strings.Repeat("word ", 3000)}}}
	_, err := client.Complete(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, [2]string{"0.6", "0.95"}, [2]string{sent(t, server)["temperature"], sent(t, server)["top_p"]})

	server.Reload(2048)
	for range 2 { // the first call loads the model, and the second is not made
		response, err := client.Complete(t.Context(), request)
		require.ErrorIs(t, err, llm.ErrContextOverflow)
		assert.Empty(t, response.Message.Content)
		assert.Equal(t, 2048, window)
		assert.Len(t, server.Requests(), 2)
	}
}
