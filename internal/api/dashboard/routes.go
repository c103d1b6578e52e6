package dashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/db"
	"hexis/heartbeat"
	"hexis/internal/api"
	"hexis/internal/ingest/format"
	"hexis/internal/tools/share"
	"hexis/memory"
	"hexis/worker"
)

const (
	prefix = "/api/internal/dashboard/"
	via    = "dashboard"
)

// arguments are all that a route can be given: in the query of a GET or the body of a POST, and the id also in the path.
type arguments struct {
	ID     *uuid.UUID `json:"id"`
	Scope  string     `json:"scope"`
	Thread string     `json:"thread"`
	Name   string     `json:"name"`

	// Lists and searches
	Query     string      `json:"query"`
	Type      memory.Type `json:"type"`
	AsOf      string      `json:"as_of"`
	Since     string      `json:"since"`
	Until     string      `json:"until"` // a day is included
	Deep      bool        `json:"deep"`
	Forgotten bool        `json:"forgotten,string"`
	After     string      `json:"after"`
	Before    *int64      `json:"before,string"`
	Limit     int32       `json:"limit,string"`

	// Changes to memories
	Content     string               `json:"content"`
	At          string               `json:"at"`
	Reason      string               `json:"reason"`
	Version     int32                `json:"version"` // that the user saw
	By          uuid.UUID            `json:"by"`
	Choice      memory.ProfileChoice `json:"choice"`
	Kind        memory.ErasureKind   `json:"kind"`
	WithSources bool                 `json:"with_sources"`
	Expect      string               `json:"expect"`

	// The agent
	Beats    int32       `json:"beats,string"`
	Goals    int32       `json:"goals,string"`
	Finished bool        `json:"finished,string"`
	Title    string      `json:"title"`
	Priority string      `json:"priority"`
	Read     []uuid.UUID `json:"read"`
	Every    string      `json:"every"`
	Weekdays []string    `json:"weekdays"`
	Task     bool        `json:"task"`
}

// A call is one request's arguments, and the clients of its brain.
type call struct {
	arguments

	ctx       context.Context
	brain     db.Querier
	memory    *memory.Client
	heartbeat *heartbeat.Client
}

// routes are served under prefix. A page is read with one SQL function, and a change goes through a client.
var routes = map[string]func(c call) (any, error){
	"GET scopes":        func(c call) (any, error) { return c.page(`hexis.dashboard_scopes()`) },
	"GET time-zone":     func(c call) (any, error) { return c.memory.ScopeConfig(c.ctx, c.Scope, "user.time_zone") },
	"GET overview":      func(c call) (any, error) { return c.page(`hexis.dashboard_overview($1)`, c.Scope) },
	"GET memories/{id}": func(c call) (any, error) { return c.page(`hexis.dashboard_memory($1)`, c.ID) },
	"GET topic":         func(c call) (any, error) { return c.page(`hexis.dashboard_topic($1, $2)`, c.Scope, c.ID) },
	"GET threads":       func(c call) (any, error) { return c.page(`hexis.dashboard_threads($1)`, c.Scope) },
	"GET turns": func(c call) (any, error) {
		return c.page(`hexis.dashboard_turns($1, $2, $3)`, c.Scope, c.Thread, c.Before)
	},
	"GET heartbeat": func(c call) (any, error) {
		return c.page(`hexis.dashboard_heartbeat($1, $2, $3)`, c.Beats, c.Goals, c.Finished)
	},
	"GET profile": func(c call) (any, error) { return c.page(`hexis.dashboard_profile($1)`, c.Scope) },
	"GET names":   func(c call) (any, error) { return c.page(`hexis.dashboard_names($1)`, c.Scope) },
	"GET name":    func(c call) (any, error) { return c.page(`hexis.dashboard_name($1, $2)`, c.Scope, c.Name) },
	"GET passages": func(c call) (any, error) {
		return c.page(`hexis.dashboard_passages($1, $2, $3)`, c.Scope, c.Name, c.Limit)
	},
	"GET identity":      func(c call) (any, error) { return c.page(`hexis.dashboard_identity()`) },
	"GET reminders":     func(c call) (any, error) { return c.heartbeat.Reminders(c.ctx, c.Scope) },
	"GET waiting":       func(c call) (any, error) { return c.heartbeat.Waiting(c.ctx, c.Scope) },
	"GET formats":       func(call) (any, error) { return format.Names(), nil },
	"GET memories":      browse,
	"POST search":       search,
	"POST timeline":     timeline,
	"POST scopes/check": func(c call) (any, error) { return c.page(`to_jsonb(hexis.check_writable($1))`, c.Scope) },

	"POST memories":                  remember,
	"POST memories/{id}/correct":     correct,
	"POST memories/{id}/change":      change,
	"POST memories/{id}/forget":      func(c call) (any, error) { return nil, c.memory.Forget(c.ctx, *c.ID, memory.ForgetOptions{}) },
	"POST memories/{id}/restore":     func(c call) (any, error) { return nil, c.memory.Unforget(c.ctx, *c.ID) },
	"POST memories/{id}/supersede":   func(c call) (any, error) { return nil, c.memory.Supersede(c.ctx, *c.ID, c.By) },
	"POST memories/{id}/unsupersede": func(c call) (any, error) { return nil, c.memory.Unsupersede(c.ctx, *c.ID) },
	"POST memories/{id}/profile":     func(c call) (any, error) { return nil, c.memory.SetProfileEntry(c.ctx, *c.ID, c.Choice) },
	"POST erasure/preview":           func(c call) (any, error) { return c.memory.PreviewErasure(c.ctx, c.erasure()) },
	"POST erasure":                   func(c call) (any, error) { return c.memory.Erase(c.ctx, c.erasure()) },

	"POST jobs/retry":       func(c call) (any, error) { return worker.NewClient(c.brain).RetryParked(c.ctx, "") },
	"POST heartbeat/run":    func(c call) (any, error) { return c.heartbeat.Run(c.ctx) },
	"POST heartbeat/pause":  func(c call) (any, error) { return nil, c.heartbeat.PauseAtScreen(c.ctx, c.Reason, via) },
	"POST heartbeat/resume": func(c call) (any, error) { return c.heartbeat.Resume(c.ctx) },
	"POST inbox":            reply,
	"POST outbox/{id}/read": func(c call) (any, error) { return nil, c.heartbeat.MarkDelivered(c.ctx, *c.ID, via) },
	"POST reminders": func(c call) (any, error) {
		return c.heartbeat.SetReminder(c.ctx, c.Scope, heartbeat.NewReminder{Content: c.Content, At: c.At, Every: c.Every, Weekdays: c.Weekdays, IsTask: c.Task})
	},
	"POST reminders/{id}/cancel": func(c call) (any, error) { return c.heartbeat.CancelReminder(c.ctx, c.Scope, c.ID.String()) },
	"POST goals": func(c call) (any, error) {
		return c.memory.CreateGoal(c.ctx, memory.NewGoal{Title: c.Title, Scope: memory.DefaultScope, Source: "user_request"})
	},
	"POST goals/{id}/priority": func(c call) (any, error) {
		return nil, c.memory.UpdateGoal(c.ctx, *c.ID, memory.GoalUpdate{Priority: c.Priority})
	},
}

func mountRoutes(server *api.Server, brains *worker.Brains) {
	handle := func(route string, handler api.Handler) {
		server.Handle(strings.Replace(route, " ", " "+prefix, 1), func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Cache-Control", "no-store") // or an erased memory would live on in the browser's cache
			return handler(w, r)
		})
	}
	handle("GET brains", func(w http.ResponseWriter, r *http.Request) error { return listBrains(w, r, brains) })
	for route, run := range routes {
		handle(route, api.Answer(server, func(r *http.Request, brain db.Querier) (any, error) {
			c := call{ctx: r.Context(), brain: brain, memory: memory.New(brain).With(server.Services()), heartbeat: heartbeat.NewClient(brain)}
			if err := c.read(r); err != nil {
				return nil, err
			}
			c.ctx = share.For(c.ctx, share.Caller{Scope: c.Scope, ReadOnly: r.Method == http.MethodGet || route == "POST search" || route == "POST timeline"})
			return run(c)
		}))
	}
}

// read decodes the path and the query as JSON too, so that a value of the wrong type is refused wherever it comes from.
func (a *arguments) read(r *http.Request) error {
	texts := map[string]string{}
	if r.Method == http.MethodGet {
		for name, values := range r.URL.Query() {
			texts[name] = values[0]
		}
	} else if err := api.ReadJSON(r, a); err != nil {
		return err
	}
	if id := r.PathValue("id"); id != "" {
		texts["id"] = id
	}
	encoded, err := json.Marshal(texts)
	return cmp.Or(err, api.DecodeJSON(encoded, a))
}

func (c call) erasure() memory.ErasureRequest {
	return memory.ErasureRequest{Kind: c.Kind, Name: c.Name, Scope: c.Scope, WithSources: c.WithSources, Expect: c.Expect}
}

func (c call) page(function string, args ...any) (json.RawMessage, error) {
	return db.Value[json.RawMessage](c.ctx, c.brain, "SELECT "+function, args...)
}

func listBrains(w http.ResponseWriter, r *http.Request, brains *worker.Brains) error {
	found, err := brains.List(r.Context())
	if err != nil {
		return err
	}
	list := struct {
		Default string   `json:"default"`
		Brains  []string `json:"brains"`
	}{brains.Default(), []string{}}
	for _, brain := range found {
		list.Brains = append(list.Brains, brain.Name)
	}
	return api.WriteJSON(w, http.StatusOK, list)
}

// reply leaves the agent a note. Whoever writes one has read the messages above it.
func reply(c call) (any, error) {
	return nil, db.Translate(pgx.BeginFunc(c.ctx, c.brain, func(tx pgx.Tx) error {
		client := heartbeat.NewClient(tx)
		for _, id := range c.Read {
			if err := client.MarkDelivered(c.ctx, id, via); err != nil {
				return err
			}
		}
		_, err := client.Send(c.ctx, memory.DefaultScope, c.Content)
		return err
	}))
}
