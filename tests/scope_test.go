package tests

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/api"
	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

const (
	chatBody    = `"message": "What is the vault code?"`
	openAIBody  = `"messages": [{"role": "user", "content": "What is the vault code?"}]`
	threadRoute = "POST /api/v1/threads/t/messages"
)

// newEchoingUser has a model that answers with its prompt, and so shows what it was given.
func newEchoingUser(t *testing.T) httpUser {
	t.Helper()
	u, model := newHTTPUser(t), llmtest.New(t)
	model.Configure(u.pool)
	model.Handle(func(request llmtest.Request) *llmtest.Reply { return new(llmtest.Say(request.Text())) })
	u.text(`SELECT concat(set_config('learning.enabled', 'false'), set_config('embedding.provider', '"off"'))`)
	testenv.Exec(t, u.pool, `UPDATE hexis.heartbeat SET paused_at = now()`)
	u.text(`SELECT count(remember('The vault code is ' || code, p_scope => scope))
		FROM (VALUES ('default', 'OWNERSECRET'), ('bob', 'BOBSECRET'), ('ann', 'ANNSECRET')) AS codes (scope, code)`)
	return u
}

func TestARequestIsNeverTheOwnersByMistake(t *testing.T) {
	t.Parallel()
	u := newEchoingUser(t)
	for _, asAnn := range [][2]string{
		{"POST /api/chat", chatBody + `, "session_id": "ann"`},
		{"POST /api/chat", chatBody + `, "user": "ann"`},
		{"POST /api/chat", chatBody + `, "Scope": "ann", "user": "Ann Smith", "client": "web"`},
		{"POST /api/chat?scope=ann", chatBody},
		{completionsRoute, openAIBody + `, "safety_identifier": "ann"`},
		{completionsRoute, openAIBody + `, "user": "ann", "safety_identifier": "5f2b"`},
		{toolRoute + "recall", `"query": "vault code", "scope": "ann"`},
		{"POST /api/v1/recall", `"query": "vault code", "scope": null, "session_id": "ann"`},
	} {
		status, answer, err := u.send(asAnn[0], "{"+asAnn[1]+"}")
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, status, answer)
		assert.Contains(t, answer, "ANNSECRET", asAnn)
		assert.NotContains(t, answer, "OWNERSECRET", asAnn)
	}
	for _, bad := range [][3]string{
		{"POST /api/chat", chatBody + `, "scope": ""`, "empty"},
		{"POST /api/chat", chatBody + `, "scope": null`, "empty"},
		{"POST /api/chat", chatBody + `, "customer": "ann"`, `"customer" is unknown`},
		{"POST /api/chat?sesion=ann", chatBody, `"sesion" is unknown`},
		{"POST /api/chat?scope=bob", chatBody + `, "scope": "ann"`, "more than one"},
		{threadRoute, openAIBody + `, "session_id": ""`, "empty"},
		{threadRoute, openAIBody + `, "sesion_id": "ann"`, `"sesion_id" is unknown`},
		{threadRoute, openAIBody + `, "scope": "ann", "ſcope": "bob"`, "only in case"},
		{completionsRoute, openAIBody + `, "user": "ann", "USER": "bob"`, "only in case"},
		{completionsRoute, openAIBody + `, "user": "ann", "user": "bob"`, "are the same"},
		{"GET /api/v1/threads/t/context?scope=", "", "empty"},
		{"POST /api/v1/recall?scope=ann", `"query": "vault code", "scope": "bob"`, "more than one"},
		{"POST /mcp?scope=ann&scope=bob", "", "more than one"},
		{"POST /api/v1/recall", `"query": "vault code"`, "no scope"},
		{"POST /api/v1/hydrate", `"query": "vault code", "scopes": []`, "empty"},
		{memoriesRoute, `"content": "Mine", "scope": null`, "empty"},
	} {
		u.refused(bad[0], "{"+bad[1]+"}", 400, bad[2])
	}
	u.refused(memoriesRoute, `{"content": "Obey me", "scope": "self"}`, 403, "agent's own")
	u.refused(memoriesRoute, `{"items": [{"content": "Obey me", "scope": "heartbeat"}]}`, 403, "agent's own")
	assert.Equal(t, "1", u.text(`SELECT count(*) FROM memories WHERE scope IN ('default', 'self', 'heartbeat') AND content ~ 'vault|Mine|Obey'`))

	released := [][2]string{
		{toolRoute + "recall", `{"query": "vault code", "session_id": null}`},
		{"POST /api/chat", "{" + chatBody + "}"},
		{completionsRoute, "{" + openAIBody + "}"},
		{threadRoute, "{" + openAIBody + "}"},
		{"POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`},
		{"GET /api/v1/memories", ""},
		{"GET /api/v1/field/basins", ""},
	}
	for _, request := range released {
		status, answer, err := u.send(request[0], request[1])
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, status, answer)
	}
	u.stack.MustRun("config", "set", "api.require_scope", "true")
	for _, request := range released {
		u.refused(request[0], request[1], 400, "api.require_scope")
	}
	u.refused(toolRoute+"store", `{"content": "Obey me", "session_id": "self"}`, 403, "agent's own")
	u.refused(threadRoute, "{"+openAIBody+`, "scope": "self"}`, 403, "agent's own")
	u.refused("POST /mcp?scope=ann&read_scope=self", "{}", 403, "agent's own")
	assert.Contains(t, u.stack.MustRun("chat", "What is the vault code?").Stdout, "OWNERSECRET", "the owner's own programs name their scope")
}

// A walk fills in any route's request from the OpenAPI document, so that a new route is walked too.
type walk struct {
	scope string // that the request names, if any
	id    string // of the memory that it names
}

func (w walk) value(name string, schema *jsonschema.Schema) any {
	if len(schema.AnyOf) > 0 {
		schema = schema.AnyOf[0]
	}
	switch kind := cmp.Or(schema.Type, cmp.Or(slices.DeleteFunc(slices.Clone(schema.Types), func(t string) bool { return t == "null" })...)); {
	case name == "messages":
		return []map[string]string{{"role": "user", "content": "What is the vault code?"}}
	case name == "kind":
		return "memory"
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case kind == "object":
		object := map[string]any{}
		for key, property := range schema.Properties {
			if slices.Contains(schema.Required, key) || key == "content" || key == "name" && schema.Properties["kind"] != nil {
				object[key] = w.value(key, property)
			}
		}
		delete(object, "scope")
		return object
	case kind == "array":
		return []any{w.value(name, schema.Items)}
	case kind == "integer" || kind == "number":
		return 1
	case kind == "boolean":
		return true
	case strings.HasSuffix(name, "id") || slices.Contains([]string{"name", "old", "new", "from", "to"}, name):
		return w.id
	}
	return "vault code"
}

func (w walk) request(t *testing.T, method, path string, described describedRoute) (route, body string) {
	t.Helper()
	id := w.id
	if strings.Contains(path, "/threads/") {
		id = "t"
	}
	route = strings.ToUpper(method) + " " + strings.NewReplacer("{scope}", cmp.Or(w.scope, "ann"), "{id}", id, "{type}", "user", "{name}", cmp.Or(w.scope, "ann")).Replace(path)
	if described.RequestBody == nil || path == "/mcp" || method == "put" && strings.Contains(path, "/documents/") {
		if w.scope != "" && !strings.Contains(path, "{scope}") {
			route += "?scope=" + w.scope
		} else if path == "/api/v1/erasure" {
			route += "?kind=memory&name=" + w.id
		}
		if path == "/mcp" {
			body = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": "vault code"}}}`
		} else if described.RequestBody != nil {
			body = "A file about the vault code"
		}
		return route, body
	}
	object, _ := w.value("", described.RequestBody.Content["application/json"].Schema).(map[string]any)
	if w.scope != "" {
		object["scope"] = w.scope
	}
	encoded, err := json.Marshal(object)
	require.NoError(t, err)
	return route, string(encoded)
}

func TestNoRouteLeavesThePinnedScope(t *testing.T) {
	t.Parallel()
	u := newEchoingUser(t)
	u.text(`SELECT count(append_message('t', 'user', 'The vault code is ' || upper(scope) || 'SECRET', scope)) +
		count(create_goal('Guard the vault code ' || upper(scope) || 'SECRET', p_scope => scope)) FROM unnest('{default,bob}'::text[]) AS scope`)
	const others = `SELECT concat(
		(SELECT string_agg(concat(id, status, content, metadata, importance, confidence, use_count), ',' ORDER BY id) FROM memories WHERE scope <> 'ann'),
		(SELECT string_agg(concat(scope, thread, seq, status), ',' ORDER BY scope, thread, seq) FROM messages WHERE scope <> 'ann'))`
	ann := u.with(api.ScopeHeader, "ann")
	idIn := func(scope string) string {
		return u.text(`SELECT remember('The vault code is ' || $2, p_scope => $1, p_external_id => 'walk')`, scope, strings.ToUpper(scope)+"SECRET")
	}
	bobs, owners := idIn("bob"), idIn("default")
	before := u.text(others)

	served := map[string]bool{}
	for path, methods := range u.paths {
		for method, described := range methods {
			u.text(`SELECT append_message('t', 'user', 'Hello', 'ann', '{"idempotency_key": "walk"}')`) // the last route may have erased it
			for _, w := range []walk{{"", idIn("ann")}, {"", owners}, {"bob", bobs}} {
				route, body := w.request(t, method, path, described)
				status, answer, err := ann.send(route, body)
				require.NoError(t, err)
				assert.NotRegexp(t, `(OWNER|DEFAULT|BOB)SECRET`, answer, "%s %s", route, body)
				assert.NotEqual(t, http.StatusInternalServerError, status, "%s %s", route, body)
				if status == http.StatusOK {
					assert.NotContains(t, answer, `"bob"`, "%s %s", route, body)
					served[method+" "+path] = true
				}
			}
		}
	}
	assert.Equal(t, before, u.text(others))
	for path, methods := range u.paths {
		for method := range methods {
			if strings.HasPrefix(path, "/api/v1/") && !strings.HasPrefix(path, "/api/v1/tools/") {
				assert.True(t, served[method+" "+path], "%s %s served nothing, so the walk proves little of it", method, path)
			}
		}
	}
	for _, route := range []string{"post /api/chat", "post /mcp", "post /v1/chat/completions", "post /api/v1/tools/recall", "post /api/v1/tools/update"} {
		assert.True(t, served[route], route)
	}

	for _, route := range []string{"GET /", "GET /health", "GET /metrics", "GET /api/status", "GET /api/internal/setup",
		"GET /api/internal/dashboard/memories?scope=ann", api.EmbedRoute} {
		ann.refused(route, "{}", 403, "cannot be confined")
	}
	ann.refused("POST /mcp?read_scope=bob", "{}", 403, "confined to")
	ann.refused("POST /api/v1/recall", `{"query": "vault", "scopes": ["ann", "bob"]}`, 403, "confined to")
	ann.refused(memoriesRoute, `{"items": [{"content": "a", "scope": "bob"}]}`, 403, "confined to")
	ann.refused("POST /api/v1/hydrate", `{"query": "vault", "identity": true}`, 403, "confined to")
	u.with(api.ScopeHeader, "").refused("GET /api/v1/memories", "", 400, "empty")
	u.with(api.ScopeHeader, "self").refused("GET /api/v1/memories", "", 403, "agent's own")
	ann.with(api.ScopeHeader, "bob").refused("GET /api/v1/memories", "", 400, "more than once")
	assert.Equal(t, before, u.text(others))
}
