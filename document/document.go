// Package document is the Go client for files. It reads them as `hexis ingest` does, in the caller's own process, and
// stores them as memories that cite where they came from.
package document

import (
	"cmp"
	"context"
	"errors"
	"io"

	"hexis/db"
	"hexis/internal/ingest"
	"hexis/memory"
)

type (
	// Result is what became of a file.
	Result = ingest.Result
	// Status is a Result's outcome.
	Status = ingest.Status
	// Document is a stored file, or one conversation of an export.
	Document = ingest.Document
)

// The statuses.
const (
	Stored    = ingest.Stored
	Unchanged = ingest.Unchanged
	Skipped   = ingest.Skipped
	Failed    = ingest.Failed
)

// File is a file to store. Name and Content are required.
type File struct {
	// Name is what it is cited as. Its extension suggests the format. The same name again replaces that document.
	Name    string
	Content io.Reader
	Scope   string // the owner's by default

	Format    string // such as csv, if the name and the content do not tell
	Encoding  string // such as shift_jis, for text that is neither Unicode nor Windows-1252
	DateOrder string // dmy, mdy or ymd, for a chat whose dates could be read in more than one way
	// KeepSecrets stores tokens, passwords in URLs and private keys without redacting them.
	KeepSecrets bool
	// Progress, if set, is told how many of the chunks have been stored.
	Progress func(done, total int)
}

// Client calls one brain. It is as safe for concurrent use as the Querier that it was made from.
type Client struct{ db db.Querier }

// New returns a client.
func New(querier db.Querier) *Client { return &Client{db: querier} }

// Upload stores what is new in a file. One that cannot be read is a db.ErrInvalid that names the cause, and changes nothing.
func (c *Client) Upload(ctx context.Context, file File) (_ Result, err error) {
	options := ingest.Options{Scope: cmp.Or(file.Scope, memory.DefaultScope), Format: file.Format, Encoding: file.Encoding, DateOrder: file.DateOrder}
	options.KeepSecrets = file.KeepSecrets
	if file.Progress != nil {
		options.Progress = func(_ string, done, total int) { file.Progress(done, total) }
	}
	if file.Content == nil {
		return Result{}, db.Invalid("Set Content to an open file, or any other reader.", "the file has no content")
	}
	if err := options.CheckUpload(file.Name); err != nil {
		return Result{}, err
	}
	ingester := ingest.New(c.db, options)
	defer func() { err = errors.Join(db.Translate(err), ingester.Close()) }()
	result, err := ingester.Stream(ctx, file.Name, file.Content)
	return result, cmp.Or(err, result.Err())
}

// List returns a scope's documents, by name.
func (c *Client) List(ctx context.Context, scope string) ([]Document, error) {
	documents, err := ingest.List(ctx, c.db, scope)
	return documents, db.Translate(err)
}
