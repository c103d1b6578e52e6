package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/llm"
	"hexis/internal/retry"
	"hexis/internal/tools"
	"hexis/memory"
)

const (
	// A thread is free again this long after the process that was answering in it dies.
	turnLease = 20 * time.Second
	turnPoll  = 100 * time.Millisecond

	selfScope      = "self"
	heartbeatScope = "heartbeat"
)

// Chat answers users. It is safe for concurrent use, on any brain.
type Chat struct {
	Gate     *consent.Gate
	Tools    *tools.Registry
	Services memory.Services
	// OwnerTools, if set, adds to Tools for a turn in the owner's scope. With an error it still returns those that work.
	OwnerTools func(ctx context.Context, brain db.Querier, base *tools.Registry) (*tools.Registry, error)
}

// Request is a user's message, as POST /api/chat takes it.
type Request struct {
	Message string `json:"message"`
	Thread  string `json:"thread,omitempty"`  // a new one by default
	Scope   string `json:"scope,omitempty"`   // the owner's by default
	Speaker string `json:"speaker,omitempty"` // in the owner's scope, the setting user.name by default
	// IdempotencyKey makes a retry safe: the message is stored once, and answered unless it has been.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
}

// settings are what hexis.chat_settings returns.
type settings struct {
	Agent         string `json:"agent"`
	User          string `json:"user"`
	Now           string `json:"now"`
	MaxSteps      int    `json:"max_steps"`
	MemoryTokens  int    `json:"memory_tokens"`
	HistoryTokens int    `json:"history_tokens"`

	Learns       bool `json:"learns"`
	HasHeartbeat bool `json:"has_heartbeat"` // it is running, and works for this scope
	IsProject    bool `json:"is_project"`    // the scope has summaries of files, or has documents and is not the owner's
	Withholds    bool `json:"withholds"`     // a boundary keeps some kind of data from being stored
}

// turn is the Transcript of one message being answered.
type turn struct {
	settings

	chat   *Chat
	loop   *Loop
	client *memory.Client
	thread memory.Thread
	token  uuid.UUID

	asked   memory.Message
	steps   []llm.Message
	context *turnContext
}

// Answer stores a message, and then has the model answer it. It waits for any turn under way in the same thread.
// It emits every event of the turn except the last, done or error, which the caller must send.
func (c *Chat) Answer(ctx context.Context, brain db.Querier, request Request, emit func(Event) error) (reply string, err error) {
	model, err := c.Gate.Model(ctx, brain, consent.Chat)
	if err != nil {
		return "", err
	}
	thread := memory.Thread{Name: cmp.Or(request.Thread, NewThreadName()), Scope: cmp.Or(request.Scope, memory.DefaultScope)}
	t := &turn{chat: c, thread: thread}
	t.loop = &Loop{Gate: c.Gate, Brain: brain, Purpose: consent.Chat, Tools: c.Tools, Emit: emit, Caller: tools.Caller{
		Surface: tools.Chat, Scope: thread.Scope, ReadScopes: []string{selfScope}, Thread: thread.Name, Services: c.Services, Gate: c.Gate,
	}}
	t.client = t.loop.Caller.Client(brain)
	if thread.Scope == memory.DefaultScope { // a reply may cite the heartbeat's reflections, though no tool reads them
		t.client = tools.Caller{Scope: thread.Scope, ReadScopes: []string{selfScope, heartbeatScope}, Services: c.Services}.Client(brain)
	}
	if err := brain.QueryRow(ctx, `SELECT hexis.chat_settings($1, $2)`, thread.Scope, request.Message).Scan(&t.settings); err != nil {
		return "", db.Translate(err)
	}
	if err := db.Run(ctx, brain, `SELECT hexis.catch_up_profile($1)`, thread.Scope); err != nil {
		return "", err
	}
	sent := request.Message
	if request.Message, err = t.withhold(ctx, brain, sent); err != nil {
		return "", err
	}

	release, err := t.hold(ctx)
	if err != nil {
		return "", db.Translate(err)
	}
	defer release()
	answered, err := t.open(ctx, request)
	if err != nil {
		return "", err
	}
	if err := emit(Event{Type: StartEvent, Thread: &thread, Seq: t.asked.Seq}); err != nil {
		return "", err
	}
	if answered != "" {
		return answered, emit(Event{Type: TextEvent, Text: answered})
	}
	if request.Message != sent {
		if err := t.loop.warn(withheldWarning); err != nil {
			return "", err
		}
	}
	if err := t.addOwnerTools(ctx); err != nil {
		return "", err
	}
	t.chooseTools(model.Window)
	return t.loop.Run(ctx, t, t.MaxSteps)
}

func (t *turn) addOwnerTools(ctx context.Context) (err error) {
	if t.chat.OwnerTools == nil || t.thread.Scope != memory.DefaultScope {
		return nil
	}
	if t.loop.Tools, err = t.chat.OwnerTools(ctx, t.loop.Brain, t.chat.Tools); err != nil {
		return t.loop.warn(db.Warning{Message: "some tools are missing: " + err.Error(), Hint: "See `hexis tools` and `hexis skills`."})
	}
	return nil
}

// NewThreadName returns a name that no thread has.
func NewThreadName() string { return "chat-" + uuid.NewString()[:13] }

// ThreadNameFor is NewThreadName that gives the same name for the same key.
func ThreadNameFor(key string) string {
	return "chat-" + uuid.NewSHA1(uuid.Nil, []byte(key)).String()[:13]
}

// hold waits for the thread, and keeps it until release is called.
func (t *turn) hold(ctx context.Context) (release func(), err error) {
	brain, name, scope := t.loop.Brain, t.thread.Name, t.thread.Scope
	lasting := context.WithoutCancel(ctx) // if a cancelled call took the lease, nobody would know to release it
	for {
		if err := brain.QueryRow(lasting, `SELECT begin_turn($1, $2, $3)`, name, scope, turnLease).Scan(&t.token); err != nil {
			return nil, err
		}
		if t.token != uuid.Nil {
			break
		}
		if !retry.Sleep(ctx, turnPoll) {
			return nil, ctx.Err()
		}
	}

	held, stopRenewing := context.WithCancel(lasting)
	go func() {
		for retry.Sleep(held, turnLease/4) {
			// If the lease is lost, the next append says so.
			if _, err := brain.Exec(lasting, `SELECT extend_turn($1, $2, $3, $4)`, name, scope, t.token, turnLease); err != nil {
				slog.Warn("could not renew a turn", "error", err)
			}
		}
	}()
	return func() {
		stopRenewing()
		if _, err := brain.Exec(lasting, `SELECT end_turn($1, $2, $3)`, name, scope, t.token); err != nil {
			slog.Warn("could not end a turn, so its thread waits for the lease to run out", "error", err)
		}
	}, nil
}

// open stores the user's message. On a retry it returns the stored answer if there is one, and otherwise loads the
// steps that were completed, so that the turn resumes after them.
func (t *turn) open(ctx context.Context, request Request) (answered string, err error) {
	const maxMessages = 10000
	seq, err := t.client.AppendMessage(ctx, t.thread, memory.NewMessage{
		Role: "user", Content: request.Message, Speaker: cmp.Or(request.Speaker, t.User), IdempotencyKey: request.IdempotencyKey, Learn: true, TurnToken: t.token,
	})
	if err != nil {
		return "", err
	}
	since, err := t.client.ReadMessages(ctx, t.thread, seq-1, maxMessages)
	if err != nil {
		return "", err
	}
	if len(since) == 0 || since[0].Content != request.Message || since[0].MemoryID == nil {
		return "", &db.Error{Code: db.CodeExists, Message: "that idempotency key belongs to another message", Hint: "Give each message its own."}
	}
	t.asked, t.loop.Caller.Turn = since[0], *since[0].MemoryID
	for _, message := range since[1:] {
		if message.Turn != seq {
			return "", &db.Error{Code: db.CodeRefused, Message: "that message was never answered, and the thread has moved on", Hint: "Send it as a new one."}
		}
		if message.Role == "assistant" && message.ToolCalls == nil && !isPartial(message) && message.Content != "" {
			return message.Content, nil
		}
	}

	made, err := t.client.PromptMessages(ctx, t.thread, seq+1, seq+len(since))
	for _, stored := range slices.DeleteFunc(made, isPartial) {
		message, unreadable := ToMessage(stored)
		t.steps, err = append(t.steps, message), errors.Join(err, unreadable)
	}
	return "", err
}

const partialMetadata = `{"partial": true}`

func isPartial(message memory.Message) bool { return string(message.Metadata) == partialMetadata }

func (t *turn) RecordReply(ctx context.Context, reply llm.Message, whole bool) (err error) {
	kept, err := t.withholdReply(ctx, reply)
	if err != nil {
		return err
	}
	message := memory.NewMessage{Role: "assistant", Content: kept.Content, Speaker: t.Agent, Cites: t.context.cites, TurnToken: t.token}
	if !whole {
		message.Metadata = json.RawMessage(partialMetadata)
	}
	if message.ToolCalls, err = json.Marshal(kept.ToolCalls); err != nil {
		return fmt.Errorf("encode the tool calls: %w", err)
	}
	t.steps = append(t.steps, reply)
	_, err = t.client.AppendMessage(ctx, t.thread, message)
	return err
}

func (t *turn) RecordOutcome(ctx context.Context, querier db.Querier, outcome Outcome) error {
	t.steps = append(t.steps, outcome.Message)
	t.context.cites = append(t.context.cites, outcome.Result.Cites...)
	content, err := t.withhold(ctx, querier, outcome.Message.Content)
	if err != nil {
		return err
	}
	_, err = t.loop.Caller.Client(querier).AppendMessage(ctx, t.thread, memory.NewMessage{
		Role: "tool", Content: content, ToolCallID: outcome.Message.ToolCallID, Cites: outcome.Result.Cites, TurnToken: t.token,
	})
	return err
}
