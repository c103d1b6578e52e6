package llm_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
)

// serve answers one path, if the key is in the given header.
func serve(t *testing.T, path, keyHeader, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path || !strings.HasSuffix(r.Header.Get(keyHeader), key) {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestModelsAreTheChatModelsNewestFirst(t *testing.T) {
	url := serve(t, "/models", "Authorization", `{"data": [
		{"id": "models/old", "created": 1}, {"id": "models/text-embedding-004"}, {"id": "models/new", "created": 2}]}`)
	names, err := newClient(t, llm.Config{Provider: llm.Gemini, BaseURL: url}).Models(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"new", "old"}, names)
}

func TestTraits(t *testing.T) {
	for _, c := range []struct {
		provider, base, path, keyHeader, body string
		want                                  llm.Traits
	}{
		{llm.Ollama, "/v1", "/api/ps", "Authorization", `{"models": [{"name": "x", "context_length": 1}, {"name": "m:latest", "context_length": 4096}]}`, llm.Traits{Window: 4096, IsOllama: true}},
		{llm.Custom, "/v1", "/props", "Authorization", `{"default_generation_settings": {"n_ctx": 2048}, "chat_template_caps": {"supports_tools": false}}`, llm.Traits{Window: 2048, NoTools: true}},
		{llm.Custom, "/v1", "/v1/models", "Authorization", `{"data": [{"id": "m", "max_model_len": 8192}]}`, llm.Traits{Window: 8192}},
		{llm.Anthropic, "/v1", "/v1/models", "X-Api-Key", `{"data": [{"id": "m", "max_input_tokens": 200000}]}`, llm.Traits{Window: 200000}},
		{llm.Gemini, "/v1beta/openai", "/v1beta/models/m", "X-Goog-Api-Key", `{"inputTokenLimit": 1048576}`, llm.Traits{Window: 1048576}},
		{llm.OpenAI, "/v1", "/v1/models", "Authorization", `{"data": [{"id": "m"}]}`, llm.Traits{}},
	} {
		client := newClient(t, llm.Config{Provider: c.provider, Model: "m", BaseURL: serve(t, c.path, c.keyHeader, c.body) + c.base})
		assert.Equal(t, c.want, client.Traits(t.Context()), c.body)
	}
}

func TestLocalhostLeadsToTheHostGateway(t *testing.T) {
	server := llmtest.New(t)
	// The port is held on a second loopback address too, by a listener that refuses everything.
	address := strings.Replace(server.URL, "127.0.0.1", "127.0.0.2", 1)
	listener, err := net.Listen("tcp", strings.Split(address, "/")[2])
	if err != nil {
		t.Skip("there is no second loopback address:", err)
	}
	container := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.NotFoundHandler()}}
	container.Start()
	defer container.Close()

	t.Setenv("HEXIS_HOST_GATEWAY", "127.0.0.1")
	_, err = newClient(t, llm.Config{BaseURL: address}).Complete(t.Context(), hello(false))
	require.NoError(t, err)
	assert.Equal(t, "Bearer "+key, server.LastRequest().Header.Get("Authorization"))
}
