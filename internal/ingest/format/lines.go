package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"hexis/internal/text"
)

// text returns the file as valid UTF-8, whose lines end in \n.
func (f *file) text() (io.Reader, error) { return decode(f.raw(), f.Encoding, f.sink.Note) }

// textHead returns the start of the text.
func (f *file) textHead() ([]byte, error) {
	decoded, err := decode(f.raw(), f.Encoding, func(string) {})
	if err != nil {
		return nil, err
	}
	return head(decoded)
}

// bytes returns a file of a format that names its own encodings. One that a text editor has saved with a byte order mark,
// or with an old Mac's line endings, is decoded first.
func (f *file) bytes() (data *io.SectionReader, release func(), err error) {
	start, err := head(f.raw())
	if err != nil {
		return nil, nil, err
	}
	hasMark := slices.ContainsFunc([]string{"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"}, func(mark string) bool { return bytes.HasPrefix(start, []byte(mark)) })
	isOldMac := bytes.Contains(start, []byte("\r")) && !bytes.Contains(start, []byte("\n"))
	if !hasMark && !isOldMac && !bytes.Contains(start[:min(len(start), 2)], []byte{0}) {
		return io.NewSectionReader(f.Data, 0, f.Data.Size()), func() {}, nil
	}
	text, err := f.text()
	if err != nil {
		return nil, nil, err
	}
	spool, err := NewSpool(text)
	if err != nil {
		return nil, nil, err
	}
	return spool.SectionReader, spool.Close, nil
}

func decode(raw io.Reader, encoding string, note func(string)) (io.Reader, error) {
	bytesAhead := bufio.NewReader(raw)
	magic, err := bytesAhead.Peek(magicBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	magic = bytes.Clone(magic)
	decoded := text.NewReader(bytesAhead, encoding)
	buffered := bufio.NewReaderSize(decoded, headBytes)
	start, err := buffered.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if isBinary(start) {
		return nil, binaryError(magic)
	}
	return transform.NewReader(buffered, &tidier{decoded: decoded, note: note}), nil
}

// isBinary allows the NULs that pad a file's end after a crash, and a stray control character.
func isBinary(start []byte) bool {
	controls := 0
	unpadded := bytes.TrimRight(start, "\x00")
	for _, b := range unpadded {
		if b < '\a' || b > '\r' && b < '\x1a' {
			controls++
		}
	}
	return len(unpadded) == 0 && len(start) > 0 || controls > 1 && controls > len(unpadded)/200
}

// tidier ends lines in \n, and drops NULs and other padding. It notes the first line that may have been decoded wrongly.
type tidier struct {
	transform.NopResetter

	decoded *text.Reader
	note    func(string)
	line    int
	last    rune
	isNoted bool
}

func (t *tidier) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		if !utf8.FullRune(src[read:]) && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		char, size := utf8.DecodeRune(src[read:])
		switch {
		case char == 0, char == '\ufeff', char == '\x1a', char == '\n' && t.last == '\r':
		case char == '\r', char == '\n':
			written += copy(dst[written:], "\n")
			t.line++
		default:
			written += utf8.EncodeRune(dst[written:], char)
			t.noteDoubt(char)
		}
		read, t.last = read+size, char
	}
	return written, read, nil
}

func (t *tidier) noteDoubt(char rune) {
	switch guessed := t.decoded.Guessed; {
	case char < utf8.RuneSelf || t.isNoted:
		return
	case char == utf8.RuneError:
		t.note(fmt.Sprintf("line %d has a character that could not be decoded; if the file is whole, name its encoding with --encoding", t.line+1))
	case guessed == "windows-1252":
		t.note(fmt.Sprintf("line %d was read as Windows-1252; if that is wrong, name another encoding with --encoding", t.line+1))
	default:
		return
	}
	t.isNoted = true
}

// clean tidies text that a format's parser has unescaped, which may bring NULs and carriage returns back.
var clean = strings.NewReplacer("\x00", "", "\r\n", "\n", "\r", "\n").Replace
