package api

import (
	"context"
	"net/http"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/agent/setup"
)

// HandleSetup adds the routes of `hexis init` and `hexis consent`.
func (s *Server) HandleSetup(gate *consent.Gate) {
	handleCall(s, "GET /api/internal/setup", func(ctx context.Context, brain db.Querier, _ nothing) (setup.State, error) {
		return setup.Read(ctx, brain)
	})
	handleCall(s, "PUT /api/internal/identity", setup.SetIdentity)
	handleCall(s, "POST /api/internal/successor", func(ctx context.Context, brain db.Querier, _ nothing) (nothing, error) {
		return nothing{}, setup.BeginSuccessor(ctx, brain)
	})
	handleCall(s, "POST /api/internal/models/has-key", func(_ context.Context, _ db.Querier, model consent.Model) (bool, error) {
		return gate.HasKey(model), nil
	})
	handleCall(s, "POST /api/internal/models/list", func(ctx context.Context, brain db.Querier, c setup.Candidate) ([]string, error) {
		return gate.List(ctx, brain, c.Model, c.Key)
	})
	handleCall(s, "POST /api/internal/models/probe", func(ctx context.Context, brain db.Querier, c setup.Candidate) (consent.Model, error) {
		return gate.Probe(ctx, brain, c.Model, c.Key)
	})
	for _, purpose := range setup.Purposes {
		handleCall(s, "PUT /api/internal/models/"+string(purpose), func(ctx context.Context, brain db.Querier, model consent.Model) (nothing, error) {
			return nothing{}, setup.Choose(ctx, brain, purpose, model)
		})
	}
	handleCall(s, "POST /api/internal/consent", gate.Ask)
}

type nothing struct{}

// handleCall adds a route that is one function of the request's brain and JSON body.
func handleCall[In, Out any](s *Server, pattern string, call func(context.Context, db.Querier, In) (Out, error)) {
	s.Handle(pattern, Answer(s, func(r *http.Request, brain db.Querier) (out Out, err error) {
		var in In
		if r.Method != http.MethodGet {
			if err := ReadJSON(r, &in); err != nil {
				return out, err
			}
		}
		return call(r.Context(), brain, in)
	}))
}
