package format

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// maxHeldBytes is the most of a stream that a Spool keeps in memory.
const maxHeldBytes = 1 << 20

// Spool keeps a stream, so that it can be read more than once and from any place. It must be closed.
type Spool struct {
	*io.SectionReader

	file     *os.File
	isLinked bool
}

// NewSpool reads a stream to its end, or to just past MaxFileBytes.
func NewSpool(stream io.Reader) (*Spool, error) {
	start, err := io.ReadAll(io.LimitReader(stream, maxHeldBytes))
	if err != nil {
		return nil, err
	}
	if len(start) < maxHeldBytes {
		return &Spool{SectionReader: io.NewSectionReader(bytes.NewReader(start), 0, int64(len(start)))}, nil
	}
	file, err := os.CreateTemp("", "hexis-ingest-")
	if err != nil {
		return nil, fmt.Errorf("make room for it: %w", err)
	}
	// Unlink the file at once, so that a crash cannot leave the text behind. Windows refuses that while it is open.
	spool := &Spool{file: file, isLinked: os.Remove(file.Name()) != nil}
	size, err := io.Copy(file, io.LimitReader(io.MultiReader(bytes.NewReader(start), stream), MaxFileBytes+1))
	if err != nil {
		spool.Close()
		return nil, err
	}
	spool.SectionReader = io.NewSectionReader(file, 0, size)
	return spool, nil
}

// Close drops what was kept. Nothing reads it again, so a failure to close it loses nothing.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
	}
	if s.isLinked {
		_ = os.Remove(s.file.Name())
	}
}
