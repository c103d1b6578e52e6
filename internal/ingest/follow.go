package ingest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"hexis/internal/ingest/format"
	"hexis/internal/ingest/project"
)

const (
	// seamBytes is how much of a transcript is compared, before the bookmark, to tell that it has only grown.
	seamBytes = 4 << 10
	// maxAppended is how many new chunks are held at once. With more, the transcript is stored as any file is.
	maxAppended = 1000
	markFormat  = "%d %d %s"
)

// bookmark is how far a transcript has been stored.
type bookmark struct {
	digest string // the document's
	offset int64
	chunks int
	seam   string
}

// Follow stores a Claude Code transcript that grows. It reads only what was added since the last call, if it can.
func (in *Ingester) Follow(ctx context.Context, path string) (Result, error) {
	resolved, err := project.Resolve(path)
	if err != nil {
		return refusal(path, err), nil
	}
	file, err := os.Open(resolved)
	if err != nil {
		return refusal(path, err), nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return refusal(path, err), nil
	}
	name := strings.ToValidUTF8(resolved, "\ufffd")
	from := origin{name: name, label: in.labelOf(name), data: io.NewSectionReader(file, 0, info.Size())}

	// Two hooks often run at once as a session ends. The one that loses starts again from the other's bookmark.
	for range 3 {
		mark, err := in.bookmarkOf(ctx, from)
		if err != nil {
			return Result{}, err
		} else if mark == nil {
			break
		}
		added, err := in.readPast(ctx, from, *mark)
		if err != nil || len(added.chunks) > maxAppended {
			break // a whole reading reports the fault, if it is one
		}
		if result, isStored, err := in.appendTo(ctx, from, mark.digest, added); isStored || err != nil {
			return result, err
		}
	}
	return in.storeAndMark(ctx, from)
}

func (in *Ingester) storeAndMark(ctx context.Context, from origin) (Result, error) {
	result, err := in.store(ctx, from)
	if err != nil || result.Status != Stored && result.Status != Unchanged {
		return result, err
	}
	whole := &addition{digest: result.digest, position: result.Added + result.Kept}
	_, _, err = in.appendTo(ctx, from, in.stamp(result.digest), whole)
	return result, err
}

// bookmarkOf returns nil if the document has none that fits the file.
func (in *Ingester) bookmarkOf(ctx context.Context, from origin) (*bookmark, error) {
	var mark bookmark
	var written string
	err := in.db.QueryRow(ctx, `SELECT * FROM document_bookmark($1, $2)`, format.SessionName(from.name), in.options.Scope).Scan(&mark.digest, &written)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	_, unreadable := fmt.Sscanf(written, markFormat, &mark.offset, &mark.chunks, &mark.seam)
	if fits := unreadable == nil && mark.digest == in.stamp(chainFrom(mark.digest)) && mark.seam == seamAt(from.data, mark.offset); !fits {
		return nil, nil
	}
	return &mark, nil
}

// seamAt hashes what comes before an offset. That is "-" unless a line ends there.
func seamAt(data *io.SectionReader, offset int64) string {
	before := make([]byte, min(max(offset, 0), seamBytes))
	if n, _ := data.ReadAt(before, offset-int64(len(before))); n < len(before) || !bytes.HasSuffix(before, []byte("\n")) {
		return "-"
	}
	sum := sha256.Sum256(before)
	return hex.EncodeToString(sum[:8])
}

// addition is the sink for what follows a bookmark.
type addition struct {
	secrets  redactor
	digest   digest
	position int
	chunks   []placedChunk
	notes    []string
}

func (in *Ingester) readPast(ctx context.Context, from origin, mark bookmark) (*addition, error) {
	added := &addition{secrets: redactor{isOff: in.options.KeepSecrets}, digest: chainFrom(mark.digest), position: mark.chunks}
	rest := io.NewSectionReader(from.data, mark.offset, from.data.Size()-mark.offset)
	if rest.Size() == 0 {
		return added, nil
	}
	err := in.reader.Read(ctx, format.Source{Name: from.name, Data: rest, Format: format.ClaudeCode}, added)
	added.place(added.secrets.flush())
	return added, err
}

func (a *addition) Begin(format.Document) error { return nil }

func (a *addition) Note(message string) {
	a.notes = append(a.notes[:min(len(a.notes), maxNotes-1)], message)
}

func (a *addition) Add(chunk format.Chunk) error {
	if len(a.chunks) > maxAppended {
		return errors.New("too much was added to hold at once")
	}
	a.digest.add(chunk)
	a.place(a.secrets.add(chunk))
	return nil
}

func (a *addition) place(chunks []screenedChunk) {
	for _, chunk := range chunks {
		a.position++
		a.chunks = append(a.chunks, placedChunk{screenedChunk: chunk, Position: a.position})
	}
}

// appendTo stores an addition, if the document still has the digest that it was read against.
func (in *Ingester) appendTo(ctx context.Context, from origin, digest string, added *addition) (result Result, isStored bool, err error) {
	name, size := format.SessionName(from.name), from.data.Size()
	mark := "unknown" // a line is still being written, so the next call reads everything
	if seam := seamAt(from.data, size); seam != "-" {
		mark = fmt.Sprintf(markFormat, size, added.position, seam)
	}
	if err := in.addOtherChecksums(ctx, name, format.ClaudeCode, added.chunks); err != nil {
		return result, false, err
	}
	var count *int
	err = in.db.QueryRow(ctx, `SELECT append_chunks($1, $2, $3, $4, $5, $6)`,
		name, digest, append([]placedChunk{}, added.chunks...), in.stamp(added.digest), mark, in.options.Scope).Scan(&count)
	if err != nil || count == nil {
		return result, false, err
	}
	result = Result{Path: from.name, Status: Unchanged, Documents: []string{name}, Added: *count, Kept: added.position - *count}
	result.Notes = slices.Concat(added.notes, added.secrets.notes())
	if *count > 0 {
		result.Status = Stored
	}
	return result, true, nil
}
