package format

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"golang.org/x/text/unicode/norm"
)

// maxPageObjects is how many of a page's shapes are looked through for lines that strike out text. A map may have millions.
const maxPageObjects = 5000

// pdfPage restores what PDFium's plain text of a page loses. It asks where a character is only if that may matter.
type pdfPage struct {
	*file

	reader pdfium.Pdfium
	page   requests.Page
	text   references.FPDF_TEXTPAGE

	glyphs  []glyph
	asides  []string // comments, and fields that have no label beside them
	objects int      // how many were looked at
}

type glyph struct {
	look

	char          rune
	isPlaced      bool
	box           box
	baseline      float64
	before, after string // a field's value
}

// box is in points, from the page's lower left.
type box struct{ left, bottom, right, top float64 }

func (b box) height() float64 { return b.top - b.bottom }
func (b box) middle() float64 { return (b.top + b.bottom) / 2 }

func boxOf(left, bottom, right, top float32) box {
	return box{float64(min(left, right)), float64(min(bottom, top)), float64(max(left, right)), float64(max(bottom, top))}
}

// optional is for a detail that PDFium may not have, such as the box of a space. If it has crashed, closing the page says so.
func optional[T any](answer *T, err error) (detail T) {
	if err == nil {
		detail = *answer
	}
	return detail
}

func (p *pdfPage) read(forms func() references.FPDF_FORMHANDLE) (string, error) {
	loaded, err := p.reader.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: p.page})
	if err != nil {
		return "", err
	}
	p.text = loaded.TextPage
	for i := range optional(p.reader.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: p.text})).Count {
		found, err := p.reader.FPDFText_GetUnicode(&requests.FPDFText_GetUnicode{TextPage: p.text, Index: i})
		if err != nil {
			return "", err
		}
		p.glyphs = append(p.glyphs, glyph{char: rune(min(found.Unicode, unicode.MaxRune))})
	}
	p.findRaised()
	p.mendRightToLeft()
	p.findStruck()
	p.readAnnotations(forms)
	_, err = p.reader.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: p.text})
	return strings.TrimSpace(p.words() + "\n" + strings.Join(p.asides, "\n")), err
}

func (p *pdfPage) placed(i int) *glyph {
	g := &p.glyphs[i]
	if !g.isPlaced {
		r := optional(p.reader.FPDFText_GetLooseCharBox(&requests.FPDFText_GetLooseCharBox{TextPage: p.text, Index: i})).Rect
		g.box, g.isPlaced = boxOf(r.Left, r.Bottom, r.Right, r.Top), true
		g.baseline = optional(p.reader.FPDFText_GetCharOrigin(&requests.FPDFText_GetCharOrigin{TextPage: p.text, Index: i})).Y
	}
	return g
}

func (p *pdfPage) isSpace(i int) bool {
	return p.glyphs[i].char <= ' ' || unicode.IsSpace(p.glyphs[i].char)
}

// findRaised looks at each digit and minus sign for a smaller size and another baseline than the character before it.
func (p *pdfPage) findRaised() {
	base := -1
	for i := 0; i < len(p.glyphs); i++ {
		if p.isSpace(i) {
			continue
		}
		if char := p.glyphs[i].char; base >= 0 && (unicode.IsDigit(char) || char == '-' || char == '−') {
			if height := p.heightBeside(base, i); height != 0 {
				i = p.markOffLine(base, i, height)
				continue
			}
		}
		base = i
	}
}

func (p *pdfPage) heightBeside(base, i int) int {
	on, off := p.placed(base), p.placed(i)
	size := on.box.height()
	shift, gap := (off.baseline-on.baseline)/size, (off.box.left-on.box.right)/size
	switch isBeside := off.box.height() < 0.92*size && math.Abs(gap) < 0.18; {
	case isBeside && shift > 0.15 && shift < 0.7:
		return 1
	case isBeside && shift < -0.07 && shift > -0.5:
		return -1
	}
	return 0
}

// markOffLine marks the characters on the same baseline as the first, and returns the last. PDFium may have begun a
// line on either side of them.
func (p *pdfPage) markOffLine(base, first, height int) (last int) {
	for i := base + 1; i < first; i++ {
		p.glyphs[i].char = 0
	}
	for last = first; ; last++ {
		p.glyphs[last].height = height
		if last+1 == len(p.glyphs) || p.isSpace(last+1) || math.Abs(p.placed(last+1).baseline-p.placed(first).baseline) > 0.1 {
			break
		}
	}
	next := last + 1
	for next < len(p.glyphs) && p.isSpace(next) {
		next++
	}
	if next < len(p.glyphs) && math.Abs(p.placed(next).baseline-p.placed(base).baseline) < 0.1 {
		for i := last + 1; i < next; i++ {
			p.glyphs[i].char = 0
		}
		if next > last+1 && p.placed(next).box.left-p.placed(last).box.right > 0.1*p.placed(base).box.height() {
			p.glyphs[last+1].char = ' '
		}
	}
	return last
}

func (p *pdfPage) isRightToLeft(i int) bool {
	if i >= len(p.glyphs) || p.glyphs[i].char < '\u0590' {
		return false
	}
	char := p.glyphs[i].char
	return unicode.IsLetter(char) && unicode.In(char, unicode.Arabic, unicode.Hebrew) || unicode.IsMark(char) && char < '\u0700'
}

// mendRightToLeft repairs PDFium's turning around of Arabic and Hebrew. It leaves a word backwards if the PDF spells
// out each of its letters, as Chrome does, and reverses the letters within a ligature.
func (p *pdfPage) mendRightToLeft() {
	for start := 0; start < len(p.glyphs); start++ {
		if !p.isRightToLeft(start) {
			continue
		}
		end := start
		for p.isRightToLeft(end + 1) {
			end++
		}
		first, last := p.placed(start), p.placed(end)
		if unicode.IsLetter(first.char) && first.box.right < last.box.left+1 && math.Abs(first.baseline-last.baseline) < 1 {
			p.reverse(start, end)
		} else {
			p.mendLigatures(start, end)
		}
		start = end
	}
}

func (p *pdfPage) mendLigatures(start, last int) {
	for ; start < last; start++ {
		end := start
		for end < last && p.placed(start).box.height() > 0 && p.placed(end+1).box == p.placed(start).box {
			end++
		}
		// One that the font names as a single character is spelt out in the right order, so lam-alef ends in alef already.
		if end != start+1 || !strings.ContainsRune("اأإآ", p.glyphs[end].char) {
			p.reverse(start, end)
		}
		start = end
	}
}

func (p *pdfPage) reverse(first, last int) {
	for ; first < last; first, last = first+1, last-1 {
		p.glyphs[first].char, p.glyphs[last].char = p.glyphs[last].char, p.glyphs[first].char
	}
}

func (p *pdfPage) findStruck() {
	const thickest = 3 // points
	if len(p.glyphs) == 0 {
		return
	}
	p.objects = min(optional(p.reader.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: p.page})).Count, maxPageObjects)
	for i := range p.objects {
		object := optional(p.reader.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: p.page, Index: i})).PageObject
		if optional(p.reader.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: object})).Type != enums.FPDF_PAGEOBJ_PATH {
			continue
		}
		r := optional(p.reader.FPDFPageObj_GetBounds(&requests.FPDFPageObj_GetBounds{PageObject: object}))
		if line := boxOf(r.Left, r.Bottom, r.Right, r.Top); line.height() < thickest && line.right-line.left > thickest {
			p.strike(line, true)
		}
	}
}

// strike marks the characters that a line passes through. One that is only drawn must begin and end with them, which a
// chart's grid or a fraction's bar does not.
func (p *pdfPage) strike(line box, isDrawn bool) {
	const reach = 4 // points, to get past a space
	at := optional(p.reader.FPDFText_GetCharIndexAtPos(&requests.FPDFText_GetCharIndexAtPos{
		TextPage: p.text, X: (line.left + line.right) / 2, Y: line.middle(), XTolerance: 2 * reach, YTolerance: 1,
	})).CharIndex
	isCrossed := func(i int) bool {
		g := p.placed(i)
		rise, centre := (line.middle()-g.baseline)/g.box.height(), (g.box.left+g.box.right)/2
		return rise > 0.12 && rise < 0.45 && centre > line.left && centre < line.right
	}
	if at < 0 || at >= len(p.glyphs) || !isCrossed(at) {
		return
	}
	extend := func(step int) (end int) {
		end = at
		for i := at + step; i >= 0 && i < len(p.glyphs) && (p.isSpace(i) || isCrossed(i)); i += step {
			if !p.isSpace(i) {
				end = i
			}
		}
		return end
	}
	first, last := extend(-1), extend(1)
	left, right := min(p.placed(first).box.left, p.placed(last).box.left), max(p.placed(first).box.right, p.placed(last).box.right)
	if slack := p.placed(at).box.height() / 2; isDrawn && (left-line.left > slack || line.right-right > slack) {
		return
	}
	for i := first; i <= last; i++ {
		p.glyphs[i].isStruck = true
	}
}

func (p *pdfPage) words() string {
	var line styled
	unknown := 0
	for i := 0; i < len(p.glyphs); i++ {
		g := p.glyphs[i]
		text := string(g.char)
		switch {
		case utf16.IsSurrogate(g.char) && i+1 < len(p.glyphs):
			text = string(utf16.DecodeRune(g.char, p.glyphs[i+1].char))
			i++
		case g.char == 0, g.char == '\r' && i+1 < len(p.glyphs) && p.glyphs[i+1].char == '\n':
			text = ""
		case g.char == '\uf0b7', g.char == '\uf0a7': // Office's bullets, in a symbol font
			text = "•"
		case g.char == '\x02', g.char == '\ufffe':
			text = lineEndHyphen
		case g.char >= '\ufb00' && g.char <= '\ufdff', g.char >= '\ufe70' && g.char <= '\ufefc': // ligatures, and the shapes of Arabic's letters
			text = norm.NFKC.String(text)
		case unicode.IsControl(g.char) && !unicode.IsSpace(g.char):
			text = ""
			unknown++
		}
		line.plain(g.before)
		line.add(text, g.look)
		line.plain(g.after)
	}
	if unknown > len(p.glyphs)/10 {
		p.note("a font does not say which letters it shows, so some of the text is lost or garbled: run OCR on it, with ocrmypdf for example")
	}
	return line.take()
}
