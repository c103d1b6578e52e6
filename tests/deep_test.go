package tests

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/embed/embedtest"
	"hexis/internal/embed/hub"
	"hexis/memory"
)

// requireCrossEncoder has the model in the cache, so that the brain's first deep recall is a whole one.
func requireCrossEncoder(t *testing.T, pool *pgxpool.Pool) {
	t.Helper()
	embedtest.Fetch(t, hub.Reranker)
	executeAll(t, pool, patientDeepRecall)
}

func TestDeepRecallOnEverySurface(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	u.stack.RequireModel()
	requireCrossEncoder(t, u.pool)
	executeAll(t, u.pool, patientRecall, `SELECT remember('Her sister lives in Porto'), remember('Her sister keeps bees')`)
	const query = "Where does her sister live?"

	var found memory.Result
	u.stack.RunJSON(&found, "recall", "--deep", query)
	assert.Empty(t, found.Warnings)
	require.Len(t, found.Hits, 2)
	assert.Equal(t, "Her sister lives in Porto", found.Hits[0].Content)
	assert.InDelta(t, 0.5, found.Hits[1].Why.Deep, 0.45)

	// With a model that cannot load, the warning shows that the option got through.
	executeAll(t, u.pool, `SELECT set_config('recall.deep_model', '"/no/such/folder"')`)
	mcp := u.attachMCP("scope=default")
	route := func(path, scopeField string) func(deep bool) string {
		return func(deep bool) string {
			return string(ask[json.RawMessage](u, "POST /api/v1/"+path, fmt.Sprintf(`{%q: "default", "query": %q, "deep": %t}`, scopeField, query, deep)))
		}
	}
	tool := func(name string) func(deep bool) string {
		return func(deep bool) string { return mcp.call(name, `{"query": %q, "deep": %t}`, query, deep) }
	}
	for surface, search := range map[string]func(deep bool) string{
		"the CLI": func(deep bool) string {
			result := u.stack.MustRun("recall", fmt.Sprint("--deep=", deep), query)
			return result.Stdout + result.Stderr
		},
		"the recall route": route("recall", "scope"), "the hydrate route": route("hydrate", "scope"),
		"the HTTP tool": route("tools/recall", "session_id"), "MCP's recall": tool("recall"), "MCP's hydrate": tool("hydrate"),
	} {
		assert.NotContains(t, search(false), "not deep", surface)
		degraded := search(true)
		assert.Contains(t, degraded, "recall is not deep", surface)
		assert.Contains(t, degraded, "Porto", surface)
	}
}
