package tests

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
)

func TestDashboardErasesSourcesOnlyWhenToldTo(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	for body, want := range map[string]struct{ status, left int }{
		`"with_sources": "false"`: {400, 2}, `"with_sources": false`: {200, 1}, `"expect": ""`: {200, 1}, `"with_sources": true`: {200, 0},
	} {
		id, err := db.Value[string](t.Context(), u.pool, `SELECT remember('Sam keeps bees', p_scope => $1,
			p_options => jsonb_build_object('derived_from', ARRAY[remember('The hive swarmed', 'episodic', $1)]))::text`, body)
		require.NoError(t, err)
		status, answer, err := u.send("POST /api/internal/dashboard/erasure", `{"kind": "memory", "name": "`+id+`", `+body+`}`)
		require.NoError(t, err)
		left, err := db.Value[int](t.Context(), u.pool, `SELECT count(*) FROM memories WHERE scope = $1`, body)
		require.NoError(t, err)
		assert.Equal(t, []int{want.status, want.left}, []int{status, left}, "%s: %s", body, answer)
	}
}

func TestDashboardRoutesTakeWhatThePagesSend(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	id, err := db.Value[string](t.Context(), u.pool, `SELECT create_goal('Keep bees')::text FROM append_message('a', 'user', 'Hi')`)
	require.NoError(t, err)
	reminder := u.text(`SELECT create_reminder('Call Ana', now() + '1 day') FROM hexis.post_message('reminder', 'Drink water', p_scope => 'kei')`)
	for _, call := range []struct{ route, body, want string }{
		{"GET brains", "", u.stack.Brain}, {"GET overview?scope=default", "", "census"}, {"GET topic?scope=none", "", "null"},
		{"GET memories?scope=default&type=goal&forgotten=false&as_of=2999-01-01T23:59:59.999Z", "", "Keep bees"},
		{"GET turns?scope=default&thread=a&before=9", "", "Hi"}, {"GET heartbeat?beats=x", "", "invalid"}, {"GET heartbeat?beats=-1", "", "out of range"},
		{"POST search", `{"scope": "default", "type": "", "as_of": "2999-01", "query": "bees"}`, "Keep bees"},
		{"POST memories", `{"content": "x"}`, "scope is empty"}, {"POST memories/nonsense/forget", `{}`, "invalid"},
		{"POST goals/" + id + "/priority", `{"priority": "completed"}`, "null"}, {"POST heartbeat/pause", `{}`, "reason"},
		{"POST heartbeat/pause", `{"reason": "Away"}`, "null"}, {"POST scopes/check", `{"scope": ""}`, "invalid"},
		{"GET memories?scope=default&since=2030-01-02&until=2030-01-01", "", "later than"}, {"GET name?scope=default&name=Ana", "", "not_found"},
		{"POST timeline", `{"scope": "none", "query": "bees"}`, `"memories":[]`}, {"GET passages?scope=default&name=a&limit=1", "", "not_found"},
		{"POST erasure/preview", `{"kind": "memory", "name": "` + id + `", "scope": "kei"}`, "not_found"},
		{"POST memories/" + id + "/change", `{"content": "x", "version": 2}`, "version_conflict"},
		{"POST heartbeat/run", `{}`, "refused"}, {"POST heartbeat/resume", `{}`, "true"}, {"GET heartbeat?goals=1&finished=true", "", "completed"},
		{"POST reminders", `{"scope": "kei", "content": "Stretch", "at": "18:00", "weekdays": ["fri"]}`, "on Fri"},
		{"POST reminders", `{"scope": "kei", "content": "Stretch"}`, "needs a time"}, {"GET reminders?scope=kei", "", "Stretch"},
		{"POST reminders/" + reminder + "/cancel", `{"scope": "kei"}`, "not_found"}, {"POST reminders/" + reminder + "/cancel", `{"scope": "default"}`, "Call Ana"},
		{"GET waiting?scope=kei", "", "Drink water"}, {"GET waiting?scope=default", "", "[]"}, {"GET formats", "", "xlsx"},
		{"POST memories/" + id + "/forget", `{}`, "null"}, {"GET memories/" + id, "", "archived"},
	} {
		_, answer, err := u.send(strings.Replace(call.route, " ", " /api/internal/dashboard/", 1), call.body)
		require.NoError(t, err)
		assert.Contains(t, answer, call.want, call.route)
	}
}
