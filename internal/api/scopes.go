package api

import (
	"cmp"
	"net/http"

	"hexis/db"
	"hexis/memory"
)

// handleScopes adds the routes that list scopes, and read one's profile.
func (s *Server) handleScopes() {
	publishCall(s, "GET /api/v1/scopes", Doc{Summary: "List the scopes that hold memories, by name", Access: SelfChecked, Query: map[string]string{
		"limit":  "From 1 to 1000. Without it and a cursor, all are listed",
		"cursor": "The next_cursor of the page before",
	}, TakesAnyQuery: true}, listScopes)
	publishCall(s, "GET /api/v1/scopes/{scope}/profile", Doc{
		Summary: "What lasts about a scope's user, most important first", Access: Scoped,
		Description: "Write a slash in a scope as %2F.",
		Query:       map[string]string{"token_budget": "From 1 to 1000000; the setting profile.max_tokens by default"},
	}, s.readProfile)
}

type scopeList struct {
	Scopes     []memory.Scope `json:"scopes"`
	NextCursor *string        `json:"next_cursor" jsonschema:"Null on the last page"`
}

func listScopes(r *http.Request, brain db.Querier) (list scopeList, err error) {
	client, cursor := memory.New(brain), r.URL.Query().Get("cursor")
	limit, err := queryCount(r, "limit", mostInPage, 0)
	if err != nil {
		return list, err
	}
	if pinned := PinnedScope(r); pinned != "" {
		list.Scopes, err = client.Confine([]string{pinned}).Scopes(r.Context())
		return list, err
	}
	if limit == 0 && cursor == "" { // as in release 0.1.0
		list.Scopes, err = client.Scopes(r.Context())
		return list, err
	}
	after, err := queryCursor(r)
	if err != nil {
		return list, err
	}
	limit = cmp.Or(limit, mostInPage)
	if list.Scopes, err = client.ScopesAfter(r.Context(), after, limit+1); len(list.Scopes) > limit {
		list.Scopes = list.Scopes[:limit]
		list.NextCursor = cursorAfter(list.Scopes[limit-1].Scope)
	}
	return list, err
}

type scopeProfile struct {
	Scope   string                `json:"scope"`
	Profile []memory.ProfileEntry `json:"profile"`
}

func (s *Server) readProfile(r *http.Request, brain db.Querier) (scopeProfile, error) {
	budget, err := queryCount(r, "token_budget", 1_000_000, 0)
	if err != nil {
		return scopeProfile{}, err
	}
	profile, err := s.Client(r, brain).Profile(r.Context(), ScopeOf(r), budget)
	return scopeProfile{ScopeOf(r), profile}, err
}
