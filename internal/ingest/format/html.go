package format

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxHTMLDepth is how many open lists, tables or styles are followed. An old page may leave any number unclosed.
const maxHTMLDepth = 100

var (
	htmlMark = regexp.MustCompile(`(?i)^(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html)\b`)
	tagStart = regexp.MustCompile(`^<[/A-Za-z]`)
)

// page turns HTML into its visible text, token by token. A converter that builds the tree, such as html-to-markdown, needs
// some 15 times the file's size in memory, and refuses an old page that leaves hundreds of tags unclosed.
type page struct {
	*file

	isChapter   bool // its <title> is the book's, and is not shown
	marksQuotes bool // as an email does, so that they are not taken for the sender's words
	looks       looks

	line      styled
	isInTitle bool
	bullet    string
	level     int       // of the open heading
	hiddenBy  atom.Atom // the open element whose content is left out
	hidden    int       // how deeply it is nested in itself
	preserved int       // open <pre> elements
	quotes    int
	isChosen  bool // the open <option> is
	lists     []htmlList
	tables    []*htmlTable
	formula   formula
}

type htmlList struct {
	numerals   string // empty for bullets
	next, step int
}

type htmlTable struct {
	grid

	isInCell      bool
	columns, rows int
}

func readHTML(f *file) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	return (&page{file: f}).read(text)
}

// eachToken visits a page's text and tags. A tag that closes itself is visited as one that opens, with isEmpty set.
func eachToken(text io.Reader, add func(string), open func(tag html.Token, isEmpty bool), end func(html.Token)) error {
	var attributes attributeCounter
	source := &records{source: text, maxBytes: maxRecordBytes, count: attributes.count}
	tokens := html.NewTokenizer(source)
	for {
		source.next()
		attributes.begin(tokens.Buffered())
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			if errors.Is(tokens.Err(), io.EOF) {
				return nil
			}
			return tokens.Err()
		case html.TextToken:
			add(clean(string(tokens.Text())))
		case html.StartTagToken, html.SelfClosingTagToken:
			if kind == html.SelfClosingTagToken {
				tokens.NextIsNotRawText()
			}
			open(tokens.Token(), kind == html.SelfClosingTagToken)
		case html.EndTagToken:
			end(tokens.Token())
		default:
		}
	}
}

// attributeCounter counts the characters that could part attributes, if the token that is being read is a tag.
type attributeCounter struct {
	start []byte // the token's first two bytes
}

func (c *attributeCounter) begin(buffered []byte) {
	c.start = append(c.start[:0], buffered[:min(len(buffered), 2)]...)
}

func (c *attributeCounter) count(read []byte) int {
	c.start = append(c.start, read[:min(len(read), 2-len(c.start))]...)
	if !tagStart.Match(c.start) {
		return 0
	}
	separators := 0
	for _, b := range read {
		if b <= ' ' || b == '/' || b == '"' || b == '\'' {
			separators++
		}
	}
	// Those inside a value are counted too, such as the slashes in a picture's base64, so a tag is allowed more.
	return separators / 3
}

func attributeOf(tag html.Token, name string) (value string, isThere bool) {
	for _, attribute := range tag.Attr {
		if attribute.Key == name {
			return clean(attribute.Val), true
		}
	}
	return "", false
}

func valueOf(tag html.Token, name string) string {
	value, _ := attributeOf(tag, name)
	return value
}

func hasAttribute(tag html.Token, name string) bool {
	_, isThere := attributeOf(tag, name)
	return isThere
}

func (p *page) read(text io.Reader) error {
	err := eachToken(text, p.text, p.open, p.close)
	p.line.plain(p.formula.closeAll())
	p.endRow()
	p.endParagraph()
	if err == nil && p.hidden > 0 {
		p.note("a <%s> is never closed, so what follows it was left out", p.hiddenBy)
	}
	return err
}

func (p *page) text(text string) {
	switch {
	case p.hidden > 0 && p.hiddenBy == atom.Style:
		p.looks.learn(text)
	case p.hidden > 0 && !p.isChosen:
	case p.formula.isOpen():
		p.formula.text(strings.TrimSpace(text))
	case p.preserved > 0:
		p.add(text)
	default:
		p.add(strings.ReplaceAll(text, "\n", " "))
	}
}

func (p *page) add(text string) {
	if p.line.add(text, p.looks.current()); p.line.size > headBytes {
		p.leaveCell()
		p.endLine()
	}
}

func (p *page) open(tag html.Token, isEmpty bool) {
	switch {
	case p.hidden > 0:
		if tag.DataAtom == p.hiddenBy && !isEmpty {
			p.hidden++
		}
		p.isChosen = p.hiddenBy == atom.Select && tag.DataAtom == atom.Option && hasAttribute(tag, "selected")
		if p.isChosen {
			p.add(" ")
		}
	case p.formula.isOpen() || tag.Data == "math" || strings.HasSuffix(tag.Data, ":math"):
		p.formula.open(tag.Data[strings.IndexByte(tag.Data, ':')+1:])
		if len(p.formula.terms) > maxHTMLDepth || p.formula.size > headBytes {
			p.add(p.formula.closeAll())
		} else if isEmpty {
			p.add(p.formula.close())
		}
	default:
		p.openShown(tag, isEmpty)
		if !isEmpty && p.hidden == 0 {
			p.looks.open(tag, &p.line)
		}
	}
}

func (p *page) openShown(tag html.Token, isEmpty bool) {
	switch tag.DataAtom {
	case atom.Title:
		if p.endParagraph(); p.isChapter && !isEmpty {
			p.hiddenBy, p.hidden = tag.DataAtom, 1
		}
		p.isInTitle = !p.isChapter && !isEmpty
	case atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Nav, atom.Iframe, atom.Select, atom.Noframes, atom.Noembed:
		if !isEmpty {
			p.hiddenBy, p.hidden = tag.DataAtom, 1
		}
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.leaveCell()
		p.endParagraph()
		p.level = int(tag.Data[1] - '0')
	case atom.Ul, atom.Ol:
		p.openList(tag)
	case atom.Li:
		p.openItem(tag)
	case atom.Table, atom.Td, atom.Th:
		p.openInTable(tag)
	case atom.Pre:
		p.leaveCell()
		p.endParagraph()
		p.preserved++
	case atom.Blockquote:
		p.boundary(atom.P)
		p.quotes++
	case atom.Img:
		if p.add(" " + valueOf(tag, "alt") + " "); strings.HasPrefix(valueOf(tag, "src"), "data:") || p.isChapter {
			p.leftOut("pictures")
		}
	case atom.Input:
		p.add(" " + filledIn(tag) + " ")
	case atom.Rt:
		p.add(" ")
	default:
		p.boundary(tag.DataAtom)
	}
}

// filledIn returns what a form's field shows.
func filledIn(input html.Token) string {
	switch strings.ToLower(valueOf(input, "type")) {
	case "checkbox", "radio":
		return checkBox(hasAttribute(input, "checked"))
	case "hidden", "password", "submit", "reset", "button", "image", "file":
		return ""
	}
	return valueOf(input, "value")
}

func (p *page) openList(tag html.Token) {
	p.boundary(atom.P)
	list := htmlList{next: whole(valueOf(tag, "start"), 1), step: 1}
	if hasAttribute(tag, "reversed") {
		list.step = -1
	}
	// Without a start, a list that counts down begins at its length, which is not known yet.
	if tag.DataAtom == atom.Ol && (list.step > 0 || hasAttribute(tag, "start")) {
		list.numerals = cmp.Or(valueOf(tag, "type"), listStyle(valueOf(tag, "style")), "1")
	} else if tag.DataAtom == atom.Ol {
		p.leftOut("the numbers of a list that counts down")
	}
	p.lists = append(p.lists[max(0, len(p.lists)-maxHTMLDepth):], list)
}

func (p *page) openItem(tag html.Token) {
	p.boundary(atom.Li)
	p.bullet = "- "
	if len(p.lists) > 0 && p.lists[len(p.lists)-1].numerals != "" {
		list := &p.lists[len(p.lists)-1]
		n := whole(valueOf(tag, "value"), list.next)
		list.next = n + list.step
		number := numeral(n, "decimal")
		if kind := strings.ToLower(list.numerals); kind == "a" && n > 0 {
			number = letters(n)
		} else if kind == "i" {
			number = numeral(n, "lowerRoman")
		}
		if p.bullet = number + ". "; list.numerals == "A" || list.numerals == "I" {
			p.bullet = strings.ToUpper(p.bullet)
		}
	}
	if p.isInCell() {
		p.line.plain(p.bullet)
		p.bullet = ""
	}
}

func (p *page) table() *htmlTable {
	if len(p.tables) == 0 {
		p.tables = []*htmlTable{{}}
	}
	return p.tables[len(p.tables)-1]
}

func (p *page) isInCell() bool { return p.table().isInCell }

func (p *page) openInTable(tag html.Token) {
	if tag.DataAtom == atom.Table {
		p.leaveCell()
		p.endParagraph()
		p.tables = append(p.tables[max(0, len(p.tables)-maxHTMLDepth):], &htmlTable{})
		return
	}
	p.endCell()
	p.endLine()
	table := p.table()
	table.isInCell, table.columns, table.rows = true, whole(valueOf(tag, "colspan"), 1), whole(valueOf(tag, "rowspan"), 1)
	if table.rows == 0 { // to the end of its group of rows
		table.rows = maxRecordParts
	}
}

func (p *page) endCell() {
	if table := p.table(); table.isInCell {
		table.add(p.line.take(), table.columns, table.rows)
		table.isInCell = false
		p.checkRecord(table.size)
	}
}

// leaveCell writes the row so far, as its cell holds a part of the page, such as a heading or another table.
func (p *page) leaveCell() {
	if table := p.table(); table.isInCell {
		p.endCell()
		for len(table.row) > 0 && table.row[len(table.row)-1] == "" {
			table.row = table.row[:len(table.row)-1]
		}
		p.endRow()
	}
}

func (p *page) endRow() {
	p.endCell()
	p.endLine()
	p.line.plain(p.table().endRow(" | "))
	p.endLine()
}

func (p *page) close(token html.Token) {
	tag := token.DataAtom
	switch {
	case p.hidden > 0:
		if p.isChosen = false; tag == p.hiddenBy {
			p.hidden--
		}
		return
	case p.formula.isOpen() && strings.HasSuffix(token.Data, "math"):
		p.add(p.formula.closeAll())
		return
	case p.formula.isOpen():
		p.add(p.formula.close())
		return
	}
	p.looks.close(token, &p.line)
	switch p.boundary(tag); tag {
	case atom.Pre:
		p.boundary(atom.P)
		p.preserved = max(0, p.preserved-1)
	case atom.Blockquote:
		p.quotes = max(0, p.quotes-1)
	case atom.Ul, atom.Ol:
		p.lists = p.lists[:max(0, len(p.lists)-1)]
	case atom.Table:
		p.tables = p.tables[:len(p.tables)-1]
	case atom.Rt:
		p.add(" ")
	default:
	}
}

// boundary ends what an element's start or end does. A row or a heading stays on one line.
func (p *page) boundary(tag atom.Atom) {
	switch tag {
	case atom.Tr:
		p.endRow()
	case atom.Thead, atom.Tbody, atom.Tfoot:
		p.endRow()
		p.table().reach = nil
	case atom.Table, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.endRow()
		p.endParagraph()
	case atom.Br, atom.Li, atom.Dt, atom.Dd:
		if p.isInCell() || p.level > 0 || p.preserved > 0 {
			p.line.plain("\n")
		} else {
			p.endLine()
		}
	case atom.P, atom.Div, atom.Title, atom.Section, atom.Article, atom.Main, atom.Header, atom.Footer, atom.Aside, atom.Blockquote,
		atom.Ul, atom.Ol, atom.Dl, atom.Figure, atom.Figcaption, atom.Caption, atom.Hr, atom.Details, atom.Summary, atom.Form, atom.Address,
		atom.Fieldset, atom.Legend, atom.Center:
		if p.isInCell() || p.level > 0 {
			p.line.plain(" ")
		} else {
			p.endParagraph()
		}
	default:
	}
}

func (p *page) endLine() {
	text, quote := p.line.take(), ""
	if p.isInTitle {
		p.entitle(text)
		p.isInTitle = false
	}
	if p.marksQuotes {
		quote = strings.Repeat("> ", min(p.quotes, listLevels))
	}
	switch {
	case isBlank(text):
		return
	case p.level > 0:
		p.title(p.level, squeeze(text))
	case p.preserved > 0:
		p.write(strings.Trim(text, "\n") + "\n")
	default:
		p.write(quote + p.bullet + squeeze(text) + "\n")
	}
	p.bullet = ""
}

func (p *page) endParagraph() {
	p.endLine()
	p.level = 0
	p.endLines()
}
