package tokenizer

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

type normalizer struct {
	Type           string `json:"type"`
	Clean          bool   `json:"clean_text"`
	SpaceIdeograms bool   `json:"handle_chinese_chars"`
	StripAccents   *bool  `json:"strip_accents"` // follows Lowercase when null
	Lowercase      bool   `json:"lowercase"`
}

// ideograms has the reference library's ranges, which are not quite Unicode's.
var ideograms = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4DBF, Stride: 1},
		{Lo: 0x4E00, Hi: 0x9FFF, Stride: 1},
		{Lo: 0xF900, Hi: 0xFAFF, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1},
		{Lo: 0x2A700, Hi: 0x2B81F, Stride: 1},
		{Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1},
		{Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1},
	},
}

func (n normalizer) apply(text string) string {
	var cleaned strings.Builder
	cleaned.Grow(len(text))
	for _, r := range text {
		switch {
		case n.Clean && isInvisible(r):
		case n.SpaceIdeograms && unicode.Is(ideograms, r):
			cleaned.WriteString(" " + string(r) + " ")
		default:
			cleaned.WriteRune(r)
		}
	}
	text = cleaned.String()
	if n.stripsAccents() {
		text = strings.Map(dropAccent, norm.NFD.String(text))
	}
	if n.Lowercase {
		// U+0130 is the one letter whose lower case is two characters.
		text = strings.ToLower(strings.ReplaceAll(text, "\u0130", "i\u0307"))
	}
	return text
}

func (n normalizer) stripsAccents() bool {
	if n.StripAccents == nil {
		return n.Lowercase
	}
	return *n.StripAccents
}

func dropAccent(r rune) rune {
	if r >= utf8.RuneSelf && unicode.Is(unicode.Mn, r) {
		return -1
	}
	return r
}

func isInvisible(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co)
}

// isPunctuation counts ASCII symbols such as $ and +, as BERT does.
func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || (r < utf8.RuneSelf && unicode.IsSymbol(r))
}

// words splits at spaces, and makes each punctuation mark a word.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for field := range strings.FieldsSeq(text) {
			for field != "" {
				end := strings.IndexFunc(field, isPunctuation)
				switch end {
				case -1:
					end = len(field)
				case 0:
					_, end = utf8.DecodeRuneInString(field)
				}
				if !yield(field[:end]) {
					return
				}
				field = field[end:]
			}
		}
	}
}
