package heartbeat_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/llm/llmtest"
)

// wakes lets time pass, and reports whether the next tick called the model.
func (l agentFixture) wakes(after time.Duration) bool {
	l.Helper()
	before := len(l.model.Requests())
	l.advance(after)
	l.tick()
	return len(l.model.Requests()) > before
}

func (l agentFixture) restAlways() {
	l.model.Handle(func(llmtest.Request) *llmtest.Reply { return &rest })
}

func TestABeatWithNothingNewCallsNoModel(t *testing.T) {
	const later = 61 * time.Minute
	l := newAgent(t)
	l.restAlways()
	l.set("heartbeat.quiet_from", 8)
	l.exec(`UPDATE hexis.drives SET rise_per_hour = 0`)
	l.tick()
	require.True(t, l.wakes(later), "the first beat")
	assert.False(t, l.wakes(7*day))

	for _, news := range []string{
		`SELECT remember('Sam keeps bees')`,
		`SELECT end_turn('talk', 'default', begin_turn('talk'))`,
		`UPDATE hexis.drives SET level = 0.9 WHERE name = 'curiosity'`,
		`SELECT create_reminder('Look at the bees', hexis.now() + '1 minute', p_options => '{"task": true}')`,
		`SELECT create_goal('Buy a hive', p_priority => 'queued', p_due_at => hexis.now() + '5 days')`,
	} {
		l.exec(news)
		assert.True(t, l.wakes(later), news)
		assert.False(t, l.wakes(later), news)
	}
	l.exec(`SELECT remember('The guest keeps wasps', p_scope => 'guest')`)
	assert.False(t, l.wakes(2*day))
	assert.True(t, l.wakes(2*day), "the goal is due within a day")
	assert.True(t, l.wakes(day), "it is overdue")
	assert.False(t, l.wakes(2*day))

	l.exec(`SELECT create_goal('Read about bees', p_priority => 'active')`)
	assert.True(t, l.wakes(later))
	assert.False(t, l.wakes(later))
	assert.True(t, l.wakes(day), "an active goal is taken up daily")
	l.set("heartbeat.idle_hours", 0)
	assert.True(t, l.wakes(later))
}

func TestANightsBeatCannotReachOutAndIsFollowedByOneInTheMorning(t *testing.T) {
	l := newAgent(t)
	l.restAlways()
	l.advance(15 * time.Hour)
	l.beat()
	assert.NotContains(t, l.model.LastRequest().Tools, "reach_out_user")
	assert.Contains(t, l.model.LastRequest().Text(), "quiet hours until 08:00")
	assert.False(t, l.wakes(2*time.Hour))
	assert.True(t, l.wakes(4*time.Hour))
	assert.Contains(t, l.model.LastRequest().Tools, "reach_out_user")
}

func TestTheBriefingTellsWhatIsNewInOrder(t *testing.T) {
	l := newAgent(t)
	l.exec(`SELECT append_message('talk', 'user', 'I bought a hive', p_options => '{"speaker": "Sam"}'), append_message('talk', 'assistant', 'Noted.'),
	               remember('Permission is hereby granted', p_metadata => '{"cite": "LICENSE"}')`)
	l.advance(time.Hour)
	l.remember("The bees have come")
	l.do()
	briefing := l.model.LastRequest().Last().Content
	assert.Regexp(t, `oldest first\n.*2026-03-02 12:\d\d, Sam\] I bought a hive\n.*2026-03-02 13:.*The bees have come\n`, briefing)
	assert.NotContains(t, briefing, "Noted.")
	assert.NotContains(t, briefing, "Permission")
}

func TestANoteStaysUntilItIsAnswered(t *testing.T) {
	l := newAgent(t)
	l.exec(`SELECT receive_message('Please draft three questions')`)
	l.do()
	assert.False(t, l.wakes(5*time.Minute), "a note that was passed over does not hurry the next beat")
	for range 2 {
		l.model.Script(rest)
		assert.True(t, l.wakes(61*time.Minute))
	}
	assert.False(t, l.wakes(61*time.Minute), "nor does it cause calls for ever")
	assert.Equal(t, "1", l.state("unread_messages"))

	l.beat(llmtest.Reply{Text: "One: why", Finish: "length"}, rest)
	assert.Equal(t, "0", l.state("waiting_messages"), "half an answer is not sent")

	assert.Equal(t, []string{"done"}, l.beat(llmtest.Say("Why us? Why now? Why you?"), llmtest.Say("That is all.")))
	last := l.model.LastRequest()
	assert.Contains(t, last.Text(), "still unanswered] Please draft")
	assert.Equal(t, "Why us? Why now? Why you?", last.Messages[2].Content)
	assert.Contains(t, last.Last().Content, "sent as your answer")
	assert.Equal(t, "reply: Why us? Why now? Why you?", l.text(`SELECT origin || ': ' || message FROM outbox`))
	assert.Equal(t, "0", l.state("unread_messages"))
}

func TestPlainWordsKeepToBoundaries(t *testing.T) {
	l := newAgent(t)
	l.exec(`SELECT create_worldview_memory('I never discuss salaries', 'boundary', p_trigger_patterns => '["salary"]', p_response_type => 'refuse'),
	               receive_message('What does Ana earn?')`)
	assert.Contains(t, l.refused(llmtest.Say("Her salary is high.")), "crosses a boundary")
	assert.Equal(t, "0 1", l.state(`waiting_messages || ' ' || unread_messages`))
}

func TestABeatThatIsAskedForDoesNotWaitForChat(t *testing.T) {
	l := newAgent(t)
	l.restAlways()
	l.exec(`SELECT run_heartbeat(), begin_turn('talk', 'default', '3 hours')`)
	l.await(`SELECT EXISTS (SELECT FROM jobs WHERE kind = 'heartbeat' AND cause LIKE '%chatting')`)
	for _, beats := range []string{"1", "2"} {
		l.exec(`SELECT run_heartbeat_now()`)
		l.settle()
		assert.Equal(t, beats, l.text(`SELECT count(*) FROM heartbeats WHERE state = 'done'`))
	}
}

func TestABeatSetsReminders(t *testing.T) {
	l := newAgent(t)
	fact := l.remember("Sam's zeppelin needs its inspection")
	for arguments, why := range map[string]string{
		`"at": "tomorrow", "task": true`: "only the user", `"at": "tomorrow", "every": "day"`: "only the user",
		`"at": "23:00"`: "quiet hours", `"in_minutes": 1`: "4 hours from now",
	} {
		assert.Contains(t, l.refused(act("set_reminder", `{"text": "Hello", %s}`, arguments)), why)
	}
	l.do(act("recall", `{"query": "zeppelin"}`), act("set_reminder", `{"text": "The zeppelin inspection", "at": "tomorrow"}`))
	assert.Contains(t, l.last("steps"), "set a reminder for Tue 2026-03-03 09:00")
	assert.Contains(t, l.refused(act("cancel_reminder", `{"id": %q}`, l.text(`SELECT id FROM reminders`))), "only the user")
	l.exec(`SELECT forget($1, true)`, fact)
	assert.Empty(t, l.tablesHolding("zeppelin"))

	l.exec(`SELECT receive_message('Remind me on Fridays at six to call Ana')`)
	l.do(act("set_reminder", `{"text": "Call Ana", "at": "18:00", "weekdays": ["fri"]}`))
	assert.Equal(t, "Fri 2026-03-06 18:00", l.text(`SELECT hexis.local_time(next_at) FROM reminders`))
	l.do(act("cancel_reminder", `{"id": %q}`, l.text(`SELECT left(id::text, 8) FROM reminders`)))
	assert.Equal(t, "0", l.text(`SELECT count(*) FROM reminders`))
}

func TestTimesInWords(t *testing.T) {
	l := newAgent(t)
	l.set("user.time_zone", "Europe/Berlin") // where it is Monday, 13:00
	for words, want := range map[string]string{
		"18:00": "Mon 2026-03-02 18:00", "9am": "Tue 2026-03-03 09:00", "at 12:30 AM": "Tue 2026-03-03 00:30", "tomorrow at noon": "Tue 2026-03-03 12:00",
		"Monday 6pm": "Mon 2026-03-02 18:00", "monday": "Mon 2026-03-09 09:00", "next Friday": "Fri 2026-03-06 09:00", "in two weeks": "Mon 2026-03-16 09:00",
		"1 March": "Mon 2027-03-01 09:00", "April 5, 7:15pm": "Sun 2026-04-05 19:15", "2027-03-01": "Mon 2027-03-01 09:00",
		"2027-03-01T00:00": "Mon 2027-03-01 00:00", "2027-03-01 6pm": "Mon 2027-03-01 18:00",
		"9am tomorrow": "Tue 2026-03-03 09:00", "at 6:30 pm on Friday": "Fri 2026-03-06 18:30", "6:30 pm": "Mon 2026-03-02 18:30", "thu 9:00": "Thu 2026-03-05 09:00",
		"this afternoon": "Mon 2026-03-02 15:00", "Sat morning": "Sat 2026-03-07 09:00", "tomorrow evening at 8": "Tue 2026-03-03 20:00",
		"tonight at 9:30": "Mon 2026-03-02 21:30", "tonight 22:00": "Mon 2026-03-02 22:00", "tonight": "Mon 2026-03-02 20:00",
		"in half an hour": "Mon 2026-03-02 13:30", "in 5 min": "Mon 2026-03-02 13:05", "in 2h": "Mon 2026-03-02 15:00",
	} {
		assert.Equal(t, want, l.text(`SELECT hexis.local_time(hexis.coming_time($1, 'default'))`, words), words)
	}
	assert.Equal(t, "90", l.text(`SELECT round(extract(epoch FROM hexis.coming_time('in 90 minutes', 'default') - hexis.now()) / 60)`))
	assert.Equal(t, "Fri 2026-03-06 23:59", l.text(`SELECT hexis.local_time(hexis.coming_time('next friday', 'default', true))`))
	for _, words := range []string{" ", "soon", "not friday", "yesterday", "25:00", "13pm", "friday 9:75", "31 February", "someday", "friday at 6", "tomorrow morning 9pm"} {
		assert.ErrorIs(t, l.try(`SELECT hexis.coming_time($1, 'default')`, words), db.ErrInvalid, words)
	}
}
