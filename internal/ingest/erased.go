package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"hexis/db"
	"hexis/internal/ingest/format"
)

// addOtherChecksums lets the brain know a chunk that was erased with its secrets in and now comes redacted, or the reverse.
// A checksum covers its document's name, and a session's turn may have been erased in one that it was forked from.
func (in *Ingester) addOtherChecksums(ctx context.Context, name, formatName string, chunks []placedChunk) error {
	if !slices.ContainsFunc(chunks, func(chunk placedChunk) bool { return chunk.otherWording != "" }) {
		return nil
	}
	names, err := db.Values[string](ctx, in.db, `SELECT name FROM count_erased_chunks($1) WHERE name = $2 OR format = $3 AND format = $4`,
		in.options.Scope, name, formatName, format.ClaudeCode)
	for i, chunk := range chunks {
		if chunk.Content = chunk.otherWording; chunk.Content != "" {
			for _, name := range names {
				chunks[i].OtherChecksums = append(chunks[i].OtherChecksums, checksumOf(name, chunk.Chunk))
			}
		}
	}
	return err
}

// checksumOf is hexis.chunk_checksum, in hex.
func checksumOf(name string, chunk format.Chunk) string {
	at := ""
	if !chunk.At.IsZero() {
		at = chunk.At.Format(time.RFC3339Nano)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "[%s, %s, %s, %s]", jsonbText(name), jsonbText(chunk.Content), jsonbText(chunk.Speaker), jsonbText(at)))
	return hex.EncodeToString(sum[:8])
}

// jsonbText writes a string as Postgres's jsonb does, which escapes less than encoding/json. An empty one is null.
func jsonbText(text string) string {
	if text == "" {
		return "null"
	}
	var escaped strings.Builder
	for _, r := range text {
		switch short := strings.IndexRune("\"\\\b\f\n\r\t", r); {
		case short >= 0:
			escaped.WriteString(`\` + `"\bfnrt`[short:short+1])
		case r < ' ':
			fmt.Fprintf(&escaped, `\u%04x`, r)
		default:
			escaped.WriteRune(r)
		}
	}
	return `"` + escaped.String() + `"`
}

// noteUnmatched warns of the erased chunks that a whole reading has not met, as it may have stored them in other words.
func (w *writer) noteUnmatched(document *surveyed) error {
	if *w.pass == 1 || document.chunks == 0 {
		return nil
	}
	var count int
	err := w.call(&count, `SELECT coalesce(sum(unmatched), 0)::int FROM count_erased_chunks($1, $2)`, w.options.Scope, document.Name)
	if count > 0 {
		w.notes = append(w.notes, fmt.Sprintf("%d of the passages erased from %s may be back in other words, "+
			"as the file or the way it is read has changed: search for them, and erase them again", count, document.Label))
	}
	return err
}
