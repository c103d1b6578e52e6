// Package messages speaks Anthropic's Messages API, which unlike its OpenAI-compatible one caches prompts.
package messages

import (
	"context"
	"errors"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"hexis/internal/llm"
)

// Speak is the llm.Speaker for llm.MessagesAPI. It makes the service itself, because the SDK's client would take keys and
// a base URL from the environment and from files.
func Speak(ctx context.Context, call llm.SDKCall, reply *llm.Reply) error {
	params, err := newParams(call)
	if err != nil {
		return err
	}
	service := anthropic.NewMessageService(
		option.WithBaseURL(strings.TrimSuffix(call.BaseURL, "/v1")), option.WithHTTPClient(call.HTTP), option.WithMaxRetries(0))
	stream := service.NewStreaming(ctx, params)
	defer stream.Close()

	var message anthropic.Message
	for stream.Next() {
		reply.Heard()
		event := stream.Current()
		if err := message.Accumulate(event); err != nil {
			return reply.Broken(err)
		}
		used := message.Usage // its InputTokens leaves out those that met the cache
		reply.Used(llm.Usage{
			InputTokens:  int(used.InputTokens + used.CacheCreationInputTokens + used.CacheReadInputTokens),
			CachedTokens: int(used.CacheReadInputTokens), OutputTokens: int(used.OutputTokens),
		})
		if err := errors.Join(reply.Think(event.Delta.Thinking), reply.Say(event.Delta.Text)); err != nil {
			return err
		}
	}
	if failure, ok := errors.AsType[*anthropic.Error](stream.Err()); ok {
		return reply.Failure(failure.RawJSON())
	}
	if err := stream.Err(); err != nil && message.StopReason == "" {
		return reply.Broken(err)
	}
	return finish(message, reply)
}

func finish(message anthropic.Message, reply *llm.Reply) error {
	reply.Finish(string(message.StopReason))
	for i, block := range message.Content {
		switch block.Type {
		case "thinking", "redacted_thinking":
			if err := reply.KeepReasoning(block.RawJSON()); err != nil {
				return reply.Broken(err)
			}
		case "tool_use":
			// The SDK gives a call that was cut off the arguments {}, with which it might run.
			if i < len(message.Content)-1 || message.StopReason == anthropic.StopReasonToolUse || message.StopReason == anthropic.StopReasonEndTurn {
				reply.Call(block.ID, block.Name, string(block.Input))
			}
		}
	}
	return nil
}
