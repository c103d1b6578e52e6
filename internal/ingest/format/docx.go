package format

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	wordBody    = regexp.MustCompile(`^word/document\d*\.xml$`)
	wordMargins = regexp.MustCompile(`^word/(?:head|foot)er\d*\.xml$`)
	pageNumber  = regexp.MustCompile(`(?i)^(?:page)?[\s\d/|-]*(?:of\s*\d*)?$`)
	// These repeat text from elsewhere, or hold former formatting. Deleted text has an element of its own, which is never read.
	wordSkipped = []string{"Fallback", "moveFrom", "pPrChange", "rPrChange", "tcPrChange", "trPrChange", "sdtPr", "sdtEndPr", "rt"}
)

// wordDocument turns WordprocessingML into text.
type wordDocument struct {
	*bundle
	*wordStyles

	links    relations
	comments map[string]string // those not yet written, by id
	marks    map[string]string // of the notes, by kind and id
	counts   map[string]int    // of the notes, by kind
	margins  map[string]bool   // the lines of headers and footers so far; nil while reading any other part
	section  string            // a title to write before the next text

	paragraph wordParagraph
	outer     []wordParagraph // those that a text box has interrupted
	run       wordRun
	isInRun   bool
	note      string // the mark of the one that is being read
	formula   formula
	tables    []*wordTable
	field     wordField
	drawings  []string // the charts and diagrams of this part
}

type wordParagraph struct {
	wordStyle

	line      styled
	isDeleted bool
}

type wordTable struct {
	grid

	cell                      strings.Builder
	columns                   int
	continuesAbove, joinsLeft bool
}

// wordField is a form's check box or list, whose value is in no run of text.
type wordField struct {
	isChecked bool
	chosen    int
	entries   int
}

func readDOCX(f *file) error {
	b, err := f.openBundle()
	if err != nil {
		return err
	}
	bodies := b.matching(wordBody)
	if len(bodies) == 0 {
		return errors.New("it is not a Word document")
	}
	w := &wordDocument{bundle: b, comments: map[string]string{}, marks: map[string]string{}, counts: map[string]int{}}
	if w.wordStyles, err = readWordStyles(b); err != nil {
		return err
	}
	if err := w.readComments(); err != nil {
		return err
	}
	if err := w.readSection("", bodies[0]); err != nil {
		return err
	}
	if err := w.readSection("Notes", "word/footnotes.xml", "word/endnotes.xml"); err != nil {
		return err
	}
	w.margins = map[string]bool{}
	if err := w.readSection("Headers and footers", b.matching(wordMargins)...); err != nil {
		return err
	}
	w.section = "Comments"
	for _, id := range slices.Sorted(maps.Keys(w.comments)) { // on text that is gone
		w.emit(w.comments[id], 0)
	}
	return nil
}

func (w *wordDocument) readComments() error {
	var id, author string
	var line styled
	return w.walk("word/comments.xml", xmlVisitor{
		skipped: wordSkipped,
		open: func(e element) {
			if e.name == "comment" {
				id, author = e.get("id"), e.get("author")
			}
		},
		text: func(parent, text string) {
			if parent == "t" {
				line.plain(text)
				w.hold(text)
			}
		},
		close: func(name string) {
			if name == "p" && line.size > 0 {
				line.plain(" ")
			} else if name == "comment" && line.size > 0 {
				w.comments[id] = remark(author, line.take())
				w.hold(id)
			}
		},
	})
}

func (w *wordDocument) readSection(title string, parts ...string) (err error) {
	w.section = title
	for _, part := range parts {
		if w.links, err = w.relationsOf(part); err != nil {
			return err
		}
		if err := w.walk(part, xmlVisitor{skipped: wordSkipped, open: w.open, text: w.text, close: w.close}); err != nil {
			return err
		}
		for _, drawing := range w.drawings {
			if err := w.readDrawing(drawing, func(text string) { w.emit(text, 0) }); err != nil {
				return err
			}
		}
		w.drawings = nil
	}
	return nil
}

func (w *wordDocument) text(parent, text string) {
	switch {
	case parent != "t":
	case w.formula.isOpen():
		w.formula.text(text)
	default:
		w.add(text)
	}
}

// add writes text of the current run.
func (w *wordDocument) add(text string) {
	if w.run.isHidden {
		w.leftOut("hidden text")
		return
	}
	if w.paragraph.line.add(text, w.run.look); w.paragraph.line.size > headBytes {
		w.endParagraph()
	}
}

func (w *wordDocument) open(e element) {
	switch {
	case w.formula.isOpen() || e.name == "oMath":
		w.openTerm(&w.formula, e)
	case e.name == "p":
		w.paragraph.wordStyle, w.paragraph.isDeleted = wordStyle{}, false
	case e.name == "pStyle":
		w.paragraph.wordStyle = w.style(e.get("val"))
	case e.name == "r":
		w.run, w.isInRun = w.paragraph.run, true
	case e.parent == "rPr" && !w.isInRun: // it is for the paragraph's mark
		w.paragraph.isDeleted = w.paragraph.isDeleted || e.name == "del"
	case e.name == "rStyle":
		w.run = cmp.Or(w.style(e.get("val")).run, w.run)
	case e.parent == "rPr":
		w.run.set(e)
	case e.parent == "pPr", e.parent == "numPr":
		w.paragraph.set(e)
	case e.parent == "r":
		w.openInRun(e)
	case e.parent == "checkBox", e.parent == "ddList":
		w.openInField(e)
	default:
		w.openOther(e)
	}
}

func (w *wordDocument) openInRun(e element) {
	switch line := &w.paragraph.line; e.name {
	case "tab", "ptab":
		w.add("\t")
	case "br", "cr":
		w.add("\n")
	case "noBreakHyphen":
		w.add("-")
	case "sym":
		code, _ := strconv.ParseUint(e.get("char"), 16, 16) // one that cannot be read is no symbol
		w.add(w.symbol(e.get("font"), rune(code)))
	case "footnoteReference", "endnoteReference":
		line.plain(w.markOf(strings.TrimSuffix(e.name, "Reference"), e.get("id")))
	case "footnoteRef", "endnoteRef":
		line.plain(w.note)
	case "commentReference":
		if comment, isThere := w.comments[e.get("id")]; isThere {
			line.plain(" " + comment + " ")
			delete(w.comments, e.get("id"))
		}
	case "object":
		w.leftOut("embedded objects")
	case "fldChar":
		w.field = wordField{}
	}
}

// markOf numbers the notes in the order that the text refers to them, as Word does.
func (w *wordDocument) markOf(kind, id string) string {
	if w.marks[kind+id] == "" {
		w.counts[kind]++
		style := "decimal"
		if kind == "endnote" {
			style = "lowerRoman"
		}
		w.marks[kind+id] = "[" + numeral(w.counts[kind], style) + "]"
		w.hold(id)
	}
	return w.marks[kind+id]
}

func (w *wordDocument) openInField(e element) {
	switch e.name {
	case "default", "checked", "result":
		w.field.isChecked, w.field.chosen = e.isOn(), whole(e.get("val"), 0)
	case "listEntry":
		if w.field.entries == w.field.chosen {
			w.add(e.get("val"))
		}
		w.field.entries++
	}
}

func (w *wordDocument) openOther(e element) {
	switch e.name {
	case "footnote", "endnote":
		w.note = w.marks[e.name+e.get("id")]
	case "txbxContent":
		w.outer = append(w.outer, w.paragraph)
		w.paragraph, w.isInRun = wordParagraph{}, false
	case "docPr":
		if !isBlank(e.get("descr")) {
			w.paragraph.line.plain(" [Picture: " + squeeze(e.get("descr")) + "] ")
		}
	case "blip", "imagedata":
		w.leftOut("pictures")
	case "altChunk":
		w.leftOut("embedded objects")
	case "chart", "relIds":
		if target := w.links[cmp.Or(e.link(), e.get("dm"))].target; w.isNew(target) {
			w.drawings = append(w.drawings, target)
		}
	case "tbl":
		w.tables = append(w.tables, &wordTable{})
	default:
		if len(w.tables) > 0 {
			w.tables[len(w.tables)-1].open(e)
		}
	}
}

func (t *wordTable) open(e element) {
	switch e.name {
	case "tc":
		t.columns, t.continuesAbove, t.joinsLeft = 1, false, false
	case "gridBefore":
		if columns := whole(e.get("val"), 0); columns > 0 {
			t.add("", columns, 1)
		}
	case "gridSpan":
		t.columns = whole(e.get("val"), 1)
	case "vMerge":
		t.continuesAbove = e.get("val") != "restart"
	case "hMerge":
		t.joinsLeft = e.get("val") != "restart"
	}
}

func (t *wordTable) endCell() {
	switch text := t.cell.String(); {
	case t.continuesAbove && isBlank(text):
		t.repeatAbove(t.columns)
	case t.joinsLeft && isBlank(text):
		t.repeatLeft()
	default:
		t.add(text, t.columns, 1)
	}
	t.cell.Reset()
}

func (w *wordDocument) close(name string) {
	switch {
	case w.formula.isOpen():
		w.paragraph.line.plain(w.formula.close())
	case name == "r":
		w.run, w.isInRun = wordRun{}, false
	case name == "checkBox":
		w.add(checkBox(w.field.isChecked))
	case name == "p":
		w.endParagraph()
	case name == "txbxContent" && len(w.outer) > 0:
		w.paragraph, w.outer = w.outer[len(w.outer)-1], w.outer[:len(w.outer)-1]
	case len(w.tables) > 0:
		w.closeInTable(name)
	}
}

func (w *wordDocument) closeInTable(name string) {
	depth := len(w.tables)
	switch table := w.tables[depth-1]; {
	case name == "tc":
		table.endCell()
		w.checkRecord(table.size)
	case name == "tr" && depth > 1: // it stays within the outer table's cell
		w.tables[depth-2].cell.WriteString(table.endRow(", ") + "; ")
		w.checkRecord(w.tables[depth-2].cell.Len())
	case name == "tr":
		if row := table.endRow(" | "); row != "" && w.admits(row) {
			w.write(row + "\n")
		}
	case name == "tbl":
		if w.tables = w.tables[:depth-1]; depth == 1 {
			w.endLines()
		}
	}
}

func (w *wordDocument) endParagraph() {
	p := &w.paragraph
	text, label := strings.TrimSpace(p.line.take()), ""
	if !p.isDeleted || text != "" {
		label = w.label(p.wordStyle) // an empty item takes its number too
	}
	if p.isTitle {
		w.entitle(text)
	}
	p.list = "" // the rest of a very long paragraph takes no other
	switch {
	case text == "":
	case len(w.tables) > 0:
		cell := &w.tables[len(w.tables)-1].cell
		cell.WriteString(label + text + " ")
		w.checkRecord(cell.Len())
	case p.heading > 0:
		w.emit(strings.TrimPrefix(label, "- ")+text, p.heading)
	default:
		w.emit(label+text, 0)
	}
}

// admits is asked before each line is written. Of the headers and footers it passes over page numbers and repeats.
func (w *wordDocument) admits(text string) bool {
	if w.margins != nil {
		if w.margins[text] || pageNumber.MatchString(text) {
			return false
		}
		w.margins[text] = true
		w.hold(text)
	}
	w.title(1, w.section)
	w.section = ""
	return true
}

func (w *wordDocument) emit(text string, heading int) {
	switch {
	case !w.admits(text):
	case heading > 0 && w.margins == nil:
		w.title(heading, squeeze(text))
	default:
		w.file.paragraph(text)
	}
}
