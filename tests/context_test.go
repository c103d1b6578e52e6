package tests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
	"hexis/memory"
)

const scriptedSummary = "They talked about the garden."

func isSummary(request llmtest.Request) bool {
	return strings.HasPrefix(request.Messages[0].Content, "Summarise part of a conversation")
}

func contextTools(request llmtest.Request) []string {
	return slices.DeleteFunc(slices.Clone(request.Tools), func(name string) bool {
		return !strings.HasPrefix(name, "lcm_") && !strings.HasPrefix(name, "rlm_")
	})
}

func TestChatOutlivesItsWindow(t *testing.T) {
	const window = 4096
	c := newChatUser(t)
	c.MustRun("config", "set", "llm.chat.context_window", fmt.Sprint(window))
	c.post(`{"thread": "long", "message": "The gate code is ZX99817."}`)
	first := c.lastPrompt()

	c.text(`SELECT count(append_message('long', CASE n % 2 WHEN 1 THEN 'user' ELSE 'assistant' END, repeat('On bed ' || n || ' we agree. ', 12)))::text
		FROM generate_series(1, 30) AS n`)
	c.post(`{"thread": "long", "message": "Go on."}`)
	c.waitFor("true", `SELECT bool_and(is_by_model)::text FROM thread_summaries`)

	c.model.Script(llmtest.CallTool("lcm_search", `{"query": "gate code"}`), llmtest.CallTool("lcm_expand", `{"from": 1}`))
	assert.Contains(t, c.MustRun("chat", "--thread", "long", "What did I tell you first?").Stderr, "lcm_search")
	last := c.lastPrompt()
	requireValidPrompt(t, last)
	assert.Less(t, llm.Request{Messages: last.Messages}.EstimateTokens(), window*2/3)
	assert.Contains(t, last.Messages[1].Content, scriptedSummary)
	assert.Contains(t, last.Last().Content, "The gate code is ZX99817.")
	assert.Equal(t, []string{"lcm_search", "lcm_expand", "rlm_peek", "rlm_grep", "rlm_query"}, contextTools(last))
	assert.Subset(t, last.Tools, []string{"recall", "remember", "forget", "revise", "set_reminder"})
	assert.Equal(t, first.Tools, last.Tools)

	_, err := c.brain.Exec(t.Context(), `SELECT forget(memory_id, true) FROM messages WHERE seq = 1`)
	require.NoError(t, err, "%#v", err) // a deadlock's detail names the other party
	assert.NotContains(t, c.transcript(), "ZX99817", "the tools' results go with what they quoted")

	c.MustRun("config", "set", "llm.chat.context_window", "32000")
	c.post(`{"thread": "long", "message": "And now?"}`)
	assert.Len(t, contextTools(c.lastPrompt()), 11)
	assert.Contains(t, c.lastPrompt().Text(), strings.Repeat("On bed 1 we agree. ", 12))
}

func TestChatReadsAMessageLargerThanItsWindow(t *testing.T) {
	c := newChatUser(t)
	c.MustRun("config", "set", "llm.chat.context_window", "4096")
	c.model.Script(llmtest.CallTool("rlm_grep", `{"pattern": "^FATAL", "message": 1}`))
	c.post(fmt.Sprintf(`{"message": %q}`, strings.Repeat("all is well\n", 2000)+"FATAL: the disk is full\n"))
	last := c.lastPrompt()
	require.Contains(t, last.Messages[1].Content, "[Message 1 is stored whole")
	assert.Contains(t, last.Last().Content, `{"at":24000,"message":1,"text":"FATAL: the disk is full"}`)
}

func TestAnotherAgentKeepsAThreadOverHTTP(t *testing.T) {
	t.Parallel()
	u := newHTTPUser(t)
	const post, get = "POST /api/v1/threads/ci%2F42/messages", "GET /api/v1/threads/ci%2F42/context"
	opening := fmt.Sprintf(`{"scope": "builds", "messages": [
		{"role": "user", "content": "Why is main red?", "idempotency_key": "1"},
		{"role": "assistant", "content": null, "refusal": null, "idempotency_key": "2",
		 "tool_calls": [{"id": "a", "type": "function", "function": {"name": "log", "arguments": "{}"}}]},
		{"role": "tool", "tool_call_id": "a", "content": %q, "idempotency_key": "3"}]}`, strings.Repeat("ok\n", 5000)+"FAIL TestKettle")
	for range 2 {
		assert.Equal(t, []int{1, 2, 3}, ask[struct{ Seqs []int }](u, post, opening).Seqs)
	}
	ask[struct{}](u, post, `{"scope": "builds", "messages": [`+strings.Repeat(`{"role": "user", "content": "Is there any news of the build yet?"},`, 60)+
		`{"role": "user", "content": "Well?"}]}`)

	fitted := ask[memory.ThreadContext](u, get+"?scope=builds&token_budget=600", "")
	assert.LessOrEqual(t, fitted.Tokens, 600)
	assert.Contains(t, fitted.Messages[0].Content, "Summary")
	assert.Equal(t, memory.ChatMessage{Role: "user", Content: "Well?"}, fitted.Messages[len(fitted.Messages)-1])
	assert.Contains(t, u.attachMCP("scope=builds&toolsets=context").call("rlm_grep", `{"thread": "ci/42", "pattern": "FAIL"}`), "TestKettle")

	u.refused(get, "", 404, "no thread")
	u.refused(get+"?scope=builds&token_budget=many", "", 400, "token_budget")
	u.refused(post+"?scope=builds", opening, 400, "no query parameter")
	u.refused(post, `{}`, 400, "not an array")
	u.refused(post, `{"messages": [{"role": "tool", "tool_call_id": "z", "content": "lost"}]}`, 400, "messages[0]")
}
