package format

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

const (
	workbookPart = "xl/workbook.xml"
	// maxSharedStrings is about as many as a part within the limit on size holds.
	maxSharedStrings = 20_000_000
)

var officeEscape = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

// workbook streams a spreadsheet. A library such as excelize holds the whole file, and a whole sheet to tell its merged cells.
type workbook struct {
	*bundle

	sheets  []sheetEntry
	is1904  bool // its dates count from 1904
	styles  []cellStyle
	strings sharedStrings
}

type sheetEntry struct{ name, part string }

type cellStyle struct {
	format   numberFormat
	isStruck bool
}

func readXLSX(f *file) error {
	b, err := f.openBundle()
	if err != nil {
		return err
	}
	if !b.has(workbookPart) {
		return errors.New("it is not an Excel workbook")
	}
	w := &workbook{bundle: b}
	links, err := b.relationsOf(workbookPart)
	if err != nil {
		return err
	}
	if err := cmp.Or(w.listSheets(links), w.readStyles(cmp.Or(append(links.of("styles"), "xl/styles.xml")...))); err != nil {
		return err
	}
	if err := w.readStrings(cmp.Or(append(links.of("sharedStrings"), "xl/sharedStrings.xml")...)); err != nil {
		return err
	}
	defer w.strings.spool.Close()
	for _, entry := range w.sheets {
		if !b.isNew(entry.part) {
			b.note("the sheet %s is missing from it", entry.name)
		} else if err := w.readSheet(entry); err != nil {
			return err
		}
	}
	return nil
}

func (w *workbook) listSheets(links relations) error {
	return w.walk(workbookPart, xmlVisitor{skipped: []string{"extLst"}, open: func(e element) {
		switch e.name {
		case "workbookPr":
			w.is1904 = isTrue(e.get("date1904"))
		case "sheet":
			name := shorten(unescapeOffice(e.get("name")))
			if cmp.Or(e.get("state"), "visible") != "visible" {
				name += " (hidden)"
			}
			w.sheets = append(w.sheets, sheetEntry{name, links[e.link()].target})
			w.hold(name)
		}
	}})
}

func (w *workbook) readStyles(part string) error {
	formats := map[string]numberFormat{}
	var struckFonts []bool
	return w.walk(part, xmlVisitor{skipped: []string{"dxfs", "extLst", "cellStyleXfs"}, open: func(e element) {
		id := e.get("numFmtId")
		switch w.hold(id); {
		case e.name == "numFmt":
			formats[id] = parseNumberFormat(e.get("formatCode"))
		case e.name == "font":
			struckFonts = append(struckFonts, false)
		case e.name == "strike" && e.parent == "font":
			struckFonts[len(struckFonts)-1] = e.isOn()
		case e.name == "xf":
			format, isOwn := formats[id]
			if !isOwn {
				format = builtInFormat(whole(id, 0))
			}
			font := whole(e.get("fontId"), 0)
			w.styles = append(w.styles, cellStyle{format, font >= 0 && font < len(struckFonts) && struckFonts[font]})
		}
	}})
}

// richText reads a cell's string, whose runs may each have a look.
type richText struct {
	line styled
	run  wordRun
}

func (r *richText) open(e element) {
	if e.name == "r" || e.name == "si" || e.name == "is" {
		r.run = wordRun{}
	} else if e.parent == "rPr" {
		r.run.set(e)
	}
}

func (r *richText) text(parent, text string) {
	if parent == "t" && r.line.size < maxXMLToken {
		r.line.add(unescapeOffice(text), r.run.look)
	}
}

// unescapeOffice reads Office's way of writing a character that XML cannot hold, such as _x000D_.
func unescapeOffice(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return clean(officeEscape.ReplaceAllStringFunc(text, func(escape string) string {
		code, _ := strconv.ParseUint(escape[2:6], 16, 16) // the pattern has checked it
		return string(utf16.Decode([]uint16{uint16(code)}))
	}))
}

// sharedStrings are the texts that cells refer to by number. They wait in a Spool, as they may be most of the file.
type sharedStrings struct {
	spool *Spool
	ends  []uint32
}

func (w *workbook) readStrings(part string) error {
	source, sink := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffer := bufio.NewWriter(sink)
		sink.CloseWithError(cmp.Or(w.copyStrings(part, buffer), buffer.Flush()))
	}()
	spool, err := NewSpool(source)
	source.CloseWithError(errUnpacksTooLarge) // if there was more
	<-done
	w.strings.spool = spool
	return err
}

func (w *workbook) copyStrings(part string, to io.Writer) error {
	var rich richText
	size := 0
	return w.walk(part, xmlVisitor{skipped: []string{"rPh"}, open: rich.open, text: rich.text, close: func(name string) {
		if name != "si" {
			return
		}
		n, err := io.WriteString(to, rich.line.take())
		if size += n; err != nil {
			w.fail(err)
		} else if len(w.strings.ends) == maxSharedStrings {
			w.fail(fmt.Errorf("it has more texts than the limit of %d", maxSharedStrings))
		}
		w.strings.ends = append(w.strings.ends, uint32(size)) //nolint:gosec // the spool takes no more than MaxFileBytes
	}})
}

func (s sharedStrings) get(number string) (string, error) {
	i := whole(number, -1)
	if i < 0 || i >= len(s.ends) {
		return "", fmt.Errorf("a cell refers to the text %.20q, which is not there", number)
	}
	var start uint32
	if i > 0 {
		start = s.ends[i-1]
	}
	text := make([]byte, s.ends[i]-start)
	if n, err := s.spool.ReadAt(text, int64(start)); n < len(text) {
		return "", err
	}
	return string(text), nil
}
