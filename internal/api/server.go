// Package api is hexisd's HTTP server. This file is its frame: every route passes the guards (guard.go), has a
// place in the crowd (crowd.go, pace.go), is counted (metrics.go), and fails in one JSON shape (errors.go). A public
// route also describes itself (openapi.go), and is told whose request it has (scope.go).
package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/prometheus/client_golang/prometheus"

	"hexis/db"
	"hexis/internal/tools"
	"hexis/internal/tools/share"
	"hexis/memory"
	"hexis/worker"
)

// BrainHeader names the brain that a request is for.
const BrainHeader = "Hexis-Brain"

// EmbedRoute is where Postgres and the clients ask for vectors.
const EmbedRoute = "POST /api/internal/embed"

const (
	internalPrefix = "/api/internal/"
	shutdownGrace  = 3 * time.Second
)

// errStopping is why a request was cancelled, if it was still under way when the grace ran out.
var errStopping = &Error{http.StatusServiceUnavailable, string(db.CodeUnreachable), "hexisd was stopped", "Start it with `hexis up`, and try again."}

// Config describes a Server. Brains and Registry are required.
type Config struct {
	Brains   *worker.Brains
	Broker   *worker.Broker // nil without one
	Services memory.Services
	Roles    []string
	// AllowedHosts are the names, beside loopback's, that may appear in Host and Origin: "name" or "name:port".
	AllowedHosts []string
	// Limits bound the statements of requests.
	Limits share.Limits
	// SendTimeout is how long a client may take over each 64 KiB of an answer; zero means 30 seconds.
	SendTimeout time.Duration
	Registry    *prometheus.Registry
	Log         *slog.Logger
}

// Server serves /health, /metrics, and the routes that roles add before it starts.
type Server struct {
	cfg      Config
	mux      *http.ServeMux
	metrics  httpMetrics
	crowd    crowd
	internal crowd // the embedder's, which must have room for the requests that wait on it
	pools    share.Pools
	public   map[string]Doc // by pattern
	embedder func(ctx context.Context, brain string) (status any, working bool)
}

// A Handler answers a request, or returns an error for WriteError to answer with.
type Handler func(w http.ResponseWriter, r *http.Request) error

// New returns a server with the routes that every role has.
func New(cfg Config) *Server {
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	s := &Server{cfg: cfg, mux: http.NewServeMux(), public: map[string]Doc{}, metrics: newHTTPMetrics(cfg.Registry)}
	s.crowd.onRoute, s.internal.onRoute = map[string]int{}, map[string]int{}
	s.Publish("GET /health", Doc{
		Summary: "Whether Hexis works", Description: "The status is 503, with the same body, while the default brain cannot be used.",
		Response: tools.SchemaOf[Health](),
	}, s.serveHealth)
	s.Publish("GET /metrics", Doc{Summary: "Metrics for Prometheus", Also: "text/plain"}, metricsHandler(cfg))
	s.Publish("GET /openapi.json", Doc{Summary: "This document", Access: Open, Response: &jsonschema.Schema{Type: "object"}}, s.serveOpenAPI)
	return s
}

// Publish adds a route of the public API, and its entry in /openapi.json. The pattern is that of http.ServeMux.
func (s *Server) Publish(pattern string, doc Doc, handler Handler) {
	checked := func(w http.ResponseWriter, r *http.Request) error {
		err := doc.checkQuery(r)
		if err == nil {
			r, err = s.withScopes(r, doc)
		}
		if err != nil {
			return err
		}
		return handler(w, r)
	}
	if doc.Around != nil {
		checked = doc.Around(checked)
	}
	s.Handle(pattern, checked)
	s.public[pattern] = doc
}

// publishCall adds a route that answers with one value from the request's brain.
func publishCall[Out any](s *Server, pattern string, doc Doc, call func(r *http.Request, brain db.Querier) (Out, error)) {
	doc.Response = tools.SchemaOf[Out]()
	s.Publish(pattern, doc, Answer(s, call))
}

// Handle adds a route under /api/internal/. Any other shows in /openapi.json as undescribed, which fails a test.
func (s *Server) Handle(pattern string, handler Handler) {
	if !strings.Contains(pattern, internalPrefix) {
		s.public[pattern] = Doc{}
	}
	s.Mount(pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r); err != nil {
			s.fail(w, r, s.cfg.Brains.Explain(r.Context(), r.Header.Get(BrainHeader), err))
		}
	}))
}

// Mount adds a route that is not part of any API, such as a page, and that writes its own errors.
func (s *Server) Mount(pattern string, handler http.Handler) {
	among := &s.crowd
	if pattern == EmbedRoute {
		among = &s.internal
	}
	s.mux.Handle(pattern, among.admit(pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The caller is named again once the request's scope has been decided.
		caller := share.Caller{Scope: cmp.Or(PinnedScope(r), r.URL.Query().Get("scope")), ReadOnly: r.Method == http.MethodGet}
		handler.ServeHTTP(w, r.WithContext(share.For(r.Context(), caller)))
	})))
}

// Brain returns the brain that the request names, or the default one. Its statements take their turn among the scopes
// (see share.For), and run under the server's limits.
func (s *Server) Brain(r *http.Request) (db.Querier, error) {
	pool, err := s.cfg.Brains.Pool(r.Context(), r.Header.Get(BrainHeader))
	if err != nil {
		return nil, err
	}
	limits := s.cfg.Limits
	if r.Method == http.MethodDelete || r.Pattern == eraseRoute {
		limits.Statement = 0 // a scope of any size must be erasable, and that cannot be done in parts
	}
	return share.Querier{Pools: &s.pools, Pool: pool, Limits: limits, Waiting: placeOf(r).stall}, nil
}

// Answer makes a Handler of a function that takes the request's brain, and whose result is the JSON answer.
func Answer[Out any](s *Server, call func(r *http.Request, brain db.Querier) (Out, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		brain, err := s.Brain(r)
		if err != nil {
			return err
		}
		out, err := call(r, brain)
		if err != nil {
			return err
		}
		return WriteJSON(w, http.StatusOK, out)
	}
}

// Services returns what a memory client on one of the brains should use.
func (s *Server) Services() memory.Services { return s.cfg.Services }

// Serve answers on the listener until ctx ends, and then gives requests under way a moment to finish. It cancels
// the rest, and waits as long again, so that a chat can store the part of its answer that came before the pools close.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	requests, cancelRequests := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancelRequests(errStopping)
	server := &http.Server{
		BaseContext:       func(net.Listener) context.Context { return requests },
		Handler:           s,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       bodyTimeout, // it ends with the body, and so does not cut a long answer
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.cfg.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	defer time.AfterFunc(shutdownGrace, func() { cancelRequests(errStopping) }).Stop()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

func (s *Server) ServeHTTP(writer http.ResponseWriter, r *http.Request) {
	started := time.Now()
	w := &response{ResponseWriter: writer, timeout: cmp.Or(s.cfg.SendTimeout, defaultSendTimeout)}
	defer w.renewDeadline() // for what is still in the buffer
	handler, route := s.mux.Handler(r)
	defer func() {
		// Only the route is recorded: a path or a query may hold a user's words.
		route, status, took := cmp.Or(route, "none"), cmp.Or(w.status, http.StatusOK), time.Since(started)
		s.metrics.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
		s.metrics.duration.WithLabelValues(route).Observe(took.Seconds())
		s.cfg.Log.Log(r.Context(), logLevel(route), "request", "route", route, "status", status, "took", took)
	}()
	defer s.recoverPanic(w, r)

	w.Header().Set("X-Content-Type-Options", "nosniff")
	err := s.checkCaller(r)
	if err == nil && route == "" {
		err = noRoute(w, r, handler)
	}
	if err == nil {
		err = s.checkPin(r, route)
	}
	if err == nil {
		err = checkBody(writer, r, s.public[route])
	}
	if err != nil {
		WriteError(w, err)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// logLevel keeps what programs poll out of the usual log.
func logLevel(route string) slog.Level {
	if route == "GET /health" || route == "GET /metrics" || strings.Contains(route, internalPrefix) {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

func (s *Server) recoverPanic(w *response, r *http.Request) {
	switch value := recover(); value {
	case nil:
	case http.ErrAbortHandler:
		panic(value)
	default:
		s.fail(w, r, fmt.Errorf("panic of type %T\n%s", value, debug.Stack()))
	}
}

// Explain returns what the client may be told of a failure, and logs one that it may not.
func (s *Server) Explain(r *http.Request, err error) *Error {
	if errors.Is(context.Cause(r.Context()), errStopping) {
		return errStopping
	}
	failure := describe(err)
	if failure.Status == statusClientLeft && r.Context().Err() == nil { // it was hexisd that gave up, on a pool that it had to close
		return &Error{http.StatusServiceUnavailable, string(db.CodeUnreachable), "the connections to this brain were closed",
			"It may be moving, or its server restarting. Try again in a moment."}
	}
	if failure.Status == http.StatusInternalServerError && r.Context().Err() == nil {
		s.cfg.Log.Error("request failed", "route", r.Pattern, "error", err)
	}
	return failure
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	failure := s.Explain(r, err)
	if begun, ok := w.(*response); ok && begun.status != 0 {
		panic(http.ErrAbortHandler) // only a broken connection can still tell the client that the answer is not whole
	}
	WriteError(w, failure)
}

// noRoute turns the mux's plain-text refusal into an error.
func noRoute(w http.ResponseWriter, r *http.Request, refusal http.Handler) error {
	header := headerOnly{}
	refusal.ServeHTTP(header, r)
	if allowed := header.Header().Get("Allow"); allowed != "" {
		w.Header().Set("Allow", allowed)
		return &Error{http.StatusMethodNotAllowed, "method_not_allowed",
			fmt.Sprintf("this route does not take %.20s", r.Method), "Use " + allowed + "."}
	}
	return &Error{http.StatusNotFound, "not_found", fmt.Sprintf("there is no route %.200q", r.URL.Path),
		"GET /openapi.json lists the routes. Most need the api role: GET /health lists this hexisd's roles."}
}

// headerOnly is a ResponseWriter that keeps nothing but the header.
type headerOnly http.Header

func (h headerOnly) Header() http.Header       { return http.Header(h) }
func (headerOnly) Write(b []byte) (int, error) { return len(b), nil }
func (headerOnly) WriteHeader(int)             {}
