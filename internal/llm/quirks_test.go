package llm_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
)

const boundedSchema = `{"type":"object","required":["z","maxLength"],"additionalProperties":false,` +
	`"properties":{"z":{"type":"array","maxItems":2,"items":{"type":"string","maxLength":9}},"maxLength":{"type":"integer"}}}`

// demanding asks for everything that some model refuses.
func demanding() llm.Request {
	request := hello(false)
	request.MaxTokens, request.Temperature, request.Schema = 8000, new(0.0), json.RawMessage(boundedSchema)
	request.Tools, request.NoThinking, request.OneToolCall = []llm.Tool{{Name: "a"}}, true, true
	return request
}

func refuseWith(server *llmtest.Server, status int, words string, sent ...string) {
	server.Handle(func(request llmtest.Request) *llmtest.Reply {
		for _, part := range sent {
			if strings.Contains(request.Body, part) {
				return new(llmtest.Fail(status, words))
			}
		}
		return nil
	})
}

func TestQuirksAreLearnedFromRefusals(t *testing.T) {
	for words, c := range map[string]struct {
		refused []string
		want    llm.Quirks
		keeps   string
	}{
		"`temperature` is deprecated for this model.": {[]string{`"temperature"`}, llm.Quirks{NoTemperature: true}, `"strict":true`},
		"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.": {
			[]string{`"max_tokens"`}, llm.Quirks{NewMaxTokensField: true}, `"max_completion_tokens":8000`,
		},
		"max_tokens is too large: 8000. This model supports at most 4096 completion tokens": {[]string{"8000"}, llm.Quirks{MaxReplyTokens: 4096}, `"max_tokens":4096`},
		"Invalid schema for response_format 'answer': 'maxLength' is not permitted": {
			[]string{`"maxItems"`}, llm.Quirks{NoSchemaLimits: true}, `"properties":{"z":{"type":"array","items":{"type":"string"}},"maxLength":{`,
		},
		"This response_format type is unavailable now":                 {[]string{"json_schema"}, llm.Quirks{NoSchemaLimits: true, NoSchema: true}, `"temperature":0`},
		"'reasoning_effort' does not support 'none' with this model.":  {[]string{`"none"`}, llm.Quirks{NoEffortNone: true}, `"reasoning_effort":"low"`},
		"Unrecognized request argument supplied: reasoning_effort":     {[]string{"reasoning_effort"}, llm.Quirks{NoEffortNone: true, NoEffortLow: true}, `"parallel_tool_calls":false`},
		"'parallel_tool_calls' is not supported with this model.":      {[]string{"parallel_tool_calls"}, llm.Quirks{NoOneToolCall: true}, `"tools"`},
		"Unsupported parameter: parallel_tool_calls is not supported.": {[]string{"parallel_tool_calls"}, llm.Quirks{NoOneToolCall: true}, `"tools"`},
	} {
		t.Run(words, func(t *testing.T) {
			var learned llm.Quirks
			client, server := scripted(t, llm.Config{Learn: func(lesson llm.Lesson) { learned = lesson.Quirks }})
			refuseWith(server, 400, words, c.refused...)
			_, err := client.Complete(t.Context(), demanding())
			require.NoError(t, err)
			assert.Equal(t, c.want, learned)
			assert.Contains(t, server.LastRequest().Body, c.keeps)

			before := len(server.Requests())
			_, err = newClient(t, llm.Config{BaseURL: server.URL, Quirks: learned}).Complete(t.Context(), demanding())
			require.NoError(t, err)
			assert.Len(t, server.Requests(), before+1, "what is known is not tried again")
		})
	}
}

func TestSomeRefusalsTeachNothing(t *testing.T) {
	proxied := demanding()
	proxied.Verbatim = map[string]json.RawMessage{"seed": json.RawMessage("1")}
	for words, c := range map[string]struct {
		status  int
		refused string
		request llm.Request
		want    error
	}{
		"Bad request": {400, "json_schema", demanding(), nil},
		"You requested up to 8000 tokens, but can only afford 3919.": {402, "8000", demanding(), nil},
		"You requested up to 8000 tokens, but can only afford 12.":   {402, "8000", demanding(), llm.ErrNoCredit},
		"temperature is blamed, and is not the cause":                {400, "Hello", demanding(), llm.ErrRejected},
		"temperature, in a client's own request":                     {400, `"temperature"`, proxied, nil},
	} {
		client, server := scripted(t, llm.Config{Learn: func(llm.Lesson) { t.Error("it learned from", words) }})
		refuseWith(server, c.status, words, c.refused)
		_, err := client.Complete(t.Context(), c.request)
		require.ErrorIs(t, err, c.want, words)
	}
}

func TestOnlyAClosedSchemaIsStrict(t *testing.T) {
	assert.True(t, llm.IsStrict(json.RawMessage(boundedSchema)))
	assert.False(t, llm.IsStrict(json.RawMessage(`{"type":"object"}`)))
	assert.False(t, llm.IsStrict(json.RawMessage(strings.Replace(boundedSchema, `["z",`, `[`, 1))))
	assert.False(t, llm.IsStrict(json.RawMessage(strings.Replace(boundedSchema, `"string"`, `"object"`, 1))))
}

func TestThinkingIsKeptApartHoweverItIsSplit(t *testing.T) {
	for text, want := range map[string][2]string{
		"\n<think>a < b</think>\n\nHi <think>": {"Hi <think>", "a < b"},
		"<think>never done</thi":               {"", "never done</thi"},
		"<b>Hi</b>":                            {"<b>Hi</b>", ""},
		"<thi":                                 {"<thi", ""},
	} {
		for cut := range len(text) {
			piece := func(part string) string {
				quoted, err := json.Marshal(part)
				require.NoError(t, err)
				return `{"choices":[{"delta":{"content":` + string(quoted) + `}}]}`
			}
			client, _ := scripted(t, llm.Config{}, stream(piece(text[:cut]), piece(text[cut:]), stop))
			shown, request := "", hello(false)
			request.OnText = func(text string) error { shown += text; return nil }
			response, err := client.Complete(t.Context(), request)
			require.NoError(t, err)
			assert.Equal(t, want, [2]string{response.Message.Content, response.Thinking}, "%q at %d", text, cut)
			assert.Equal(t, want[0], shown)
		}
	}

	client, _ := scripted(t, llm.Config{}, llmtest.Say("The template opened it.\n</think>\n\nHi"))
	response, err := client.Complete(t.Context(), hello(false))
	require.NoError(t, err)
	assert.Equal(t, "Hi", response.Message.Content)
}

func TestFinishReasons(t *testing.T) {
	for name, c := range map[string]struct {
		replies []llmtest.Reply
		want    [3]bool // truncated, filtered, refused
	}{
		"length":           {[]llmtest.Reply{{Text: "Hi", Finish: "length"}}, [3]bool{true, false, false}},
		"a filter":         {[]llmtest.Reply{{Text: "Hi", Finish: "content_filter: RECITATION"}}, [3]bool{false, true, false}},
		"a refusal":        {[]llmtest.Reply{stream(`{"choices":[{"delta":{"refusal":"Hi"}}]}`, stop)}, [3]bool{false, false, true}},
		"a malformed call": {[]llmtest.Reply{{Finish: "function_call_filter: MALFORMED_FUNCTION_CALL"}, llmtest.Say("Hi")}, [3]bool{}},
	} {
		client, _ := scripted(t, llm.Config{Retries: 1}, c.replies...)
		response, err := client.Complete(t.Context(), hello(true))
		require.NoError(t, err, name)
		assert.Equal(t, "Hi", response.Message.Content, name)
		assert.Equal(t, c.want, [3]bool{response.Truncated, response.Filtered, response.Refused}, name)
		assert.Equal(t, c.want == [3]bool{}, response.Whole(), name)
	}
}

func TestGeminisWaitIsReadFromTheBody(t *testing.T) {
	client, _ := scripted(t, llm.Config{Retries: 2}, llmtest.Reply{Status: 429, Raw: `[{"error": {"code": 429, "message": "Quota exceeded",
		"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37.5s"}]}}]`})
	_, err := client.Complete(t.Context(), hello(false))
	var failure *llm.Error
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, 37500*time.Millisecond, failure.RetryAfter)
}
