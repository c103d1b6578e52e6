package llm

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzReply requires that whatever a provider sends, whole or as a stream, is refused or gives a message that can be stored.
func FuzzReply(f *testing.F) {
	const stop = "\n" + `{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"total_tokens":3}}`
	for _, seed := range []string{
		`{"choices":[{"delta":{"content":"Hi\u0000\ud800"}}]}` + stop,
		`{"choices":[{"message":{"tool_calls":[null,{"id":"a","function":{"name":"f","arguments":{"a":"\u0000"}}}]},"finish_reason":"length"}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"f","arguments":"{\"a\""}},{"index":0,"function":{"arguments":":1}"}}],` +
			`"reasoning_details":[{"type":"t","text":"a"},{"type":"t","text":"b","signature":"s"},null,{"data":"d"}]}}]}` + stop,
		`{"choices":[{"delta":{"content":"<thi","reasoning_content":"\u0000"}}]}` + "\n" + `{"choices":[{"delta":{"content":"nk>a</think>b","refusal":"c"}}]}` + stop,
		`[{"error":{"message":"no","code":429}}]`,
	} {
		f.Add(seed)
	}
	client := New(Config{})
	f.Fuzz(func(t *testing.T, chunks string) {
		whole, streamed := client.newReply(Request{}, func() {}), client.newReply(Request{}, func() {})
		events := io.NopCloser(strings.NewReader("data: " + strings.ReplaceAll(chunks, "\n", "\n\ndata: ")))
		for read, err := range map[*Reply]error{
			whole: whole.addWhole([]byte(chunks)), streamed: client.readStream(&http.Response{Body: events}, streamed),
		} {
			response := read.response(err == nil)
			require.GreaterOrEqual(t, min(response.Usage.InputTokens, response.Usage.OutputTokens), 0)
			all := response.Message.Content + response.Thinking
			for _, call := range response.Message.ToolCalls {
				require.NotEmpty(t, call.ID)
				require.True(t, json.Valid(call.Raw) && (call.Reasoning == nil || json.Valid(call.Reasoning)), "%s %s", call.Raw, call.Reasoning)
				all += call.ID + call.Name + call.Arguments + string(call.Raw) + string(call.Reasoning)
			}
			require.True(t, utf8.ValidString(all) && !strings.Contains(all, "\x00"), "%q", all)
		}
	})
}
