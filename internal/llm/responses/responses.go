// Package responses speaks OpenAI's Responses API, without which some of its models call no tools, or call them without thinking.
package responses

import (
	"cmp"
	"context"
	"errors"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	sdk "github.com/openai/openai-go/v3/responses"

	"hexis/internal/llm"
)

// Speak is the llm.Speaker for llm.ResponsesAPI. It makes the service itself, because the SDK's client would take a key and
// a base URL from the environment.
func Speak(ctx context.Context, call llm.SDKCall, reply *llm.Reply) error {
	params, err := newParams(call)
	if err != nil {
		return err
	}
	service := sdk.NewResponseService(option.WithBaseURL(call.BaseURL), option.WithHTTPClient(call.HTTP), option.WithMaxRetries(0))
	stream := service.NewStreaming(ctx, params)
	defer stream.Close()

	for stream.Next() {
		reply.Heard()
		switch event := stream.Current(); event.Type {
		case "response.output_text.delta":
			err = reply.Say(event.Delta)
		case "response.refusal.delta":
			err = reply.Refuse(event.Delta)
		case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
			err = reply.Think(event.Delta)
		case "response.output_item.done":
			err = addItem(event.Item, reply)
		case "response.completed", "response.incomplete", "response.failed":
			return finish(event.Response, reply)
		case "error":
			return reply.Failure(event.RawJSON())
		}
		if err != nil {
			return err
		}
	}
	if failure, ok := errors.AsType[*ssestream.StreamError](stream.Err()); ok {
		return reply.Failure(string(failure.Event.Data))
	}
	if err := stream.Err(); err != nil {
		return reply.Broken(err)
	}
	return nil
}

func addItem(item sdk.ResponseOutputItemUnion, reply *llm.Reply) error {
	switch {
	case item.Type == "function_call" && item.Status != "incomplete":
		reply.Call(item.CallID, item.Name, item.Arguments.OfString)
	case item.Type == "reasoning" && item.EncryptedContent != "":
		if err := reply.KeepReasoning(item.RawJSON()); err != nil {
			return reply.Broken(err)
		}
	}
	return nil
}

func finish(response sdk.Response, reply *llm.Reply) error {
	used := response.Usage
	reply.Used(llm.Usage{InputTokens: int(used.InputTokens), CachedTokens: int(used.InputTokensDetails.CachedTokens), OutputTokens: int(used.OutputTokens)})
	switch response.Status {
	case sdk.ResponseStatusFailed:
		return reply.Failure(response.Error.RawJSON())
	case sdk.ResponseStatusIncomplete:
		reply.Finish(cmp.Or(response.IncompleteDetails.Reason, "length"))
	default:
		reply.Finish("stop")
	}
	return nil
}
