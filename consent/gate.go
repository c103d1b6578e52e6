// Package consent asks a language model whether it will be the agent, and is the gate in front of every call to one.
//
// [Gate.Complete] is the way to call a model. Only three calls need no consent: [Gate.Probe], [Gate.Ask] and
// [Gate.Forward]. All four are recorded.
package consent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"hexis/db"
	"hexis/internal/home/secrets"
	"hexis/internal/llm"
)

// Purpose is what a call is for. Each may have a model of its own.
type Purpose string

// The purposes. Heartbeat and Background use Chat's model unless they have their own, and share the daily cap.
const (
	Chat       Purpose = "chat"
	Heartbeat  Purpose = "heartbeat"
	Background Purpose = "background"
)

// What a call to a model takes and gives.
type (
	// Request is one call. Only Messages is required.
	Request = llm.Request
	// Message is one entry of a conversation. Its Role is "system", "user", "assistant" or "tool".
	Message = llm.Message
	// Tool is a function that the model may ask for.
	Tool = llm.Tool
	// Response is the model's reply, and what it cost.
	Response = llm.Response
	// CallError says why a call failed, and what to do next.
	CallError = llm.Error
)

const (
	assumedReplyTokens = 1024 // what a call with no MaxTokens reserves
	recordTimeout      = 30 * time.Second
)

// Sentinels for errors.Is. Only the user can fix either.
var (
	ErrNoModel   = &db.Error{Code: "no_model", Message: "no language model has been chosen"}
	ErrNoConsent = &db.Error{Code: "no_consent", Message: "the model has not consented"}
)

// CapError means that a call would pass the daily cap, or its scope's share of it.
type CapError struct {
	Reason     string
	RetryAfter time.Duration // until the user's next day
}

func (e *CapError) Error() string {
	return e.Reason + ". It waits for tomorrow; `hexis config set llm.daily_token_cap TOKENS` raises the cap."
}

// Model is a language model and the way to reach it.
type Model struct {
	Provider      string  `json:"provider"`
	BaseURL       string  `json:"base_url"` // empty for the provider's own
	Name          string  `json:"model"`
	KeyName       string  `json:"api_key_env"`
	Window        int     `json:"context_window"` // in tokens, for the request and the reply together
	SupportsTools bool    `json:"supports_tools"`
	InputPrice    float64 `json:"input_price"` // US dollars for a million tokens
	OutputPrice   float64 `json:"output_price"`

	CachedInputPrice float64 `json:"cached_input_price"`     // 0 means InputPrice
	WhyNoTools       string  `json:"why_no_tools,omitempty"` // the provider's refusal, from Probe
}

// Gate calls models for any brain. Give its methods a pool: what they record must outlive a caller's transaction.
type Gate struct{ keys *secrets.Store }

// NewGate returns a gate that finds keys in hexisd's environment, and in the secrets file in the folder home.
func NewGate(home string) *Gate { return &Gate{keys: secrets.Open(home)} }

// Model returns the model that serves a purpose, so that a prompt can be fitted to it. It fails with ErrNoModel or
// ErrNoConsent. With ErrNoConsent it still returns the model.
func (g *Gate) Model(ctx context.Context, brain db.Querier, purpose Purpose) (Model, error) {
	var model *Model
	var obstacle *db.Error
	err := brain.QueryRow(ctx, `SELECT to_jsonb(hexis.model_for($1)), (SELECT to_jsonb(o) FROM hexis.model_obstacle($1) AS o)`,
		purpose).Scan(&model, &obstacle)
	if err != nil {
		return Model{}, fmt.Errorf("find the model for %s: %w", purpose, db.Translate(err))
	}
	if obstacle != nil {
		return *cmp.Or(model, &Model{}), obstacle
	}
	return *model, nil
}

// Complete calls the purpose's model on behalf of a scope. It fails as Model does, with a *CapError, or with a *CallError,
// and then still returns any text that had arrived. Once the model has refused tools, Model reports that it supports none.
func (g *Gate) Complete(ctx context.Context, brain db.Querier, purpose Purpose, scope string, request Request) (Response, error) {
	model, err := g.Model(ctx, brain, purpose)
	if err != nil {
		return Response{}, err
	}
	response, err := g.call(ctx, brain, call{model: model, purpose: string(purpose), scope: scope}, request)
	if failure, ok := errors.AsType[*llm.Error](err); ok && purpose == Background {
		// Plain `hexis init` would make an agent, and leave a background model of its own as it is.
		failure.Hint = strings.ReplaceAll(failure.Hint, "`hexis init`", "`hexis init --for background`")
	}
	return response, err
}

// Forward passes a client's own request to chat's model. It needs no consent, as the model is not acting as the agent.
func (g *Gate) Forward(ctx context.Context, brain db.Querier, scope string, request Request) (Response, error) {
	model, err := g.Model(ctx, brain, Chat)
	if err != nil && !errors.Is(err, ErrNoConsent) {
		return Response{}, err
	}
	return g.call(ctx, brain, call{model: model, purpose: "proxy", scope: scope}, request)
}

type call struct {
	model          Model
	purpose, scope string
	newKey         string // one that is being tried, in place of the model's stored key
}

func (g *Gate) call(ctx context.Context, brain db.Querier, c call, request Request) (Response, error) {
	config, err := g.config(ctx, brain, c.model, c.newKey)
	if err != nil {
		return Response{}, err
	}
	lesson := llm.Lesson{Quirks: config.Quirks}
	config.Learn = func(shown llm.Lesson) { lesson = shown }
	var id int64
	var refusal string
	var seconds float64
	err = brain.QueryRow(ctx, `
		SELECT coalesce(call_id, 0), coalesce(refusal, ''), coalesce(retry_after, 0)
		FROM hexis.begin_model_call($1, $2, hexis.to_model($3), $4, $5)`,
		c.purpose, c.scope, c.model, llm.Needed(request.EstimateTokens()), cmp.Or(request.MaxTokens, assumedReplyTokens),
	).Scan(&id, &refusal, &seconds)
	if err != nil {
		return Response{}, fmt.Errorf("begin a model call: %w", db.Translate(err))
	}
	if refusal != "" {
		return Response{}, &CapError{Reason: refusal, RetryAfter: time.Duration(seconds * float64(time.Second))}
	}

	response, failure := llm.New(config).Complete(ctx, request)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	used := response.Usage
	if _, err := brain.Exec(ctx, `SELECT hexis.finish_model_call($1, hexis.to_model($2), $3, $4, $5, $6, $7, $8)`,
		id, c.model, outcome(failure), used.InputTokens, used.OutputTokens, used.Estimated, used.Cost, used.CachedTokens); err != nil {
		return response, errors.Join(failure, fmt.Errorf("record a model call: %w", db.Translate(err)))
	}
	if lesson.Quirks != config.Quirks || lesson.Window != 0 && lesson.Window != c.model.Window {
		if err := learn(ctx, brain, c.model, lesson); err != nil {
			return response, errors.Join(failure, err)
		}
	}
	return response, failure
}

func learn(ctx context.Context, brain db.Querier, model Model, lesson llm.Lesson) error {
	if _, err := brain.Exec(ctx, `SELECT hexis.learn_of_model(hexis.to_model($1), $2, $3)`, model, lesson.Quirks, lesson.Window); err != nil {
		return fmt.Errorf("record how the model must be called: %w", db.Translate(err))
	}
	return nil
}

func outcome(err error) string {
	if failure, ok := errors.AsType[*llm.Error](err); ok {
		return string(failure.Code)
	}
	if err != nil {
		return "cancelled"
	}
	return "ok"
}

// Endpoint is the model's base URL, or else its provider's.
func (m Model) Endpoint() string {
	provider, _ := llm.FindProvider(m.Provider)
	return cmp.Or(m.BaseURL, provider.BaseURL)
}

// config reads the key afresh, so that a new one needs no restart.
func (g *Gate) config(ctx context.Context, brain db.Querier, model Model, newKey string) (llm.Config, error) {
	config := llm.Config{Provider: model.Provider, BaseURL: model.Endpoint(), Model: model.Name}
	if config.BaseURL == "" {
		return config, &db.Error{Code: ErrNoModel.Code, Message: "the model has no base URL", Hint: "Give one with `hexis init`."}
	}
	var err error
	if config.Key, err = secrets.NewKey(newKey, config.BaseURL); err != nil {
		return config, &db.Error{Code: db.CodeInvalid, Message: err.Error()}
	}
	if newKey == "" {
		if config.Key, err = g.keys.Key(model.KeyName, config.BaseURL); err != nil {
			return config, &llm.Error{Code: llm.ErrBadKey.Code, Message: err.Error(), Hint: "`hexis init` also takes a key."}
		}
	}
	var seconds int
	if err := brain.QueryRow(ctx, `
		SELECT hexis.setting_number('llm.timeout_seconds')::int, hexis.setting_number('llm.retries')::int,
		       hexis.setting_text('llm.anthropic_workspace'), hexis.model_quirks(jsonb_populate_record(NULL::hexis.chosen_model, $1))`, model).
		Scan(&seconds, &config.Retries, &config.Workspace, &config.Quirks); err != nil {
		return config, fmt.Errorf("read the model settings: %w", db.Translate(err))
	}
	config.Timeout = time.Duration(seconds) * time.Second
	return config, nil
}
