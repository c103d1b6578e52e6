package api

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"hexis/consent"
	"hexis/db"
	"hexis/internal/api/mcp"
	"hexis/internal/tools"
)

// HandleMCP adds /mcp. It keeps no session: the URL of each request says what its client is offered.
func (s *Server) HandleMCP(registry *tools.Registry, gate *consent.Gate) {
	message := &jsonschema.Schema{Type: "object", Description: "A JSON-RPC message"}
	s.Publish("POST /mcp", Doc{
		Summary: "The Model Context Protocol, over streamable HTTP", Request: message, Response: message, Access: SelfChecked,
		Query: map[string]string{
			"scope":      "The scope to read and write, instead of default",
			"read_scope": "Another scope to read; repeat it for more",
			"toolsets":   "More tools, with commas: " + strings.Join(mcp.ExtraToolsets(registry), ", ") + " or all",
		},
	}, func(w http.ResponseWriter, r *http.Request) error {
		query := r.URL.Query()
		scopes, err := s.decide(r, OwnersScope, naming{scopes: query["scope"]})
		if len(slices.Compact(slices.Clone(query["scope"]))) > 1 {
			err = errTwoScopes
		}
		if err == nil && query.Has("read_scope") {
			_, err = s.decide(r, OwnersScope, naming{scopes: query["read_scope"]})
		}
		if err != nil {
			return err
		}
		cfg := mcp.Config{
			Tools: registry, Gate: gate, Scope: scopes.Names[0], ReadScopes: query["read_scope"],
			Toolsets: strings.FieldsFunc(strings.Join(query["toolsets"], ","), func(c rune) bool { return c == ',' }),
			Reach: func(context.Context) (mcp.Brain, error) {
				brain, err := s.Brain(r)
				return mcp.Brain{DB: brain, Services: s.cfg.Services}, err
			},
		}
		if cfg.Scope == mcp.AutoScope || slices.Contains(cfg.ReadScopes, mcp.AutoScope) {
			return db.Invalid("Name the scope, or use `hexis mcp --scope auto`.", "the scope auto needs the client's folder, which HTTP does not carry")
		}
		server, err := mcp.NewServer(cfg)
		if err != nil {
			return err
		}
		return serveMCP(w, r, server)
	})
}

func serveMCP(w http.ResponseWriter, r *http.Request, server *sdk.Server) error {
	body, err := ReadBody(r)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	refusal := &plainRefusal{ResponseWriter: w}
	sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, PropagateRequestCancellation: true, MaxRequestBodyBytes: MaxBodyBytes,
		DisableLocalhostProtection: true, // checkCaller has done that, and knows the allowed hosts
	}).ServeHTTP(refusal, r)
	if refusal.status == 0 {
		return nil
	}
	return &Error{refusal.status, "invalid", fmt.Sprintf("this is not an MCP request: %.300s", cmp.Or(strings.TrimSpace(refusal.text.String()), "it was refused")),
		"Use an MCP client, or plain JSON at " + toolsPath + "NAME."}
}

// plainRefusal holds back the errors that the SDK writes as text, so that they can be given the usual shape.
type plainRefusal struct {
	http.ResponseWriter

	status int
	text   strings.Builder
}

func (w *plainRefusal) WriteHeader(status int) {
	if status >= http.StatusBadRequest && strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") {
		w.status = status
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *plainRefusal) Write(b []byte) (int, error) {
	if w.status != 0 {
		return w.text.Write(b)
	}
	return w.ResponseWriter.Write(b)
}

func (w *plainRefusal) Unwrap() http.ResponseWriter { return w.ResponseWriter }
