package tests

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

func isBeat(request llmtest.Request) bool {
	return strings.HasPrefix(request.Messages[0].Content, "This is a heartbeat")
}

// A household is a user who lives with an agent for days. Its beats come by themselves, and rest unless told otherwise.
type household struct {
	chatUser

	beatReplies chan llmtest.Reply
}

func newHousehold(t *testing.T) household {
	t.Parallel()
	h := household{scriptedChatUser(t, sharedStackForInit(t)), make(chan llmtest.Reply, 10)}
	h.model.Handle(func(request llmtest.Request) *llmtest.Reply {
		if !isBeat(request) {
			return nil
		}
		select {
		case reply := <-h.beatReplies:
			return &reply
		default:
			return new(llmtest.CallTool("rest", `{}`))
		}
	})
	h.setClock("2040-03-05 10:00")
	h.MustRun(initFlags(h.model, "--character", "wren", "--user-name", "Sam", "--time-zone", "lisbon")...)
	h.text(`SELECT concat(hexis.tick())`) // the first beat is counted from the first tick
	return h
}

func (h household) setClock(local string) {
	h.text(`SELECT concat(hexis.set_clock($1::text::timestamp AT TIME ZONE 'Europe/Lisbon'), hexis.hasten_tick(), hexis.wake_workers())`, local)
}

// wakeAt moves to a time at which there is news, and waits for the beat that takes these steps.
func (h household) wakeAt(local string, steps ...llmtest.Reply) {
	h.Helper()
	for _, step := range steps {
		h.beatReplies <- step
	}
	h.setClock(local)
	testenv.Await(h.T, h.brain, true, fmt.Sprintf(
		`SELECT EXISTS (SELECT FROM heartbeats WHERE state = 'done' AND started_at >= '%s'::timestamp AT TIME ZONE 'Europe/Lisbon')`, local))
}

// digest waits until all that was said has been learned from, and read for the profile.
func (h household) digest() {
	h.Helper()
	h.settle()
	h.waitFor("0", `SELECT count(*)::text FROM hexis.changes, (SELECT run_subconscious_maintenance()) AS pass`)
}

func (h household) requests(keep func(llmtest.Request) bool) []llmtest.Request {
	return slices.DeleteFunc(h.model.Requests(), func(r llmtest.Request) bool { return !keep(r) })
}

func isChat(request llmtest.Request) bool {
	return strings.HasPrefix(request.Messages[0].Content, "You are ")
}

// sharedPrefix is the share of a request's bytes that begin the one before it too, in the order in which providers cache
// them: the tools, and then the messages.
func sharedPrefix(t *testing.T, before, after llmtest.Request) float64 {
	t.Helper()
	cached := func(request llmtest.Request) []byte {
		var body struct{ Tools, Messages json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(request.Body), &body))
		return slices.Concat(body.Tools, body.Messages)
	}
	a, b := cached(before), cached(after)
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	return float64(shared) / float64(len(b))
}

func TestFiveDaysWithOneMind(t *testing.T) {
	testenv.Slow(t)
	const insight = "Sam rehearses best aloud, so a spoken mock interview would help"
	h := newHousehold(t)

	// Monday: an introduction, and a beat that thinks about it.
	const introduction = "I'm 34, vegan, allergic to peanuts, married to Rui, live in Porto. Ana visits next Friday."
	h.learned.Store(introduction, `{"facts": [
		{"content": "Sam is 34", "lasting": "fact"}, {"content": "Sam is vegan", "lasting": "constraint"},
		{"content": "Sam is allergic to peanuts", "lasting": "constraint"}, {"content": "Sam is married to Rui", "lasting": "fact"},
		{"content": "Sam lives in Porto", "lasting": "fact"}, {"content": "Ana visits next Friday", "lasting": "none"}]}`)
	h.say(introduction, llmtest.Say("<think>Be warm, and say little.</think>Good to meet you."))
	learning := h.requests(isLearningRequest)[0]
	assert.Regexp(t, `"maxItems": ?\d\d`, learning.Body, "there is room for every fact")
	assert.Contains(t, learning.Text(), "Fri 2040-03-09")
	assert.Contains(t, h.facts(), "Ana visits next Friday (Fri 2040-03-09)")
	assert.NotContains(t, h.transcript(), "Be warm")
	h.teach("Always give quantities in grams.", "Sam wants quantities in grams", `, "lasting": "instruction"`)
	h.say("Always give quantities in grams.", llmtest.Say("I will."))
	h.say("I have a job interview soon, and I rehearse aloud.", llmtest.Say("Good luck with it."))
	h.digest()
	h.wakeAt("2040-03-05 13:00",
		llmtest.CallTool("reflect", `{"insight": "`+insight+`"}`), llmtest.CallTool("reach_out_user", `{"message": "Shall we practise this week?"}`))
	beat := h.requests(isBeat)[0]
	assert.Contains(t, beat.Messages[0].Content, "Sam is allergic to peanuts")
	assert.Contains(t, beat.Body, `"parallel_tool_calls":false`)
	assert.Contains(t, h.MustRun("inbox").Stdout, "Shall we practise this week?")

	// Wednesday: a note, which the model answers in plain words.
	h.wakeAt("2040-03-07 09:00")
	h.beatReplies <- llmtest.Say("Why us? Why now? Why you?")
	h.MustRun("inbox", "send", "Please draft three questions for round two")
	h.setClock("2040-03-07 09:30")
	h.waitFor("0", `SELECT unread_messages::text FROM heartbeat_state`)
	assert.Contains(t, h.MustRun("inbox").Stdout, "Why us? Why now? Why you?")

	// Friday: a long conversation in a terminal.
	h.wakeAt("2040-03-09 17:00")
	h.digest()
	earlier := len(h.requests(isChat))
	term := h.Terminal("chat")
	turns := 0
	say := func(message string, steps ...llmtest.Reply) llmtest.Request {
		turns++
		reply := fmt.Sprintf("That is answer %d.", turns)
		h.model.Script(append(steps, llmtest.Say(reply))...)
		term.Answer("> ", message)
		term.Expect(reply)
		h.digest()
		chats := h.requests(isChat)
		return chats[len(chats)-1]
	}
	recipe := say("Give me a recipe for satay")
	for _, standing := range []string{"Sam is allergic to peanuts", "Sam wants quantities in grams", "I do not pretend to be human", "you wake by yourself"} {
		assert.Contains(t, recipe.Messages[0].Content, standing)
	}
	thoughts := say("What did you do while I was away? And how do you feel?").Last().Content
	for _, shown := range []string{insight, "Your mood now:", "you sent] Shall we practise this week?", "you sent] Why us?"} {
		assert.Contains(t, thoughts, shown)
	}

	say("Remind me in five minutes to call Ana", llmtest.CallTool("set_reminder", `{"text": "Call Ana", "in_minutes": 5}`))
	h.setClock("2040-03-09 17:20")
	term.Expect("Reminder")
	term.Expect("Call Ana")
	assert.Contains(t, say("Thanks for that").Last().Content, "A reminder went off: Call Ana")

	h.teach("I can't eat gluten either.", "Sam cannot eat gluten", `, "lasting": "constraint"`)
	say("I can't eat gluten either.")
	assert.Regexp(t, `New in the profile\n.*Sam cannot eat gluten`, say("What about a pudding?").Last().Content)
	say("Where do I live, and who with?", llmtest.CallTool("recall", `{"query": "Porto", "limit": 5}`))
	say("Have you had any thoughts about my interview?")

	chats := h.requests(isChat)[earlier:]
	for i := 1; i < len(chats); i++ {
		share := sharedPrefix(t, chats[i-1], chats[i])
		t.Logf("request %d shares %.0f%% with the one before", i+1, 100*share)
		assert.GreaterOrEqual(t, share, 0.8)
	}

	h.MustRun("config", "set", "chat.history_tokens", "256")
	compacted := say("And after all that?")
	require.Contains(t, compacted.Messages[1].Content, "Summary")
	assert.Equal(t, recipe.Tools, compacted.Tools)
	assert.Equal(t, recipe.Messages[0], compacted.Messages[0])
	assert.NotContains(t, compacted.Tools, "get_task_context")
	term.Answer("> ", "/quit")
	require.Zero(t, term.Wait())

	// A guest meets the same character, and nothing of Sam's.
	h.MustRun("chat", "--scope", "guest", "Any thoughts on the mock interview? How do you feel, and what have you sent?")
	chats = h.requests(isChat)
	guest := chats[len(chats)-1].Text()
	assert.Contains(t, guest, "I do not pretend to be human")
	assert.NotRegexp(t, "aloud|peanuts|mood|practise|Why us|Call Ana|wake by yourself", guest)
}

func TestAReflectionFollowsTheMemoryThatItQuotes(t *testing.T) {
	h := newHousehold(t)
	fact := h.text(`SELECT remember('Sam keeps a zeppelin')::text`)
	h.beatReplies <- llmtest.CallTool("reflect", `{"insight": "The zeppelin that Sam keeps wants a hangar before winter"}`)
	h.say("Hello")
	h.MustRun("heartbeat", "run") // at once, though Sam is chatting
	h.holdBeats()
	assert.Contains(t, h.say("Any news?", llmtest.Say("It wants a hangar before winter.")).Text(), "hangar")

	h.MustRun("forget", fact)
	assert.NotContains(t, h.say("Anything else?").Text(), "zeppelin")
	h.MustRun("forget", "--erase", "--yes", fact)
	assert.NotRegexp(t, "zeppelin|hangar", h.text(`SELECT schema_to_xml('hexis', true, false, '')::text`))
}

func TestABoundaryKeepsCardNumbersOut(t *testing.T) {
	h := newHousehold(t)
	h.holdBeats()
	before := beliefs(t, h.Stack)
	told := h.MustRun("init", "--boundary", "I never store card numbers.", "--boundary", "I never discuss {{user}}'s ex.", "--yes").Stderr
	assert.ElementsMatch(t, append(before, "boundary: I never store card numbers.", "boundary: I never discuss Sam's ex."), beliefs(t, h.Stack))
	assert.Regexp(t, `card numbers\.\n.*Any card number is removed`, told)
	assert.Regexp(t, `Sam's ex\.\n.*only an instruction to the model`, told)

	h.model.Script(llmtest.CallTool("remember", `{"content": "Pay with 4111-1111-1111-1111"}`), llmtest.Say("Not 4111111111111111, then."))
	said := h.MustRun("chat", "Use 4111 1111 1111 1111 12/44 for order 2040030512345678.")
	assert.Contains(t, said.Stderr, "part of your message was removed")
	assert.Contains(t, said.Stderr, "crosses a boundary: I never store card numbers")
	assert.Contains(t, h.requests(isChat)[0].Last().Content, "Use [card number withheld] 12/44 for order 2040030512345678.")
	h.teach("Pay the plumber.", "The plumber is paid from 4111111111111111", "")
	h.say("Pay the plumber.")
	assert.Contains(t, h.MustRun("inbox", "send", "My other card is 1234 5678 9012 3456").Stderr, "part of your message was removed")
	h.settle()
	assert.NotRegexp(t, `4111.?1111|5678 9012`, h.text(`SELECT schema_to_xml('hexis', true, false, '')::text`))

	replaced := h.MustRun("init", "--character", "flint", "--yes").Stderr
	assert.Regexp(t, `(?s)archived.*I do not use guilt`, replaced)
	assert.Contains(t, beliefs(t, h.Stack), "boundary: I never store card numbers.")
}

func TestFirstMemoriesAreShown(t *testing.T) {
	t.Parallel()
	s, model := sharedStackForInit(t), llmtest.New(t)
	model.ScriptConsent(llmtest.Say(strings.Replace(llmtest.Consent, "[]", `["I began on a rainy day."]`, 1)))
	shown := s.MustRun(initFlags(model, "--boundary", "I never swear.")...).Stderr
	assert.Contains(t, shown, textColumn(t, s, `SELECT left(id::text, 8) || '  ' || content FROM memories WHERE type = 'semantic'`)[0])
	assert.Subset(t, beliefs(t, s), []string{"boundary: I never swear.", "boundary: I do not pretend to be human."})
}

func TestAnAnswerThatRunsOutOfTokens(t *testing.T) {
	c := newChatUser(t)
	c.model.Script(llmtest.Reply{Text: "<think>Let me see", Finish: "length"})
	assert.Contains(t, c.Stack.Run("chat", "Hello").Stderr, "llm.reply_tokens")
	assert.Regexp(t, `"max_(completion_)?tokens":8192`, c.lastPrompt().Body)
	assert.Equal(t, "user: Hello", c.transcript())

	c.model.Script(llmtest.Reply{Text: "Well, ", Finish: "content_filter"})
	assert.Contains(t, c.MustRun("chat", "Go on").Stderr, "content filter")

	cutOff := llmtest.New(t)
	cutOff.Handle(func(request llmtest.Request) *llmtest.Reply {
		if !isLearningRequest(request) {
			return nil
		}
		return &llmtest.Reply{Text: `{"facts": [{"content": "Sam keeps bees"}, {"content": "Sam keeps go`, Finish: "length"}
	})
	c.settle()
	cutOff.Configure(c.brain)
	c.say("I keep bees and goats.")
	assert.Equal(t, "active: Sam keeps bees", c.facts())
}

func TestToolsNameMemoriesAsThePromptDoes(t *testing.T) {
	c := newChatUser(t)
	id := c.text(`SELECT remember('Sam keeps bees')::text`)
	c.text(`SELECT set_file_summary('hive.go', 'Counts the frames', 'abc')::text`)
	last := c.say("What do I keep?", llmtest.CallTool("recall", `{"query": "bees"}`))
	require.Equal(t, llm.RoleTool, last.Last().Role)
	assert.Contains(t, last.Last().Content, `"id":"`+id[:8]+`"`)
	assert.Contains(t, last.Tools, "get_task_context", "the scope has a file's summary")
}

func TestTheProfileHasWhatWasStoredAMomentAgo(t *testing.T) {
	c := newChatUser(t)
	c.text(`SELECT concat(remember('Sam is allergic to peanuts'), remember('Sam lives in Lisbon', p_importance => 1))`)
	c.MustRun("chat", "Give me a recipe for chicken satay")
	assert.Regexp(t, `(?s)## Profile\n.*peanuts.*Lisbon`, c.lastPrompt().Messages[0].Content)
}
