package format

import (
	"archive/zip"
	"fmt"
	"io"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxDefinitionBytes limits what is held of a document's styles, lists, links and comments, all together.
const maxDefinitionBytes = 128 << 20

var (
	errManyDefinitions = fmt.Errorf("its styles, links and comments come to more than the limit of %d MiB", maxDefinitionBytes>>20)
	// Office's workings, beside pictures and recordings.
	unreadPart = regexp.MustCompile(`(?i)/(?:media|embeddings|pivotCache|fonts)/|\.bin$|calcChain\.xml$`)
)

// bundle is a zip whose parts make one document, such as an Office file or an EPUB.
type bundle struct {
	*file

	byName  map[string]*zip.File
	visited map[string]bool
	held    int
}

func (f *file) openBundle() (*bundle, error) {
	parts, err := f.parts(isBundlePart)
	if err != nil {
		return nil, err
	}
	b := &bundle{file: f, byName: map[string]*zip.File{}, visited: map[string]bool{}}
	for _, part := range parts {
		b.byName[strings.ToLower(part.Name)] = part
	}
	return b, nil
}

func isBundlePart(name string) bool {
	return !mediaName.MatchString(name) && !unreadPart.MatchString(name)
}

func (b *bundle) has(name string) bool { return b.byName[strings.ToLower(name)] != nil }

// matching returns the names of some parts, in order.
func (b *bundle) matching(pattern *regexp.Regexp) (names []string) {
	for name := range b.byName {
		if pattern.MatchString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// isNew is true once for each part that is there. Reading one for every link to it would get past the limit on size.
func (b *bundle) isNew(name string) bool {
	name = strings.ToLower(name)
	isNew := b.has(name) && !b.visited[name]
	b.visited[name] = true
	return isNew
}

// read does nothing for a part that is not there.
func (b *bundle) read(name string, read func(io.Reader) error) error {
	if !b.has(name) {
		return nil
	}
	return b.unpack(b.byName[strings.ToLower(name)], read)
}

func (b *bundle) walk(name string, visitor xmlVisitor) error {
	return b.read(name, func(data io.Reader) error { return b.walkXML(data, visitor) })
}

// hold counts a definition that is kept in memory, and fails the file if there are too many.
func (b *bundle) hold(texts ...string) {
	const overhead = 200
	b.held += overhead
	for _, text := range texts {
		b.held += len(text)
	}
	if b.held > maxDefinitionBytes {
		b.fail(errManyDefinitions)
	}
}

// relation is a link from one part to another.
type relation struct{ kind, target string }

// relations are a part's links, by id.
type relations map[string]relation

func (b *bundle) relationsOf(name string) (relations, error) {
	found, held := relations{}, b.held
	defer func() { b.held = held }() // they are dropped with their part
	return found, b.walk(path.Join(path.Dir(name), "_rels", path.Base(name)+".rels"), xmlVisitor{open: func(e element) {
		if e.name == "Relationship" && e.get("TargetMode") != "External" {
			found[e.get("Id")] = relation{path.Base(e.get("Type")), b.resolve(name, e.get("Target"))}
			b.hold(e.get("Id"), e.get("Type"), e.get("Target"))
		}
	}})
}

// of returns the parts that are linked in one way, such as "comments".
func (r relations) of(kind string) (targets []string) {
	for _, link := range r {
		if link.kind == kind {
			targets = append(targets, link.target)
		}
	}
	slices.Sort(targets)
	return targets
}

// resolve turns a URL in one part into the name of another.
func (b *bundle) resolve(from, target string) string {
	target, _, _ = strings.Cut(target, "#")
	if !strings.HasPrefix(target, "/") {
		target = path.Join(path.Dir(from), target)
	}
	target = strings.TrimPrefix(path.Clean(target), "/")
	if unescaped, err := url.PathUnescape(target); err == nil && !b.has(target) {
		return unescaped
	}
	return target
}

// remark writes a comment beside the text that it is about.
func remark(author, text string) string {
	if isBlank(author) {
		return "[Comment: " + squeeze(clean(text)) + "]"
	}
	return "[Comment by " + shorten(clean(author)) + ": " + squeeze(clean(text)) + "]"
}
