package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hexis/internal/ingest/format"
	"hexis/internal/ingest/redact"
)

// maxHeld limits the text that is searched for secrets at once, in bytes.
const maxHeld = 64 << 10

// screenedChunk is a chunk that has been searched for secrets.
type screenedChunk struct {
	format.Chunk

	// otherWording is its content with the secrets left in, or if they are kept, redacted. It is never sent to the brain.
	otherWording string
}

// redactor takes the secrets out of chunks. It holds those that end within a line or a private key, as a secret may
// go on in the next. Every chunk comes out again, in order.
type redactor struct {
	path  string
	isOff bool
	held  []screenedChunk
	text  strings.Builder // of the held chunks, with their gaps
	kinds map[string]int  // how many of each it has found
}

// add returns the chunks that are ready.
func (r *redactor) add(chunk format.Chunk) []screenedChunk {
	r.held = append(r.held, screenedChunk{Chunk: chunk})
	r.text.WriteString(chunk.Content)
	r.text.WriteString(chunk.Gap)
	if strings.Contains(chunk.Gap, "\n") && !redact.OpensKey(r.text.String()) {
		return r.flush()
	} else if r.text.Len() < maxHeld {
		return nil
	}
	ready := r.flush()
	last := len(ready) - 1
	r.held = append(r.held, ready[last])
	r.text.WriteString(ready[last].Content + ready[last].Gap)
	return ready[:last]
}

// flush returns the chunks that are held.
func (r *redactor) flush() []screenedChunk {
	chunks, text := r.held, r.text.String()
	r.held = nil
	r.text.Reset()
	secrets := redact.Find(r.path, text)
	start := 0
	for i, chunk := range chunks {
		end, redacted := start+len(chunk.Content), chunk.Content
		for _, secret := range slices.Backward(secrets) {
			if from, to := max(secret.Start, start)-start, min(secret.End, end)-start; from < to {
				redacted = redacted[:from] + secret.Mark() + redacted[to:]
			}
		}
		switch {
		case redacted == chunk.Content:
		case r.isOff:
			chunks[i].otherWording = redacted
		default:
			chunks[i].Content, chunks[i].otherWording = redacted, cmp.Or(chunk.otherWording, chunk.Content)
		}
		chunks[i].Place = r.clean(chunk.Place)
		start = end + len(chunk.Gap)
	}
	if r.isOff {
		return chunks
	}
	for _, secret := range secrets {
		if r.kinds == nil {
			r.kinds = map[string]int{}
		}
		r.kinds[secret.Kind]++
	}
	return chunks
}

// clean redacts a title or a label.
func (r *redactor) clean(text string) string {
	if r.isOff {
		return text
	}
	return redact.Text(text)
}

// notes says what was redacted, if anything.
func (r *redactor) notes() []string {
	total := 0
	for _, count := range r.kinds {
		total += count
	}
	what := fmt.Sprintf("%d secrets were", total)
	switch total {
	case 0:
		return nil
	case 1:
		what = "a secret was"
	}
	return []string{fmt.Sprintf("%s redacted (%s); --keep-secrets (in an upload, keep_secrets) turns that off", what, strings.Join(slices.Sorted(maps.Keys(r.kinds)), ", "))}
}
