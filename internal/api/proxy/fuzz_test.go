package proxy

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"hexis/db"
)

func FuzzRequests(f *testing.F) {
	f.Add(`{"user": "ann", "max_tokens": 5, "messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
		{"role": "assistant", "content": null, "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{}"}}]}, {"role": "tool", "tool_call_id": "1"}]}`)
	f.Add(`{"messages": [{"role": "system"}], "messages": [null], "Messages": [{"role": "developer"}]}`)
	f.Add(`{"messages": [], "MESSAGES": [{"role": "system"}]}`)
	f.Add(`{"input": ["one", "two"], "encoding_format": "base64"}`)
	f.Add(`{"input": [{"type": "reasoning", "encrypted_content": "hexis:W251bGxd"}, {"type": "function_call"}, null,
		{"role": "user", "content": [null, {"type": "input_image"}, {"type": "input_file"}]}], "tools": [{"type": "function"}], "tool_choice": {}}`)
	f.Fuzz(func(t *testing.T, body string) {
		var embedding embeddingRequest
		if json.Unmarshal([]byte(body), &embedding) == nil {
			texts, err := embedding.texts()
			require.Equal(t, err == nil, len(texts) > 0)
		}
		if _, err := readResponsesRequest(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))); err != nil {
			require.ErrorIs(t, err, db.ErrInvalid)
		}
		request, err := readChatRequest(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
		if err != nil {
			require.ErrorIs(t, err, db.ErrInvalid)
			return
		}
		forwarded := request.forwarded("What is remembered")
		if request.question() != "" {
			require.Contains(t, string(forwarded.Verbatim["messages"]), "What is remembered")
		}
		require.NotContains(t, forwarded.Verbatim, "user")
	})
}
