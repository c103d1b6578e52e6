package format

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxZipDepth is a zip and one inside it.
const maxZipDepth = 2

var (
	// As in a folder, hidden and generated files are passed over.
	unwantedMember = regexp.MustCompile(`(?:^|/)(?:\.[^/]|__MACOSX/|node_modules/|__pycache__/|~\$|Thumbs\.db$|desktop\.ini$|go\.sum$|package-lock\.json$)|\.(?:lock|min\.js|min\.css|js\.map)$`)
	// An export is known by one of its files. The others that are named here hold its settings, or the same messages again.
	exportLayouts = []struct{ mark, extras *regexp.Regexp }{
		{exportPart, regexp.MustCompile(`^(?:chat\.html|(?:users?|user_settings|export_manifest|message_feedback|model_comparisons|shared_conversations)\.json)$`)},
		{regexp.MustCompile(`^channels\.json$`), regexp.MustCompile(`^(?:channels|groups|dms|mpims|(?:org_)?users|integration_logs|canvases|lists|file_conversations|huddle_transcripts|content_flags)\.json$`)},
		{regexp.MustCompile(`^(?:messages|export_results)\.html$`), regexp.MustCompile(`^(?:css/style\.css|js/script\.js)$`)},
	}
)

// readZip reads each file in a zip as a document of its own.
func readZip(f *file) error {
	if f.zips++; f.zips > maxZipDepth {
		return errors.New("it is a zip in a zip in a zip: unpack the outer one first")
	}
	files, err := listZip(f.Data)
	if err != nil {
		return err
	}
	wanted := wantedMembers(files)
	members, err := f.parts(func(name string) bool { return wanted[name] })
	if err != nil {
		return err
	}
	if slices.ContainsFunc(files, func(member *zip.File) bool { return mediaName.MatchString(member.Name) }) {
		f.leftOut("pictures and recordings")
	}
	slices.SortStableFunc(members, func(a, b *zip.File) int { return cmp.Compare(a.Name, b.Name) })
	members = slices.CompactFunc(members, func(a, b *zip.File) bool { return a.Name == b.Name })
	if err := f.measureInner(members); err != nil {
		return err
	}
	var first error // of the files that were left out
	for _, member := range members {
		err := f.readMember(member, files)
		if f.err != nil {
			return f.err
		}
		if err != nil {
			f.note("%s was left out: %s", member.Name, causeOf(err))
			first = cmp.Or(first, fmt.Errorf("%s: %s", member.Name, causeOf(err)))
		}
	}
	if f.chunks == 0 && first != nil {
		return &UnreadError{"has no text", fmt.Sprintf("none of its files could be read (%v)", first)}
	}
	return nil
}

func wantedMembers(files []*zip.File) map[string]bool {
	extras := map[string][]*regexp.Regexp{} // by folder
	for _, member := range files {
		folder, name := path.Split(member.Name)
		for _, layout := range exportLayouts {
			if layout.mark.MatchString(name) && !slices.Contains(extras[folder], layout.extras) {
				extras[folder] = append(extras[folder], layout.extras)
			}
		}
	}
	wanted := map[string]bool{}
	for _, member := range files {
		folder, _ := path.Split(member.Name)
		above, _ := path.Split(strings.TrimSuffix(folder, "/"))
		isExtra := func(folder string) bool {
			return slices.ContainsFunc(extras[folder], func(extra *regexp.Regexp) bool { return extra.MatchString(member.Name[len(folder):]) })
		}
		wanted[member.Name] = member.Mode().IsRegular() && !mediaName.MatchString(member.Name) && !unwantedMember.MatchString(member.Name) &&
			!isExtra(folder) && !isExtra(above)
	}
	return wanted
}

// measureInner refuses a bomb before any of it is read, by adding up what the zips inside say that they unpack to.
// One that is damaged or has another name is met when its turn comes.
func (f *file) measureInner(members []*zip.File) error {
	room := *f.room
	for _, member := range members {
		if !slices.Contains(zipped, extensions[strings.ToLower(path.Ext(member.Name))]) {
			continue
		}
		err := f.unpack(member, func(data io.Reader) error {
			spool, err := NewSpool(data)
			if err != nil {
				return err
			}
			defer spool.Close()
			parts, err := listZip(spool.SectionReader)
			return cmp.Or(err, takeRoom(&room, slices.DeleteFunc(parts, func(part *zip.File) bool { return !isBundlePart(part.Name) })))
		})
		if errors.Is(err, errUnpacksTooLarge) {
			return errUnpacksTooLarge
		}
	}
	return nil
}

func (f *file) readMember(member *zip.File, files []*zip.File) error {
	data, err := member.Open()
	if err != nil {
		return fmt.Errorf("it is damaged, or packed in an unusual way (%w)", err)
	}
	defer data.Close()
	open := func(relative string) (io.ReadCloser, error) {
		name := path.Join(path.Dir(member.Name), relative)
		if i := slices.IndexFunc(files, func(other *zip.File) bool { return other.Name == name }); i >= 0 {
			if err := takeRoom(f.room, files[i:i+1]); err != nil {
				return nil, err
			}
			return files[i].Open()
		}
		return nil, fs.ErrNotExist
	}
	return f.readInner(member.Name, f.watch(data), open, &memberSink{f, member.Name})
}

// memberSink says where in the zip each document lies.
type memberSink struct {
	zip  *file
	name string
}

func (m *memberSink) Begin(document Document) error {
	document.Member = path.Join(m.name, document.Member)
	return m.zip.sink.Begin(document)
}

func (m *memberSink) Add(chunk Chunk) error {
	m.zip.send(chunk)
	return m.zip.err
}

func (m *memberSink) Note(message string) { m.zip.sink.Note(message) }
