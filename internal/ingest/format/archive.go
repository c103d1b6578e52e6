package format

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

const (
	zipMagic = "PK\x03\x04"
	// maxListBytes limits a zip's list of files, which is held whole. It has room for some 300,000.
	maxListBytes = 32 << 20
)

var (
	errUnpacksTooLarge = fmt.Errorf("it unpacks past the limit of %d MiB", MaxFileBytes>>20)
	errLongList        = fmt.Errorf("its list of files is longer than the limit of %d MiB", maxListBytes>>20)
	// Pictures, recordings and fonts are never unpacked, and so count towards no limit.
	mediaName = regexp.MustCompile(`(?i)\.(?:jpe?g|png|gif|webp|heic|bmp|tiff?|svg|emf|wmf|ico|tgs|mp[34]|m4[av]|mov|webm|avi|mkv|wav|opus|ogg|aac|[ot]tf|woff2?)$`)
)

// listReader fails once too much has been read, until its limit is lifted.
type listReader struct {
	io.ReaderAt

	isLifted bool
	read     int
}

func (l *listReader) ReadAt(p []byte, offset int64) (int, error) {
	if l.read += len(p); !l.isLifted && l.read > maxListBytes {
		return 0, errLongList
	}
	return l.ReaderAt.ReadAt(p, offset)
}

// listZip returns a zip's files, with their names in UTF-8 and with slashes.
func listZip(data *io.SectionReader) ([]*zip.File, error) {
	source := &listReader{ReaderAt: data}
	archive, err := zip.NewReader(source, data.Size())
	if source.isLifted = true; errors.Is(err, errLongList) {
		return nil, err
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is written to those paths
		return nil, fmt.Errorf("it is damaged or cut off, or is not what its name says (%w)", err)
	}
	files := slices.DeleteFunc(archive.File, func(part *zip.File) bool { return part.FileInfo().IsDir() })
	for _, part := range files {
		if !utf8.ValidString(part.Name) {
			part.Name, _ = charmap.CodePage437.NewDecoder().String(part.Name) // every byte is valid
		}
		part.Name = path.Clean("/" + strings.ReplaceAll(clean(part.Name), `\`, "/"))[1:]
	}
	return files, nil
}

// parts returns the files in the archive whose names match, unless they unpack past the limit. Package zip ensures
// that no file unpacks to more than its declared size.
func (f *file) parts(matches func(name string) bool) ([]*zip.File, error) {
	files, err := listZip(f.Data)
	if err != nil {
		return nil, err
	}
	parts := slices.DeleteFunc(files, func(part *zip.File) bool { return !matches(part.Name) })
	if slices.ContainsFunc(parts, func(part *zip.File) bool { return part.Flags&1 != 0 }) {
		return nil, errors.New("it is encrypted: save it without a password")
	}
	return parts, takeRoom(f.room, parts)
}

// takeRoom counts files against what is left of the limit, which a zip shares with those inside it.
func takeRoom(room *uint64, parts []*zip.File) error {
	for _, part := range parts {
		if part.UncompressedSize64 > *room {
			return errUnpacksTooLarge
		}
		*room -= part.UncompressedSize64
	}
	return nil
}

func (f *file) unpack(part *zip.File, read func(io.Reader) error) error {
	data, err := part.Open()
	if err == nil {
		defer data.Close()
		err = read(f.watch(data))
	}
	if err != nil {
		return fmt.Errorf("its part %s cannot be read: %w", part.Name, err)
	}
	return nil
}

// detectArchive tells a document that is a zip from a zip of files. Any other, such as a Java archive, is binary.
func (f *file) detectArchive(extension string) (string, error) {
	files, err := listZip(f.Data)
	if err != nil && slices.Contains(zipped, extensions[extension]) {
		return "", err
	}
	has := func(pattern func(name string) bool) bool {
		return slices.ContainsFunc(files, func(part *zip.File) bool { return pattern(strings.ToLower(part.Name)) })
	}
	hasPart := func(wanted string) bool { return has(func(name string) bool { return name == wanted }) }
	switch {
	case has(wordBody.MatchString):
		return "docx", nil
	case hasPart(workbookPart):
		return "xlsx", nil
	case hasPart(presentationPart):
		return "pptx", nil
	case hasPart(containerPart):
		return "epub", nil
	case hasPart("[content_types].xml"), hasPart("mimetype"), hasPart("index/document.iwa"):
		return "", &UnreadError{errBinary, "it is in an office format that cannot be read: save it as .docx, .xlsx, .pptx or PDF"}
	case err == nil && slices.Contains(zipped, extensions[extension]):
		return extensions[extension], nil
	case err == nil && (extension == "" || has(func(name string) bool { return exportPart.MatchString(path.Base(name)) })):
		return "zip", nil
	}
	return "", &UnreadError{errBinary, "it is an archive of a program's own: to read the files in it, give --format zip"}
}
