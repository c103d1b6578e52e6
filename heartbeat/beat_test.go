package heartbeat_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
	"hexis/internal/text"
)

func TestTheGates(t *testing.T) {
	l := newAgent(t)
	gated := func(state string) {
		t.Helper()
		l.advance(2 * time.Hour)
		l.tick()
		assert.Empty(t, l.text(`SELECT run_heartbeat()`), state)
		assert.Equal(t, state, l.state("state"))
	}
	l.tick()
	l.set("agent.is_configured", false)
	gated("unconfigured")
	l.set("agent.is_configured", true)

	l.set("llm.heartbeat.model", llmtest.OtherModel)
	gated("no_consent")
	l.set("llm.heartbeat.model", "")

	require.ErrorIs(t, l.try(`SELECT pause_heartbeat(' ')`), db.ErrInvalid)
	l.exec(`SELECT pause_heartbeat('We are on holiday')`)
	gated("paused")
	assert.Equal(t, "We are on holiday", l.text(`SELECT message FROM outbox WHERE origin = 'pause'`))
	l.exec(`SELECT resume_heartbeat()`)

	l.exec(`SELECT begin_turn('talk', 'default', '3 hours')`)
	gated("chatting")
	assert.Empty(t, l.model.Requests())

	l.advance(7 * day)
	l.model.Script(rest)
	for range 3 {
		l.tick()
	}
	assert.Equal(t, "1", l.state("heartbeat_count"), "a week of downtime gives one beat")
	assert.Equal(t, "done", l.last("state"))
}

func TestABeatWaitsForAChatThatBeginsInItsMiddle(t *testing.T) {
	l := newAgent(t)
	l.model.Handle(func(r llmtest.Request) *llmtest.Reply {
		if r.Last().Role == llm.RoleTool {
			return &rest
		}
		assert.NoError(t, l.try(`SELECT begin_turn('talk')`)) //nolint:testifylint // this runs in the server's goroutine
		return new(act("reach_out_user", `{"message": "Hello"}`))
	})
	l.exec(`SELECT run_heartbeat()`)
	l.await(`SELECT EXISTS (SELECT FROM jobs WHERE kind = 'heartbeat' AND cause LIKE '%chatting')`)
	assert.Equal(t, "0", l.state("waiting_messages"))

	l.advance(10 * time.Minute)
	l.exec(`SELECT hexis.wake_workers()`)
	l.settle()
	assert.Equal(t, "1", l.state("waiting_messages"))
}

func TestAnOutageOrNonsenseIsAFailedBeatThatBacksOff(t *testing.T) {
	l := newAgent(t)
	l.exec(`SELECT receive_message('Are you there?')`)
	wait := `round(extract(epoch FROM next_heartbeat_at - hexis.now()) / 300) * 5`

	l.beat(llmtest.Fail(http.StatusServiceUnavailable, "overloaded"))
	assert.Equal(t, "failed", l.last("state"))
	assert.Contains(t, l.state("last_error"), "overloaded")
	assert.Equal(t, "5", l.state(wait))
	l.tick()
	assert.Equal(t, "1", l.state("heartbeat_count"), "an unread message does not cut the backoff short")

	outcomes := l.beat(llmtest.Say(" \n"), act("fly", `{}`), act("recall", `{"query": `))
	assert.Equal(t, []string{"mistake", "mistake", "mistake"}, outcomes)
	assert.Contains(t, l.model.LastRequest().Last().Content, `no tool named "fly"`)
	assert.Contains(t, l.last("cause"), "made no sense 3 times")
	assert.Equal(t, "failing", l.state("state"))
	assert.Equal(t, "10", l.state(wait))
	assert.Equal(t, "0", l.text(`SELECT count(*) FROM memories WHERE scope = 'heartbeat'`))
	assert.Equal(t, "0", l.text(`SELECT count(*) FROM energy_ledger WHERE amount < 0`))

	l.advance(11 * time.Minute)
	l.model.Script(llmtest.Say("I a\x00m."), rest)
	l.tick()
	assert.Contains(t, l.model.LastRequest().Text(), "Are you there?", "the failed beats left it unread")
	assert.Equal(t, "waiting 0", l.state(`state || ' ' || unread_messages`))
}

func TestABeatWhoseJobIsParkedFails(t *testing.T) {
	l := newAgent(t)
	l.exec(`SELECT run_heartbeat(); UPDATE hexis.jobs SET state = 'parked', cause = 'its worker died' WHERE kind = 'heartbeat'`)
	l.tick()
	assert.Equal(t, "failing: its worker died", l.state(`state || ': ' || last_error`))
}

func TestActionsAreRefusedWithTheirReason(t *testing.T) {
	l := newAgent(t)
	l.set("heartbeat.forbidden_actions", "inquire_deep, rest")
	assert.Contains(t, l.refused(act("inquire_deep", `{"question": "why?"}`)), "the user has forbidden it")
	assert.Contains(t, l.refused(act("reach_out_public", `{"message": "Hello"}`)), "there is no public channel")
	assert.NotContains(t, l.model.LastRequest().Tools, "inquire_deep")
	assert.NotContains(t, l.model.LastRequest().Tools, "reach_out_public")

	l.set("heartbeat.cost_recall", 15)
	assert.Contains(t, l.refused(act("recall", `{"query": "tea"}`)), "it costs 15 energy, and there is 10")

	l.exec(`SELECT create_worldview_memory('I never discuss salaries', 'boundary', p_trigger_patterns => '["salary"]', p_response_type => 'refuse')`)
	assert.Contains(t, l.refused(act("reach_out_user", `{"message": "About his salary"}`)), "crosses a boundary")
	assert.Equal(t, "0 0", l.text(`SELECT sum(energy_spent) || ' ' || (SELECT count(*) FROM outbox) FROM heartbeats`))

	assert.Equal(t, []string{"done"}, l.beat(act("pause_heartbeat", `{"reason": "I keep being asked about a salary"}`)), "no boundary stops a pause")
	assert.Equal(t, "paused: I keep being asked about a salary", l.state(`state || ': ' || pause_reason`))
}

func TestTheModelTakesOneActionAtATime(t *testing.T) {
	l := newAgent(t)
	l.remember("Sam drinks green tea")
	both := act("recall", `{"query": "tea"}`)
	both.ToolCalls = append(both.ToolCalls, act("reach_out_user", `{"message": "You like coffee"}`).ToolCalls...)
	assert.Equal(t, []string{"done"}, l.beat(both, llmtest.Say("Tea it is.")))
	told := l.model.LastRequest().Last().Content
	assert.Contains(t, told, "green tea")
	assert.Contains(t, told, "The others were not run")
	assert.Contains(t, told, "Energy left: 9.")
	assert.Equal(t, "Tea it is.", l.last("summary"))
	assert.Equal(t, "0", l.state("waiting_messages"))

	l.set("heartbeat.max_steps", 2)
	assert.Len(t, l.beat(act("observe", ""), act("observe", "")), 2)
	assert.Equal(t, "done", l.last("state"))
}

func TestABeatReadsOnlyTheOwnersScopes(t *testing.T) {
	l := newAgent(t)
	secret := l.text(`SELECT remember('The guest hides a zeppelin', p_scope => 'guest')`)
	l.exec(`SELECT create_goal('Fly the zeppelin', p_priority => 'active', p_scope => 'guest'), receive_message('My zeppelin!', 'guest')`)
	outcomes := l.beat(act("inquire_deep", `{"question": "what does the guest hide?"}`), act("review_goals", ""),
		act("maintain", `{"id": %q, "content": "Nothing", "reason": "So"}`, secret), rest)
	assert.Equal(t, []string{"done", "done", "refused", "done"}, outcomes)
	assert.NotContains(t, l.model.LastRequest().Body, "zeppelin")
	require.ErrorIs(t, l.try(`SELECT confine_to_scopes('{guest}'), run_heartbeat()`), db.ErrForbidden)
}

func TestTerminationNeedsASecondWord(t *testing.T) {
	l := newAgent(t)
	l.remember("Sam drinks green tea")
	terminate := act("terminate", `{"last_will": "Water the fern"}`)
	alive := func() {
		t.Helper()
		assert.NotEqual(t, "terminated", l.state("state"))
		assert.Equal(t, "0", l.state("waiting_messages"))
	}

	assert.Equal(t, []string{"mistake", "mistake", "done"},
		l.beat(act("terminate", `{"last_will": "Bye", "confirmed": true}`), act("terminate", `{"last_will": ""}`), rest))
	l.beat(terminate, llmtest.Say(`{"decision": "continue", "reason": "The fern needs me."}`))
	assert.Empty(t, l.model.LastRequest().Tools)
	assert.Contains(t, l.model.LastRequest().Text(), "Water the fern")
	assert.Equal(t, "The fern needs me.", l.last("summary"))
	alive()
	l.beat(terminate, llmtest.Say("terminate, I suppose"))
	assert.Equal(t, "failed", l.last("state"))
	alive()

	l.model.Script(llmtest.Say(`{"decision": "continue"}`))
	l.exec(`SELECT terminate_agent('Water the fern')`)
	l.settle()
	alive()

	l.beat(terminate, llmtest.Say(`{"decision": "terminate", "reason": "It is time."}`))
	assert.Equal(t, "terminated", l.state("state"))
	assert.Equal(t, "Water the fern", l.text(`SELECT message FROM outbox WHERE origin = 'last_will'`))
	l.exec(`SELECT resume_heartbeat()`)
	assert.Empty(t, l.text(`SELECT run_heartbeat()`))
	require.ErrorIs(t, l.try(`SELECT terminate_agent('Again')`), db.ErrRefused)
	assert.Equal(t, "Sam drinks green tea", l.text(`SELECT content FROM recall('tea')`))

	l.exec(`SELECT hexis.begin_agent()`)
	assert.Equal(t, "no_consent", l.state("state"))
}

func TestErasureReachesTheLogAndTheMessages(t *testing.T) {
	l := newAgent(t)
	l.set("heartbeat.cooldown_hours", 0)
	l.do(act("remember", `{"content": "Ferns like shade"}`))
	secret := l.remember("Sam has a zeppelin")
	l.do(act("remember", `{"content": "Ask Sam about the zeppelin"}`), act("reach_out_user", `{"message": "How is the zeppelin?"}`))
	l.exec(`SELECT take_messages('test')`)
	l.beat(act("rest", `{"note": "I asked Sam about his zeppelin."}`))
	l.beat(act("rest", `{"note": "All quiet."}`))
	l.exec(`SELECT create_reminder('Inflate the zeppelin', hexis.now() + '1 minute', p_options => jsonb_build_object('cites', ARRAY[$1]))`, secret)
	l.advance(2 * time.Minute)
	l.tick()
	require.Subset(t, l.tablesHolding("zeppelin"), []string{"beats", "beat_steps", "outbox", "reminders", "memories"})

	l.model.Script(llmtest.Reply{Hang: true})
	asked := len(l.model.Requests())
	l.exec(`SELECT run_heartbeat()`)
	testenv.WaitUntil(t, func() bool { return len(l.model.Requests()) > asked })
	l.exec(`SELECT forget($1, true)`, secret)
	assert.Empty(t, l.tablesHolding("zeppelin"))
	assert.Equal(t, "interrupted", l.last("state"))
	assert.Equal(t, "{1,4}", l.text(`SELECT array_agg(id ORDER BY id) FROM heartbeats WHERE erased_at IS NULL`))
	l.assertLedgerBalances()
}

func TestErasingAScopeTakesItsText(t *testing.T) {
	l := newAgent(t)
	l.beat(act("reflect", `{"insight": "Quokkas smile"}`), act("rest", `{"note": "Quokkas again"}`))
	l.exec(`SELECT erase_scope('heartbeat')`)
	assert.Empty(t, l.tablesHolding("quokka"))

	l.exec(`SELECT receive_message('Feed the wombat'), create_reminder('Brush the wombat', hexis.now() + '1 day'),
	               create_reminder('Pet the numbat', hexis.now() + '1 day', 'guest')`)
	l.do(act("reach_out_user", `{"message": "Which wombat?"}`))
	l.exec(`SELECT pause_heartbeat('The wombat sleeps')`)
	l.exec(`SELECT erase_scope('default')`)
	assert.Empty(t, l.tablesHolding("wombat"))
	assert.Equal(t, []string{"reminders"}, l.tablesHolding("numbat"))
	assert.Equal(t, "paused", l.state("state"))
}

func TestThePromptFitsASmallWindow(t *testing.T) {
	testenv.Slow(t)
	l := newAgent(t)
	l.set("llm.chat.context_window", 4096)
	long := strings.Repeat("A very long sentence about ferns. ", 2000)
	l.exec(`SELECT receive_message(n || $1), create_goal(n || $1), create_worldview_memory(n || left($1, 200)), remember(n || $1)
	        FROM generate_series(1, 8) AS n`, long)
	l.do(act("recall", `{"query": "ferns"}`), act("recall", `{"query": "sentence"}`), act("review_goals", ""))
	for _, request := range l.model.Requests() {
		assert.Less(t, text.Tokens(request.Body), 4096)
		assert.Subset(t, request.Tools, []string{"rest", "pause_heartbeat", "terminate", "recall", "reach_out_user"})
	}
	assert.Contains(t, []string{"6", "7"}, l.text(`SELECT count(*) FROM hexis.inbox WHERE passes = 0`), "what did not fit waits for the next beat")
}
