//go:build ui

package ui

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"

	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

func TestHeartbeatAndIdentity(t *testing.T) {
	u := newUser(t)
	u.open("identity")
	u.see(".empty", "No agent lives here yet")
	for _, page := range []string{"Overview", "Heartbeat"} {
		u.click(".tabs a", page)
		u.see("main:has(.columns) h1", page)
		assert.NotContains(t, u.see("main", "There is no agent yet").MustText(), "Mood")
	}
	model := u.withModel()
	u.sql(`SELECT concat(create_worldview_memory($1, 'boundary'),
		hexis.post_message('outreach', $1))`, markup)

	u.open("heartbeat")
	u.see(".mail .unread", markup)
	u.click(".mail button", "Mark as read")
	u.expect(`!document.querySelector(".unread")`)
	assert.Equal(t, "dashboard", u.sql(`SELECT delivered_via FROM outbox`))

	u.write(`input[aria-label="Give it a goal"]`, "Learn the tides")
	u.press(input.Enter)
	u.choose(".goals select", "Active")
	u.see(".goals .active", "Learn the tides")

	model.Script(llmtest.CallTool("review_goals", `{}`), llmtest.CallTool("rest", `{}`))
	u.click("button", "Beat now")
	u.see(".beat.good .steps", "review goals")
	u.click("button", "Pause")
	u.write("dialog input", "Away for the weekend")
	u.press(input.Enter)
	u.see(".notice q", "Away for the weekend")
	u.sql(`SELECT concat(hexis.post_message('outreach', 'Which tide?'), hexis.post_message('answer', 'For the phone', p_channel => 'telegram'))`)
	u.see(".mail .unread", "Which tide?")
	u.write(`input[aria-label^="Reply"]`, "Mind the spring tide")
	u.press(input.Enter)
	u.see(".mail li", "Not answered yet")
	u.lose(".unread")
	assert.Equal(t, "For the phone", u.sql(`SELECT message FROM outbox WHERE state = 'pending'`), "a channel's reply is left for it to deliver")
	assert.Equal(t, "Mind the spring tide", u.sql(`SELECT content FROM inbox`))

	u.click(".tabs a", "Identity")
	u.see(".beliefs", markup)
	u.see(".beliefs .note", u.sql(`SELECT hexis.enforcement(m) FROM hexis.memories AS m WHERE hexis.is_boundary(m)`))
	u.see(".consent", "Consented")
	assert.Equal(t, "false", u.eval(markupParsed))
	u.click(".tabs a", "Overview")
	u.see(".card:has(.bars)", "Heartbeat")
	u.lose(".heading .button")
}

func TestAPauseHangsUpOnTheModel(t *testing.T) {
	u := newUser(t)
	model := u.withModel()
	model.Script(llmtest.Reply{Hang: true}, llmtest.CallTool("pause_heartbeat", `{"reason": "I need to think"}`))
	u.open("heartbeat")
	u.click("button", "Beat now")
	testenv.WaitUntil(t, func() bool { return len(model.Requests()) > 0 })
	u.MustRun("heartbeat", "pause", "It is stuck")
	u.see(".notice q", "It is stuck")
	u.see(".beat", "Interrupted")

	u.click("button", "Resume")
	u.click("button", "Beat now") // it could not begin while the first call held the job
	u.see(".notice q", "I need to think")
}

func TestABeatThatIsAskedForDoesNotWaitForAChat(t *testing.T) {
	u := newUser(t)
	u.withModel().Script(llmtest.Say("Hello."), llmtest.CallTool("rest", `{}`))
	u.open("chat")
	u.say("Hi")
	u.see(".turn:has(.grounds)", "Hello.")
	u.click(".tabs a", "Heartbeat")
	u.see(".notice", "waits while you are chatting")
	u.click("button", "Beat now")
	u.see(".beat.good", "Beat 1")
}

func TestEveryBeatAndGoalCanBeReached(t *testing.T) {
	u := newUser(t)
	u.sql(`SELECT count(create_goal('Goal ' || n || '.'))::text FROM generate_series(1, 35) AS n`)
	for range 20 {
		u.sql(`SELECT hexis.end_beat(hexis.open_beat('deciding'), 'interrupted', 'a test')::text`)
	}
	u.open("heartbeat")
	u.click("button", "Show earlier beats")
	u.count(".beat", 20)
	u.click("button", "Show more goals")
	u.count(".goals li", 35)
	u.sql(`SELECT hexis.end_beat(hexis.open_beat('deciding'), 'interrupted', 'a test')::text`)
	u.count(".beat", 21)

	u.choose(".goals li:last-child select", "Done")
	u.count(".goals li", 34)
	u.choose("#which-goals", "Finished goals")
	u.see(".goals .completed", "Goal 1.")
}

func TestReminders(t *testing.T) {
	u := newUser(t)
	u.openIn("kei", "reminders")
	u.click("button", "New reminder")
	u.write("dialog [name=content]", "Stretch "+markup)
	u.write("dialog [name=at]", "whenever")
	u.choose("dialog select", "Every weekday")
	u.click("dialog button", "Set")
	u.see("dialog .notice", "whenever")
	u.write("dialog [name=at]", "tomorrow 9am")
	u.press(input.Enter)
	u.see(".to-come", "Stretch "+markup)
	assert.Equal(t, "kei: every day on Mon, Tue, Wed, Thu, Fri", u.sql(`SELECT scope || ': ' || repeats FROM reminders`))
	u.click(".to-come button", "Cancel")
	u.see(".empty", "None to come")

	const goOff = `SELECT concat(hexis.post_message('reminder', $1, p_scope => 'kei'))`
	u.sql(goOff, "Drink water")
	u.click(".gone-off button", "Mark as read")
	u.lose(".gone-off")
	u.click(".tabs a", "Chat")
	u.sql(goOff, "Call Ana")
	u.see(".arrival", "Call Ana")
	u.count(".arrival", 1)
}
