package tokenizer

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// A step is a normalizer or a pre-tokenizer, as tokenizer.json describes it.
type step struct {
	Type          string `json:"type"`
	Normalizers   []step `json:"normalizers"`
	PreTokenizers []step `json:"pretokenizers"`

	CharacterMap []byte `json:"precompiled_charsmap"`
	Pattern      struct {
		Text  string `json:"String"`
		Regex string `json:"Regex"`
	} `json:"pattern"`
	Content     string `json:"content"`
	StripLeft   bool   `json:"strip_left"`
	StripRight  bool   `json:"strip_right"`
	Replacement string `json:"replacement"`
	MarksFirst  *bool  `json:"add_prefix_space"`
	Scheme      string `json:"prepend_scheme"`
	Splits      *bool  `json:"split"`
}

func (s step) flatten() (steps []step) {
	if s.Type != "Sequence" && s.Type != "" {
		return []step{s}
	}
	for _, inner := range slices.Concat(s.Normalizers, s.PreTokenizers) {
		steps = append(steps, inner.flatten()...)
	}
	return steps
}

type rewrite func(text string) string

func (s step) rewrite() (rewrite, error) {
	isOff := func(flag *bool) bool { return flag != nil && !*flag }
	switch {
	case s.Type == "Precompiled":
		characters, err := readCharacterMap(s.CharacterMap)
		return characters.apply, err
	case s.Type == "Replace":
		pattern, err := regexp.Compile(cmp.Or(s.Pattern.Regex, regexp.QuoteMeta(s.Pattern.Text)))
		return func(text string) string { return pattern.ReplaceAllLiteralString(text, s.Content) }, err
	case s.Type == "Strip":
		return s.strip, nil
	case s.Type == "WhitespaceSplit":
		return markEachWord, nil
	case s.Type == "Metaspace" && s.Replacement == wordMark && cmp.Or(s.Scheme, "always") == "always" && !isOff(s.MarksFirst) && !isOff(s.Splits):
		return markSpaces, nil
	}
	return nil, fmt.Errorf("%w (it has the step %.40q)", errUnsupported, s.Type)
}

func (s step) strip(text string) string {
	if s.StripLeft {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if s.StripRight {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	return text
}

func markEachWord(text string) string {
	var marked strings.Builder
	for word := range strings.FieldsSeq(text) {
		marked.WriteString(markSpaces(word))
	}
	return marked.String()
}

func markSpaces(text string) string {
	if text == "" {
		return ""
	}
	return wordMark + strings.TrimPrefix(strings.ReplaceAll(text, " ", wordMark), wordMark)
}

// A characterMap is SentencePiece's table of normal forms: a double-array trie, whose values point into a list of strings.
type characterMap struct {
	trie  []uint32
	forms string // each ends with a zero byte
}

func readCharacterMap(data []byte) (characterMap, error) {
	var size uint32
	read, err := binary.Decode(data, binary.LittleEndian, &size)
	if err != nil || size < 4 || int(size) > len(data)-read {
		return characterMap{}, errors.New("its table of characters is cut short")
	}
	m := characterMap{trie: make([]uint32, size/4), forms: string(data[read+int(size):])}
	_, err = binary.Decode(data[read:], binary.LittleEndian, m.trie)
	return m, err
}

// apply follows the reference library, which looks up a short cluster of characters whole, and any other one by one.
func (m characterMap) apply(text string) string {
	const longestCluster = 5
	var normal strings.Builder
	for state := -1; text != ""; {
		var cluster string
		cluster, text, _, state = uniseg.FirstGraphemeClusterInString(text, state)
		if form, found := m.form(cluster); found && len(cluster) <= longestCluster {
			normal.WriteString(form)
			continue
		}
		for _, character := range cluster {
			form, _ := m.form(string(character))
			normal.WriteString(form)
		}
	}
	return normal.String()
}

// form returns the normal form of the shortest start of text that has one, or else text.
func (m characterMap) form(text string) (string, bool) {
	const hasValue, isValue = 1 << 8, 1 << 31
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	at := offset(m.trie[0])
	for _, b := range []byte(text) {
		at ^= uint32(b)
		if b == 0 || int(at) >= len(m.trie) || m.trie[at]&(isValue|0xFF) != uint32(b) {
			break
		}
		unit := m.trie[at]
		at ^= offset(unit)
		if unit&hasValue != 0 && int(at) < len(m.trie) {
			form, _, _ := strings.Cut(m.forms[min(int(m.trie[at]&^isValue), len(m.forms)):], "\x00")
			if utf8.ValidString(form) {
				return form, true
			}
		}
	}
	return text, false
}
