package format

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

const presentationPart = "ppt/presentation.xml"

var slideAuthors = regexp.MustCompile(`^ppt/(?:comment)?authors\.xml$`)

// slide gathers a slide's blocks, so that its title can come first wherever it was drawn.
type slide struct {
	*bundle

	authors  map[string]string
	blocks   []string
	size     int
	isHidden bool
}

func readPPTX(f *file) error {
	b, err := f.openBundle()
	if err != nil {
		return err
	}
	if !b.has(presentationPart) {
		return errors.New("it is not a PowerPoint presentation")
	}
	links, err := b.relationsOf(presentationPart)
	if err != nil {
		return err
	}
	var parts []string
	authors := map[string]string{}
	for _, part := range append(b.matching(slideAuthors), presentationPart) {
		err := b.walk(part, xmlVisitor{skipped: []string{"extLst"}, open: func(e element) {
			switch e.name {
			case "sldId":
				parts = append(parts, links[e.link()].target)
			case "cmAuthor", "author":
				authors[e.get("id")] = e.get("name")
			}
			b.hold(e.get("id"), e.get("name"))
		}})
		if err != nil {
			return err
		}
	}
	for i, part := range parts {
		if !b.isNew(part) {
			b.note("slide %d is missing from it", i+1)
			continue
		}
		s := slide{bundle: b, authors: authors}
		if err := s.gather(part); err != nil {
			return err
		}
		if f.place = fmt.Sprintf("slide %d", i+1); s.isHidden {
			f.place += " (hidden)"
		}
		for _, block := range s.blocks {
			f.paragraph(block)
		}
		f.cut()
	}
	return nil
}

func (s *slide) add(text string) {
	s.blocks = append(s.blocks, text)
	s.size += len(text) + maxTitle
	s.checkRecord(s.size)
}

func (s *slide) gather(part string) error {
	links, err := s.relationsOf(part)
	if err != nil {
		return err
	}
	hasTitle := false
	err = s.readShapes(part, func(role, text string) {
		if role == "ctrTitle" { // of a title slide
			s.entitle(text)
		}
		switch s.add(text); role {
		case "title", "ctrTitle":
			if !hasTitle {
				s.blocks, hasTitle = slices.Insert(s.blocks[:len(s.blocks)-1], 0, "# "+squeeze(text)), true
			}
		case "sldNum":
			s.blocks = s.blocks[:len(s.blocks)-1]
		}
	})
	for _, linked := range slices.Concat(links.of("diagramData"), links.of("chart"), links.of("notesSlide"), links.of("comments")) {
		if err != nil || !s.isNew(linked) {
			continue
		}
		switch {
		case slices.Contains(links.of("notesSlide"), linked):
			err = s.readShapes(linked, s.addNotes)
		case slices.Contains(links.of("comments"), linked):
			err = s.readComments(linked)
		default:
			err = s.readDrawing(linked, s.add)
		}
	}
	return err
}

func (s *slide) addNotes(role, text string) {
	if role == "body" || role == "" {
		s.add("Speaker notes: " + text)
	}
}

// readShapes gives each shape's text with its role in the layout, such as "title".
func (s *slide) readShapes(part string, emit func(role, text string)) error {
	role := ""
	text := &drawingText{bundle: s.bundle, emit: func(text string) { emit(role, text) }}
	visitor := text.visitor()
	visitor.open = func(e element) {
		switch e.name {
		case "sld":
			s.isHidden = !isTrue(cmp.Or(e.get("show"), "1"))
		case "sp", "graphicFrame", "pic":
			role = ""
		case "ph":
			role = e.get("type")
		}
		text.open(e)
	}
	return s.walk(part, visitor)
}

// readComments reads both kinds: the older has a comment's text in one element, and the newer as a shape's.
func (s *slide) readComments(part string) error {
	var authors []string // of a comment, and of a reply, which comes before the comment's own text
	emit := func(text string) { s.add(remark(cmp.Or(authors[max(0, len(authors)-1):]...), text)) }
	text := &drawingText{bundle: s.bundle, emit: emit}
	visitor := text.visitor()
	visitor.open = func(e element) {
		if e.name == "cm" || e.name == "reply" {
			authors = append(authors, s.authors[e.get("authorId")])
		}
		text.open(e)
	}
	visitor.text = func(parent, words string) {
		if parent == "text" {
			emit(words)
		}
		text.text(parent, words)
	}
	visitor.close = func(name string) {
		if text.close(name); name == "cm" || name == "reply" {
			authors = authors[:len(authors)-1]
		}
	}
	return s.walk(part, visitor)
}
