package tests

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	openai "github.com/sashabaranov/go-openai"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
)

const completionsRoute = "POST /v1/chat/completions"

// proxyUser is an OpenAI client whose base URL is Hexis.
type proxyUser struct {
	httpUser

	model  *llmtest.Server
	openai *openai.Client
}

func newProxyUser(t *testing.T) proxyUser {
	t.Helper()
	u, model := newHTTPUser(t), llmtest.New(t)
	model.Configure(u.pool)
	config := openai.DefaultConfig("the-client's-key")
	config.BaseURL, config.HTTPClient = u.url+"/v1", u.client()
	return proxyUser{u, model, openai.NewClientWithConfig(config)}
}

// alternating makes a history of the user's and the assistant's words, in turn.
func alternating(words ...string) (history []openai.ChatCompletionMessage) {
	for i, text := range words {
		history = append(history, openai.ChatCompletionMessage{Role: []string{"user", "assistant"}[i%2], Content: text})
	}
	return history
}

// chat sends a history to a model that answers with reply, and returns the prompt that the model saw.
func (p proxyUser) chat(user, reply string, words ...string) string {
	p.t.Helper()
	p.model.Script(llmtest.Say(reply))
	answer, err := p.openai.CreateChatCompletion(p.t.Context(), openai.ChatCompletionRequest{Model: "any", User: user, Messages: alternating(words...)})
	require.NoError(p.t, err)
	require.Equal(p.t, reply, answer.Choices[0].Message.Content)
	return p.model.LastRequest().Text()
}

// stream returns the pieces of text and the tool calls that arrived before the stream ended or failed.
func (p proxyUser) stream(request openai.ChatCompletionRequest) (pieces []string, calls []openai.ToolCall, err error) {
	stream, err := p.openai.CreateChatCompletionStream(p.t.Context(), request)
	if err != nil {
		return nil, nil, err
	}
	defer stream.Close()
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return pieces, calls, nil
		} else if err != nil {
			return pieces, calls, err
		}
		if delta := chunk.Choices[0].Delta; delta.Content != "" {
			pieces = append(pieces, delta.Content)
		} else {
			calls = append(calls, delta.ToolCalls...)
		}
	}
}

// threads writes a scope's transcript, with a slash between threads.
func (p proxyUser) threads(scope string) string {
	p.t.Helper()
	return p.text(`SELECT string_agg(said, ' / ' ORDER BY began) FROM (
		SELECT min(created_at) AS began, string_agg(content, '|' ORDER BY seq) AS said FROM messages WHERE scope = $1 GROUP BY thread) AS t`, scope)
}

func TestProxyRemembersEachUserApart(t *testing.T) {
	t.Parallel()
	p := newProxyUser(t)
	p.text(`SELECT concat(create_goal('Buy a cat basket'), add_to_working_memory('The cat is at the vet'), remember('My cat is Otto'),
		create_worldview_memory('I am fond of cats'))`)
	assert.Equal(t, "My cat is called Miso", p.chat("ada", "Noted.", "My cat is called Miso"))
	assert.Equal(t, "What is my cat called?", p.chat("bo", "No idea.", "What is my cat called?"))
	prompt := p.chat("ada", "Miso.", "What is my cat called?")
	assert.Contains(t, prompt, "called Miso")
	assert.NotRegexp(t, "basket|vet|Otto|fond|No idea", prompt)
	assert.Equal(t, 1, strings.Count(prompt, "What is my cat called?"), "the question is not its own memory")
	assert.Regexp(t, "(?s)basket.*vet.*Otto", p.chat("", "Otto.", "What is my cat called?"))
	assert.Empty(t, p.model.LastRequest().Header.Get("Authorization"))
	assert.Equal(t, "0", p.text(`SELECT count(*) FROM jobs WHERE kind = 'learn'`))

	const hello = `"messages": [{"role": "user", "content": "Hello"}]}`
	p.text(`SELECT concat(register_channel('telegram'), begin_turn('removed:7', 'removed:7'))`)
	for _, reserved := range []string{"default", "self", "heartbeat", "project:app-1a2b3c4d", "telegram:-100", "removed:7"} {
		p.refused(completionsRoute, `{"user": "`+reserved+`", `+hello, 403, reserved)
	}
	p.refused(completionsRoute, `{"user": "", `+hello, 400, "user is empty")
	p.stack.MustRun("config", "set", "proxy.require_user", "true")
	p.refused(completionsRoute, `{`+hello, 400, "no user")
	assert.Len(t, p.model.Requests(), 4)

	p.stack.MustRun("config", "set", "proxy.learn", "true")
	p.chat("oidc:cy", llmtest.DefaultText, "I live in Lyon") // the learning job may reach the model first
	assert.Equal(t, "1", p.text(`SELECT count(*) FROM jobs WHERE kind = 'learn'`))
}

func TestProxyErasesAReplyWithTheMessageThatItRepeats(t *testing.T) {
	t.Parallel()
	p := newProxyUser(t)
	const told = "My passport number is ZX99817."
	p.chat("ada", "Noted.", told)
	p.chat("ada", "Your passport number is ZX99817.", told, "Noted.", "Which number did I give you?")
	p.text(`SELECT concat(forget(memory_id, true)) FROM messages WHERE seq = 1`)
	assert.Equal(t, "||Which number did I give you?|", p.threads("ada"))
}

func TestProxyStoresEachTurnOnce(t *testing.T) {
	t.Parallel()
	p := newProxyUser(t)
	p.chat("repeats", "OK", "yes")
	p.chat("repeats", "OK", "yes") // a retry
	p.chat("repeats", "OK", "yes", "OK", "yes")
	p.chat("repeats", "OK", "yes", "OK", "yes")
	p.chat("repeats", "Hi", "yes") // the same opening, once that conversation has moved on
	assert.Equal(t, "yes|OK|yes|OK / yes|Hi", p.threads("repeats"))

	p.chat("trims", "b2", "a1", "b1", "a2") // begun elsewhere
	p.chat("trims", "b3", "a2", "b2", "a3")
	p.chat("trims", "B3", "a2", "b2", "a3") // regenerated
	p.chat("trims", "b4", "a3", "B3", "a4")
	assert.Equal(t, "a1|b1|a2|b2|a3|b3|B3|a4|b4", p.threads("trims"))

	p.chat("erases", "Noted", "My PIN is 4711")
	p.text(`SELECT forget(memory_id, true) FROM messages WHERE content = 'My PIN is 4711'`)
	p.chat("erases", "Bye", "My PIN is 4711", "Noted", "Thanks")
	assert.Equal(t, "||Thanks|Bye", p.threads("erases"), "a resent history does not undo an erasure")
}

func TestProxyStreamsAndPassesTheClientsToolsThrough(t *testing.T) {
	t.Parallel()
	p := newProxyUser(t)
	p.tool("store", `{"session_id": "ada", "content": "For the weather, Ada means Oslo"}`)
	request := openai.ChatCompletionRequest{
		Model: "any", User: "ada", ToolChoice: "auto", Stop: []string{"END"}, MaxCompletionTokens: 77,
		Tools: []openai.Tool{{Type: "function", Function: &openai.FunctionDefinition{Name: "weather", Strict: true}}},
		Messages: []openai.ChatCompletionMessage{{Role: "system", Content: "Be brief."}, {Role: "user", MultiContent: []openai.ChatMessagePart{
			{Type: "text", Text: "The weather?"}, {Type: "image_url", ImageURL: &openai.ChatMessageImageURL{URL: "data:image/png;base64,AAAA"}},
		}}},
	}
	p.model.Script(llmtest.CallTool("weather", `{"city": "Oslo"}`), llmtest.Say("It is snowing."))
	_, calls, err := p.stream(request)
	require.NoError(t, err)
	require.Len(t, calls, 1)
	assert.Equal(t, openai.FunctionCall{Name: "weather", Arguments: `{"city": "Oslo"}`}, calls[0].Function)
	sent := p.model.LastRequest()
	assert.Equal(t, "Be brief.", sent.Messages[0].Content)
	assert.Regexp(t, `means Oslo.*The weather\?`, sent.Body)
	assert.Equal(t, []string{"weather"}, sent.Tools)
	for _, field := range []string{`"model":"scripted"`, `"tool_choice":"auto"`, `"stop":["END"]`, `"strict":true`, `"max_tokens":77`, "base64,AAAA"} {
		assert.Contains(t, sent.Body, field)
	}
	assert.NotContains(t, sent.Body, `"ada"`)

	request.Messages = slices.Concat(request.Messages, []openai.ChatCompletionMessage{
		{Role: "assistant", ToolCalls: calls}, {Role: "tool", ToolCallID: calls[0].ID, Content: "snow"},
	})
	pieces, _, err := p.stream(request)
	require.NoError(t, err)
	assert.Equal(t, []string{"It ", "is ", "snowing."}, pieces)
	assert.Equal(t, "The weather?\n[image_url]||snow|It is snowing.", p.threads("ada"))

	p.model.Script(llmtest.Reply{Text: "Half a", Cut: true}, llmtest.Fail(http.StatusBadRequest, "bad tool schema"))
	_, _, err = p.stream(openai.ChatCompletionRequest{Model: "any", User: "bo", Messages: alternating("Hello")})
	require.ErrorContains(t, err, "before it was finished")
	p.refused(completionsRoute, `{"user": "bo", "messages": [{"role": "user", "content": "Hello"}]}`, 400, "bad tool schema")
	assert.Equal(t, "Hello", p.threads("bo"))
}

func TestProxyEmbedsWithNoLanguageModel(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	u.stack.RequireModel()
	u.refused(completionsRoute, `{"messages": [{"role": "user", "content": "Hello"}]}`, 409, "model")
	assert.Equal(t, "0", u.text(`SELECT count(*) FROM messages`))

	long := strings.Repeat("Green tea is steeped briefly. ", 120)
	list := ask[openai.EmbeddingResponse](u, "POST /v1/embeddings", `{"model": "any", "input": ["tea", "`+long+`"]}`)
	assert.Equal(t, string(list.Model), ask[openai.ModelsList](u, "GET /v1/models", "").Models[0].ID)
	for i, text := range []string{"tea", long} {
		assert.Equal(t, "true", u.text(`SELECT $1::real[]::vector <-> (get_embedding(ARRAY[$2]))[1] < 0.01`, list.Data[i].Embedding, text))
	}
	packed := ask[openai.EmbeddingResponseBase64](u, "POST /v1/embeddings", `{"input": "tea", "encoding_format": "base64"}`)
	unpacked, err := packed.ToEmbeddingResponse()
	require.NoError(t, err)
	assert.InDeltaSlice(t, list.Data[0].Embedding, unpacked.Data[0].Embedding, 0.01)
}

func TestProxyKeepsWhatClientsAndCachesDependOn(t *testing.T) {
	t.Parallel()
	p := newProxyUser(t)
	p.tool("store", `{"session_id": "ada", "content": "For the weather, Ada means Oslo"}`)
	const cached = `{"content":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],"role":"system"}`
	const request = `{"safety_identifier": "ada", "stream": %t, "messages": [` + cached + `, {"role": "user", "content": "The weather?"}]}`
	for said, kept := range map[string][]string{
		`{"content":"Half","annotations":[{"type":"url_citation"}]},"finish_reason":"content_filter"`: {`"content_filter"`, `"annotations":[{"type":"url_citation"}]`},
		`{"refusal":"I will not."},"finish_reason":"stop"`:                                            {`"content":null,"refusal":"I will not."`},
		`{"reasoning_content":"Hm","tool_calls":[{"id":"1","type":"custom","custom":{"name":"sh","input":"ls "}}]},"finish_reason":"tool_calls"`: {
			`"reasoning_content":"Hm"`, `"custom":{"input":"ls ","name":"sh"}`, `"type":"custom"`,
		},
	} {
		for _, streamed := range []bool{false, true} {
			p.model.Script(llmtest.Reply{Raw: `{"system_fingerprint":"fp_1","choices":[{"message":` + said + `}],
				"usage":{"prompt_tokens":9,"prompt_tokens_details":{"cached_tokens":4}}}`})
			status, answer, err := p.send(completionsRoute, fmt.Sprintf(request, streamed))
			require.NoError(t, err)
			require.Equal(t, http.StatusOK, status, answer)
			for _, part := range append(kept, `"system_fingerprint":"fp_1"`) {
				assert.Contains(t, answer, part)
			}
			assert.Equal(t, !streamed, strings.Contains(answer, `"cached_tokens":4`))
			assert.Contains(t, p.model.LastRequest().Body, `"messages":[`+cached)
			assert.Regexp(t, `(?s)means Oslo.*The weather\?$`, p.model.LastRequest().Last().Content)
		}
	}
	assert.Equal(t, llmtest.Model, ask[struct{ ID string }](p.httpUser, "GET /v1/models/"+llmtest.Model, "").ID)
	p.refused("GET /v1/models/other", "", http.StatusNotFound, "no model")
}

func TestProxySpeaksTheResponsesAPI(t *testing.T) {
	t.Parallel()
	const route = "POST /v1/responses"
	for _, imitation := range []llmtest.Imitation{llmtest.Gemini, llmtest.DeepSeek} { // each needs something back with a call's result
		u, model := newHTTPUser(t), llmtest.Imitate(t, imitation)
		model.Configure(u.pool)
		u.tool("store", `{"session_id": "ada", "content": "For the weather, Ada means Oslo"}`)
		const request = `{"user": "ada", "instructions": "Be brief.", "tools": [{"type": "function", "name": "weather"}], "stream": %t,
			"input": [{"role": "user", "content": [{"type": "input_text", "text": "The weather?"}]} %s]}`
		model.Script(llmtest.Reply{ToolCalls: []llm.ToolCall{{ID: "c1", Name: "weather", Arguments: "{}"}}}, llmtest.Say("It snows."))
		output := ask[struct{ Output []json.RawMessage }](u, route, fmt.Sprintf(request, false, "")).Output
		require.Len(t, output, 2)
		assert.Regexp(t, "(?s)^Be brief.*means Oslo", model.LastRequest().Text())

		more := fmt.Sprintf(`, %s, %s, {"type": "function_call_output", "call_id": "c1", "output": "snow"}`, output[0], output[1])
		status, events, err := u.send(route, fmt.Sprintf(request, true, more))
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status, events)
		assert.Regexp(t, `(?s)^event: response.created.*"delta":"snows\.".*event: response.completed.*"text":"It snows\."`, events)
		assert.Equal(t, "The weather?||snow|It snows.", proxyUser{httpUser: u}.threads("ada"))

		u.refused(route, `{"input": "Hi", "previous_response_id": "resp_1"}`, http.StatusBadRequest, "whole history")
		u.refused(route, `{"input": "Hi", "tools": [{"type": "web_search"}]}`, http.StatusBadRequest, "only functions")
		u.refused(route, `{"input": 7}`, http.StatusBadRequest, "input")
	}
}
