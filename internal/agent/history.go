package agent

import (
	"context"

	"github.com/google/uuid"

	"hexis/internal/llm"
	"hexis/memory"
)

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
