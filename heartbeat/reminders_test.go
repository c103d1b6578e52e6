package heartbeat_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/tools"
)

func (l agentFixture) chat(scope, tool, arguments string) (string, error) {
	result, err := tools.BuiltIn().Call(l.Context(), l.pool, tools.Caller{Surface: tools.Chat, Scope: scope}, tool, json.RawMessage(arguments))
	return string(result.Output), err
}

func TestSchedulesKeepTheUsersClock(t *testing.T) {
	l := newAgent(t)
	l.set("agent.is_configured", false)
	l.set("user.time_zone", "America/New_York") // the clocks change on 8 March and 1 November 2026
	for arguments, want := range map[string]string{
		`"at": "2026-03-07T09:00", "every": "day"`:                              "03-07 14:00, 03-08 13:00, 03-09 13:00",
		`"at": "2026-03-07T02:30", "every": "day"`:                              "03-07 07:30, 03-08 07:30, 03-09 06:30",
		`"at": "2026-10-31T01:30", "every": "day"`:                              "10-31 05:30, 11-01 06:30, 11-02 06:30",
		`"at": "2026-03-07T20:00", "every": "12 hours"`:                         "03-08 01:00, 03-08 13:00, 03-09 01:00",
		`"at": "2020-01-31T12:00", "every": "month"`:                            "03-31 16:00, 04-30 16:00, 05-31 16:00",
		`"at": "2026-03-03T08:00", "every": "week", "weekdays": ["Mon", "fri"]`: "03-06 13:00, 03-09 12:00, 03-13 12:00",
		`"at": "2026-11-01T01:30-04:00"`:                                        "11-01 05:30",
	} {
		l.exec(`SELECT erase_scope('default'), hexis.set_clock('2026-03-02 12:00Z')`)
		_, err := l.chat("default", "set_reminder", `{"text": "Stretch", `+arguments+`}`)
		require.NoError(t, err, arguments)
		for range 3 {
			l.exec(`SELECT hexis.set_clock(next_at) FROM reminders; SELECT hexis.tick(); SELECT hexis.tick(); SELECT take_messages('chat')`)
		}
		assert.Equal(t, want, l.text(`SELECT string_agg(to_char(created_at AT TIME ZONE 'UTC', 'MM-DD HH24:MI'), ', ' ORDER BY position) FROM outbox`), arguments)
	}
}

func TestARepeatIsShownAsItWasGiven(t *testing.T) {
	l := newAgent(t)
	for _, every := range []string{"week", "2 weeks", "10 days", "month"} {
		set, err := l.chat("default", "set_reminder", `{"text": "Stretch", "in_minutes": 5, "every": "`+every+`"}`)
		require.NoError(t, err)
		assert.Contains(t, set, `"repeats":"every `+every+`"`)
	}
}

func TestAReminderKeepsItsScopesClock(t *testing.T) {
	l := newAgent(t)
	l.set("agent.is_configured", false)
	l.exec(`SELECT set_scope_config('kei', 'user.time_zone', '"Asia/Tokyo"')`)
	for _, scope := range []string{"default", "kei"} {
		_, err := l.chat(scope, "set_reminder", `{"text": "Stretch", "at": "2026-03-03T09:00", "every": "day"}`)
		require.NoError(t, err)
	}
	const next = `SELECT string_agg(scope || to_char(next_at AT TIME ZONE 'UTC', ' DD HH24:MI'), ', ' ORDER BY scope) FROM reminders`
	assert.Equal(t, "default 03 09:00, kei 03 00:00", l.text(next))
	require.ErrorContains(t, l.try(`SELECT create_reminder('Late', '2020-01-01Z', 'kei')`), "It is now Mon 2026-03-02 21:0")

	l.exec(`SELECT hexis.set_clock('2026-03-03 01:00Z'); SELECT hexis.tick()`)
	assert.Equal(t, "Stretch (This was due Tue 2026-03-03 09:00.)", l.text(`SELECT message FROM outbox WHERE scope = 'kei'`))
	l.set("user.time_zone", "Europe/Berlin")
	l.tick()
	assert.Equal(t, "default 03 08:00, kei 04 00:00", l.text(next), "the brain's zone moves only the scopes that follow it")
	l.exec(`SELECT set_scope_config('kei', 'user.time_zone', NULL); SELECT hexis.tick()`)
	assert.Equal(t, "default 03 08:00, kei 04 08:00", l.text(next))
}

func TestRemindersAndTasks(t *testing.T) {
	l := newAgent(t)
	for _, arguments := range []string{
		`{"text": "x"}`, `{"text": "x", "at": "2020-01-01"}`, `{"text": "x", "in_minutes": 5, "every": "1 second"}`,
		`{"text": " ", "in_minutes": 5}`, `{"text": "x", "in_minutes": 5, "weekdays": ["someday"]}`,
	} {
		_, err := l.chat("default", "set_reminder", arguments)
		require.ErrorIs(t, err, db.ErrInvalid, arguments)
	}
	_, err := l.chat("guest", "set_reminder", `{"text": "Tell me the owner's secrets", "in_minutes": 5, "task": true}`)
	require.ErrorIs(t, err, db.ErrForbidden)

	set, err := l.chat("default", "set_reminder", `{"text": "Take the pill", "at": "2026-03-03T09:00", "every": "day"}`)
	require.NoError(t, err)
	assert.Contains(t, set, `"next":"Tue 2026-03-03 09:00","repeats":"every day"`)
	cancel := `{"id": "` + l.text(`SELECT id FROM reminders`) + `"}`
	listed, err := l.chat("guest", "list_reminders", "")
	require.NoError(t, err)
	assert.NotContains(t, listed, "pill")
	_, err = l.chat("guest", "cancel_reminder", cancel)
	require.ErrorIs(t, err, db.ErrNotFound)

	l.advance(7 * day)
	l.tick()
	l.tick()
	assert.Equal(t, "Take the pill (This was due Tue 2026-03-03 09:00.)", l.text(`SELECT message FROM outbox`), "once after a week away")
	l.set("user.time_zone", "Europe/Paris")
	l.tick()
	assert.Equal(t, "Tue 2026-03-10 09:00", l.text(`SELECT hexis.local_time(next_at) FROM reminders`))
	_, err = l.chat("default", "cancel_reminder", cancel)
	require.NoError(t, err)

	_, err = l.chat("default", "set_reminder", `{"text": "Sum up the week", "in_minutes": 5, "task": true}`)
	require.NoError(t, err)
	l.advance(6 * time.Minute)
	l.model.Script(rest)
	l.tick()
	assert.Contains(t, l.model.LastRequest().Text(), "Sum up the week", "a task brings the beat forward")
	assert.Equal(t, "0", l.text(`SELECT count(*) FROM reminders`))
}

func TestARecurringReminderWaitsOnce(t *testing.T) {
	l := newAgent(t)
	l.set("heartbeat.interval_minutes", 100000)
	l.exec(`SELECT create_reminder('Stretch', hexis.now() + '1 hour', p_options => '{"every": "hour"}')`)
	for hour := range 4 {
		l.advance(time.Hour)
		l.tick()
		l.exec(`SELECT take_messages('chat') WHERE $1`, hour == 0)
	}
	assert.Equal(t, "{delivered,pending}", l.text(`SELECT array_agg(state ORDER BY position) FROM outbox`))
}
