package tools

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/db"
	"hexis/internal/ingest"
	"hexis/internal/ingest/outline"
	"hexis/memory"
)

const defaultTaskBudget = 8000

type taskInput struct {
	Task        string `json:"task"`
	MaxFiles    *Count `json:"max_files,omitempty" jsonschema:"12 by default"`
	TokenBudget *int   `json:"token_budget,omitempty" jsonschema:"8000 by default"`
}

type taskOutput struct {
	Files  []taskFile `json:"files"`
	Tokens int        `json:"tokens"`
}

type taskFile struct {
	fileSummary

	Passage string       `json:"passage,omitempty" jsonschema:"Where it matches best"`
	Symbols []taskSymbol `json:"symbols,omitempty"`
}

type taskSymbol struct {
	Name    string `json:"name"`
	Line    int    `json:"line,omitempty"`
	Summary string `json:"summary,omitempty"`
	Status  string `json:"status,omitempty" jsonschema:"Of its summary"`
}

type taskRow struct {
	MemoryID            uuid.UUID
	Path, Summary, Hash string
	Score               float64
	Tokens              int
	Symbols             []struct {
		Name, Summary, Hash string
		Line                int
	}
	Cite, Origin, Format, Digest string
}

func getTaskContext(ctx context.Context, call *Call, in taskInput) (out taskOutput, err error) {
	w, err := call.workspace()
	if err != nil {
		return out, err
	}
	var embedding memory.Embedding
	warnings, err := call.Memory.Embed(ctx, in.Task, &embedding)
	if err != nil {
		return out, err
	}
	call.Warn(warnings...)
	budget := *cmp.Or(in.TokenBudget, new(defaultTaskBudget))
	rows, _ := call.DB.Query(ctx, `
		SELECT memory_id, path, summary, hash, score, tokens, symbols, coalesce(cite, '') AS cite,
		       coalesce(origin, '') AS origin, coalesce(format, '') AS format, coalesce(digest, '') AS digest
		FROM find_task_files($1, $2, $3, $4, $5)`, in.Task, in.MaxFiles, min(budget, call.MaxTokens), w.Scope, embedding)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByName[taskRow])
	out.Files = make([]taskFile, len(found))
	for i, row := range found {
		out.Files[i] = w.describe(ctx, row)
		out.Tokens += row.Tokens
		call.Cite(row.MemoryID)
	}
	if err == nil && len(found) == 0 && w.Root != "" {
		call.Warn(db.Warning{Message: "no stored file matches", Hint: "If the project has not been ingested, run `hexis ingest --scope " + w.Scope + " .` in it."})
	}
	return out, err
}

// describe compares what is stored of a file with the file. It is current only if its chunks and its summary both are.
func (w workspace) describe(ctx context.Context, row taskRow) taskFile {
	file := taskFile{fileSummary: fileSummary{Path: row.Path, Summary: row.Summary, Score: math.Round(row.Score*100) / 100, Tokens: row.Tokens}}
	if passage, found := strings.CutPrefix(row.Cite, row.Path+", "); found {
		file.Passage = passage
	}
	status, hasMoved := ingest.Unchecked, false
	if filepath.IsAbs(row.Origin) && w.Root != "" { // an upload has no file here
		// Outside a repository a label is only a folder and a name.
		if inside, err := w.Locate(row.Origin); err == nil && strings.HasSuffix("/"+inside, "/"+row.Path) {
			file.Path = inside
		}
		status = ingest.FileFreshness(ctx, w.Project, file.Path, row.Format, row.Digest)
		hasMoved = status == ingest.Stale
	}
	if row.Hash != "" && (status == ingest.Current || status == ingest.Unchecked) {
		status = ingest.Summary{Path: file.Path, Hash: row.Hash}.Freshness(w.Project)
	}
	file.Status = string(status)

	for _, stored := range row.Symbols {
		symbol := taskSymbol{Name: stored.Name, Line: stored.Line, Summary: stored.Summary}
		if stored.Summary != "" {
			symbol.Status = string(ingest.Summary{Path: file.Path, Symbol: stored.Name, Hash: stored.Hash}.Freshness(w.Project))
		}
		if w.Root != "" && (hasMoved || symbol.Line == 0) {
			source, _ := ingest.ReadSource(w.Project, file.Path) // the status says if it cannot be read
			_, symbol.Line = outline.Body(source, stored.Name)
		}
		file.Symbols = append(file.Symbols, symbol)
	}
	return file
}
