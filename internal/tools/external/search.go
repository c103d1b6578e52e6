package external

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"hexis/db"
	"hexis/internal/home/secrets"
	"hexis/internal/text"
	"hexis/internal/tools"
	"hexis/internal/transport"
	"hexis/internal/version"
)

const (
	maxSearchResults = 8
	maxSnippetTokens = 120
	maxQueryBytes    = 400
)

// Search is the service that web_search asks.
type Search struct {
	Engine string `json:"engine"`
	URL    string `json:"url"`
}

// Engine is a kind of search service.
type Engine struct {
	URL     string // its maker's own; empty for one that users host
	KeyName string // empty if it takes no key

	path, keyHeader string // with no keyHeader, the key is a bearer token
	posts           bool
}

// Engines are the kinds, by name.
var Engines = map[string]Engine{
	"searxng": {path: "/search?format=json&q="},
	"brave":   {URL: "https://api.search.brave.com", KeyName: "BRAVE_API_KEY", path: "/res/v1/web/search?q=", keyHeader: "X-Subscription-Token"},
	"tavily":  {URL: "https://api.tavily.com", KeyName: "TAVILY_API_KEY", path: "/search", posts: true},
}

type searchInput struct {
	Query string `json:"query"`
}

type searchResult struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Snippet string `json:"snippet"`
}

type searchOutput struct {
	Results []searchResult `json:"results"`
}

// listedPage is a result as the engines write it.
type listedPage struct{ Title, URL, Content, Description string }

func (s Search) tool(keys *secrets.Store) *tools.Tool {
	spec := tools.Spec{Name: WebSearch, Toolset: toolset, ReadOnly: true, Slow: true, Description: "Search the web. Gives titles, addresses and snippets."}
	return tools.New(spec, func(ctx context.Context, call *tools.Call, in searchInput) (out searchOutput, err error) {
		pages, key, err := s.ask(ctx, keys, strings.TrimSpace(in.Query))
		plain := func(marked string) string {
			return text.Clip(db.Storable(key.Redact(html.UnescapeString(highlight.ReplaceAllString(marked, "")))), maxSnippetTokens)
		}
		results := []searchResult{}
		for _, page := range pages[:min(len(pages), maxSearchResults)] {
			results = append(results, searchResult{plain(page.Title), db.Storable(key.Redact(page.URL)), plain(cmp.Or(page.Content, page.Description))})
		}
		out.Results, _ = tools.Fit(results, call.Room())
		return out, err
	})
}

var highlight = regexp.MustCompile(`</?(strong|b|em)>`)

// ask needs no guard against private addresses: the owner chose this one, and the model supplies only the query.
func (s Search) ask(ctx context.Context, keys *secrets.Store, query string) ([]listedPage, secrets.Key, error) {
	engine, known := Engines[s.Engine]
	if !known {
		return nil, secrets.Key{}, failed("no search engine has been chosen; the user can run `hexis tools enable web_search --engine NAME`")
	}
	if query == "" || len(query) > maxQueryBytes {
		return nil, secrets.Key{}, db.Invalid("Give a few words.", "the query is %d bytes long, and may be from 1 to %d", len(query), maxQueryBytes)
	}
	key, err := keys.Key(engine.KeyName, s.URL)
	if err != nil {
		return nil, key, failed("%v", err)
	}
	body, err := engine.send(ctx, s.URL, key, query)
	if err != nil {
		return nil, key, failed("the search failed: %s", key.Redact(err.Error()))
	}
	var answer struct {
		Type    string // Brave leaves out web if it has found nothing
		Results []listedPage
		Web     struct{ Results []listedPage }
	}
	if json.Unmarshal(body, &answer) != nil || answer.Results == nil && answer.Web.Results == nil && answer.Type == "" {
		return nil, key, failed("%s did not answer as %s does", s.URL, s.Engine)
	}
	return append(answer.Results, answer.Web.Results...), key, nil
}

func (e Engine) send(ctx context.Context, base string, key secrets.Key, query string) ([]byte, error) {
	method, address, question := http.MethodGet, base+e.path+url.QueryEscape(query), []byte(nil)
	if e.posts {
		var err error
		if question, err = json.Marshal(searchInput{query}); err != nil {
			return nil, err
		}
		method, address = http.MethodPost, base+e.path
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {"hexis/" + version.Number}}
	client := &http.Client{Transport: key.Transport(transport.Outside), CheckRedirect: transport.NoRedirects, Timeout: fetchTimeout}
	if e.keyHeader != "" {
		client.Transport = key.HeaderTransport(e.keyHeader, transport.Outside)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		return io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
	case status == http.StatusForbidden && e.KeyName == "":
		return nil, errors.New("SearXNG refuses to answer in JSON; add json to search.formats in its settings.yml")
	case e.KeyName != "" && (status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusUnprocessableEntity):
		return nil, errors.New(response.Status + "; the user can replace the key with `hexis key set " + e.KeyName + " " + base + "`")
	}
	return nil, errors.New(base + " answered " + response.Status)
}
