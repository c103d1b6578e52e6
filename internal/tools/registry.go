package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"hexis/db"
	"hexis/internal/tools/share"
	"hexis/memory"
)

// validName matches the tool names that every provider accepts.
var validName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

var builtIn []*Tool

// register adds tools to every registry that BuiltIn returns. Each file of tools calls it from init.
func register(tools ...*Tool) { builtIn = append(builtIn, tools...) }

// Registry is a set of tools. It never changes, so it is safe for concurrent use.
type Registry struct{ tools []*Tool }

// BuiltIn returns this package's tools. The memory toolset comes first: a small window takes tools from the front.
func BuiltIn() *Registry {
	isCore := func(t *Tool) bool { return t.Toolset == MemoryToolset }
	registry, err := new(Registry).With(slices.Concat(filter(builtIn, isCore), filter(builtIn, func(t *Tool) bool { return !isCore(t) }))...)
	if err != nil {
		panic(err)
	}
	return registry
}

// With returns a registry that also has these tools, such as one brain's plugins.
func (r *Registry) With(tools ...*Tool) (*Registry, error) {
	grown := &Registry{tools: slices.Clone(r.tools)}
	for _, tool := range tools {
		if !validName.MatchString(tool.Name) {
			return nil, db.Invalid("Use up to 64 letters, digits, hyphens and underscores.", "%.80q is not a valid name for a tool", tool.Name)
		}
		// One name may mean different tools on different surfaces.
		if slices.ContainsFunc(grown.List(tool.Surfaces), func(t *Tool) bool { return t.Name == tool.Name }) {
			return nil, &db.Error{Code: db.CodeExists, Message: "there is already a tool named " + tool.Name, Hint: "Give it another name."}
		}
		grown.tools = append(grown.tools, tool)
	}
	return grown, nil
}

// Only returns a registry of the tools that keep accepts. The rest can be neither listed nor called.
func (r *Registry) Only(keep func(*Tool) bool) *Registry {
	return &Registry{tools: filter(r.tools, keep)}
}

// First returns a registry that lists the named tools first, in that order.
func (r *Registry) First(names ...string) *Registry {
	rank := func(tool *Tool) uint { return uint(slices.Index(names, tool.Name)) } // as a uint, -1 sorts last
	return &Registry{tools: slices.SortedStableFunc(slices.Values(r.tools), func(a, b *Tool) int { return cmp.Compare(rank(a), rank(b)) })}
}

// List returns the tools that may be used on any of the surfaces.
func (r *Registry) List(surface Surface) []*Tool {
	return filter(r.tools, func(t *Tool) bool { return t.Surfaces&surface != 0 })
}

func filter(tools []*Tool, keep func(*Tool) bool) []*Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t *Tool) bool { return !keep(t) })
}

// Find returns a surface's tool, or an error that lists those there are.
func (r *Registry) Find(surface Surface, name string) (*Tool, error) {
	var names []string
	for _, tool := range r.List(surface) {
		if tool.Name == name {
			return tool, nil
		}
		names = append(names, tool.Name)
	}
	return nil, &db.Error{Code: db.CodeNotFound, Message: fmt.Sprintf("there is no tool named %.80q here", name),
		Hint: "The tools are: " + cmp.Or(strings.Join(names, ", "), "none") + "."}
}

// Call runs a tool by name. See [Tool.Call].
func (r *Registry) Call(ctx context.Context, querier db.Querier, caller Caller, name string, arguments json.RawMessage) (Result, error) {
	tool, err := r.Find(caller.Surface, name)
	if err != nil {
		return Result{}, err
	}
	return tool.Call(ctx, querier, caller, arguments)
}

// Call runs the tool, wholly or not at all. Given a transaction as querier it becomes part of that: a failure leaves
// the transaction usable, and the caller's confinement ends with the call. Failures that the caller can fix, a
// boundary's refusal among them, are a *db.Error.
func (t *Tool) Call(ctx context.Context, querier db.Querier, caller Caller, arguments json.RawMessage) (result Result, err error) {
	defer func() {
		if value := recover(); value != nil {
			slog.Error("a tool panicked", "tool", t.Name, "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
			err = fmt.Errorf("the tool %s crashed", t.Name)
		}
		if err = db.Translate(err); err != nil {
			result = Result{}
		}
	}()
	arguments, words, err := t.checkArguments(arguments, caller.Surface)
	if err != nil {
		return result, err
	}
	if t.ReadOnly {
		querier = db.Unsynced(querier) // it writes at most a cached embedding
	}
	caller.Scope = cmp.Or(caller.Scope, memory.DefaultScope)
	ctx = share.For(ctx, share.Caller{Scope: caller.Scope, ReadOnly: t.ReadOnly})
	caller.MaxTokens = caller.Room()
	call := &Call{Caller: caller, Memory: caller.Client(querier), querier: querier, result: &result}

	run := func(call *Call) error {
		output, err := t.run(ctx, call, arguments)
		if err == nil {
			result.Output, err = encode(t.Name, output)
		}
		return err
	}
	err = call.Transact(ctx, func(call *Call) error {
		// The agent's boundaries limit what it does, so they do not apply to a tool that only reads its own memory.
		if caller.Surface&Agent != 0 && !t.Inalienable && (!t.ReadOnly || t.Slow) && strings.TrimSpace(words) != "" {
			if _, err := call.DB.Exec(ctx, `SELECT hexis.enforce_boundaries($1)`, words); err != nil {
				return err
			}
		}
		if t.Slow || t.Stepwise {
			return nil
		}
		return run(call)
	})
	if err == nil && (t.Slow || t.Stepwise) {
		err = run(call)
	}
	return result, err
}

// Transact runs work with the Call that a tool that is not Slow would get.
func (c *Call) Transact(ctx context.Context, work func(call *Call) error) error {
	return pgx.BeginFunc(ctx, c.querier, func(tx pgx.Tx) error {
		var before json.RawMessage
		err := tx.QueryRow(ctx, `SELECT hexis.enter_tool_call(ARRAY[$1], $2, $3)`, c.Scope, c.ReadScopes, c.Surface != HTTP).Scan(&before)
		if err != nil {
			return err
		}
		inside := &Call{Caller: c.Caller, DB: tx, Memory: c.client(tx), querier: tx, result: c.result}
		warnings, err := db.Warnings(tx.Conn(), func() error { return work(inside) })
		if err != nil {
			return err
		}
		c.Warn(warnings...)
		_, err = tx.Exec(ctx, `SELECT hexis.leave_tool_call($1)`, before)
		return err
	})
}

// Client returns a memory client that is confined to the caller's scopes.
func (c Caller) Client(querier db.Querier) *memory.Client {
	return c.client(querier).Confine([]string{c.Scope}, c.ReadScopes...)
}

func (c Caller) client(querier db.Querier) *memory.Client {
	return memory.New(querier).With(c.Services)
}
