// Package format reads files as documents, and cuts them into chunks at their own structure. Every format is
// streamed, so memory does not grow with the file.
package format

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hexis/internal/ingest/outline"
)

const (
	// MaxFileBytes limits a file, and what it unpacks to.
	MaxFileBytes = 512 << 20
	// maxRecordBytes limits what must be held whole: a row, a JSON string, a tag or a conversation.
	maxRecordBytes = 64 << 20
	// maxRecordParts limits a record's columns or attributes, and maxRecordValues its JSON values. Each takes far more
	// memory than its text.
	maxRecordParts, maxRecordValues = 500_000, 2_000_000
	// headBytes is how much of a file its format and dialect are told from.
	headBytes = 64 << 10
)

// ErrTooLarge refuses a file past MaxFileBytes.
var ErrTooLarge = fmt.Errorf("it is larger than the limit of %d MiB: split it", MaxFileBytes>>20)

// DateOrders are the orders that a date's day, month and year may come in.
var DateOrders = []string{"dmy", "mdy", "ymd"}

// Source is a file to read.
type Source struct {
	Name     string // its extension suggests the format
	Data     *io.SectionReader
	Format   string // one of Names, or empty to tell from the file
	Encoding string // such as shift_jis, or empty to tell from the file
	// DateOrder is one of DateOrders, or empty to tell from the file.
	DateOrder string
	// Zone is asked for the zone of times that name none. Without it they are in UTC.
	Zone func() (*time.Location, error)
}

// Document is a file, or one conversation in it.
type Document struct {
	Name, Label string // empty where the file's own will do
	Format      string
	Directory   string // where a Claude Code session ran
}

// Chunk is a passage of a document, or a turn of a conversation.
type Chunk struct {
	Content string    `json:"content"`
	Gap     string    `json:"gap"`             // the white space that follows
	Place   string    `json:"place,omitempty"` // its heading, page or lines
	Speaker string    `json:"speaker,omitempty"`
	At      time.Time `json:"occurred_at,omitzero"`
}

// Sink is given a file's documents, each followed by its chunks.
type Sink interface {
	Begin(Document) error
	Add(Chunk) error
	// Note says that something was guessed or left out.
	Note(message string)
}

// Reader reads files, one at a time. Its zero value is ready, and must be closed after use.
type Reader struct{ pdf pdfEngine }

// Close frees what reading a PDF set up.
func (r *Reader) Close() error { return r.pdf.close() }

// file is a Source as a format's function sees it.
type file struct {
	Source
	*cutter

	ctx context.Context
	pdf *pdfEngine
}

type parser struct {
	read func(*file) error
	// Whether it calls Sink.Begin itself, for each conversation.
	isChat bool
}

var parsers = map[string]parser{
	"text": {read: readText}, "code": {read: readCode}, "markdown": {read: readMarkdown}, "html": {read: readHTML},
	"pdf": {read: readPDF}, "docx": {read: readDOCX}, "csv": {read: readCSV}, "json": {read: readJSON}, "jsonl": {read: readJSONLines},
	ClaudeCode: {read: readClaudeCode, isChat: true}, "chatgpt": {read: readChatGPT, isChat: true},
}

var extensions = map[string]string{
	".md": "markdown", ".markdown": "markdown", ".mdx": "markdown", ".html": "html", ".htm": "html", ".xhtml": "html",
	".pdf": "pdf", ".docx": "docx", ".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl",
}

// Names lists the formats.
func Names() []string { return slices.Sorted(maps.Keys(parsers)) }

// Read gives sink the documents in source. Its own errors call the file "it", for the caller to put a name before.
func (r *Reader) Read(ctx context.Context, source Source, sink Sink) (err error) {
	if source.Data.Size() > MaxFileBytes {
		return ErrTooLarge
	}
	f := &file{Source: source, cutter: &cutter{sink: sink}, ctx: ctx, pdf: &r.pdf}
	if f.Format == "" {
		if f.Format, err = f.detect(); err != nil {
			return err
		}
	}
	chosen, known := parsers[f.Format]
	if !known {
		return fmt.Errorf("there is no format called %q", f.Format)
	}
	if !chosen.isChat {
		f.begin(Document{Format: f.Format})
	}
	if err = chosen.read(f); err == nil {
		f.end()
	}
	return cmp.Or(ctx.Err(), f.err, err)
}

// detect trusts a file's first bytes over its extension.
func (f *file) detect() (string, error) {
	raw, err := head(f.raw())
	if err != nil {
		return "", err
	}
	extension := strings.ToLower(filepath.Ext(f.Name))
	named := extensions[extension]
	switch {
	case len(raw) == 0:
		return "text", nil
	case bytes.HasPrefix(raw, []byte("%PDF-")):
		return "pdf", nil
	case bytes.HasPrefix(raw, []byte(zipMagic)):
		return f.detectArchive(named == "docx" || extension == ".zip")
	case bytes.HasPrefix(raw, []byte("\xd0\xcf\x11\xe0")) && (named == "docx" || extension == ".doc"):
		return "", errors.New("it is encrypted, or in Word's old .doc format: save it as .docx without a password")
	case named == "pdf" || named == "docx":
		return named, nil
	}

	start, err := f.textHead()
	if err != nil {
		return "", err
	}
	start = bytes.TrimSpace(start)
	mayBeJSON := extension == "" || named == "json" || named == "jsonl"
	switch {
	case mayBeJSON && claudeCodeMark.Match(start):
		return ClaudeCode, nil
	case mayBeJSON && isChatGPTExport(start):
		return "chatgpt", nil
	case named != "":
		return named, nil
	case outline.IsCode(f.Name):
		return "code", nil
	case extension == "" && htmlMark.Match(start):
		return "html", nil
	case extension == "" && jsonMark.Match(start):
		return "json", nil
	case extension == "" && markdownMark.Match(start):
		return "markdown", nil
	}
	return "text", nil
}

// raw reads the file from its start.
func (f *file) raw() io.Reader { return f.watch(io.NewSectionReader(f.Data, 0, f.Data.Size())) }

// watch ends a read as soon as the run is cancelled or the sink fails, so no format has to check for either.
func (f *file) watch(r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := cmp.Or(f.ctx.Err(), f.err); err != nil {
			return 0, err
		}
		return r.Read(p)
	})
}

func (f *file) note(format string, args ...any) { f.sink.Note(fmt.Sprintf(format, args...)) }

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

func head(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, headBytes)) }

// tally counts the places that had one fault, to note them together.
type tally struct{ count, first int }

func (t *tally) add(place int) {
	t.count++
	t.first = cmp.Or(t.first, place)
}

// of writes "line 3" or "line 3 and 2 more".
func (t *tally) of(unit string) string {
	if t.count == 1 {
		return fmt.Sprintf("%s %d", unit, t.first)
	}
	return fmt.Sprintf("%s %d and %d more", unit, t.first, t.count-1)
}
