package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"hexis/db"
	"hexis/internal/ingest"
	"hexis/internal/ingest/outline"
)

const (
	codeScope = "code"
	// maxCommits keeps a long history to the part that its files still resemble.
	maxCommits = 1000
)

// What the suite counts as a test is its own choice, and not the ranker's.
var testPath = regexp.MustCompile(`(^|/)(tests?|testdata)/|_test\.\w+$|(^|/)test_|\.(test|spec)\.\w+$`)

// commit is a task: a subject, and the files that it changed, by their present paths.
type commit struct {
	subject string
	body    string
	files   []string
}

// measureCode ingests a git repository, and asks for the files of each commit by its subject.
func measureCode(ctx context.Context, b *bench) error {
	made, err := b.newBrain(ctx, "code")
	if err != nil {
		return err
	}
	ingester := ingest.New(made.pool, ingest.Options{Scope: codeScope})
	defer ingester.Close()
	if err := ingester.Path(ctx, b.repository, func(result ingest.Result) {
		if result.Status == ingest.Failed {
			progress("%s was not stored: %s", result.Path, result.Reason)
		}
	}); err != nil {
		return err
	}
	stored, err := db.Values[string](ctx, made.pool, `SELECT label FROM list_documents(ARRAY[$1])`, codeScope)
	if err != nil {
		return err
	}
	history, err := readHistory(ctx, b.repository)
	if err != nil {
		return err
	}
	if err := made.awaitVectors(ctx); err != nil {
		return err
	}

	var rows [][]string
	for _, set := range []struct {
		name     string
		isSource func(path string) bool
	}{
		{"source", func(path string) bool { return outline.IsCode(path) && !testPath.MatchString(path) }},
		{"source or tests", outline.IsCode},
	} {
		tasks := smallCommits(history, set.isSource, stored)
		if len(tasks) == 0 {
			return errors.New("no commit changed one or two source files that are still there")
		}
		for _, search := range fileSearches {
			figures, err := search.measure(ctx, made, tasks)
			if err != nil {
				return err
			}
			rows = append(rows, append([]string{set.name, strconv.Itoa(len(tasks)), search.name}, figures...))
		}
	}
	printTable(fmt.Sprintf("Commits that changed one or two files, among %d files", len(stored)),
		[]string{"changed", "commits", "search", "first, %", "in the first five, %", "mean ms"}, rows)
	return measureDecisions(ctx, made, history)
}

// fileSearch is a query for the first five files for the task $1 in the scope $2.
type fileSearch struct{ name, sql string }

var fileSearches = []fileSearch{
	{"recall's chunks, grouped by file", `
		SELECT split_part(metadata ->> 'cite', ', ', 1) FROM recall($1, 100, ARRAY[$2]) GROUP BY 1 ORDER BY max(score) DESC LIMIT 5`},
	{"get_task_context, by keyword", `SELECT path FROM get_task_context($1, 5, p_scope => $2, p_options => '{"keyword_only": true}')`},
	{"get_task_context", `SELECT path FROM get_task_context($1, 5, p_scope => $2)`},
}

func (s fileSearch) measure(ctx context.Context, in *brain, tasks []commit) ([]string, error) {
	var first, found float64
	began := time.Now()
	for _, task := range tasks {
		paths, err := db.Values[string](ctx, in.pool, s.sql, task.subject, codeScope)
		if err != nil {
			return nil, err
		}
		place := slices.IndexFunc(paths, func(path string) bool { return slices.Contains(task.files, path) })
		if place >= 0 {
			found++
		}
		if place == 0 {
			first++
		}
	}
	total := float64(len(tasks))
	return []string{percent(first / total), percent(found / total), fmt.Sprintf("%.0f", time.Since(began).Seconds()*1000/total)}, nil
}

// smallCommits returns those that changed one or two source files, of which one at least is stored.
func smallCommits(history []commit, isSource func(string) bool, stored []string) (tasks []commit) {
	for _, c := range history {
		files := slices.DeleteFunc(slices.Clone(c.files), func(path string) bool { return !isSource(path) })
		if len(files) <= 2 && slices.ContainsFunc(files, func(path string) bool { return slices.Contains(stored, path) }) {
			tasks = append(tasks, commit{subject: c.subject, files: files})
		}
	}
	return tasks
}

// readHistory goes from the newest commit back, so that it knows of a file's renaming before it meets the old path.
func readHistory(ctx context.Context, repository string) (history []commit, err error) {
	log, err := exec.CommandContext(ctx, "git", "-C", repository, "-c", "core.quotePath=false", "log", "--no-merges", "--find-renames",
		"--name-status", "--format=%x00%s%x01%b%x01", "--max-count="+strconv.Itoa(maxCommits)).Output()
	if err != nil {
		return nil, fmt.Errorf("read the history of %s: %w", repository, err)
	}
	renamed := map[string]string{}
	for entry := range strings.SplitSeq(string(log), "\x00") {
		subject, rest, _ := strings.Cut(entry, "\x01")
		body, changes, _ := strings.Cut(rest, "\x01")
		c := commit{subject: subject, body: strings.TrimSpace(body)}
		for line := range strings.Lines(strings.TrimSpace(changes)) {
			fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
			path := fields[len(fields)-1]
			if now, isRenamed := renamed[path]; isRenamed {
				path = now
			}
			if strings.HasPrefix(fields[0], "R") {
				renamed[fields[1]] = path
			}
			c.files = append(c.files, path)
		}
		if strings.TrimSpace(subject) != "" {
			history = append(history, c)
		}
	}
	return history, nil
}
