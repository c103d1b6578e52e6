package tests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/internal/llm/llmtest"
)

const searchKey = "search-key-0123456789"

// searchEngines imitates all three on one address.
func searchEngines(t *testing.T) string {
	mux := http.NewServeMux()
	answer := func(w http.ResponseWriter, allowed bool, shape, query string) {
		if !allowed {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, shape, "<strong>"+query+"</strong> at 70&#176;")
	}
	mux.HandleFunc("GET /search", func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		answer(w, r.FormValue("format") == "json", `{"results": [{"title": "Tea", "url": "https://tea.test", "content": %q}]}`, r.FormValue("q"))
	})
	mux.HandleFunc("GET /html-only/search", func(w http.ResponseWriter, _ *http.Request) { answer(w, false, "", "") })
	mux.HandleFunc("GET /res/v1/web/search", func(w http.ResponseWriter, r *http.Request) {
		answer(w, r.Header.Get("X-Subscription-Token") == searchKey,
			`{"type": "search", "web": {"results": [{"title": "Tea", "url": "https://tea.test", "description": %q}]}}`, r.FormValue("q"))
	})
	mux.HandleFunc("POST /search", func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Query string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&asked))
		answer(w, r.Header.Get("Authorization") == "Bearer "+searchKey, `{"results": [{"title": "Tea", "url": "https://tea.test", "content": %q}]}`, asked.Query)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestWebSearchAsksTheEngineThatTheOwnerChose(t *testing.T) {
	c, url := newChatUser(t), searchEngines(t)
	const found = `{"results":[{"title":"Tea","url":"https://tea.test","snippet":"sencha & water at 70°"}]}`
	search := func(args ...string) string {
		return c.results(append([]string{"chat"}, args...), llmtest.CallTool("web_search", `{"query": "sencha & water"}`))[0]
	}
	assert.Contains(t, search(), "there is no tool named")
	assert.Contains(t, c.Stack.Run("tools", "enable", "web_search").Stderr, "brave, searxng, tavily")
	assert.Contains(t, c.Stack.Run("tools", "enable", "web_search", "--engine", "searxng").Stderr, "--url")

	c.MustRun("tools", "enable", "web_search", "--engine", "searxng", "--url", url+"/html-only")
	assert.Contains(t, search(), "search.formats")
	assert.Contains(t, c.MustRun("tools", "enable", "web_search", "--url", url).Stdout, "web_search asks searxng at "+url)
	assert.JSONEq(t, found, search())
	assert.Contains(t, search("--scope", "guest"), "there is no tool named")

	for engine, name := range map[string]string{"brave": "BRAVE_API_KEY", "tavily": "TAVILY_API_KEY"} {
		c.WithInput(searchKey).MustRun("key", "set", name, "http://127.0.0.1:1")
		assert.Contains(t, c.MustRun("tools", "enable", "web_search", "--engine", engine, "--url", url).Stderr, "hexis key set "+name+" "+url)
		assert.Regexp(t, "^Error: .*"+name, search(), "a key for another origin is not sent")
		c.WithInput(searchKey).MustRun("key", "set", name, url)
		assert.JSONEq(t, found, search())
		c.MustRun("key", "remove", name, "--yes")
	}
}
