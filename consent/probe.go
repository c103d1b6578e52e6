package consent

import (
	"context"
	"errors"
	"fmt"

	"hexis/db"
	"hexis/internal/llm"
)

// List names the chat models at a model's endpoint. A newKey is used in place of the stored one.
func (g *Gate) List(ctx context.Context, brain db.Querier, endpoint Model, newKey string) ([]string, error) {
	config, err := g.config(ctx, brain, endpoint, newKey)
	if err != nil {
		return nil, err
	}
	return llm.New(config).Models(ctx)
}

// Probe tries a model with one fixed message, and returns it with SupportsTools and Window as they were found. Window
// is 0 if the endpoint does not say. A newKey is used in place of the stored one, and replaces it only if it works.
// The model's quirks are learned afresh.
func (g *Gate) Probe(ctx context.Context, brain db.Querier, model Model, newKey string) (Model, error) {
	probe := call{model: model, purpose: "probe", scope: selfScope, newKey: newKey}
	request := llm.Request{
		Messages:  []llm.Message{{Role: llm.RoleUser, Content: "This is a connection test. Reply with the word OK."}},
		Tools:     []llm.Tool{{Name: "ping", Description: "Does nothing. It need not be called."}},
		MaxTokens: 256,
		OnText:    func(string) error { return nil }, // streamed, as chat will be
	}
	if err := learn(ctx, brain, model, llm.Lesson{}); err != nil {
		return Model{}, err
	}
	model.WhyNoTools = ""
	_, err := g.call(ctx, brain, probe, request)
	// Retry without tools after any rejection, because not every server says that the tools were the reason.
	if refusal, ok := errors.AsType[*llm.Error](err); ok && (refusal.Is(llm.ErrNoTools) || refusal.Is(llm.ErrRejected)) {
		request.Tools, model.WhyNoTools = nil, refusal.Message
		_, err = g.call(ctx, brain, probe, request)
	}
	if err != nil {
		return Model{}, err
	}

	config, err := g.config(ctx, brain, model, newKey)
	if err != nil {
		return Model{}, err
	}
	traits := llm.New(config).Traits(ctx)
	config.Quirks.IsOllama = traits.IsOllama
	if err := learn(ctx, brain, model, llm.Lesson{Quirks: config.Quirks}); err != nil {
		return Model{}, err
	}
	model.Window, model.SupportsTools = traits.Window, request.Tools != nil && !traits.NoTools
	if _, err := brain.Exec(ctx, `SELECT hexis.describe_model(hexis.to_model($1))`, model); err != nil {
		return Model{}, fmt.Errorf("record what the model can do: %w", db.Translate(err))
	}
	if newKey != "" {
		if err := g.keys.Set(model.KeyName, newKey, model.Endpoint()); err != nil {
			return Model{}, &db.Error{Code: db.CodeInvalid, Message: "the key works, but cannot be stored: " + err.Error()}
		}
	}
	return model, nil
}

// HasKey reports whether hexisd holds the model's key, for the model's endpoint.
func (g *Gate) HasKey(model Model) bool {
	_, err := g.keys.Key(model.KeyName, model.Endpoint())
	return err == nil && model.KeyName != ""
}
