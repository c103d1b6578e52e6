package agent

import (
	"context"
	"slices"

	"hexis/db"
	"hexis/internal/llm"
)

var withheldWarning = db.Warning{
	Message: "part of your message was removed, because a boundary forbids storing it", Hint: "That part was neither stored nor sent to the model.",
}

// withhold removes from a text the data that a boundary forbids storing, such as card numbers.
func (t *turn) withhold(ctx context.Context, querier db.Querier, text string) (string, error) {
	if !t.Withholds {
		return text, nil
	}
	return db.Value[string](ctx, querier, `SELECT hexis.withhold($1)`, db.Storable(text))
}

// withholdReply is withhold for what the model said, which may repeat a tool's result.
func (t *turn) withholdReply(ctx context.Context, reply llm.Message) (kept llm.Message, err error) {
	kept.ToolCalls = slices.Clone(reply.ToolCalls)
	for i, call := range kept.ToolCalls {
		arguments, err := t.withhold(ctx, t.loop.Brain, call.Arguments)
		if err != nil {
			return kept, err
		}
		if arguments != call.Arguments { // the provider's own copy has it too
			kept.ToolCalls[i] = llm.ToolCall{ID: call.ID, Name: call.Name, Arguments: arguments}
		}
	}
	kept.Content, err = t.withhold(ctx, t.loop.Brain, reply.Content)
	return kept, err
}
