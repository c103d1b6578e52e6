package tests

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/llm"
	"hexis/internal/llm/llmtest"
)

const readerWindow = 2048

var (
	markedFinding = regexp.MustCompile(`(\[§\d+\])[^§]*?(The \w+ key is \w+)`)
	notedFinding  = regexp.MustCompile(`The \w+ key is \w+ \[§\d+\]`)
)

// readsForKeys is a background model that reports each key that it is shown. With wordy, it has something to say of every part.
func readsForKeys(t *testing.T, model *llmtest.Server, wordy bool) {
	model.Handle(func(request llmtest.Request) *llmtest.Reply {
		var found []string
		switch instructions := request.Messages[0].Content; {
		case strings.HasPrefix(instructions, "Answer the question from this part"):
			for _, match := range markedFinding.FindAllStringSubmatch(request.Last().Content, -1) {
				found = append(found, match[2]+" "+match[1])
			}
		case strings.HasPrefix(instructions, "These notes answer"):
			found = append(notedFinding.FindAllString(request.Last().Content, -1), "A guess [§99999]")
		default:
			return nil
		}
		assert.Less(t, llm.Needed(llm.Request{Messages: request.Messages}.EstimateTokens()), readerWindow*3/4)
		if wordy {
			found = append(found, strings.Repeat("All is quiet here. ", 100))
		} else if found == nil {
			found = []string{"NONE."}
		}
		return new(llmtest.Say(strings.Join(found, ". ")))
	})
}

func logWithKeys(lines int) string {
	var log strings.Builder
	for i := range lines {
		fmt.Fprintf(&log, "Día %d: the harbour was calm, and nothing came in.\n", i)
		if key, isHere := map[int]string{20: "shed key is brass", 700: "boat key is iron", 6000: "gate key is lost"}[i]; isHere {
			log.WriteString("The " + key + ".\n")
		}
	}
	return log.String()
}

type queryAnswer struct {
	Answer  string
	Next    int
	Parts   int `json:"parts_read"`
	Sources []struct {
		At, Message int
		Cite        string
	}
}

func readAnswer(t *testing.T, text string) (answer queryAnswer) {
	require.NoError(t, json.Unmarshal([]byte(text), &answer), text)
	return answer
}

func TestChatAsksAQuestionOfADocumentLargerThanItsWindow(t *testing.T) {
	c := newChatUser(t)
	readsForKeys(t, c.model, false)
	c.text(`SELECT concat(set_config('llm.background.model', '"scripted"'), set_config('llm.background.context_window', to_jsonb($1::int)),
		set_config('learning.enabled', 'false'::jsonb))`, readerWindow)
	c.MustRun("ingest", filepath.Join(folderOf(t, map[string]string{"log.txt": logWithKeys(750)}), "log.txt"))

	told := c.results([]string{"chat"}, llmtest.CallTool("rlm_query", `{"document": "log.txt", "question": "What are the keys like?"}`))
	answer := readAnswer(t, told[0])
	assert.Regexp(t, `^The shed key is brass \[§\d+\]\. The boat key is iron \[§\d+\]\. A guess \[§\?\]$`, answer.Answer)
	assert.Greater(t, answer.Parts, 10)
	assert.Zero(t, answer.Next)
	require.Len(t, answer.Sources, 2)
	assert.Contains(t, answer.Sources[1].Cite, "log.txt")
	assert.Contains(t, c.text(`SELECT text FROM read_document('log.txt', $1, 500)`, answer.Sources[1].At), "boat key")
	assert.Equal(t, fmt.Sprint(answer.Parts+1), c.text(`SELECT count(*)::text FROM model_usage WHERE purpose = 'background'`))

	c.text(`SELECT forget_document('log.txt')::text`)
	assert.NotContains(t, c.transcript(), "brass", "the answer goes with what it was drawn from")
}

func TestAQueryIsBoundedAndPassesTheGate(t *testing.T) {
	t.Parallel()
	u, model := newHTTPUser(t), llmtest.New(t)
	readsForKeys(t, model, true)
	u.text(`SELECT append_message('voyage', 'system', $1)`, logWithKeys(6100))
	const query = `{"thread": "voyage", "message": 1, "question": "What are the keys like?", "start": %d}`
	client := u.attachMCP("toolsets=context")
	client.fails("no language model", "rlm_query", query, 0)
	model.Configure(u.pool)
	u.text(`SELECT concat(set_config('llm.background.model', '"scripted-other"'))`)
	client.fails("has not been asked for its consent", "rlm_query", query, 0)
	u.text(`SELECT concat(set_config('llm.background.model', NULL::jsonb), set_config('llm.chat.context_window', to_jsonb($1::int)))`, readerWindow)
	client.fails("question is empty", "rlm_query", `{"thread": "voyage", "question": " "}`)
	require.Empty(t, model.Requests())

	first := readAnswer(t, client.call("rlm_query", query, 0))
	assert.Equal(t, 64, first.Parts)
	assert.LessOrEqual(t, len(model.Requests()), 85)
	assert.Regexp(t, "brass.*iron", first.Answer)
	assert.NotContains(t, first.Answer, "lost")
	require.Positive(t, first.Next)
	assert.Contains(t, client.call("rlm_query", query, first.Next), "gate key is lost")

	u.text(`SELECT concat(set_config('llm.daily_scope_share', '1'::jsonb), set_config('llm.daily_token_cap', to_jsonb(hexis.capped_tokens_today() + 1600)))`)
	stopped := client.call("rlm_query", query, 0)
	assert.Regexp(t, `(?s)brass.*past its cap|past its cap.*brass`, stopped)
	assert.Less(t, readAnswer(t, stopped).Next, first.Next/4)
	client.fails("past its cap", "rlm_query", query, 0)

	assert.NotContains(t, startMCP(t, u.stack.Command("mcp", "--toolsets", "context")).tools, "rlm_query", "only hexisd calls models")
}
