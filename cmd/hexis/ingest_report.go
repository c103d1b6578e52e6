package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"hexis/internal/ingest"
	"hexis/internal/ingest/project"
	"hexis/memory"
)

// ingestReport shows a run's progress, and is its result.
type ingestReport struct {
	Scope      string            `json:"scope"`
	Stored     int               `json:"stored"`
	Unchanged  int               `json:"unchanged"`
	Skipped    int               `json:"skipped"`
	Failed     int               `json:"failed"`
	Added      int               `json:"chunks_added"`
	Kept       int               `json:"chunks_kept"`
	Superseded int               `json:"chunks_superseded"`
	Files      []ingest.Result   `json:"files"`
	Learning   *ingest.Study     `json:"learning,omitempty"`
	Outdated   []ingest.Outdated `json:"outdated,omitempty"`
	Pruned     []ingest.Outdated `json:"pruned,omitempty"`

	app       *app
	documents []string
	line      *progressLine
}

func (r *ingestReport) add(result ingest.Result) {
	counts := map[ingest.Status]*int{ingest.Stored: &r.Stored, ingest.Unchanged: &r.Unchanged, ingest.Skipped: &r.Skipped, ingest.Failed: &r.Failed}
	*counts[result.Status]++
	r.Added += result.Added
	r.Kept += result.Kept
	r.Superseded += result.Superseded
	r.Files = append(r.Files, result)
	r.documents = append(r.documents, result.Documents...)
	r.show(filepath.Base(result.Path))
}

func (r *ingestReport) progress(path string, done, total int) {
	r.show(fmt.Sprintf("%s, %d of %d chunks", shorten(filepath.Base(path), 30), done, total))
}

func (r *ingestReport) show(doing string) {
	r.line.show(fmt.Sprintf("%s done; %s", count(len(r.Files), "file", "files"), doing))
}

func (r *ingestReport) print() {
	a := r.app
	skipped := map[string][]string{}
	for _, file := range r.Files {
		if file.Status == ingest.Skipped {
			skipped[file.Reason] = append(skipped[file.Reason], nearPath(file.Path))
		}
		for _, note := range file.Notes {
			a.printf("Note: %s: %s.\n", oneLine(nearPath(file.Path)), oneLine(note))
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		a.printf("Skipped (%s): %s\n", oneLine(reason), firstFew(skipped[reason]))
	}
	r.printOutdated()
	for _, file := range r.Files {
		if file.Status == ingest.Failed {
			a.printf("Failed: %s: %s.\n", oneLine(nearPath(file.Path)), oneLine(file.Reason))
		}
	}
	a.printf("%s Chunks: %d added, %d kept, %d superseded.\n",
		a.bold(fmt.Sprintf("Files: %d stored, %d unchanged, %d skipped, %d failed.", r.Stored, r.Unchanged, r.Skipped, r.Failed)),
		r.Added, r.Kept, r.Superseded)
	if r.Stored > 0 {
		a.note("To search them: %s", a.command("recall"+scopeFlag(r.Scope)+` "QUESTION"`))
	}
}

func firstFew(paths []string) string {
	const examples = 3
	shown := oneLine(strings.Join(paths[:min(len(paths), examples)], ", "))
	if len(paths) > examples {
		shown += fmt.Sprintf(" and %d more", len(paths)-examples)
	}
	return shown
}

// nearPath shortens a path that lies below the working directory.
func nearPath(path string) string {
	if here, err := project.Resolve("."); err == nil {
		return strings.TrimPrefix(path, here+string(filepath.Separator))
	}
	return path
}

// scopeFlag writes the flag that a suggested command needs to stay in a scope.
func scopeFlag(scope string) string {
	if scope == memory.DefaultScope {
		return ""
	}
	return " --scope " + shellWord(scope)
}
