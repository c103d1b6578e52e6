package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"hexis/db"
	"hexis/internal/ingest"
	"hexis/internal/ingest/outline"
	"hexis/internal/ingest/project"
	"hexis/memory"
)

// CodeToolset finds a project's files for a task, and keeps summaries of them.
const CodeToolset = "code"

const maxSymbols = 200

func init() {
	register(
		New(Spec{
			Name: "get_task_context", Toolset: CodeToolset, Surfaces: Chat | MCP, ReadOnly: true,
			Description: "Find the project's files that matter for a task, by meaning or symbol name, with the matching symbols' lines and any summaries. Call it before reading files.",
		}, getTaskContext),
		New(Spec{
			Name: "get_file_summary", Toolset: CodeToolset, Surfaces: Chat | MCP, ReadOnly: true,
			Description: "Get the stored summary of a file or symbol, and whether that has changed since.",
		}, getFileSummary),
		New(Spec{
			Name: "set_file_summary", Toolset: CodeToolset, Surfaces: MCP,
			Description: "Store what a file or one of its symbols is for, after you read or change it. The names that a file declares are added for you.",
		}, setFileSummary),
		New(Spec{
			Name: "delete_file_summary", Toolset: CodeToolset, Surfaces: MCP, Destructive: true,
			Description: "Forget the summary of a file or symbol that was deleted or moved.",
		}, deleteFileSummary),
	)
}

// workspace is the project of a call. A caller that has no directory, such as chat, has its scope and sees no files.
type workspace struct{ project.Project }

func (c *Call) workspace() (workspace, error) {
	if c.Dir == "" {
		return workspace{project.Project{Scope: c.Scope}}, nil
	}
	found, err := project.Find(c.Dir)
	switch {
	case err != nil || slices.Contains(c.Scopes(), found.Scope):
	case c.Scope != memory.DefaultScope: // it was named, as for a second clone
		found.Scope = c.Scope
	default:
		err = &db.Error{Code: db.CodeForbidden, Message: fmt.Sprintf("the project's files belong to the scope %s, which is closed to this caller", found.Scope),
			Hint: "Start `hexis mcp` in the project with --scope auto."}
	}
	return workspace{found}, err
}

// locate returns the call's workspace, and a file's path in it.
func (c *Call) locate(path string) (workspace, string, error) {
	w, err := c.workspace()
	if err != nil || w.Root == "" {
		return w, path, err
	}
	inside, err := w.Locate(path)
	if err != nil {
		return w, "", badPath(path, err)
	}
	return w, inside, nil
}

func badPath(path string, cause error) error {
	return db.Invalid("Name a file in the project, by its path from the repository's root.", "the path %.200q cannot be used: %v", path, cause)
}

type fileSummary struct {
	Path    string  `json:"path"`
	Summary string  `json:"summary"`
	Status  string  `json:"status" jsonschema:"current, stale (the file has changed), missing (it is gone) or unchecked"`
	Score   float64 `json:"score,omitempty"`
	Tokens  int     `json:"tokens,omitempty"`
}

type pathInput struct {
	Path   string `json:"path" jsonschema:"From the repository's root, or absolute"`
	Symbol string `json:"symbol,omitempty" jsonschema:"A function, type or method that it declares, if not the whole file"`
}

// name is the symbol as it is declared: Cart.add is add.
func (in pathInput) name() string {
	return strings.TrimSuffix(strings.TrimSpace(in.Symbol[strings.LastIndexAny(in.Symbol, ".:#")+1:]), "()")
}

type setSummaryInput struct {
	pathInput

	Summary string `json:"summary" jsonschema:"Its purpose, main behaviour and pitfalls, in a few sentences"`
}

type changedSummary struct {
	ID   uuid.UUID `json:"id"`
	Path string    `json:"path"`
}

func setFileSummary(ctx context.Context, call *Call, in setSummaryInput) (out changedSummary, err error) {
	w, path, err := call.locate(in.Path)
	if err != nil {
		return out, err
	}
	source, err := ingest.ReadSource(w.Project, path)
	if err != nil {
		return out, badPath(in.Path, err)
	}
	out.Path = path
	if in.Symbol == "" {
		out.ID, err = db.Value[uuid.UUID](ctx, call.DB, `SELECT set_file_summary($1, $2, $3, $4, $5)`,
			path, in.Summary, ingest.HashSource(source), declaredNames(path, source), w.Scope)
	} else if body, line := outline.Body(source, in.name()); line == 0 {
		return out, db.Invalid(fmt.Sprintf("Leave out symbol to describe the whole file, or give one of: %.1000s.", strings.Join(declaredNames(path, source), ", ")),
			"no declaration of %.200q was found in %s", in.Symbol, path)
	} else {
		out.ID, err = db.Value[uuid.UUID](ctx, call.DB, `SELECT set_symbol_summary($1, $2, $3, $4, $5)`, path, in.name(), in.Summary, ingest.HashSource(body), w.Scope)
	}
	call.Cite(out.ID)
	return out, err
}

func declaredNames(path, source string) (names []string) {
	if outline.IsCode(path) {
		for _, symbol := range new(outline.Reader).Read(source, 1) {
			if len(names) < maxSymbols && !slices.Contains(names, symbol.Name) {
				names = append(names, symbol.Name)
			}
		}
	}
	return names
}

// summary returns the stored summary of a file or symbol.
func (c *Call) summary(ctx context.Context, in pathInput) (workspace, ingest.Summary, error) {
	w, path, err := c.locate(in.Path)
	if err != nil {
		return w, ingest.Summary{}, err
	}
	stored, err := ingest.Summaries(ctx, c.DB, w.Scope, cmp.Or(path, "."))
	if at := slices.IndexFunc(stored, func(s ingest.Summary) bool { return s.Symbol == in.name() }); at >= 0 {
		return w, stored[at], err
	}
	return w, ingest.Summary{}, cmp.Or[error](err, &db.Error{Code: db.CodeNotFound,
		Message: fmt.Sprintf("%.200q has no summary", strings.TrimSpace(path+" "+in.Symbol)), Hint: "Read the file, and store one with set_file_summary."})
}

func getFileSummary(ctx context.Context, call *Call, in pathInput) (fileSummary, error) {
	w, found, err := call.summary(ctx, in)
	if err != nil {
		return fileSummary{}, err
	}
	call.Cite(found.MemoryID)
	return fileSummary{Path: found.Path, Summary: found.Summary, Status: string(found.Freshness(w.Project))}, nil
}

func deleteFileSummary(ctx context.Context, call *Call, in pathInput) (changedSummary, error) {
	_, found, err := call.summary(ctx, in)
	if err == nil {
		_, err = call.DB.Exec(ctx, `SELECT forget($1)`, found.MemoryID)
	}
	return changedSummary{found.MemoryID, found.Path}, err
}
