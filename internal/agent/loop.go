// Package agent is the one agent loop, and the chat that is built on it.
//
// A [Loop] holds no state. [Loop.Think] is one call of the model and [Loop.Act] one call of a tool, so whoever stores
// what they return can stop after either and go on in another process, as the heartbeat does. [Loop.Run] alternates
// them until the model answers.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/jackc/pgx/v5"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/llm"
	"hexis/internal/tools"
	"hexis/memory"
)

// Sentinels for errors.Is.
var (
	ErrToolLoop = &db.Error{Code: "tool_loop", Message: "the model kept calling tools and never answered"}
	ErrNoReply  = &db.Error{Code: "no_reply", Message: "the model answered with nothing", Hint: "Try again."}
)

// maxCallsPerStep bounds a model that repeats one call until its window is full.
const maxCallsPerStep = 16

// Loop is a model with tools, acting for one caller.
type Loop struct {
	Gate    *consent.Gate
	Brain   db.Querier // a pool
	Purpose consent.Purpose
	Tools   *tools.Registry
	Caller  tools.Caller      // Think sets its MaxTokens, if that is 0, to suit the window
	Emit    func(Event) error // may be nil; an error from it ends the loop

	OneToolCall bool            // asks the model for one call at a time
	Schema      json.RawMessage // asks it for JSON of this shape
}

// Room is how much of the window a prompt may use, after the tools and the reply have had their share.
type Room struct {
	Tokens   int // as text.Tokens counts them
	HasTools bool
}

// A Prompt returns the messages for the next call. It may be asked again with less room. [Fit] helps it to comply.
type Prompt func(ctx context.Context, room Room) ([]llm.Message, error)

// Transcript is where Run reads its prompt and stores what happens.
type Transcript interface {
	Prompt(ctx context.Context, room Room) ([]llm.Message, error)
	// RecordReply stores what the model said. If whole is false, the reply was stopped or cut off.
	RecordReply(ctx context.Context, reply llm.Message, whole bool) error
	// RecordOutcome stores a tool's result, in the transaction that holds its effect if there is one.
	RecordOutcome(ctx context.Context, querier db.Querier, outcome Outcome) error
}

// Outcome is what came of a tool call.
type Outcome struct {
	Message llm.Message // for the model: the result, or why there is none
	Result  tools.Result
	Failure *db.Error // nil if the tool did its work
}

// Think calls the model once, with as many tools as its window allows. If the model turns out to have no tools, or a
// smaller window than was thought, it adapts and calls again.
func (l *Loop) Think(ctx context.Context, prompt Prompt) (llm.Response, error) {
	const maxAttempts = 4
	model, err := l.Gate.Model(ctx, l.Brain, l.Purpose)
	if err != nil {
		return llm.Response{}, err
	}
	for attempt := 1; ; attempt++ {
		request, err := l.request(ctx, model, prompt)
		if err != nil {
			return llm.Response{}, err
		}
		response, err := l.Gate.Complete(ctx, l.Brain, l.Purpose, l.Caller.Scope, request)
		var adapted db.Warning
		switch {
		case attempt == maxAttempts || response.Message.Content != "":
			return response, err
		case errors.Is(err, llm.ErrNoTools) && model.SupportsTools:
			model.SupportsTools = false
			adapted = db.Warning{Message: model.Name + " cannot call tools, so it goes on without them", Hint: "It is still shown memories, and still learns."}
		case errors.Is(err, llm.ErrContextOverflow):
			if found, err := l.Gate.Model(ctx, l.Brain, l.Purpose); err != nil {
				return response, err
			} else if found.Window < model.Window { // the server has said what it is
				model.Window = found.Window
				continue
			}
			model.Window = min(model.Window, llm.Needed(request.EstimateTokens())) * 3 / 4
			adapted = db.Warning{Message: "the model's window is smaller than Hexis was told, so it was sent less",
				Hint: fmt.Sprintf("Set it with `hexis config set llm.%s.context_window TOKENS`.", l.Purpose)}
		default:
			response.Message.ToolCalls = response.Message.ToolCalls[:min(len(response.Message.ToolCalls), maxCallsPerStep)]
			return response, err
		}
		if err := l.warn(adapted); err != nil {
			return response, err
		}
	}
}

// request shares out the window: a sixth for the reply, up to a third for tools, and the rest for the prompt.
func (l *Loop) request(ctx context.Context, model consent.Model, prompt Prompt) (request llm.Request, err error) {
	replyTokens, err := db.Value[int](ctx, l.Brain, `SELECT hexis.setting_number('llm.reply_tokens')::int`)
	if err != nil {
		return request, err
	}
	reserved := min(model.Window/6, replyTokens)
	request.OneToolCall, request.Schema = l.OneToolCall, l.Schema
	l.fitResults(model)
	if model.SupportsTools {
		if request.Tools, err = offer(l.Tools.List(l.Caller.Surface), llm.Usable(model.Window/3)); err != nil {
			return request, err
		}
	}
	if l.Emit != nil {
		request.OnText = func(text string) error { return l.Emit(Event{Type: TextEvent, Text: text}) }
	}
	room := Room{Tokens: llm.Usable(model.Window-reserved) - request.EstimateTokens(), HasTools: len(request.Tools) > 0}
	request.Messages, err = prompt(ctx, room)
	// Without a limit, some providers charge a key's balance in advance for the longest reply that the model could give.
	request.MaxTokens = min(max(model.Window-llm.Needed(request.EstimateTokens()), reserved), replyTokens)
	return request, err
}

// FitResults sizes tools' results for the model's window, as Think does. It is for an Act with no Think before it.
func (l *Loop) FitResults(ctx context.Context) error {
	model, err := l.Gate.Model(ctx, l.Brain, l.Purpose)
	l.fitResults(model)
	return err
}

func (l *Loop) fitResults(model consent.Model) {
	const maxResultTokens = 4000
	if l.Caller.MaxTokens == 0 {
		l.Caller.MaxTokens = min(model.Window/10, maxResultTokens)
	}
}

// offer describes to a model as many of the first tools as fit.
func offer(available []*tools.Tool, tokens int) (offered []llm.Tool, err error) {
	for _, tool := range available {
		schema, err := json.Marshal(tool.Input)
		if err != nil {
			return nil, fmt.Errorf("encode the schema of %s: %w", tool.Name, err)
		}
		next := llm.Tool{Name: tool.Name, Description: tool.Description, Parameters: schema}
		if tokens -= (llm.Request{Tools: []llm.Tool{next}}).EstimateTokens(); tokens < 0 {
			break
		}
		offered = append(offered, next)
	}
	return offered, nil
}

// Act runs one of the model's calls on querier, which may be a transaction. A call that fails has no effect, and its
// Outcome tells the model why. Act returns an error only when ctx has ended or the brain has gone.
func (l *Loop) Act(ctx context.Context, querier db.Querier, call llm.ToolCall) (Outcome, error) {
	result, err := l.Tools.Call(ctx, querier, l.Caller, call.Name, json.RawMessage(call.Arguments))
	if err == nil {
		text, err := withShortIDs(ctx, querier, result.Text(l.Caller.Room()))
		return Outcome{Message: llm.Message{Role: llm.RoleTool, ToolCallID: call.ID, Content: text}, Result: result}, err
	}
	if ctx.Err() != nil {
		return Outcome{}, ctx.Err()
	}
	failure, known := errors.AsType[*db.Error](err)
	if !known {
		slog.Error("a tool failed", "tool", call.Name, "error", err)
		failure = &db.Error{Code: "failed", Message: fmt.Sprintf("%s failed unexpectedly", call.Name), Hint: "`hexis logs` shows why."}
	}
	return Refuse(call, failure), nil
}

// Refuse is the Outcome of a call that was not run.
func Refuse(call llm.ToolCall, why *db.Error) Outcome {
	return Outcome{Message: llm.Message{Role: llm.RoleTool, ToolCallID: call.ID, Content: "Error: " + why.Error()}, Failure: why}
}

// Run lets the model call tools up to maxSteps times, and returns its answer. Whatever was said or done before a
// failure is in the transcript.
func (l *Loop) Run(ctx context.Context, transcript Transcript, maxSteps int) (string, error) {
	for step := 0; ; step++ {
		response, err := l.Think(ctx, transcript.Prompt)
		reply := response.Message
		said := strings.TrimSpace(reply.Content) != ""
		if said || len(reply.ToolCalls) > 0 {
			err = errors.Join(err, transcript.RecordReply(context.WithoutCancel(ctx), reply, err == nil && !response.Filtered))
		}
		switch {
		case err != nil:
			return reply.Content, err
		case len(reply.ToolCalls) == 0:
			return l.conclude(response, said)
		}
		for _, call := range reply.ToolCalls {
			if err := l.answer(ctx, transcript, call, step < maxSteps); err != nil {
				return "", err
			}
		}
		if step > maxSteps { // it has been told to stop, and has not
			return "", &db.Error{Code: ErrToolLoop.Code, Message: fmt.Sprintf("%s, and was stopped after %d steps", ErrToolLoop.Message, maxSteps),
				Hint: "Rephrase the message, or allow more with `hexis config set chat.max_steps STEPS`."}
		}
	}
}

// conclude returns a last reply, and says what cut it short, if anything did.
func (l *Loop) conclude(response llm.Response, said bool) (string, error) {
	reply := response.Message.Content
	switch {
	case !said && response.Truncated:
		return "", &db.Error{Code: ErrNoReply.Code, Message: "the model used up its reply's tokens on thinking, and said nothing",
			Hint: "Allow more with `hexis config set llm.reply_tokens TOKENS`, or give it a larger window."}
	case !said && response.Filtered:
		return "", &db.Error{Code: ErrNoReply.Code, Message: "the provider's content filter stopped the reply", Hint: "Rephrase the message."}
	case !said:
		return "", ErrNoReply
	case response.Truncated:
		return reply, l.warn(db.Warning{Message: "the reply was cut off at the model's token limit", Hint: "Ask it to go on, or raise the setting llm.reply_tokens."})
	case response.Filtered:
		return reply, l.warn(db.Warning{Message: "the provider's content filter cut the reply short", Hint: "Rephrase the message."})
	}
	return reply, nil
}

// answer runs a call, if it is allowed, and records the outcome with its effect.
func (l *Loop) answer(ctx context.Context, transcript Transcript, call llm.ToolCall, allowed bool) (err error) {
	outcome := Refuse(call, &db.Error{Code: db.CodeRefused, Message: "no more tools may be called in this turn", Hint: "Answer with what you have."})
	act := func(querier db.Querier) (err error) {
		if allowed {
			if outcome, err = l.Act(ctx, querier, call); err != nil {
				return err
			}
		}
		return transcript.RecordOutcome(ctx, querier, outcome)
	}
	if tool, unknown := l.Tools.Find(l.Caller.Surface, call.Name); unknown == nil && tool.Slow {
		err = act(l.Brain)
	} else {
		err = pgx.BeginFunc(ctx, l.Brain, func(tx pgx.Tx) error { return act(tx) })
	}
	if err != nil || l.Emit == nil {
		return err
	}
	used := &ToolUse{Name: call.Name, Arguments: call.Arguments, Output: outcome.Result.Output, Error: outcome.Failure}
	return errors.Join(l.Emit(Event{Type: ToolEvent, Tool: used}), l.warn(outcome.Result.Warnings...))
}

func (l *Loop) warn(warnings ...db.Warning) error {
	for _, warning := range warnings {
		if l.Emit == nil {
			slog.Warn(warning.Message, "purpose", l.Purpose)
		} else if err := l.Emit(Event{Type: WarningEvent, Warning: &warning}); err != nil {
			return err
		}
	}
	return nil
}

// ToMessage turns a stored message into one for a model.
func ToMessage(stored memory.Message) (llm.Message, error) {
	message := llm.Message{Role: llm.Role(stored.Role), Content: stored.Content, ToolCallID: stored.ToolCallID}
	if stored.ToolCalls == nil {
		return message, nil
	}
	// Other writers store calls in the shape that OpenAI's API has.
	var calls []struct {
		llm.ToolCall
		Function *struct{ Name, Arguments string }
	}
	if err := json.Unmarshal(stored.ToolCalls, &calls); err != nil {
		return message, fmt.Errorf("read the tool calls of message %d: %w", stored.Seq, err)
	}
	for _, call := range calls {
		if call.Function != nil {
			call.Name, call.Arguments = call.Function.Name, call.Function.Arguments
		}
		message.ToolCalls = append(message.ToolCalls, call.ToolCall)
	}
	return message, nil
}
