// Package tools is the one registry of what a model or a client can do to a brain. Chat, the heartbeat, MCP and the
// HTTP API are adapters over it.
//
// To add a tool, write a function from a typed input to a typed output, wrap it with [New], and register it from the
// file's init. The input's `json` and `jsonschema` tags become the schema that the model reads.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/google/uuid"

	"hexis/consent"
	"hexis/db"
	"hexis/memory"
)

// Surface is a set of the places where a tool may be used.
type Surface uint8

// The surfaces.
const (
	Chat Surface = 1 << iota
	Heartbeat
	MCP
	HTTP

	// Agent is where Hexis's own agent acts, and so where its boundaries hold.
	Agent      = Chat | Heartbeat
	Everywhere = Chat | Heartbeat | MCP | HTTP
)

// The toolsets that are built in.
const (
	MemoryToolset  = "memory"
	GraphToolset   = "graph"
	GoalsToolset   = "goals"
	ContextToolset = "context"
	ExploreToolset = "explore"
	CurateToolset  = "curate"
	WorkingToolset = "working"

	httpToolset = "fragments"
)

// Spec describes a tool.
type Spec struct {
	Name        string
	Description string // for a model: what it does and when to use it. Every word is paid for in every prompt.
	Toolset     string
	Surfaces    Surface
	Energy      int  // what the heartbeat pays by default
	ReadOnly    bool // it changes nothing
	Destructive bool // it changes or hides what was there, rather than only adding
	Inalienable bool // no boundary can refuse it: the agent may always stop, whatever reason it gives
	// Slow marks a tool that waits on something outside Postgres, such as a model or a plugin. No transaction is open
	// while it runs; it uses Call.Transact for its own.
	Slow bool
	// NeedsModel marks a tool that is of no use without Caller.Gate.
	NeedsModel bool
	// Stepwise marks a tool that must commit part of its work before the rest. It is run as a Slow one is.
	Stepwise bool
	// Aliases maps other names that are accepted for an argument to its own.
	Aliases map[string]string
}

// Tool is a Spec that can be run.
type Tool struct {
	Spec

	Input  *jsonschema.Schema
	Output *jsonschema.Schema // nil if it is not known

	resolved *jsonschema.Resolved
	run      func(ctx context.Context, call *Call, arguments json.RawMessage) (any, error)
}

// New makes a tool of a function. It panics if In or Out has no JSON schema, which is a programming error.
func New[In, Out any](spec Spec, run func(ctx context.Context, call *Call, in In) (Out, error)) *Tool {
	var tool *Tool
	tool, err := NewRaw(spec, SchemaOf[In](), func(ctx context.Context, call *Call, arguments json.RawMessage) (any, error) {
		var in In
		if err := json.Unmarshal(arguments, &in); err != nil {
			return nil, tool.invalid(err)
		}
		return run(ctx, call, in)
	})
	if err != nil {
		panic(err)
	}
	simplify(tool.Input)
	tool.Output = SchemaOf[Out]()
	return tool
}

// NewRaw makes a tool whose schema is known only at run time, as a plugin's is. The arguments have been validated.
func NewRaw(spec Spec, input *jsonschema.Schema, run func(ctx context.Context, call *Call, arguments json.RawMessage) (any, error)) (*Tool, error) {
	resolved, err := input.Resolve(nil)
	if err != nil {
		return nil, fmt.Errorf("the schema of the tool %s: %w", spec.Name, err)
	}
	return &Tool{Spec: spec, Input: input, resolved: resolved, run: run}, nil
}

// Caller says who a tool runs for. No argument can take a call outside its scopes.
type Caller struct {
	Surface    Surface
	Scope      string   // where it writes, and reads
	ReadScopes []string // what else it reads
	Dir        string   // its working directory, if the tools run where its files are

	// In a conversation: its name, and the memory of the user's message that is being answered.
	Thread string
	Turn   uuid.UUID

	MaxTokens int // the room for the output (default 8,000)
	Services  memory.Services
	Gate      *consent.Gate // the way to a language model; nil outside hexisd
}

// Scopes returns all that the caller reads, each once, and its own first.
func (c Caller) Scopes() []string {
	others := slices.Compact(slices.Sorted(slices.Values(c.ReadScopes)))
	return slices.Concat([]string{c.Scope}, slices.DeleteFunc(others, func(scope string) bool { return scope == c.Scope }))
}

// Room is MaxTokens, or its default.
func (c Caller) Room() int { return cmp.Or(c.MaxTokens, defaultMaxTokens) }

// Call is what a running tool has to work with.
type Call struct {
	Caller

	// DB is a transaction that is confined to the caller's scopes, or nil for a Slow or Stepwise tool. The public views are not
	// confined: go through functions, or filter by Scopes.
	DB db.Querier
	// Memory is confined in the same way.
	Memory *memory.Client

	querier db.Querier
	result  *Result
}

// Warn says that the output is degraded. Warnings that SQL raises are passed on without it.
func (c *Call) Warn(warnings ...db.Warning) {
	for _, warning := range warnings {
		if !slices.Contains(c.result.Warnings, warning) {
			c.result.Warnings = append(c.result.Warnings, warning)
		}
	}
}

// Cite names the memories whose words are in the call's arguments or output. A transcript of the call is then
// forgotten and erased with them.
func (c *Call) Cite(ids ...uuid.UUID) {
	for _, id := range ids {
		c.result.Cites = append(c.result.Cites, memory.Citation{ID: id})
	}
}
