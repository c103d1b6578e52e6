package format

import (
	"cmp"
	"regexp"
	"strings"
)

// A style of automatic numbers has a name such as alphaLcParenR.
var autoNumber = regexp.MustCompile(`^(?:(alpha|roman)(Lc|Uc))?.*?(ParenBoth|ParenR|Plain)?$`)

// drawingText reads DrawingML, which holds the text of slides, text boxes and diagrams.
type drawingText struct {
	*bundle

	// emit is given the lines of each shape or table.
	emit func(text string)

	lines    strings.Builder
	line     styled
	look     look
	formula  formula
	table    *grid
	cell     element
	cellText strings.Builder

	level   int
	bullet  element
	numbers [listLevels]int
}

func (d *drawingText) visitor() xmlVisitor {
	return xmlVisitor{skipped: []string{"Fallback", "lstStyle", "endParaRPr", "extLst"}, open: d.open, text: d.text, close: d.close}
}

// openTerm adds an element to one of Office's equations.
func (f *file) openTerm(formula *formula, e element) {
	formula.open(e.name)
	if e.name == "chr" || strings.HasSuffix(e.name, "Chr") {
		formula.set(e.name, e.get("val"))
	}
	f.checkRecord(formula.size)
}

func (d *drawingText) open(e element) {
	if d.formula.isOpen() || e.name == "oMath" {
		d.openTerm(&d.formula, e)
		return
	}
	switch e.name {
	case "p":
		d.level, d.bullet = 0, element{}
	case "pPr":
		d.level = levelOf(e.get("lvl"))
	case "buAutoNum", "buChar":
		d.bullet = e
	case "r", "fld":
		d.look = look{}
	case "rPr":
		d.look = look{cmp.Compare(whole(strings.TrimSuffix(e.get("baseline"), "%"), 0), 0), cmp.Or(e.get("strike"), "noStrike") != "noStrike"}
	case "br":
		d.line.plain("\n")
	case "tbl":
		d.table = &grid{}
	case "tc":
		d.cell = e
	case "blip":
		d.leftOut("pictures")
	case "oleObj", "videoFile", "audioFile":
		d.leftOut("embedded objects")
	case "cNvPr":
		if description := squeeze(clean(e.get("descr"))); e.parent == "nvPicPr" && description != "" && !mediaName.MatchString(description) {
			d.emit("[Picture: " + description + "]")
		}
	}
}

func (d *drawingText) text(parent, text string) {
	switch {
	case parent != "t":
	case d.formula.isOpen():
		d.formula.text(text)
	default:
		d.line.add(unescapeOffice(text), d.look)
		d.checkRecord(d.line.size)
	}
}

func (d *drawingText) close(name string) {
	switch {
	case d.formula.isOpen():
		d.line.plain(d.formula.close())
	case name == "p":
		d.endParagraph()
	case d.table == nil:
		if name == "txBody" || name == "dataModel" {
			d.flush()
		}
	case name == "tc":
		d.endCell()
	case name == "tr":
		if row := d.table.endRow(" | "); row != "" {
			d.lines.WriteString(row + "\n")
		}
	case name == "tbl":
		d.table = nil
		d.flush()
	}
	d.checkRecord(d.lines.Len() + d.cellText.Len())
}

func (d *drawingText) endParagraph() {
	if text := strings.TrimSpace(d.line.take()); text != "" && d.table != nil {
		d.cellText.WriteString(d.label() + text + " ")
	} else if text != "" {
		d.lines.WriteString(d.label() + text + "\n")
	}
}

func (d *drawingText) label() string {
	clear(d.numbers[d.level+1:])
	if d.bullet.name != "buAutoNum" {
		if d.numbers[d.level] = 0; d.bullet.name == "buChar" {
			return "- "
		}
		return ""
	}
	d.numbers[d.level]++
	style := autoNumber.FindStringSubmatch(squeeze(d.bullet.get("type")))
	numerals := map[string]string{"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}[style[1]+style[2]]
	number := numeral(whole(d.bullet.get("startAt"), 1)+d.numbers[d.level]-1, numerals)
	return cmp.Or(map[string]string{"ParenBoth": "(" + number + ")", "ParenR": number + ")", "Plain": number}[style[3]], number+".") + " "
}

func (d *drawingText) endCell() {
	switch {
	case isTrue(d.cell.get("vMerge")):
		d.table.repeatAbove(1)
	case isTrue(d.cell.get("hMerge")):
		d.table.repeatLeft()
	default:
		d.table.add(d.cellText.String(), 1, 1)
	}
	d.cellText.Reset()
	clear(d.numbers[:])
	d.checkRecord(d.table.size)
}

func (d *drawingText) flush() {
	if text := strings.TrimSpace(d.lines.String()); text != "" {
		d.emit(text)
	}
	d.lines.Reset()
	clear(d.numbers[:])
}

// readDrawing reads a part that holds text boxes, a diagram or a chart.
func (b *bundle) readDrawing(part string, emit func(text string)) error {
	if strings.Contains(part, "charts/") {
		c := chart{bundle: b, emit: emit}
		return b.walk(part, xmlVisitor{skipped: []string{"Fallback", "extLst", "dLbls", "errBars"}, open: c.open, text: c.text, close: c.close})
	}
	return b.walk(part, (&drawingText{bundle: b, emit: emit}).visitor())
}

// chart writes a chart's titles, and each series as "name: category value; ...", from the copy of the data that it keeps.
type chart struct {
	*bundle

	emit func(text string)

	title      styled
	holder     string // which part of a series is being read
	name       string
	format     numberFormat
	categories map[string]string
	point      string
	values     strings.Builder
}

func (c *chart) open(e element) {
	switch {
	case e.name == "ser":
		c.name, c.categories = "", map[string]string{}
	case e.parent == "ser", e.name == "title":
		c.holder, c.format = e.name, numberFormat{}
	case e.name == "pt":
		c.point = e.get("idx")
	}
}

func (c *chart) text(parent, text string) {
	if parent == "formatCode" {
		c.format = parseNumberFormat(text)
	}
	if parent != "t" && parent != "v" || c.categories == nil && c.holder != "title" {
		return
	}
	c.hold(text, c.point)
	switch text = squeeze(clean(text)); c.holder {
	case "title":
		c.title.plain(text + " ")
	case "tx":
		c.name = text
	case "cat", "xVal":
		c.categories[c.point] = shorten(strings.TrimSpace(c.format.show(text, false) + " " + c.categories[c.point]))
	case "val", "yVal":
		c.values.WriteString(strings.TrimPrefix(c.categories[c.point]+" = ", " = ") + c.format.show(text, false) + "; ")
	}
}

func (c *chart) close(name string) {
	if name == "title" && c.title.size > 0 {
		c.emit("Chart: " + squeeze(c.title.take()))
	} else if name == "ser" && c.values.Len() > 0 {
		c.emit(cmp.Or(c.name, "Series") + ": " + strings.TrimSuffix(c.values.String(), "; "))
		c.values.Reset()
	}
}
