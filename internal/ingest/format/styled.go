package format

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// look is the formatting that changes what text means.
type look struct {
	height   int // 1 if raised, -1 if lowered
	isStruck bool
}

// styled is a line of text that is written with its look: 10^5, H₂O and ~~struck~~.
type styled struct {
	spans []span
	size  int
}

type span struct {
	look

	text []byte
}

var (
	// An ordinal's ending and a sign such as ™ mean the same on the line.
	ordinalEnding = regexp.MustCompile(`(?i)^(?:st|nd|rd|th|er|re|ère|ème|e|o|a)$`)
	raisedSign    = regexp.MustCompile(`^(?:[*†‡§®©™°ºª′″]+|\[.*\])$`)
	oneTerm       = regexp.MustCompile(`^[-+−]?[\pL\pN]+$|^[-+−]$`)
	lowerDigits   = strings.NewReplacer("0", "₀", "1", "₁", "2", "₂", "3", "₃", "4", "₄", "5", "₅", "6", "₆", "7", "₇", "8", "₈", "9", "₉")
)

func (s *styled) add(text string, as look) {
	text = strings.ReplaceAll(clean(text), "\u00ad", "") // a soft hyphen would hide the word from a search
	if text == "" {
		return
	}
	if len(s.spans) == 0 || s.spans[len(s.spans)-1].look != as {
		s.spans = append(s.spans, span{look: as})
	}
	last := &s.spans[len(s.spans)-1]
	last.text = append(last.text, text...)
	s.size += len(text)
}

func (s *styled) plain(text string) { s.add(text, look{}) }

// take returns the line, and empties it.
func (s *styled) take() string {
	spans := s.spans
	*s = styled{}
	var line, stretch strings.Builder
	for i := 0; i < len(spans); i++ {
		before, after := ' ', ' '
		if i > 0 {
			before, _ = utf8.DecodeLastRune(spans[i-1].text)
		}
		if i+1 < len(spans) {
			after, _ = utf8.DecodeRune(spans[i+1].text)
		}
		if isFraction(spans[i:]) {
			if unicode.IsDigit(before) { // as in 1 1/2
				stretch.WriteByte(' ')
			}
			stretch.WriteString(string(spans[i].text) + "/" + string(spans[i+2].text))
			i += 2
		} else {
			stretch.WriteString(offLine(string(spans[i].text), spans[i].height, before, after))
		}
		if i+1 == len(spans) || spans[i+1].isStruck != spans[i].isStruck {
			line.WriteString(struckIf(spans[i].isStruck, stretch.String()))
			stretch.Reset()
		}
	}
	return line.String()
}

func isFraction(spans []span) bool {
	return len(spans) > 2 && spans[0].height > 0 && spans[2].height < 0 && (string(spans[1].text) == "/" || string(spans[1].text) == "⁄")
}

// aroundWords changes text, but not the space at its ends.
func aroundWords(text string, change func(words string) string) string {
	words := strings.TrimFunc(text, isSpace)
	if words == "" {
		return text
	}
	start := len(text) - len(strings.TrimLeftFunc(text, isSpace))
	return text[:start] + change(words) + text[start+len(words):]
}

// offLine writes raised or lowered text so that it cannot run into the characters on either side.
func offLine(text string, height int, before, after rune) string {
	if height == 0 {
		return text
	}
	return aroundWords(text, func(words string) string {
		mark := "^"
		isOrdinal := unicode.IsDigit(before) && ordinalEnding.MatchString(words) && !unicode.IsLetter(after)
		switch {
		case height > 0 && (isOrdinal || raisedSign.MatchString(words)):
			return words
		case height < 0 && isDigits(words):
			return lowerDigits.Replace(words)
		case height < 0:
			mark = "_"
		}
		if strings.HasSuffix(text, words) && (unicode.IsLetter(after) || unicode.IsDigit(after)) {
			return mark + "(" + words + ")"
		}
		return mark + asTerm(words)
	})
}

func asTerm(text string) string {
	if oneTerm.MatchString(text) {
		return text
	}
	return "(" + text + ")"
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// struckIf marks each line, and each sentence of a long one, as a chunk may end after any of them.
func struckIf(isStruck bool, text string) string {
	if !isStruck {
		return text
	}
	var marked strings.Builder
	for line := range strings.Lines(text) {
		for isLong := len(line) > minChunk; line != ""; {
			end := len(line)
			if isLong {
				end = sentenceEnd(line)
			}
			marked.WriteString(aroundWords(line[:end], func(words string) string { return "~~" + words + "~~" }))
			line = line[end:]
		}
	}
	return marked.String()
}

// closeBracket ends a note's mark, which may have come with brackets of its own.
func (s *styled) closeBracket() {
	if len(s.spans) > 0 {
		last := &s.spans[len(s.spans)-1]
		if at := bytes.LastIndex(last.text, []byte("[[")); at >= 0 && at >= len(last.text)-maxTitle && bytes.HasSuffix(last.text, []byte("]")) {
			last.text = slices.Delete(last.text, at, at+1)
			return
		}
	}
	s.plain("]")
}
