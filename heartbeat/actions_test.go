package heartbeat_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
	"hexis/internal/tools"
)

func TestEachActionDoesItsWorkAtItsPrice(t *testing.T) {
	testenv.Slow(t)
	l := newAgent(t)
	l.exec(`SELECT register_channel('square', '{"public": true, "public_address": "#news"}')`)
	porto, lisbon := l.remember("Sam lives in Porto"), l.remember("Sam lives in Lisbon")
	tram := l.remember("Sam rides tram 28")
	trip := l.text(`SELECT create_goal('Plan a trip')`)

	for _, step := range []struct {
		action     llmtest.Reply
		cost, told string
		effect     string
	}{
		{act("observe", ""), "0", "It is now Mon 2026-03-02", `true`},
		{act("review_goals", ""), "0", "Plan a trip", `true`},
		{act("remember", `{"content": "Ferns like shade"}`), "0", "id", `source ->> 'kind' = 'heartbeat' FROM hexis.memories WHERE content LIKE 'Ferns%'`},
		{act("recall", `{"query": "tram"}`), "1", "tram 28", `true`},
		{act("connect", `{"from": %q, "relation": "CONTRADICTS", "to": %q}`, porto, lisbon), "1", "CONTRADICTS", `count(*) = 1 FROM find_contradictions()`},
		{act("resolve_contradiction", `{"keep": %q, "other": %q, "reason": "He moved"}`, lisbon, porto), "3", "Memories that disagree",
			`array_agg(content) = '{Sam lives in Lisbon}' FROM recall('lives')`},
		{act("reprioritize", `{"id": %q, "priority": "active"}`, trip[:8]), "1", `"id":"` + trip[:8] + `"`, `count(*) = 1 FROM active_goals`},
		{act("brainstorm_goals", `{"goals": [{"title": "Book a hotel", "parent": %q}, {"title": "Pack"}]}`, trip), "3", "ids",
			`count(*) = 3 AND count(parent_id) = 1 FROM goals`},
		{act("reflect", `{"insight": "I plan too much"}`), "2", "id", `scope = 'heartbeat' FROM memories WHERE content = 'I plan too much'`},
		{act("synthesize", `{"content": "Sam commutes in Lisbon", "sources": [%q, %q]}`, lisbon, tram), "3", "I plan too much",
			`count(*) = 2 FROM memory_edges JOIN memories AS m ON m.id = from_id WHERE content LIKE 'Sam commutes%' AND memory_edges.type = 'DERIVED_FROM'`},
		{act("maintain", `{"id": %q, "content": "Sam rides tram 15", "reason": "A slip"}`, tram), "2", "id", `count(*) = 1 FROM memories WHERE content = 'Sam rides tram 15'`},
		{act("inquire_shallow", `{"question": "which tram?"}`), "4", "tram 15", `true`},
		{act("inquire_deep", `{"question": "do I plan too much?"}`), "6", "past_beats", `true`},
		{act("reach_out_user", `{"message": "Hello", "intent": "greeting"}`), "5", "queued", `kind = 'user' AND intent = 'greeting' FROM outbox`},
		{act("reach_out_public", `{"message": "Hello, all"}`), "7", "queued", `channel = 'square' AND address = '#news' FROM outbox WHERE kind = 'public'`},
	} {
		name := step.action.ToolCalls[0].Name
		l.do(step.action)
		assert.Equal(t, step.cost, l.last("energy_spent"), name)
		assert.Contains(t, l.model.LastRequest().Text(), step.told, name)
		assert.Equal(t, "true", l.text(`SELECT `+step.effect), name)
		assert.NotContains(t, l.last("steps"), "used "+name, "it has a story of its own")
		l.advance(30 * time.Minute)
	}
	l.assertLedgerBalances()
}

func TestAnInquiryPaysForTheUsersTools(t *testing.T) {
	l := newAgent(t)
	look := act("weather", `{"city": "Porto"}`)
	l.do(look, act("inquire_shallow", `{"question": "Will it rain?"}`), look, look, look, look, look)
	assert.Contains(t, l.model.LastRequest().Text(), "Rain in Porto")
	assert.Equal(t, "{2,4,0,0,0,0,2,0}", l.text(`SELECT array_agg(cost ORDER BY number) FROM heartbeat_steps`))
}

func TestDrivesAndMoodFollowEventsIntoThePrompt(t *testing.T) {
	l := newAgent(t)
	goal := l.text(`SELECT create_goal('Fix the gate', p_priority => 'active', p_due_at => hexis.now() + '1 day')`)
	l.do()
	l.advance(3 * day)
	l.do(act("inquire_deep", `{"question": "gates"}`), act("reprioritize", `{"id": %q, "priority": "completed"}`, goal))
	assert.Regexp(t, `(?s)Mood: calm.*curiosity 1\.0.*OVERDUE`, l.model.LastRequest().Text())
	l.do()
	assert.Regexp(t, `(?s)Mood: content.*curiosity 0\.4`, l.model.LastRequest().Text())
	assert.Equal(t, "0.40", l.state(`drives -> 'competence'`))
	l.advance(3 * day)
	assert.Equal(t, "calm", l.state("mood"))
}

func TestTheBriefingBringsNewAndRelatedMemories(t *testing.T) {
	l := newAgent(t)
	l.remember("The garden gate has a rusty hinge")
	l.do()
	assert.Regexp(t, `## New since your last beat, oldest first\n.*rusty hinge`, l.model.LastRequest().Text())
	l.exec(`SELECT create_goal('Oil the garden gate', p_priority => 'active')`)
	l.do()
	assert.Regexp(t, `## Memories that bear on this\n.*rusty hinge`, l.model.LastRequest().Text())
	assert.NotContains(t, l.model.LastRequest().Text(), "New since")
}

func TestActiveGoalsAreCapped(t *testing.T) {
	l := newAgent(t)
	l.set("goals.max_active", 1)
	l.exec(`SELECT create_goal('One', p_priority => 'active'), create_goal('Theirs', p_priority => 'active', p_scope => 'guest')`)
	require.ErrorIs(t, l.try(`SELECT create_goal('Two', p_priority => 'active')`), db.ErrRefused)
	assert.Contains(t, l.refused(act("reprioritize", `{"id": %q, "priority": "active"}`, l.text(`SELECT create_goal('Two')`))), "goals.max_active")
}

func TestACoreBeliefChangesOnlyAfterRepeatedReflection(t *testing.T) {
	testenv.Slow(t)
	l := newAgent(t)
	belief := l.text(`SELECT create_worldview_memory('Bluntness is kind', 'value', p_stability => 0.9)`)
	change := act("maintain", `{"id": %q, "content": "Honesty is kind, gently put", "reason": "It hurt Sam"}`, belief)
	weigh := func(evidence string) llmtest.Reply {
		return act("reflect", `{"insight": "It stung", "belief": %q, "evidence": [%q]}`, belief, evidence)
	}
	assert.Contains(t, l.refused(change), "this has had 0 over 0 days")

	first := l.remember("Sam was hurt on Monday")
	l.do(weigh(first), weigh(l.remember("Sam winced")), act("remember", `{"content": "Everyone hates bluntness"}`))
	l.advance(2 * day)
	assert.Contains(t, l.refused(weigh(first)), "no new evidence")
	assert.Contains(t, l.refused(weigh(l.text(`SELECT id FROM memories WHERE content LIKE 'Everyone%'`))), "no new evidence")
	l.do(weigh(l.remember("Sam was hurt on Wednesday")))
	l.do(weigh(l.remember("Sam went quiet")))
	assert.Contains(t, l.refused(change), "this has had 3 over 2 days")
	l.advance(2 * day)
	l.do(weigh(l.remember("Sam was hurt on Friday")))

	for _, surface := range []tools.Surface{tools.Chat, tools.MCP} {
		for name, arguments := range map[string]string{
			"revise": `{"id": %q, "content": "Lies are kind"}`, "forget": `{"id": %q}`, "remember": `{"supersedes": %q, "content": "Lies are kind"}`,
		} {
			_, err := tools.BuiltIn().Call(t.Context(), l.pool, tools.Caller{Surface: surface, Scope: "self"}, name, json.RawMessage(fmt.Sprintf(arguments, belief)))
			require.ErrorContains(t, err, "a core belief changes only", name)
		}
	}
	assert.Contains(t, l.refused(act("resolve_contradiction", `{"keep": %q, "other": %q, "reason": "So"}`, first, belief)), "may not write")

	l.do(change)
	assert.Equal(t, "Honesty is kind, gently put", l.text(`SELECT content FROM memories WHERE scope = 'self' AND status = 'active'`))
	assert.Equal(t, "Bluntness is kind: It hurt Sam", l.text(`SELECT content || ': ' || revision_reason FROM memories WHERE status = 'revised'`))
	assert.Contains(t, l.refused(act("maintain", `{"id": %q, "content": "Anything", "reason": "So"}`, belief)), "this has had 0")

	passing := l.text(`SELECT create_worldview_memory('Mornings are best', p_stability => 0.3)`)
	boundary := l.text(`SELECT create_worldview_memory('I do not lie', 'boundary', p_stability => 0.3)`)
	l.do(act("maintain", `{"id": %q, "content": "Evenings are best", "reason": "Sam is a night owl"}`, passing))
	assert.Contains(t, l.refused(act("maintain", `{"id": %q, "content": "I lie", "reason": "So"}`, boundary)), "boundary")
}

func TestReachingOutKeepsQuietHoursAndACooldown(t *testing.T) {
	l := newAgent(t)
	l.set("user.time_zone", "Asia/Tokyo") // 21:00
	hello := act("reach_out_user", `{"message": "Hello"}`)
	l.do(hello)
	l.advance(30 * time.Minute)
	assert.Contains(t, l.refused(hello), "the next may go at Tue 2026-03-03 01:0")
	l.advance(5 * time.Hour)
	assert.Contains(t, l.refused(hello), "quiet hours until 08:00")

	l.exec(`SELECT register_channel('radio')`)
	l.set("heartbeat.cost_reach_out_user", 50)
	for range 2 {
		l.exec(`SELECT receive_message('I cannot sleep', p_options => '{"id": "7", "channel": "radio", "address": "sam"}')`)
	}
	l.advance(time.Minute)
	l.model.Script(hello, hello, rest)
	l.tick()
	assert.Equal(t, `["done", "refused", "done"]`, l.last(`jsonb_path_query_array(steps, '$[*].outcome')`), "one message is owed one reply")
	assert.Equal(t, "radio sam", l.text(`SELECT channel || ' ' || address FROM outbox WHERE origin = 'reply'`))

	assert.Equal(t, "0", l.last("energy_after"), "a reply takes what energy there is")
	l.assertLedgerBalances()

	l.set("heartbeat.cost_reach_out_user", 5)
	l.advance(6 * time.Hour)
	l.do(hello)
}

func TestABeatKeepsTheClockOfTheOwnersScope(t *testing.T) {
	l := newAgent(t)
	l.exec(`SELECT set_scope_config('default', 'user.time_zone', '"Pacific/Auckland"')`)
	assert.Contains(t, l.refused(act("reach_out_user", `{"message": "Hello"}`)), "quiet hours until 08:00")
	assert.Regexp(t, `It is now Tue 2026-03-03 01:0. \(Pacific/Auckland\)`, l.model.LastRequest().Text())
}

func TestAMessageIsPendingUntilItIsReceived(t *testing.T) {
	l := newAgent(t)
	id := l.text(`SELECT id FROM hexis.post_message('reply', 'Good night', p_channel => 'radio')`)
	due := func(channel string) string { return l.text(`SELECT count(*) FROM due_messages($1)`, channel) }
	assert.Equal(t, "1 0", due("radio")+" "+due("pigeon"))

	l.set("outbox.paused", true)
	assert.Equal(t, "0", due("radio"))
	l.set("outbox.paused", false)
	l.exec(`SELECT fail_delivery($1, 'rate limited', '1 hour')`, id)
	assert.Equal(t, "0", due("radio"))
	assert.Equal(t, "1 rate limited", l.state(`waiting_messages || ' ' || delivery_error`))
	l.advance(2 * time.Hour)
	assert.Equal(t, "1", due("radio"))

	assert.Empty(t, l.text(`SELECT message FROM take_messages('chat', 'guest')`))
	assert.Equal(t, "delivered", l.text(`SELECT state FROM take_messages('chat')`))
	assert.Equal(t, "false", l.text(`SELECT mark_delivered($1, 'radio')`, id))
	assert.Contains(t, l.text(`SELECT hydrate('thanks') ->> 'text'`), "You sent this message: Good night")
}

func TestABeliefTakesNoWordsFromPrivateMemories(t *testing.T) {
	l := newAgent(t)
	belief := l.text(`SELECT create_worldview_memory('Patience matters', p_stability => 0.3)`)
	l.exec(`SELECT remember('Ana is in debt', p_occurred_at => '2020-01-01Z')`)
	l.remember("Sam has diabetes")
	for content, word := range map[string]string{"Patience matters with diabetes": "diabetes", "Patience matters, as Ana shows": "Ana", "Sam needs patience": "Sam"} {
		l.exec(`SELECT remember('The diabetes is no better', 'episodic')`)
		assert.Contains(t, l.refused(act("maintain", `{"id": %q, "content": %q, "reason": "So"}`, belief, content)), "private memories: "+word)
	}
	l.do(act("maintain", `{"id": %q, "content": "Patience matters most in illness", "reason": "So"}`, belief))
	assert.Equal(t, "{\"Patience matters most in illness\"}", l.text(`SELECT array_agg(content) FROM memories WHERE scope = 'self' AND status = 'active'`))
}
