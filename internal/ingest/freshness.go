package ingest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/db"
	"hexis/internal/ingest/format"
	"hexis/internal/ingest/outline"
	"hexis/internal/ingest/project"
)

// Freshness says whether what is stored of a file is still true of it.
type Freshness string

// The kinds of freshness.
const (
	Current   Freshness = "current"
	Stale     Freshness = "stale" // the file has changed
	Missing   Freshness = "missing"
	Unchecked Freshness = "unchecked"
)

const (
	maxSummarisedSize = 64 << 20
	// maxCheckedSize keeps a search from waiting while a large document is read again.
	maxCheckedSize = 4 << 20
)

// Summary is what an agent wrote of a file, or of a symbol in it.
type Summary struct {
	MemoryID                    uuid.UUID
	Path, Symbol, Summary, Hash string
}

// Summaries returns those of a file and its symbols, or with no path all that a scope has.
func Summaries(ctx context.Context, querier db.Querier, scope, path string) ([]Summary, error) {
	rows, _ := querier.Query(ctx, `SELECT * FROM list_file_summaries(nullif($1, ''), $2)`, path, scope)
	return pgx.CollectRows(rows, pgx.RowToStructByName[Summary])
}

// Freshness compares a summary with its file. One of a symbol is current for as long as that symbol's own lines stay the same.
func (s Summary) Freshness(in project.Project) Freshness {
	if in.Root == "" {
		return Unchecked
	}
	source, err := ReadSource(in, s.Path)
	if s.Symbol != "" {
		source, _ = outline.Body(source, s.Symbol)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && s.Symbol != "" && source == "":
		return Missing
	case err != nil || HashSource(source) != s.Hash:
		return Stale
	}
	return Current
}

// ReadSource returns a project's file with \n after every line, because git may check it out with either ending.
func ReadSource(in project.Project, path string) (string, error) {
	file, err := in.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSummarisedSize+1))
	if len(data) > maxSummarisedSize {
		return "", fmt.Errorf("it is larger than the limit of %d MiB", maxSummarisedSize>>20)
	} else if len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
		data = append(data, '\n')
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

// HashSource is the hash that a summary is stored with.
func HashSource(source string) string {
	sum := sha256.Sum256([]byte(source))
	return hex.EncodeToString(sum[:])
}

// FileFreshness says whether ingesting a project's file again would give the chunks that a stored digest stands for.
func FileFreshness(ctx context.Context, in project.Project, path, storedFormat, storedDigest string) Freshness {
	if in.Root == "" {
		return Unchecked
	}
	file, err := in.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Missing
	} else if err != nil {
		return Stale
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() > maxCheckedSize || storedFormat == "pdf" || storedDigest == "erased" {
		return Unchecked
	}
	var reader format.Reader
	defer reader.Close()
	var found survey
	err = reader.Read(ctx, format.Source{Name: path, Data: io.NewSectionReader(file, 0, info.Size()), Format: storedFormat}, &found)
	if err != nil || len(found.documents) != 1 || found.documents[0].digest.String() != contentOf(storedDigest) {
		return Stale
	}
	return Current
}
