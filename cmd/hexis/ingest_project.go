package main

import (
	"context"
	"os"
	"slices"
	"strings"

	"hexis/internal/ingest"
	"hexis/internal/ingest/project"
)

// settleOutdated finds what is stored of files that are gone or changed, and with --prune retires it.
func (r *ingestReport) settleOutdated(ctx context.Context, ingester *ingest.Ingester, given ingestFlags, paths []string) error {
	// Only a folder, or something that is gone, can have lost a file.
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		info, err := os.Stat(path)
		return path == "-" || !given.prune && (err != nil || !info.IsDir())
	})
	if len(paths) == 0 {
		return nil
	}
	outdated, err := ingester.FindOutdated(ctx, paths)
	if err != nil || !given.prune {
		r.Outdated = outdated
		return err
	}
	superseded, err := ingester.Prune(ctx, outdated)
	r.Pruned, r.Superseded = outdated, r.Superseded+superseded

	// A path that is gone has not failed, if it was named to be pruned.
	r.Files = slices.DeleteFunc(r.Files, func(file ingest.Result) bool {
		path, _ := project.Resolve(file.Path)
		_, statErr := os.Stat(file.Path)
		wasPruned := file.Status == ingest.Failed && os.IsNotExist(statErr) && slices.ContainsFunc(outdated, func(item ingest.Outdated) bool {
			return item.Path == path || strings.HasPrefix(item.Path, path+string(os.PathSeparator))
		})
		if wasPruned {
			r.Failed--
		}
		return wasPruned
	})
	return err
}

func (r *ingestReport) printOutdated() {
	verb := "Outdated"
	if len(r.Pruned) > 0 {
		verb = "Retired"
	}
	var files, summaries []string
	for _, item := range slices.Concat(r.Outdated, r.Pruned) {
		if item.Document != "" {
			files = append(files, nearPath(item.Path))
		} else {
			summaries = append(summaries, strings.TrimSuffix(nearPath(item.Path)+"#"+item.Symbol, "#"))
		}
	}
	if len(files) > 0 {
		r.app.printf("%s (the file is gone): %s\n", verb, firstFew(files))
	}
	if len(summaries) > 0 {
		r.app.printf("%s (a summary of what has changed): %s\n", verb, firstFew(summaries))
	}
}

// advise gives the commands that follow from a run.
func (r *ingestReport) advise(given ingestFlags, paths []string) {
	a := r.app
	words := make([]string, len(paths))
	for i, path := range paths {
		words[i] = shellWord(path)
	}
	again := strings.Join(words, " ")
	if len(r.Outdated) > 0 {
		a.note("To retire what is outdated: %s", a.command("ingest"+scopeFlag(r.Scope)+" --prune "+again))
	}
	switch here := given.here; {
	case r.Stored == 0 || !here.Repository || given.project != "":
	case here.Scope != r.Scope:
		a.note("This is in the scope %s, but a coding agent in this repository reads %s. To store it there, in the repository run: %s",
			oneLine(r.Scope), oneLine(here.Scope), a.command("ingest --scope auto ."))
	case r.Unchanged == 0:
		a.note("A coding agent in this repository now finds these files with get_task_context. To attach one: %s", a.command("mcp config claude-code --toolsets code"))
		a.note("To let another clone share this memory, in it run: git config hexis.scope %s", oneLine(shellWord(here.Scope)))
	}
}
