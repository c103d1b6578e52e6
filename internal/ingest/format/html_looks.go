package format

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const maxClasses = 10_000

var (
	// Word processors write a look as a rule for one class. Other selectors are not followed.
	classRule     = regexp.MustCompile(`^\s*\w*\.([\w-]{1,100})\s*$`)
	struckRule    = regexp.MustCompile(`(?i)text-decoration(?:-line)?\s*:[^;]*line-through`)
	heightRule    = regexp.MustCompile(`(?i)vertical-align\s*:\s*(?:(super)|sub)`)
	listStyleRule = regexp.MustCompile(`list-style(?:-type)?\s*:\s*(lower|upper)-(alpha|latin|roman)`)
)

// looks follows the elements of a page that raise, lower or strike out their text.
type looks struct {
	classes map[string]look
	stack   []openLook
}

type openLook struct {
	look

	tag    string
	nested int  // open elements of the same name inside it
	start  int  // the line's size where it opened
	isNote bool // it is a link to a note, whose mark is put in brackets
}

func lookOfStyle(declarations string) (found look) {
	if declarations == "" {
		return found
	}
	if height := heightRule.FindStringSubmatch(declarations); height != nil && height[1] != "" {
		found.height = 1
	} else if height != nil {
		found.height = -1
	}
	found.isStruck = struckRule.MatchString(declarations)
	return found
}

// listStyle turns a style into the letter that <ol type> would have.
func listStyle(declarations string) string {
	found := listStyleRule.FindStringSubmatch(declarations)
	if found == nil {
		return ""
	}
	letter := "a"
	if found[2] == "roman" {
		letter = "i"
	}
	if found[1] == "upper" {
		return strings.ToUpper(letter)
	}
	return letter
}

func (l look) and(inner look) look {
	return look{cmp.Or(inner.height, l.height), l.isStruck || inner.isStruck}
}

// learn reads a style sheet.
func (l *looks) learn(sheet string) {
	for rule := range strings.SplitSeq(sheet, "}") {
		selectors, declarations, _ := strings.Cut(rule, "{")
		found := lookOfStyle(declarations)
		if found == (look{}) {
			continue
		}
		for selector := range strings.SplitSeq(selectors[strings.LastIndexAny(selectors, "/;")+1:], ",") {
			if class := classRule.FindStringSubmatch(selector); class != nil && len(l.classes) < maxClasses {
				if l.classes == nil {
					l.classes = map[string]look{}
				}
				l.classes[strings.Clone(class[1])] = found
			}
		}
	}
}

func (l *looks) current() (all look) {
	for _, open := range l.stack {
		if all = all.and(open.look); open.isNote {
			return look{isStruck: all.isStruck}
		}
	}
	return all
}

func (l *looks) lookOf(tag html.Token) look {
	found := lookOfStyle(valueOf(tag, "style"))
	for class := range strings.FieldsSeq(valueOf(tag, "class")) {
		found = found.and(l.classes[class])
	}
	switch tag.DataAtom {
	case atom.Sup:
		found.height = 1
	case atom.Sub:
		found.height = -1
	case atom.Del, atom.S, atom.Strike:
		found.isStruck = true
	case atom.Td, atom.Th, atom.Tr, atom.Div, atom.P, atom.Li:
		found.height = 0
	case atom.Img, atom.Br, atom.Hr, atom.Input, atom.Wbr:
		return look{}
	default:
	}
	return found
}

func (l *looks) open(tag html.Token, line *styled) {
	if slices.Contains([]atom.Atom{atom.P, atom.Li, atom.Td, atom.Th, atom.Tr, atom.Dt, atom.Dd}, tag.DataAtom) {
		l.endBlock(tag.Data)
	}
	isEmptyLink := func(open openLook) bool { return open.tag == "a" && open.look == look{} && open.start == line.size }
	opened := openLook{look: l.lookOf(tag), tag: tag.Data, start: line.size}
	isInnerLink := tag.DataAtom == atom.A && strings.Contains(valueOf(tag, "href"), "#")
	opened.isNote = isInnerLink && l.current().and(opened.look).height > 0 || opened.height > 0 && slices.ContainsFunc(l.stack, isEmptyLink)
	if opened.isNote {
		line.plain("[")
	}
	if (opened.look != look{} || isInnerLink) && len(l.stack) < maxHTMLDepth {
		l.stack = append(l.stack, opened)
	} else if i := l.last(tag.Data); i >= 0 {
		l.stack[i].nested++
	}
}

func (l *looks) last(tag string) int {
	for i, open := range slices.Backward(l.stack) {
		if open.tag == tag {
			return i
		}
	}
	return -1
}

// endBlock ends a block whose end tag may be left out, and any raised or lowered text that was not closed.
func (l *looks) endBlock(tag string) {
	if i := l.last(tag); i >= 0 {
		l.stack = l.stack[:i]
	}
	l.stack = slices.DeleteFunc(l.stack, func(open openLook) bool { return !open.isStruck })
}

func (l *looks) close(tag html.Token, line *styled) {
	switch tag.DataAtom {
	case atom.Ul, atom.Ol:
		l.endBlock("li")
	case atom.Table:
		l.endBlock("td")
		l.endBlock("tr")
	default:
	}
	i := l.last(tag.Data)
	switch {
	case i < 0:
	case l.stack[i].nested > 0:
		l.stack[i].nested--
	case l.stack[i].isNote:
		line.closeBracket()
		fallthrough
	default:
		l.stack = l.stack[:i]
	}
}
