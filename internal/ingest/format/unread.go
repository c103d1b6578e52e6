package format

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
)

// SkipError says why a file is skipped. It is not a failure.
type SkipError string

func (e SkipError) Error() string { return string(e) }

const errBinary SkipError = "binary"

// magicBytes is enough of a file's start to tell what kind it is.
const magicBytes = 64

// ErrEmpty is for a file that was read, and gave no chunk.
var ErrEmpty error = &UnreadError{"has no text", "it has no text"}

// UnreadError is for a file that yields nothing. In a folder it is skipped; one that was asked for by name has failed.
type UnreadError struct {
	Skip  SkipError
	Cause string
}

func (e *UnreadError) Error() string { return string(e.Skip) }
func (e *UnreadError) Unwrap() error { return e.Skip }

// binaryError says what a file that is not text seems to be.
func binaryError(start []byte) error {
	mediaType := http.DetectContentType(start)
	cause := "it is not text, nor in a format that can be read; if it is UTF-16, name its encoding"
	switch kind, _, _ := strings.Cut(mediaType, "/"); {
	case kind == "image":
		cause = fmt.Sprintf("it is a picture (%s), and there is no OCR", mediaType)
	case kind == "audio", kind == "video":
		cause = fmt.Sprintf("it is a recording (%s): transcribe it first", mediaType)
	case strings.HasSuffix(mediaType, "gzip"), strings.HasSuffix(mediaType, "rar-compressed"), bytes.HasPrefix(start, []byte("7z\xbc\xaf")):
		cause = "it is an archive, but not a zip: unpack it first"
	}
	return &UnreadError{errBinary, cause}
}
