// Package format reads files as documents, and cuts them into chunks at their own structure. Every format is
// streamed, so memory does not grow with the file.
package format

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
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
	// Open, if set, opens another file of the same export, by a path such as ../users.json.
	Open func(relative string) (io.ReadCloser, error)
}

// Document is a file, or one conversation in it.
type Document struct {
	Name, Label string // empty where the file's own will do
	Format      string
	Directory   string // where a coding agent's session ran
	Member      string // its file's path in a zip
}

// Chunk is a passage of a document, or a turn of a conversation.
type Chunk struct {
	Content string    `json:"content"`
	Gap     string    `json:"gap"`             // the white space that follows
	Place   string    `json:"place,omitempty"` // its heading, page or lines
	Speaker string    `json:"speaker,omitempty"`
	At      time.Time `json:"occurred_at,omitzero"`
	Title   string    `json:"-"` // its document's, once the reader has met one
}

// Sink is given a file's documents, each followed by its chunks.
type Sink interface {
	Begin(Document) error
	Add(Chunk) error
	// Note says that something was guessed or left out.
	Note(message string)
}

// Reader reads files, one at a time. Its zero value is ready, and must be closed after use.
type Reader struct {
	pdf   pdfEngine
	slack slackTeam
}

// Close frees what reading a PDF set up.
func (r *Reader) Close() error { return r.pdf.close() }

// file is a Source as a format's function sees it.
type file struct {
	Source
	*cutter

	ctx   context.Context
	pdf   *pdfEngine
	slack *slackTeam

	// What it lies inside: how many files, and how many of them are zips. They share the room to unpack in.
	depth, zips int
	room        *uint64
}

type parser struct {
	read func(*file) error
	// Whether it calls Sink.Begin itself, for each conversation or inner file.
	beginsItself bool
}

// parsers is filled by init, as a zip's reader leads back to it.
var parsers map[string]parser

func init() {
	parsers = map[string]parser{
		"text": {read: readText}, "code": {read: readCode}, "markdown": {read: readMarkdown}, "html": {read: readHTML},
		"pdf": {read: readPDF}, "docx": {read: readDOCX}, "xlsx": {read: readXLSX}, "pptx": {read: readPPTX}, "epub": {read: readEPUB},
		"rtf": {read: readRTF}, "eml": {read: readEmail}, "mhtml": {read: readEmail}, "mbox": {read: readMbox}, "ipynb": {read: readNotebook},
		"csv": {read: readCSV}, "json": {read: readJSON}, "jsonl": {read: readJSONLines}, "zip": {read: readZip, beginsItself: true},
		ClaudeCode: {read: readClaudeCode, beginsItself: true}, "codex": {read: readCodex, beginsItself: true},
		"chatgpt": {read: readChatGPT, beginsItself: true}, "claude": {read: readClaude, beginsItself: true}, "slack": {read: readSlack, beginsItself: true},
		"telegram": {read: readTelegram, beginsItself: true}, "whatsapp": {read: readWhatsApp, beginsItself: true},
	}
}

// Names lists the formats.
func Names() []string { return slices.Sorted(maps.Keys(parsers)) }

// Read gives sink the documents in source. Its own errors call the file "it", for the caller to put a name before.
func (r *Reader) Read(ctx context.Context, source Source, sink Sink) error {
	f := &file{Source: source, cutter: &cutter{sink: sink}, ctx: ctx, pdf: &r.pdf, slack: &r.slack, room: new(uint64(MaxFileBytes))}
	if err := f.read(); err != nil || len(f.omitted) == 0 {
		return err
	}
	omitted := strings.Join(f.omitted, ", ")
	if f.chunks == 0 {
		return &UnreadError{"has no text", "it holds only what cannot be kept: " + omitted}
	}
	f.note("these were left out: %s", omitted)
	return nil
}

func (f *file) read() (err error) {
	if f.Data.Size() > MaxFileBytes {
		return ErrTooLarge
	}
	if f.Format == "" {
		if f.Format, err = f.detect(); err != nil {
			return err
		}
	}
	chosen, known := parsers[f.Format]
	if !known {
		return fmt.Errorf("there is no format called %q", f.Format)
	}
	if !chosen.beginsItself {
		f.begin(Document{Format: f.Format})
	} else if start, err := head(f.raw()); err != nil {
		return err
	} else if bytes.HasPrefix(start, []byte(zipMagic)) { // an export, as it was downloaded
		chosen = parsers["zip"]
	}
	if err = chosen.read(f); err == nil {
		f.end()
	}
	return cmp.Or(f.ctx.Err(), f.err, err)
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
