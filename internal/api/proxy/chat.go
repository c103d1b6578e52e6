package proxy

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/agent"
	"hexis/internal/api"
	"hexis/internal/llm"
	"hexis/internal/text"
	"hexis/internal/tools"
	"hexis/memory"
)

const (
	queryTokens  = 2000
	storeTimeout = 30 * time.Second

	memoryPreface = "You have a long-term memory of earlier conversations with this user, who does not see this. Use what is relevant; where two entries disagree, trust the later.\n"
)

// chatModel needs no consent: the model answers as the client's own, and is not asked to be the agent.
func (p *proxy) chatModel(ctx context.Context, brain db.Querier) (consent.Model, error) {
	model, err := p.gate.Model(ctx, brain, consent.Chat)
	if errors.Is(err, consent.ErrNoConsent) {
		err = nil
	}
	return model, err
}

// A writer answers one request in its API's shape, streamed or whole as it asked.
type writer interface {
	text(piece string) error
	thinking(piece string) error
	fail(failure *api.Error) // once a stream has begun
	finish(response llm.Response) error
}

// serving returns the handler of one of the two APIs, which differ only in how they are read and written.
func (p *proxy) serving(read func(*http.Request) (*chatRequest, error), newWriter func(*outlet, *chatRequest, string) writer) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		request, err := read(r)
		if err != nil {
			return err
		}
		out := &outlet{w: w, stream: api.NewEventStream(w)}
		defer out.stream.Close()
		return p.serve(r, request, out, newWriter)
	}
}

func (p *proxy) serve(r *http.Request, request *chatRequest, out *outlet, newWriter func(*outlet, *chatRequest, string) writer) error {
	ctx := r.Context()
	brain, err := p.server.Brain(r)
	if err != nil {
		return err
	}
	scope := api.ScopeOf(r)
	var budget int
	err = brain.QueryRow(ctx, `SELECT hexis.proxy_memory_tokens($1, $2, $3)`, scope, api.ScopesOf(r).IsNamed, api.PinnedScope(r) != "").Scan(&budget)
	if err != nil {
		return err
	}
	model, err := p.chatModel(ctx, brain)
	if err != nil {
		return err
	}

	kept := &transcript{client: memory.New(brain).With(p.server.Services()).Confine([]string{scope}), thread: memory.Thread{Scope: scope}}
	held, err := kept.resume(ctx, request.history())
	if err != nil {
		return err
	}
	recalled, err := recollect(ctx, kept, request.question(), min(budget, model.Window/4), held)
	if err != nil {
		return err
	}
	forwarded, answer := request.forwarded(recalled.Text), newWriter(out, request, model.Name)
	out.warn(slices.Concat(kept.warnings, recalled.Warnings)...)
	if request.Stream {
		forwarded.OnText, forwarded.OnThinking = answer.text, answer.thinking
	}

	response, err := p.gate.Forward(ctx, brain, scope, forwarded)
	if err != nil && out.stream.Begun() {
		answer.fail(p.explain(r, err))
		return nil
	}
	if err != nil {
		return err
	}

	// Store the reply before telling the client that it is complete. It has been paid for, so a failure is only a warning.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := kept.reply(ctx, response.Message, tools.HydrationCitations(recalled)); err != nil {
		failure := p.server.Explain(r, err)
		out.warn(db.Warning{Message: "the reply was not remembered: " + failure.Message, Hint: failure.Hint})
	}
	out.warn(kept.warnings...)
	return answer.finish(response)
}

// recollect reads only the transcript's scope, so another user never sees the owner's goals or the agent's identity.
func recollect(ctx context.Context, kept *transcript, question string, budget int, held []uuid.UUID) (memory.Hydration, error) {
	if question == "" || budget == 0 {
		return memory.Hydration{}, nil
	}
	found, err := kept.client.Hydrate(ctx, memory.HydrateQuery{
		Text: text.Clip(db.Storable(question), queryTokens), TokenBudget: budget, Scopes: []string{kept.thread.Scope},
		Options: memory.HydrateOptions{Exclude: held},
	})
	if found.Text != "" {
		found.Text = memoryPreface + agent.AsData(found.Text)
	}
	return found, err
}
