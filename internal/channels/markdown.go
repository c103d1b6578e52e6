package channels

import (
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extended "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

type style uint8

const (
	bold style = 1 << iota
	italic
	struck
	code      // it goes with no other style
	codeBlock // likewise
)

// A run is text in one style.
type run struct {
	text  string
	style style
}

// markdownParser leaves out HTML, links by reference and tables, which so stay as they were written.
var markdownParser = parser.NewParser(
	parser.WithBlockParsers(
		util.Prioritized(parser.NewThematicBreakParser(), 1), util.Prioritized(parser.NewListParser(), 2),
		util.Prioritized(parser.NewListItemParser(), 3), util.Prioritized(parser.NewCodeBlockParser(), 4),
		util.Prioritized(parser.NewATXHeadingParser(), 5), util.Prioritized(parser.NewFencedCodeBlockParser(), 6),
		util.Prioritized(parser.NewBlockquoteParser(), 7), util.Prioritized(parser.NewParagraphParser(), 8),
	),
	parser.WithInlineParsers(
		util.Prioritized(parser.NewCodeSpanParser(), 1), util.Prioritized(parser.NewLinkParser(), 2),
		util.Prioritized(parser.NewEmphasisParser(), 3), util.Prioritized(extension.NewStrikethroughParser(), 4),
	),
)

// formatted turns Markdown into parts for a platform, whose write marks up one run. It splits the text as it will be seen,
// so that a style which spans two parts is closed in one and opened again in the next.
func formatted(markdown string, limit int, grows map[rune]int, write func(run) string) []string {
	page := &page{source: []byte(markdown)}
	page.children(markdownParser.Parse(text.NewReader(page.source)), 0, "\n\n")
	if strings.TrimSpace(page.seen.String()) == "" { // it was all marks
		page.add(markdown, 0)
	}
	seen, start := page.seen.String(), 0
	parts := split(seen, limit, grows)
	for i, part := range parts {
		start += strings.Index(seen[start:], part)
		var marked strings.Builder
		for end := start + len(part); start < end; {
			from := start
			for start < end && page.styles[start] == page.styles[from] {
				start++
			}
			marked.WriteString(write(run{seen[from:start], page.styles[from]}))
		}
		parts[i] = marked.String()
	}
	return parts
}

// A page is Markdown as it will be seen.
type page struct {
	source []byte
	seen   strings.Builder
	styles []style // of each byte
	margin string  // begins each line within a list or a quotation
}

func (p *page) add(text string, look style) {
	if look&codeBlock == 0 {
		text = strings.ReplaceAll(text, "\n", "\n"+p.margin)
	}
	p.seen.WriteString(text)
	for range len(text) {
		p.styles = append(p.styles, look)
	}
}

func (p *page) children(parent ast.Node, look style, gap string) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		if child != parent.FirstChild() {
			p.add(gap, 0)
		}
		p.node(child, look)
	}
}

// indented writes a mark, and keeps what follows it in from the edge.
func (p *page) indented(parent ast.Node, look style, mark, margin string) {
	p.add(mark, 0)
	outer := p.margin
	p.margin += margin
	p.children(parent, look, "\n")
	p.margin = outer
}

func (p *page) node(node ast.Node, look style) {
	switch node := node.(type) {
	case *ast.Text:
		words := node.Segment.Value(p.source)
		if look != code {
			words = util.UnescapePunctuations(words)
		}
		if p.add(string(words), look); node.SoftLineBreak() || node.HardLineBreak() {
			p.add("\n", 0)
		}
	case *ast.Heading:
		p.children(node, look|bold, "")
	case *ast.Emphasis:
		p.children(node, look|map[int]style{1: italic, 2: bold}[node.Level], "")
	case *extended.Strikethrough:
		p.children(node, look|struck, "")
	case *ast.CodeSpan:
		p.children(node, code, "")
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		p.add(strings.TrimSuffix(string(node.Lines().Value(p.source)), "\n"), codeBlock)
	case *ast.Link:
		p.link(node, look, string(node.Destination))
	case *ast.Image:
		p.link(node, look, string(node.Destination))
	case *ast.ThematicBreak:
		p.add("———", 0)
	case *ast.Blockquote:
		p.indented(node, look, "> ", "> ")
	case *ast.List:
		p.list(node, look)
	default:
		p.children(node, look, "")
	}
}

// link shows the address, as a model that has read a hostile page could otherwise hide where a link leads.
func (p *page) link(node ast.Node, look style, address string) {
	start := p.seen.Len()
	if p.children(node, look, ""); p.seen.String()[start:] != address && address != "" {
		p.add(" ("+address+")", 0)
	}
}

func (p *page) list(list *ast.List, look style) {
	number := list.Start
	for item := list.FirstChild(); item != nil; item, number = item.NextSibling(), number+1 {
		if item != list.FirstChild() {
			p.add("\n", 0)
		}
		mark := "• "
		if list.IsOrdered() {
			mark = strconv.Itoa(number) + ". "
		}
		p.indented(item, look, mark, "   ")
	}
}
