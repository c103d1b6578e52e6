//go:build ui

package ui

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
)

func TestChat(t *testing.T) {
	u := newUser(t)
	u.open("chat")
	u.write("#message", "What does she drink?")
	u.press(input.Enter)
	u.see("footer .error", "No language model")
	u.expect(`document.getElementById("message").value === "What does she drink?"`)

	model := u.withModel()
	id := u.sql(`SELECT remember($1)::text`, "She drinks green tea "+markup)
	u.settle()
	model.Script(llmtest.CallTool("recall", `{"query": "drink"}`), llmtest.CallTool("forget", `{"id": "nonsense"}`), llmtest.Say("Green tea. "+markup))
	u.click("footer .error button", "Try again")

	for range 2 { // as it streams, and then as it was stored
		u.see(".speech.assistant", "Green tea. "+markup)
		u.see(".tool", "Used recall")
		u.see(".tool", "Tried forget, which failed")
		u.click(".grounds summary", "behind this answer")
		u.see(".grounds .memory", "She drinks green tea "+markup)
		u.see(".threads a[aria-current]", "What does she drink?")
		assert.Equal(t, "false", u.eval(markupParsed))
		u.reload()
	}

	u.sql(`SELECT revise($1, 'She drinks black coffee')::text`, id)
	u.reload()
	u.click(".grounds summary", "behind this answer")
	u.see(".grounds .memory:has(.warning)", "She drinks green tea")

	u.sql(`SELECT concat(forget(id)) FROM memories WHERE content = 'What does she drink?'`)
	u.reload()
	u.see(".speech.gone", "forgotten")
	assert.NotContains(t, u.eval(`document.body.innerText`), "What does she drink?")

	u.click(".threads button", "Erase this chat")
	u.see("dialog .goes", "What does she drink?")
	u.click("dialog button", "Erase")
	u.see(".empty", "Talk to")
	assert.Equal(t, "0", u.sql(`SELECT count(*)::text FROM messages`))
}

func TestAStoppedOrBrokenAnswerSaysSo(t *testing.T) {
	u := newUser(t)
	model := u.withModel()
	u.sql(`SELECT concat(remember('She drinks green tea'), set_config('llm.retries', '0'::jsonb))`)
	u.settle()
	model.Script(llmtest.Reply{Text: "Let me think", Hang: true}, llmtest.Reply{Text: "She likes", Cut: true}, llmtest.Say("Green tea."),
		llmtest.Fail(400, "No such thing"))
	u.open("chat")
	u.say("What does she drink?")
	u.see(".speech.assistant", "Let me think")
	u.click("button[aria-label=Stop]", "")
	u.see(".turn:has(.grounds .memory) .notice", "You stopped this answer")

	u.reload()
	u.see(".turn .notice", "This answer was cut short")
	u.click(".turn button", "Try again")
	u.see(".turn:has(.grounds):has(.error)", "She likes")
	u.click(".turn button", "Try again")
	u.see(".turn:has(.grounds)", "Green tea.")
	u.lose(".turn .notice")
	assert.Equal(t, "1", u.sql(`SELECT count(*)::text FROM messages WHERE role = 'user'`))

	u.say("And to eat?")
	u.see(".turn .error", "No such thing")
	u.reload()
	u.see(".turn:not(:has(.grounds)) .notice", "No answer came")
}

func TestAnAnswerGoesOnWhileTheUserIsElsewhere(t *testing.T) {
	u := newUser(t)
	mayAnswer := make(chan struct{})
	u.withModel().Handle(func(llmtest.Request) *llmtest.Reply {
		select {
		case <-mayAnswer:
		case <-t.Context().Done():
		}
		return new(llmtest.Say("Forty-two."))
	})
	u.open("chat")
	u.say("What is the answer?")
	require.NoError(t, u.page.Mouse.Click(proto.InputMouseButtonLeft, 2))
	u.see(".waiting", "Nothing has come for")
	other := u.inNewTab(u.page.Browser())
	other.load(u.eval(`location.href`))
	other.see(".waiting", "another window")

	u.write("#message", "A draft")
	u.click(".tabs a", "Memories")
	u.see("h1", "Memories")
	u.click(".tabs a", "Chat")
	u.see(".turn[aria-busy]", "What is the answer?")
	u.click(".tabs a", "Overview")
	u.see("h1", "Overview")
	close(mayAnswer)
	other.see(".speech.assistant", "Forty-two.")
	u.back()
	u.see(".turn:has(.grounds)", "Forty-two.")
	u.count(".turn", 1)
	u.holds("#message", "A draft")
}

func TestMarkdownIsRenderedAndInert(t *testing.T) {
	u := newUser(t)
	const fence = "\x60\x60\x60"
	text := "**Bold** &amp; [safe](https://example.com/a) [unsafe](javascript:alert(1)) ![pixel](https://example.com/p.png)\n\n" +
		"| Tea | Cups |\n| --- | ---: |\n| Green | 2 |\n\n" + fence + "html\n<b>code</b>\n" + fence + "\n\n1. one\n2. two\n\n" + markup
	u.withModel().Script(llmtest.Say(text))
	isRendered := func(within string) {
		for selector, shown := range map[string]string{"strong": "Bold", "p": "Bold & safe [unsafe]", "td.right": "2", "pre": "<b>code</b>", "ol li": "two", "*": markup} {
			u.see(within+" .markdown "+selector, shown)
		}
		assert.Equal(t, "https://example.com/a,https://example.com/p.png", u.eval(`[...document.querySelectorAll("`+within+` .markdown a")].map(a => a.href)`))
		assert.Equal(t, "false", u.eval(markupParsed))
	}
	u.open("chat")
	u.say("**Show** me")
	u.see(".turn:has(.grounds) .user", "**Show** me")
	isRendered(".turn")

	u.sql(`SELECT concat(hexis.post_message('outreach', $1), hexis.post_message('outreach', repeat('> ', 20000) || 'deep'))`, text)
	isRendered(".arrival")
	u.see(".arrival", "deep")
	testenv.Await(t, u.brain, 2, `SELECT count(*) FROM outbox WHERE delivered_via = 'dashboard'`)
	u.open("heartbeat")
	isRendered(".mail")
}

func TestRemindersAndMessagesArriveInAnOpenChat(t *testing.T) {
	u := newUser(t)
	model := u.withModel()
	model.Script(llmtest.Reply{Text: "Let me think", Hang: true})
	u.open("chat")
	u.say("What shall I cook?")
	u.see(".speech.assistant", "Let me think")
	u.write("#message", "A draft")

	u.sql(`SELECT concat(create_reminder('Take the bread out', now() + '1 second'), hexis.post_message('reminder', 'For Kei', p_scope => 'kei'))`)
	u.see(".arrival", "Take the bread out")
	u.click("button[aria-label=Stop]", "")
	u.see(".turn:has(.grounds) .notice", "You stopped this answer")

	u.sql(`SELECT concat(hexis.post_message('outreach', 'How was the bread?'))`)
	u.see(".arrival", "How was the bread?")
	testenv.Await(t, u.brain, "For Kei", `SELECT string_agg(message, '; ') FROM outbox WHERE state = 'pending'`)
	u.count(".arrival", 2)
	u.holds("#message", "A draft")
	u.say("Burnt")
	u.see(".speech.assistant", llmtest.DefaultText)
	assert.Contains(t, model.LastRequest().Text(), "How was the bread?")
}
