package format

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// lineEndHyphen is PDFium's mark for a hyphen at the end of a line, which it has joined to the next.
	lineEndHyphen = "\x02"
	maxKnownWords = 50_000
)

// English words that take a hyphen at the start of a compound, or at its end, and what follows the first in a single word.
var (
	compoundStarts = strings.Fields("self well long short high low full half cross all ill non one two three first second third twenty thirty forty fifty " +
		"sixty seventy eighty ninety e x")
	compoundEnds = strings.Fields("based term known related free specific oriented driven owned friendly scale level wide up made party year")
	wordEndings  = strings.Fields("er ers est ing ings ly ed en ened ish ness age ages light lights lighted way ways land lands cut cuts hand fall falls " +
		"sense self comings itude evity word road roads over ous ory")
)

// vocabulary holds the words of a document so far, which say how it spells one that is broken at a line's end.
type vocabulary map[string]bool

func isInWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' }

// mend takes out or keeps each such hyphen. It returns the first word that it joined on a guess.
func (v vocabulary) mend(text string) (mended, guess string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !isInWord(r) && string(r) != lineEndHyphen }) {
		if word = strings.ToLower(word); len(v) < maxKnownWords && len(word) < maxTitle && !v[word] {
			v[strings.Clone(word)] = true
		}
	}
	var out strings.Builder
	pieces := strings.Split(text, lineEndHyphen)
	for i, piece := range pieces[:len(pieces)-1] {
		next := pieces[i+1]
		left, right := piece[len(strings.TrimRightFunc(piece, isInWord)):], next[:len(next)-len(strings.TrimLeftFunc(next, isInWord))]
		out.WriteString(piece)
		switch {
		case v[strings.ToLower(left+right)]:
		case v[strings.ToLower(left+"-"+right)], isCompound(left, right):
			out.WriteString("-")
		case guess == "":
			guess = shorten(left + right)
		}
	}
	return out.String() + pieces[len(pieces)-1], guess
}

// isCompound knows a hyphen that a typesetter would not have added.
func isCompound(left, right string) bool {
	last, _ := utf8.DecodeLastRuneInString(left)
	first, _ := utf8.DecodeRuneInString(right)
	if !unicode.IsLetter(last) || !unicode.IsLetter(first) || unicode.IsUpper(first) != unicode.IsUpper(last) || strings.Contains(left+right, "-") {
		return true
	}
	left, right = strings.ToLower(left), strings.ToLower(right)
	isNumber := strings.HasSuffix(left, "ty")
	return slices.Contains(compoundStarts, left) && (isNumber || !slices.Contains(wordEndings, right)) || slices.Contains(compoundEnds, right) && len(left) > 3
}
