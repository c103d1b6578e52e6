package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"hexis/db"
)

// A backup is an archive in pg_dump's custom format, then a line break and two lines that pg_restore never reaches: the
// manifest, and the SHA-256 of every byte before it.
const (
	format        = 1
	archiveMagic  = "PGDMP"
	checksumBytes = 2*sha256.Size + 1
	maxManifest   = 1 << 20
)

// Reason says why a backup was made.
type Reason string

// The reasons. Old daily and migration backups are pruned, but the others never are.
const (
	Asked     Reason = "asked"
	Daily     Reason = "daily"
	Migration Reason = "migration"
	Moving    Reason = "move"
)

// Manifest describes a backup.
type Manifest struct {
	Format    int       `json:"format"`
	Brain     string    `json:"brain"`
	CreatedAt time.Time `json:"created_at"`
	Reason    Reason    `json:"reason"`
	Release   string    `json:"release"` // that last migrated the brain
	Schema    int       `json:"schema"`
	Postgres  int       `json:"postgres"`
	// VectorSchema is where pgvector was installed, as SQL writes that name.
	VectorSchema string `json:"vector_schema"`
	// Origin tells this brain from earlier and later ones of the same name.
	Origin string `json:"origin"`
	// Target names the schema that the brain was about to be migrated to.
	Target  string   `json:"target,omitempty"`
	Counts  Counts   `json:"counts"`
	LeftOut []string `json:"left_out,omitempty"` // the user's tables and views that are not in it
}

// Counts are what a backup holds. Memories are counted as `hexis status` counts them, without those that are forgotten.
type Counts struct {
	Memories int `json:"memories"`
	Edges    int `json:"edges"`
	Messages int `json:"messages"`
}

// File is a backup on disk.
type File struct {
	Manifest

	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// seal adds the manifest and the checksum to an archive, and returns its new size.
func seal(ctx context.Context, file *os.File, manifest Manifest) (size int64, err error) {
	line, err := json.Marshal(manifest)
	if err != nil {
		return 0, err
	}
	if _, err := file.Seek(0, io.SeekEnd); err != nil { // pg_dump may have gone back to rewrite its table of contents
		return 0, err
	}
	if _, err := fmt.Fprintf(file, "\n%s\n", line); err != nil {
		return 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	sum, err := checksumLine(ctx, io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		return 0, err
	}
	_, err = file.Write(sum)
	return info.Size() + checksumBytes, err
}

func checksumLine(ctx context.Context, content io.Reader) ([]byte, error) {
	hash := sha256.New()
	for ctx.Err() == nil {
		if _, err := io.CopyN(hash, content, 16<<20); errors.Is(err, io.EOF) {
			return fmt.Appendf(nil, "%x\n", hash.Sum(nil)), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// verify reads the whole of a backup, and returns it only if every byte is as it was written.
func verify(ctx context.Context, path string) (File, error) {
	found, written, err := readTrailer(path)
	if err != nil {
		return found, err
	}
	file, err := os.Open(path)
	if err != nil {
		return found, err
	}
	defer file.Close()
	actual, err := checksumLine(ctx, io.LimitReader(file, found.Bytes-checksumBytes))
	if err == nil && !bytes.Equal(actual, written) {
		err = unusable(path, "is damaged: its checksum does not match")
	}
	return found, err
}

// readTrailer returns what the end of a file says, unchecked.
func readTrailer(path string) (found File, checksum []byte, err error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return found, nil, missing(path)
	case err != nil:
		return found, nil, err
	case !info.Mode().IsRegular():
		return found, nil, unusable(path, "is not a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return found, nil, err
	}
	defer file.Close()
	found.Path, found.Bytes = path, info.Size()
	head, tail := make([]byte, min(info.Size(), int64(len(archiveMagic)))), make([]byte, min(info.Size(), maxManifest))
	_, headErr := file.ReadAt(head, 0)
	_, tailErr := file.ReadAt(tail, info.Size()-int64(len(tail)))
	if err := errors.Join(headErr, tailErr); err != nil {
		return found, nil, err
	}
	if string(head) != archiveMagic {
		return found, nil, db.Invalid("If it is compressed, unpack it. If it is an export, use `hexis import`. Nothing was changed.", "%s is not a Hexis backup", path)
	}
	end := max(len(tail)-checksumBytes-1, 0) // of the manifest's line
	line := tail[bytes.LastIndexByte(tail[:end], '\n')+1 : end]
	if json.Unmarshal(line, &found.Manifest) != nil || found.Format < 1 {
		return found, nil, unusable(path, "has no manifest: it is cut short or damaged, or Hexis did not write it")
	}
	return found, tail[end+1:], nil
}

func missing(what string) error {
	return db.NotFound("See the backups with `hexis backup list`.", "there is no file %s", what)
}

func unusable(path, why string) error {
	return db.Invalid("Nothing was changed. `hexis backup list` shows the backups.", "%s %s", path, why)
}
