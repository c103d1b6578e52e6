// Package ingest stores files in a brain as documents. Package format reads them, and db/functions/documents/720_ingestion.sql
// decides what is new. Each file is read twice: first to check that all of it can be read, then to store what has changed.
package ingest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hexis/db"
	"hexis/internal/ingest/format"
	"hexis/internal/ingest/project"
)

// Options are the choices of one run. Only Scope is required.
type Options struct {
	Scope    string
	Format   string // one of format.Names
	Encoding string // of files that have no byte-order mark
	// DateOrder is one of format.DateOrders, for a chat whose dates do not tell.
	DateOrder string
	Since     time.Time // only files changed, and conversations carried on, since then
	Project   string    // only the Claude Code sessions that ran in the project with this scope
	// Checkout is the project that the run is in, if Scope is that project's.
	Checkout project.Project
	// KeepSecrets stores tokens, passwords and private keys as they are written.
	KeepSecrets bool
	// Progress is told how many of a file's chunks have been stored.
	Progress func(path string, done, total int)
}

// Status is what became of a file.
type Status string

// The statuses.
const (
	Stored    Status = "stored"
	Unchanged Status = "unchanged"
	Skipped   Status = "skipped"
	Failed    Status = "failed"
)

// Result is the outcome for a file, or for a folder that was not entered.
type Result struct {
	Path       string   `json:"path"`
	Status     Status   `json:"status"`
	Reason     string   `json:"reason,omitempty"` // why it was skipped or failed
	Notes      []string `json:"notes,omitempty"`  // what was guessed or left out
	Documents  []string `json:"documents,omitempty"`
	Added      int      `json:"chunks_added"`
	Kept       int      `json:"chunks_kept"`
	Superseded int      `json:"chunks_superseded"`

	cause  string // why a skipped file yields nothing
	digest digest // of its last document
}

// Ingester stores files one at a time. A fault in a file is a Result; an error, such as a lost brain, ends the run.
type Ingester struct {
	db      db.Querier
	options Options
	reader  format.Reader
	names   map[string]string // the checkout's stored documents, by where their files are
	kin     map[string]bool   // whether a folder is, or was, another checkout of the project
}

// New returns an Ingester, which must be closed.
func New(querier db.Querier, options Options) *Ingester {
	return &Ingester{db: querier, options: options, kin: map[string]bool{}}
}

// Close frees what its readers hold.
func (in *Ingester) Close() error { return in.reader.Close() }

// Path ingests a file, or those in a folder, and reports on each as it goes.
func (in *Ingester) Path(ctx context.Context, path string, report func(Result)) error {
	visit := func(path string, reason error) (err error) {
		result := refusal(path, reason)
		if reason == nil {
			result, err = in.file(ctx, path)
		}
		if err = errors.Join(ctx.Err(), err); err == nil {
			report(result)
		}
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return visit(path, err)
	}
	resolved, err := project.Resolve(path) // so that a file is one document however it is reached
	switch {
	case err != nil:
		return visit(path, err)
	case info.IsDir():
		return walk(resolved, visit)
	case !info.Mode().IsRegular():
		return visit(path, errors.New("it is not a regular file: pipe it to `hexis ingest -`"))
	case format.IsKeyFile(path) || format.IsKeyFile(resolved):
		return visit(path, errKeyFile)
	}
	reportAny := report
	report = func(result Result) { reportAny(in.asNamed(result)) }
	return visit(resolved, nil)
}

// refusal is the result for a file that was not stored.
func refusal(path string, reason error) Result {
	result := Result{Path: path, Status: Failed}
	if _, isSkip := errors.AsType[format.SkipError](reason); isSkip {
		result.Status = Skipped
	}
	if unread, ok := errors.AsType[*format.UnreadError](reason); ok {
		result.cause = unread.Cause
	}
	if failure, ok := errors.AsType[*fs.PathError](reason); ok && failure.Path == path {
		reason = failure.Err
	}
	if reason != nil {
		result.Reason = reason.Error()
	}
	return result
}

func (in *Ingester) file(ctx context.Context, path string) (Result, error) {
	file, err := os.Open(path)
	if err != nil {
		return refusal(path, err), nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return refusal(path, err), nil
	}
	if info.ModTime().Before(in.options.Since) {
		return refusal(path, errTooOld), nil
	}
	name := strings.ToValidUTF8(path, "\ufffd")
	document, err := in.storedName(ctx, name)
	if err != nil {
		return Result{}, err
	}
	open := func(relative string) (io.ReadCloser, error) {
		return os.Open(filepath.Join(filepath.Dir(path), relative))
	}
	// A transcript may grow meanwhile. Both readings stop where it ended at first.
	return in.store(ctx, origin{name: name, document: document, label: in.labelOf(name), data: io.NewSectionReader(file, 0, info.Size()), open: open})
}
