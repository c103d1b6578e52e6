package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/internal/api/mcp"
	"hexis/internal/ingest"
	"hexis/internal/ingest/format"
	"hexis/internal/ingest/project"
	"hexis/memory"
)

type ingestFlags struct {
	ingest.Options

	inputs               []string
	name, since, project string
	learn, list, forget  bool
	dryRun, prune        bool
	here                 project.Project // that holds the first path
}

func ingestCommand(a *app) *cobra.Command {
	var given ingestFlags
	cmd := &cobra.Command{
		Use:   "ingest [PATH...]",
		Short: "Store files, folders and transcripts, so that recall can cite them",
		Long: fmt.Sprintf(`Store files, folders or standard input (-): text, Markdown, HTML, PDF, DOCX, XLSX, PPTX, EPUB, RTF, email, CSV, JSON,
JSON Lines, notebooks and source code; the transcripts of Claude Code and Codex; the exports of ChatGPT, Claude, WhatsApp, Telegram and
Slack; and zips of any of these. Each may have up to %d MiB.

Running it again stores only what has changed, and resumes a run that was interrupted. In a folder it passes over
what git ignores, hidden files, binaries and keys. Secrets in the text are redacted. It exits with 1 if a file failed, after doing all the others.`, format.MaxFileBytes>>20),
		Example: `  hexis ingest ~/notes report.pdf
  hexis ingest --scope auto --prune .      # this repository, for a coding agent
  hexis ingest --project . --since 30d     # this repository's Claude Code sessions
  hexis ingest --list
  hexis ingest --forget report.pdf`,
		RunE: a.withMemory(func(ctx context.Context, client *memory.Client, args []string) (err error) {
			paths := slices.Concat(args, given.inputs)
			if err := given.resolve(ctx, client, paths); err != nil {
				return err
			}
			switch {
			case given.list && (given.forget || len(paths) > 0), (given.learn || given.prune) && (given.list || given.forget):
				return db.Invalid("Give --list alone, --forget with names, or paths to ingest.", "these arguments do not go together")
			case given.dryRun && !given.forget:
				return db.Invalid("Add --forget, or leave it out.", "--dry-run is for erasing")
			case given.list:
				if a.zone, err = client.TimeZoneIn(ctx, given.Scope); err != nil { // the flag may have said "auto"
					return err
				}
				return a.listDocuments(ctx, given.Scope)
			case given.forget:
				return a.forgetDocuments(ctx, client, given.Scope, paths, given.dryRun)
			}
			return a.ingest(ctx, given, paths)
		}),
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&given.inputs, "input", "i", nil, "a file or folder, like PATH")
	flags.StringVarP(&given.Scope, "scope", "s", "", `where to store it; "auto" is this git repository's (default "default", or that of --project)`)
	flags.StringVar(&given.Format, "format", "", "read every file as one of: "+strings.Join(format.Names(), ", "))
	flags.StringVar(&given.Encoding, "encoding", "", "for text that is neither Unicode nor Windows-1252, such as shift_jis")
	flags.StringVar(&given.DateOrder, "date-order", "", "dmy, mdy or ymd, for a chat whose dates could be read in more than one way")
	flags.StringVar(&given.name, "name", "", "what to call standard input, such as notes.md; using it again replaces that document")
	flags.StringVar(&given.since, "since", "", "only files and conversations that are newer than a date, or an age such as 7d")
	flags.StringVar(&given.project, "project", "", "only the Claude Code sessions of the repository that holds this folder")
	flags.BoolVar(&given.learn, "learn", false, "also have the language model draw facts from it, after showing the cost")
	flags.BoolVar(&given.list, "list", false, "list the stored documents")
	flags.BoolVar(&given.forget, "forget", false, "erase the documents with these names, or from these files and folders")
	flags.BoolVar(&given.prune, "prune", false, "also retire what is stored of deleted files, and the summaries of changed ones")
	keepSecretsFlag(cmd, &given.KeepSecrets)
	dryRunFlag(cmd, &given.dryRun)
	return cmd
}

func keepSecretsFlag(cmd *cobra.Command, keep *bool) {
	cmd.Flags().BoolVar(keep, "keep-secrets", false, "store tokens, passwords in URLs and private keys as they are, without redacting them")
}

// resolve checks the flags, and works out the options that follow from them.
func (f *ingestFlags) resolve(ctx context.Context, client *memory.Client, paths []string) (err error) {
	if err := f.Check(); err != nil {
		return err
	}
	if f.project != "" || f.Scope == mcp.AutoScope {
		found, err := project.Find(cmp.Or(f.project, "."))
		if err != nil {
			return db.Invalid("Give --project the folder that Claude Code ran in.", "%v", err)
		}
		if f.project != "" {
			f.Project = found.Scope
		}
		if f.Scope == "" || f.Scope == mcp.AutoScope {
			f.Scope, f.Checkout = found.Scope, found
		}
	}
	f.Scope = cmp.Or(f.Scope, memory.DefaultScope)
	// A scope that was named is taken for that of the repository being read. The owner's holds any number of them.
	if f.here = repositoryOf(paths); f.Checkout.Root == "" && f.Scope != memory.DefaultScope {
		f.Checkout = f.here
	}
	f.Since, err = parseSince(ctx, client, f.since, f.Scope)
	return err
}

// repositoryOf returns the git repository that holds the first path, if one does.
func repositoryOf(paths []string) project.Project {
	if len(paths) > 0 && paths[0] != "-" {
		for _, folder := range []string{paths[0], filepath.Dir(paths[0])} { // the path may be a file, or be gone
			if found, err := project.Find(folder); err == nil && found.Repository {
				return found
			} else if err == nil {
				break
			}
		}
	}
	return project.Project{}
}

var age = regexp.MustCompile(`^(\d{1,4})([hdw])$`)

func parseSince(ctx context.Context, client *memory.Client, text, scope string) (time.Time, error) {
	if found := age.FindStringSubmatch(text); found != nil {
		n, err := strconv.Atoi(found[1])
		hours := map[string]int{"h": 1, "d": 24, "w": 7 * 24}[found[2]]
		return time.Now().Add(-time.Duration(n*hours) * time.Hour), err
	}
	since, err := client.ParseTimeIn(ctx, text, scope)
	if errors.Is(err, db.ErrInvalid) {
		return since, db.Invalid("Give a date such as 2025-03-31, or an age such as 12h, 7d or 2w.", "--since %q is not a time", text)
	}
	return since, err
}

// defaultPath is what to read when no path is given.
func (f *ingestFlags) defaultPath() (string, error) {
	if f.project != "" {
		home, err := os.UserHomeDir()
		return filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "projects"), err
	}
	if isTerminal(os.Stdin) {
		return "", db.Invalid("Name files or folders, or pipe text in. See `hexis ingest --help`.", "there is nothing to ingest")
	}
	return "-", nil
}

func (a *app) ingest(ctx context.Context, given ingestFlags, paths []string) error {
	if len(paths) == 0 {
		path, err := given.defaultPath()
		if err != nil {
			return err
		}
		paths = []string{path}
	}
	if given.name != "" && !slices.Contains(paths, "-") {
		return db.Invalid("Leave it out: a file is called by its path.", "--name is for standard input")
	}
	report := &ingestReport{Scope: given.Scope, Files: []ingest.Result{}, app: a, line: a.newProgressLine()}
	given.Progress = report.progress
	ingester := ingest.New(a.pool, given.Options)
	defer ingester.Close()
	for _, path := range paths {
		var err error
		if path == "-" {
			var result ingest.Result
			if result, err = ingester.Stream(ctx, given.name, untilDone(ctx, a.stdin)); err == nil {
				report.add(result)
			}
		} else {
			err = ingester.Path(ctx, path, report.add)
		}
		if err != nil {
			report.line.clear()
			a.note("Stopped early. What was stored is kept, and the same command carries on from there.")
			return cmp.Or(ctx.Err(), err)
		}
	}

	report.line.clear()
	if err := report.settleOutdated(ctx, ingester, given, paths); err != nil {
		return err
	}
	if !a.json {
		report.print()
		report.advise(given, paths)
	}
	var learnErr error
	if given.learn {
		report.Learning, learnErr = a.learnFrom(ctx, given.Scope, report.documents)
	}
	if err := cmp.Or(a.emit(report, func() {}), learnErr); err != nil || report.Failed == 0 {
		return err
	}
	return exitError(exitFailure)
}

func (a *app) learnFrom(ctx context.Context, scope string, documents []string) (*ingest.Study, error) {
	study, err := ingest.Learn(ctx, a.pool, scope, documents, true)
	if err != nil {
		return nil, err
	}
	if study.Chunks == 0 {
		a.note("There is nothing new to learn from.")
		return &study, nil
	}
	cost := fmt.Sprintf("Learning takes %s to the language model, and about %d tokens.", count(study.Chunks, "call", "calls"), study.Tokens)
	if a.yes {
		a.note("%s", cost)
	} else if err := a.confirm(ctx, cost+" Go ahead?"); err != nil {
		return nil, err
	}
	if study, err = ingest.Learn(ctx, a.pool, scope, documents, false); err != nil {
		return nil, err
	}
	a.note("Queued. To follow it: %s", a.command("jobs"))
	if study.Obstacle != "" {
		a.note("It will wait, because %s", study.Obstacle)
	}
	return &study, nil
}
