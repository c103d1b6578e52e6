package format

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

const rtfMagic = `{\rtf`

var (
	rtfCharacters = map[string]string{
		"tab": "\t", "line": "\n", "emdash": "—", "endash": "–", "bullet": "•", "lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”",
		"~": "\u00a0", "_": "-", "emspace": " ", "enspace": " ", "qmspace": " ", "zwj": "\u200d", "zwnj": "\u200c", "nestcell": ", ", "nestrow": "; ",
	}
	twoBytePages = []int{932, 936, 949, 950}
	// Groups that are no part of the text, though they may come without the \* that says so.
	rtfSkipped = []string{
		"colortbl", "info", "fldinst", "listtable", "listoverridetable", "revtbl", "filetbl", "pn", "sp", "shprslt", "nonshppict", "nonesttables",
		"xe", "tc", "objdata", "NeXTGraphic",
	}
	// Groups that come with \*, and hold text or lead to some.
	rtfWanted = []string{"footnote", "annotation", "atnauthor", "shpinst", "shppict", "ud", "nesttableprops", "cs", "do"}
)

// richDocument reads RTF, by Microsoft's specification 1.9.1. Go has no well-kept library for it.
type richDocument struct {
	*file

	groups []rtfGroup
	body   styled
	// What has been read and not yet decoded: bytes in a code page, or else UTF-16.
	bytes []byte
	units []uint16
	// How many characters to pass over, as they stand in for the last \u.
	standIns  int
	isStarred bool

	page, font int // the document's own
	fonts      map[int]rtfFont
	headings   map[int]int // levels, by style
	margins    map[string]bool
	author     string
	notes      int

	row    grid
	merges []string // for each cell of the row, how it continues another
	merge  string
	cell   int
}

type rtfFont struct {
	name string
	page int
}

// rtfGroup is the state that a closing brace restores.
type rtfGroup struct {
	look

	kind      string  // of the text's destination, such as footnote; empty for the body
	out       *styled // nil if the text is passed over
	isHidden  bool
	isDeleted bool
	isInTable bool
	isANSI    bool // it is the copy for programs that do not know Unicode
	font      int
	style     int
	heading   int
	standIns  int
}

func readRTF(f *file) error {
	raw, release, err := f.bytes()
	if err != nil {
		return err
	}
	defer release()
	source := bufio.NewReader(f.watch(raw))
	if start, _ := source.Peek(magicBytes); !bytes.HasPrefix(bytes.TrimSpace(start), []byte(rtfMagic)) { // a read that fails has no magic either
		return errors.New("it is not RTF: try --format text")
	}
	d := &richDocument{file: f, page: 1252, fonts: map[int]rtfFont{}, headings: map[int]int{}, margins: map[string]bool{}}
	d.groups = []rtfGroup{{out: &d.body, standIns: 1}}
	for len(d.groups) <= maxXMLDepth {
		token, err := nextRTF(source, !slices.Contains(twoBytePages, cmp.Or(d.fonts[d.group().font].page, d.page)))
		if err != nil {
			return d.finish(err)
		}
		d.take(token)
	}
	return errors.New("its groups are nested too deeply")
}

func (d *richDocument) finish(err error) error {
	if !errors.Is(err, io.EOF) {
		return err
	}
	if len(d.groups) > 1 {
		d.note("it is cut off, and was read as far as it goes")
	}
	d.decode()
	d.endRow()
	d.groups = d.groups[:1]
	d.endParagraph()
	return nil
}

func (d *richDocument) group() *rtfGroup { return &d.groups[len(d.groups)-1] }

func (d *richDocument) take(token rtfToken) {
	g := d.group()
	switch {
	case token.word == "{":
		d.decode()
		d.groups, d.standIns = append(d.groups, *g), 0
	case token.word == "}":
		d.closeGroup()
	case g.out == nil:
	case d.standIns > 0 && (token.word == "" || rtfCharacters[token.word] != ""):
		d.standIns--
	case token.word == "":
		if len(d.units) > 0 || len(d.bytes) > headBytes && token.text == ' ' {
			d.decode()
		}
		d.bytes = append(d.bytes, token.text)
		d.checkRecord(len(d.bytes))
	case token.word == "u":
		if len(d.bytes) > 0 || len(d.units) > headBytes && !utf16.IsSurrogate(rune(d.units[len(d.units)-1])) {
			d.decode()
		}
		d.units, d.standIns = append(d.units, uint16(token.number&0xffff)), g.standIns
		d.checkRecord(len(d.units))
	case token.word == "uc":
		g.standIns = token.number
	case token.word == "*":
		d.isStarred = true
	default:
		d.decode()
		d.standIns = 0
		d.control(token)
	}
}

func (d *richDocument) decode() {
	if len(d.bytes) == 0 && len(d.units) == 0 {
		return
	}
	font := d.fonts[d.group().font]
	text := string(utf16.Decode(d.units))
	switch {
	case len(d.bytes) == 0:
	case !slices.ContainsFunc(d.bytes, func(b byte) bool { return b >= utf8.RuneSelf }):
		text = string(d.bytes)
	case isSymbolFont(font.name):
		text, _ = charmap.ISO8859_1.NewDecoder().String(string(d.bytes)) // every byte is valid
	default:
		text = d.decodePage(cmp.Or(font.page, d.page))
	}
	d.bytes, d.units = d.bytes[:0], d.units[:0]
	if kind := d.group().kind; isSymbolFont(font.name) && kind != "fonttbl" && kind != "listtext" {
		var shown strings.Builder
		for _, code := range text {
			shown.WriteString(d.symbol(font.name, code))
		}
		text = shown.String()
	}
	d.add(text)
}

func (d *richDocument) decodePage(page int) string {
	encoding := encodingOfPage(page)
	if encoding == nil {
		d.note("its code page %d is not known, and was read as Windows-1252", page)
		encoding = charmap.Windows1252
	}
	decoded, _ := encoding.NewDecoder().Bytes(d.bytes) // it replaces what it cannot decode
	return strings.ToValidUTF8(string(decoded), "\ufffd")
}

func (d *richDocument) add(text string) {
	switch g := d.group(); {
	case g.out == nil, g.isDeleted, g.isANSI:
	case g.kind == "fonttbl":
		if font := d.fonts[g.font]; font.name == "" && len(d.fonts) < maxClasses {
			font.name, _, _ = strings.Cut(shorten(text), ";")
			d.fonts[g.font] = font
		}
	case g.kind == "stylesheet":
		if level := levelOfHeading(strings.Trim(text, "; ")); level > 0 && len(d.headings) < maxClasses {
			d.headings[g.style] = level
		}
	case g.isHidden:
		d.leftOut("hidden text")
	default:
		g.out.add(text, g.look)
		if d.checkRecord(g.out.size); g.out == &d.body && !g.isInTable && d.body.size > headBytes {
			d.endParagraph()
		}
	}
}

func (d *richDocument) control(token rtfToken) {
	g, isStarred := d.group(), d.isStarred
	d.isStarred = false
	if isStarred && !slices.Contains(rtfWanted, token.word) || slices.Contains(rtfSkipped, token.word) {
		g.out = nil
		return
	}
	if text, isCharacter := rtfCharacters[token.word]; isCharacter {
		d.add(text)
		return
	}
	switch token.word {
	case typedCharacter:
		d.add(string(rune(min(token.number, utf8.MaxRune)))) //nolint:gosec // a negative number becomes U+FFFD
	case "pict":
		d.leftOut("pictures")
		g.out = nil
	case "object":
		d.leftOut("embedded objects")
	case "header", "headerl", "headerr", "headerf", "footer", "footerl", "footerr", "footerf":
		g.kind, g.out = "margin", &styled{}
	case "fonttbl", "stylesheet", "footnote", "annotation", "atnauthor", "listtext", "pntext", "shptxt":
		g.kind, g.out, g.look, g.isHidden = strings.Replace(token.word, "pntext", "listtext", 1), &styled{}, look{}, false
	case "upr", "ud":
		g.isANSI = token.word == "upr"
	case "par", "sect", "page":
		if g.out == &d.body && !g.isInTable {
			d.endParagraph()
		} else {
			g.out.plain(" ")
		}
	default:
		d.setFont(token)
		d.setLook(token)
		d.setLayout(token)
	}
}

func (d *richDocument) setFont(token rtfToken) {
	switch g := d.group(); token.word {
	case "ansicpg":
		d.page = cmp.Or(token.number, d.page)
	case "mac":
		d.page = 10000
	case "pc", "pca":
		d.page = 850
	case "deff":
		d.font, g.font = token.number, token.number
	case "f":
		g.font = token.number
	case "fcharset":
		if len(d.fonts) < maxClasses {
			d.fonts[g.font] = rtfFont{page: pageOfCharset[token.number]}
		}
	}
}

func (d *richDocument) setLook(token rtfToken) {
	switch g := d.group(); token.word {
	case "plain":
		g.look, g.isHidden, g.isDeleted, g.font = look{}, false, false, d.font
	case "super", "up", "sub", "dn", "nosupersub":
		if g.height = 0; token.isOn() && (token.word == "super" || token.word == "up") {
			g.height = 1
		} else if token.isOn() && token.word != "nosupersub" {
			g.height = -1
		}
	case "strike", "striked":
		g.isStruck = token.isOn()
	case "deleted":
		g.isDeleted = token.isOn()
	case "v":
		g.isHidden = token.isOn()
	}
}

func (d *richDocument) setLayout(token rtfToken) {
	switch g := d.group(); token.word {
	case "pard":
		g.isInTable, g.heading = false, 0
	case "s":
		g.style, g.heading = token.number, d.headings[token.number]
	case "outlinelevel":
		if token.number >= 0 && token.number < maxHeadingLevel {
			g.heading = token.number + 1
		}
	case "intbl":
		g.isInTable = true
	case "trowd":
		d.merges = d.merges[:0]
	case "clvmrg", "clmrg":
		d.merge = token.word
	case "cellx":
		d.merges, d.merge = append(d.merges[:min(len(d.merges), maxSpan)], d.merge), ""
	case "cell":
		d.endCell()
	case "row":
		d.endRow()
	}
}

func (d *richDocument) endCell() {
	if out := d.group().out; out != &d.body {
		out.plain(" ")
		return
	}
	switch text := d.body.take(); {
	case cellAt(d.merges, d.cell) == "clvmrg" && isBlank(text):
		d.row.repeatAbove(1)
	case cellAt(d.merges, d.cell) == "clmrg" && isBlank(text):
		d.row.repeatLeft()
	default:
		d.row.add(text, 1, 1)
	}
	d.cell++
	d.checkRecord(d.row.size)
}

func (d *richDocument) endRow() {
	if row := d.row.endRow(" | "); row != "" {
		d.write(row + "\n")
	}
	d.cell = 0
}

func (d *richDocument) endParagraph() {
	d.endLines() // of a table
	if text := strings.TrimSpace(d.body.take()); d.group().heading > 0 {
		d.title(d.group().heading, squeeze(text))
	} else {
		d.paragraph(text)
	}
}

// closeGroup also puts the text of a note, a comment, a header or a list's number in its place.
func (d *richDocument) closeGroup() {
	d.decode()
	d.standIns, d.isStarred = 0, false
	if len(d.groups) == 1 {
		return
	}
	closed := *d.group()
	d.groups = d.groups[:len(d.groups)-1]
	out := d.group().out
	if closed.out == nil || closed.out == out {
		return
	}
	switch text := squeeze(closed.out.take()); {
	case text == "":
	case closed.kind == "atnauthor":
		d.author = text
	case closed.kind == "annotation":
		out.plain(" " + remark(d.author, text) + " ")
	case closed.kind == "footnote":
		d.notes++
		out.plain(fmt.Sprintf(" [Note %d: %s]", d.notes, text))
	case closed.kind == "listtext" && utf8.RuneCountInString(text) == 1 && !isDigits(text):
		out.plain("- ")
	case closed.kind == "listtext":
		out.plain(text + " ")
	case closed.kind == "shptxt":
		out.plain(" " + text + " ")
	case !pageNumber.MatchString(text) && !d.margins[shorten(text)]:
		d.margins[shorten(text)] = len(d.margins) < maxClasses
		d.paragraph(text)
	}
}
