package agent

import (
	"context"

	"github.com/google/uuid"

	"hexis/db"
	"hexis/internal/llm"
	"hexis/internal/tools"
	"hexis/memory"
)

// roomyWindow is the smallest window that can spare the tokens for all of the context tools.
const roomyWindow = 16000

// history is the thread before this turn, compacted to fit, and the memories that it shows word for word.
func (t *turn) history(ctx context.Context, tokens int) (messages []llm.Message, quoted []uuid.UUID, err error) {
	if tokens < memory.MinContextBudget {
		return nil, nil, nil
	}
	fitted, err := t.client.ThreadContext(ctx, t.thread, memory.ContextQuery{TokenBudget: tokens, BeforeTurn: true})
	if err != nil {
		return nil, nil, err
	}
	for _, shown := range fitted.Messages {
		message, err := ToMessage(memory.Message{Role: shown.Role, Content: shown.Content, ToolCalls: shown.ToolCalls, ToolCallID: shown.ToolCallID})
		if err != nil {
			return nil, nil, err
		}
		messages = append(messages, message)
	}
	return messages, fitted.MemoryIDs, nil
}

// chooseTools withholds the context tools until the thread has a summary or a long text that the prompt does not show.
// A small window gets only the tools that search and read those.
func (t *turn) chooseTools(ctx context.Context, window int) error {
	var hasSummaries, hasTexts bool
	longMessage := min(window/16, t.HistoryTokens/5) // a shorter message is never replaced by a reference
	err := t.loop.Brain.QueryRow(ctx, `SELECT * FROM hexis.out_of_view($1, $2, $3)`, t.thread.Name, t.thread.Scope, longMessage).
		Scan(&hasSummaries, &hasTexts)
	t.loop.Tools = t.loop.Tools.Only(func(tool *tools.Tool) bool {
		switch tool.Name {
		case "lcm_search", "lcm_expand":
			return hasSummaries
		case "rlm_peek", "rlm_grep":
			return hasSummaries || hasTexts
		case "rlm_query":
			return (hasSummaries || hasTexts) && window >= roomyWindow/2
		case "rlm_partition":
			return (hasSummaries || hasTexts) && window >= roomyWindow
		default:
			return tool.Toolset != tools.ContextToolset || hasSummaries && window >= roomyWindow
		}
	})
	return db.Translate(err)
}
