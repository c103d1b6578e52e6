package ingest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hexis/db"
	"hexis/internal/ingest/format"
	"hexis/internal/ingest/outline"
	"hexis/memory"
)

// origin is a file or a stream.
type origin struct {
	name, label string // empty for a stream that was given none
	data        *io.SectionReader
	document    string                                       // what it is stored as, if not its name
	open        func(relative string) (io.ReadCloser, error) // the files around one that is on disk
}

func (in *Ingester) store(ctx context.Context, from origin) (Result, error) {
	path := cmp.Or(from.name, "standard input")
	source := format.Source{Name: from.name, Data: from.data, Open: from.open, Format: in.options.Format, Encoding: in.options.Encoding, DateOrder: in.options.DateOrder}
	source.Zone = sync.OnceValues(func() (*time.Location, error) { return memory.New(in.db).TimeZoneIn(ctx, in.options.Scope) })
	var found survey
	if err := in.reader.Read(ctx, source, &found); err != nil {
		return refusal(path, err), ctx.Err()
	}

	w := &writer{Ingester: in, ctx: ctx, from: from, result: Result{Path: path, Status: Unchanged}, index: -1}
	w.secrets = redactor{path: from.name, isOff: in.options.KeepSecrets}
	err := w.plan(found.documents)
	if err == nil && w.result.Status == Stored {
		err = in.reader.Read(ctx, source, w)
	}
	if err == nil {
		err = w.finish()
	}
	err = cmp.Or(err, w.await(0))
	// If the brain refuses a document, only this file fails. Any other database error would hit every file, so it ends the run.
	failure, ok := errors.AsType[*db.Error](db.Translate(w.brainErr))
	switch {
	case ok && (failure.Code == db.CodeInvalid || failure.Code == db.CodeRefused):
		w.result = refusal(path, errors.New(failure.Message))
	case w.brainErr != nil || ctx.Err() != nil:
		return w.result, cmp.Or(ctx.Err(), w.brainErr)
	case err != nil:
		w.result = refusal(path, err)
	}
	w.result.Notes = slices.Concat(found.notes, w.notes, w.secrets.notes())
	return w.result, nil
}

// writer is the sink of the second reading.
type writer struct {
	*Ingester

	ctx       context.Context
	from      origin
	result    Result
	brainErr  error
	documents []*surveyed // nil for one that is not to be written
	total     int         // chunks to write
	done      int
	secrets   redactor
	notes     []string

	// The document being written.
	index    int
	pass     *int
	digest   digest
	outline  outline.Reader
	position int
	batch    []placedChunk
	sent     []chan storedBatch
}

type placedChunk struct {
	screenedChunk

	Position       int              `json:"position"`
	Symbols        []outline.Symbol `json:"symbols,omitempty"`
	OtherChecksums []string         `json:"other_checksums,omitempty"`
}

type documentOptions struct {
	frontMatter

	Label  string `json:"label"`
	Origin string `json:"origin"`
	Format string `json:"format"`
}

func (w *writer) call(result any, sql string, args ...any) error {
	w.brainErr = w.db.QueryRow(w.ctx, sql, args...).Scan(result)
	return w.brainErr
}

// plan chooses the documents to write. If every one is skipped, its error says why.
func (w *writer) plan(documents []surveyed) error {
	reason := format.ErrEmpty
	w.documents = make([]*surveyed, len(documents))
	for i := range documents {
		document := &documents[i]
		document.name(w.from, &w.secrets)
		if skip := w.options.reasonToSkip(*document); skip != nil {
			reason = skip
			continue
		}
		var isCurrent *bool
		if err := w.call(&isCurrent, `SELECT document_is_current($1, $2, $3, $4)`,
			document.Name, w.stamp(document.digest), w.options.Scope, w.optionsOf(document)); err != nil {
			return err
		}
		switch {
		case isCurrent == nil && document.chunks == 0: // but a file that has been emptied supersedes what it had
			continue
		case isCurrent != nil && *isCurrent:
			w.result.Kept += document.chunks
		default:
			w.documents[i], w.result.Status = document, Stored
			w.total += document.chunks
		}
		w.result.Documents, w.result.digest = append(w.result.Documents, document.Name), document.digest
	}
	if len(w.result.Documents) == 0 {
		return reason
	}
	return nil
}

func (w *writer) optionsOf(document *surveyed) documentOptions {
	return documentOptions{frontMatter: document.matter, Label: document.Label, Origin: cmp.Or(w.from.name, document.Name), Format: document.Format}
}

func (w *writer) Begin(format.Document) error {
	if err := w.finish(); err != nil {
		return err
	}
	if w.index++; w.index >= len(w.documents) {
		return errChanged
	}
	document := w.documents[w.index]
	if document == nil {
		return nil
	}
	w.digest, w.outline, w.position = newDigest(document.Format), outline.Reader{}, 0
	return w.call(&w.pass, `SELECT begin_document($1, $2, $3)`, document.Name, w.options.Scope, w.optionsOf(document))
}

var errChanged = errors.New("it changed while it was being read: ingest it again")

func (w *writer) Add(chunk format.Chunk) error {
	if w.pass == nil {
		return nil
	}
	w.digest.add(chunk)
	if w.place(w.secrets.add(chunk)); len(w.batch) < batchSize {
		return nil
	}
	return w.flush()
}

// place numbers chunks, finds what they declare, and adds them to the batch.
func (w *writer) place(chunks []screenedChunk) {
	for _, chunk := range chunks {
		w.position++
		placed := placedChunk{screenedChunk: chunk, Position: w.position}
		if w.documents[w.index].Format == "code" {
			placed.Symbols = w.outline.Read(chunk.Content, firstLineOf(chunk.Place))
		}
		w.batch = append(w.batch, placed)
	}
}

// firstLineOf reads a place such as "lines 3-9".
func firstLineOf(place string) (line int) {
	_, numbers, _ := strings.Cut(place, " ")
	first, _, _ := strings.Cut(numbers, "-")
	line, _ = strconv.Atoi(first)
	return max(line, 1)
}

// Note does nothing, as the first reading has made the same notes.
func (w *writer) Note(string) {}

func (w *writer) finish() error {
	if w.pass == nil {
		return nil
	}
	document := w.documents[w.index]
	if w.digest.String() != document.digest.String() {
		return errChanged
	}
	w.place(w.secrets.flush())
	if err := cmp.Or(w.flush(), w.await(0)); err != nil {
		return err
	}
	if err := w.noteUnmatched(document); err != nil {
		return err
	}
	var superseded int
	err := w.call(&superseded, `SELECT finish_document($1, $2, $3, $4)`, document.Name, w.pass, w.stamp(w.digest), w.options.Scope)
	w.result.Superseded += superseded
	w.pass = nil
	return err
}
