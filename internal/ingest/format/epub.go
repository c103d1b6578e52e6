package format

import (
	"errors"
	"io"
	"strings"
)

const containerPart = "meta-inf/container.xml"

// book is what an EPUB's package says of it.
type book struct {
	title    string
	authors  []string
	chapters []string
	sheets   []string
}

func readEPUB(f *file) error {
	b, err := f.openBundle()
	if err != nil {
		return err
	}
	found, err := readPackage(b)
	if err != nil {
		return err
	}
	if err := refuseLocked(b, found.chapters); err != nil {
		return err
	}
	var styles looks
	for _, sheet := range found.sheets {
		err := b.read(sheet, func(data io.Reader) error {
			rules, err := io.ReadAll(io.LimitReader(data, maxXMLToken))
			styles.learn(string(rules))
			return err
		})
		if err != nil {
			return err
		}
	}
	f.entitle(found.title)
	if len(found.authors) > 0 {
		found.title += ", by " + strings.Join(found.authors, ", ")
	}
	f.paragraph(strings.TrimPrefix(found.title, ", "))
	for _, chapter := range found.chapters {
		if !b.has(chapter) {
			f.note("its chapter %s is missing", shorten(clean(chapter)))
		}
		if !b.isNew(chapter) {
			continue
		}
		f.cut()
		err := b.read(chapter, func(data io.Reader) error {
			text, err := decode(data, "", f.sink.Note)
			if err != nil {
				return err
			}
			return (&page{file: f, isChapter: true, looks: looks{classes: styles.classes}}).read(text)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func readPackage(b *bundle) (found book, err error) {
	root := ""
	err = b.walk(containerPart, xmlVisitor{open: func(e element) {
		if e.name == "rootfile" && root == "" {
			root = b.resolve("", e.get("full-path"))
		}
	}})
	if err == nil && !b.has(root) {
		err = errors.New("it is not an EPUB, or has lost its list of chapters")
	}
	if err != nil {
		return found, err
	}
	items := map[string]string{}
	err = b.walk(root, xmlVisitor{
		open: func(e element) {
			switch b.hold(e.get("id"), e.get("href")); {
			case e.name == "item" && e.get("media-type") == "text/css":
				if sheet := b.resolve(root, e.get("href")); b.isNew(sheet) {
					found.sheets = append(found.sheets, sheet)
				}
			case e.name == "item" && !strings.HasPrefix(e.get("media-type"), "image/"):
				items[e.get("id")] = b.resolve(root, e.get("href"))
			case e.name == "itemref" && items[e.get("idref")] != "":
				found.chapters = append(found.chapters, items[e.get("idref")])
			}
		},
		text: func(parent, text string) {
			if b.hold(text); parent == "title" && found.title == "" {
				found.title = squeeze(clean(text))
			} else if parent == "creator" && !isBlank(text) {
				found.authors = append(found.authors, squeeze(clean(text)))
			}
		},
	})
	return found, err
}

// refuseLocked looks for chapters among the encrypted parts, as a book without DRM may list its fonts there.
func refuseLocked(b *bundle, chapters []string) error {
	locked := map[string]bool{}
	err := b.walk("meta-inf/encryption.xml", xmlVisitor{open: func(e element) {
		if part := b.resolve("", e.get("URI")); e.name == "CipherReference" && b.has(part) {
			locked[part] = true
		}
	}})
	for _, chapter := range chapters {
		if locked[chapter] {
			return errors.New("it is encrypted with DRM: only a copy without that can be read")
		}
	}
	return err
}
