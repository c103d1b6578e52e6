package ingest

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"hexis/db"
	"hexis/internal/ingest/format"
	"hexis/internal/text"
)

const maxNameBytes = 1024

// Check refuses options that name nothing known.
func (o Options) Check() error {
	switch {
	case o.Format != "" && !slices.Contains(format.Names(), o.Format):
		return db.Invalid("Choose from: "+strings.Join(format.Names(), ", ")+".", "there is no format called %.40q", o.Format)
	case o.Encoding != "" && !text.IsEncoding(o.Encoding):
		return db.Invalid("Use its name on the web, such as shift_jis, gbk, koi8-r or macintosh.", "there is no encoding called %.40q", o.Encoding)
	case o.DateOrder != "" && !slices.Contains(format.DateOrders, o.DateOrder):
		return db.Invalid("Give dmy for day, month and year, or mdy or ymd.", "there is no date order called %.40q", o.DateOrder)
	}
	return nil
}

// CheckUpload refuses an upload before any of it is read.
func (o Options) CheckUpload(name string) error {
	switch {
	case strings.TrimSpace(name) == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.Contains(name, "\x00"):
		return db.Invalid(fmt.Sprintf("Give one such as report.pdf, in up to %d bytes of UTF-8.", maxNameBytes), "%.80q cannot be a file's name", name)
	case format.IsKeyFile(name):
		return db.Invalid("If it holds none, give it another name.", "%.80q was not stored, as by its name it %v", name, errKeyFile)
	}
	return o.Check()
}

// Stream ingests what a pipe gives. Without a name the document is named by its content, and so is never replaced.
func (in *Ingester) Stream(ctx context.Context, name string, stream io.Reader) (Result, error) {
	spool, err := format.NewSpool(stream)
	if err != nil {
		return Result{}, fmt.Errorf("read the input: %w", err)
	}
	defer spool.Close()
	return in.Data(ctx, name, spool.SectionReader)
}

// Data is Stream for a file that has already been received.
func (in *Ingester) Data(ctx context.Context, name string, data *io.SectionReader) (Result, error) {
	result, err := in.store(ctx, origin{name: name, label: name, data: data})
	return in.asNamed(result), err
}

// asNamed fails a file that was asked for by name and yields nothing. A session in which nothing is said yet is no failure.
func (in *Ingester) asNamed(result Result) Result {
	if result.Status == Skipped && result.cause != "" && in.options.Format != format.ClaudeCode {
		result.Status, result.Reason = Failed, result.cause
	}
	return result
}

// Err says why an uploaded file was not stored, or is nil if it was.
func (r Result) Err() error {
	if r.Status == Stored || r.Status == Unchanged {
		return nil
	}
	return db.Invalid("Mend or convert the file, and send it again.", "%s was not stored: %s", r.Path, r.Reason)
}
