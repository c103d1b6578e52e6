package ingest

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hexis/internal/ingest/format"
	"hexis/internal/ingest/project"
)

// maxNotes keeps a file with a fault in every record from filling the screen.
const maxNotes = 10

// surveyed is what the first reading found of a document.
type surveyed struct {
	format.Document

	chunks int
	digest digest
	lastAt time.Time
	start  string // of a Markdown file, where front matter would be
	matter frontMatter
}

// survey is the sink of the first reading.
type survey struct {
	documents []surveyed
	notes     []string
}

func (s *survey) Begin(document format.Document) error {
	s.documents = append(s.documents, surveyed{Document: document, digest: newDigest(document.Format)})
	return nil
}

func (s *survey) Add(chunk format.Chunk) error {
	document := &s.documents[len(s.documents)-1]
	mayGoOn := document.chunks == 0 || strings.HasPrefix(document.start, "---") || strings.HasPrefix(document.start, "+++")
	if document.Format == "markdown" && mayGoOn && len(document.start) < maxFrontMatter {
		document.start += chunk.Content + chunk.Gap
	}
	document.matter.Title = cmp.Or(document.matter.Title, chunk.Title)
	document.chunks++
	document.digest.add(chunk)
	if chunk.At.After(document.lastAt) {
		document.lastAt = chunk.At
	}
	return nil
}

func (s *survey) Note(message string) {
	if len(s.notes) == maxNotes {
		s.notes = append(s.notes, "and there was more")
	} else if len(s.notes) < maxNotes && !slices.Contains(s.notes, message) {
		s.notes = append(s.notes, message)
	}
}

// name gives a document the file's name and label, if it has none of its own, and its title.
func (d *surveyed) name(from origin, secrets *redactor) {
	if d.start != "" {
		d.matter, d.start = readFrontMatter(d.start), ""
	}
	if _, title, isTitled := strings.Cut(d.Label, ": "); isTitled && title != "untitled" { // as in "ChatGPT: Sourdough"
		d.matter.Title = cmp.Or(d.matter.Title, title)
	}
	d.matter.Title = secrets.clean(d.matter.Title)
	for i, alias := range d.matter.Aliases {
		d.matter.Aliases[i] = secrets.clean(alias)
	}
	if d.Member != "" && from.name != "" {
		from.document, from.label = cmp.Or(from.document, from.name)+"/"+d.Member, from.label+"/"+d.Member
	}
	d.Name = cmp.Or(d.Name, from.document, from.name, "stdin/"+d.digest.String()[:12])
	d.Label = cmp.Or(secrets.clean(d.Label), from.label, d.Name)
}

// reasonToSkip applies the run's filters. A conversation passes whole or not at all.
func (o Options) reasonToSkip(document surveyed) error {
	switch {
	case o.Project != "" && scopeAround(document.Directory) != o.Project:
		return errOtherPlace
	case !document.lastAt.IsZero() && document.lastAt.Before(o.Since):
		return errTooOld
	}
	return nil
}

// scopeAround returns the scope of the project that holds a folder, or held it before it was deleted.
func scopeAround(folder string) string {
	for isGone := false; filepath.IsAbs(folder); folder, isGone = filepath.Dir(folder), true {
		if found, err := project.Find(folder); err == nil && (found.Repository || !isGone) {
			return found.Scope
		} else if err == nil || folder == filepath.Dir(folder) {
			break
		}
	}
	return ""
}
