package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"
)

type wordPiece struct {
	normalizer    normalizer
	wordStarts    map[string]int32
	continuations map[string]int32
	longestPiece  int // in bytes
	longestWord   int // in characters
	unknown       int32
}

func newWordPiece(file tokenizerFile) (*wordPiece, error) {
	t := &wordPiece{continuations: map[string]int32{}, longestWord: cmp.Or(file.Model.LongestWord, 100)}
	if err := json.Unmarshal(file.Normalizer, &t.normalizer); err != nil {
		return nil, err
	}
	if t.normalizer.Type != "BertNormalizer" || file.Model.Prefix == "" {
		return nil, errUnsupported
	}
	if err := json.Unmarshal(file.Model.Vocabulary, &t.wordStarts); err != nil {
		return nil, err
	}
	for piece, id := range t.wordStarts {
		t.longestPiece = max(t.longestPiece, len(piece))
		if rest, ok := strings.CutPrefix(piece, file.Model.Prefix); ok {
			t.continuations[rest] = id
		}
	}
	var found bool
	if t.unknown, found = t.id(file.Model.Unknown); !found {
		return nil, errors.New("its vocabulary lacks the unknown token")
	}
	return t, nil
}

func (t *wordPiece) id(piece string) (int32, bool) {
	id, found := t.wordStarts[piece]
	return id, found
}

func (t *wordPiece) append(ids []int32, text string) []int32 {
	for word := range words(t.normalizer.apply(text)) {
		ids = t.appendWord(ids, word)
	}
	return ids
}

// appendWord takes the longest known piece again and again. A word with a part
// that no piece covers is unknown as a whole.
func (t *wordPiece) appendWord(ids []int32, word string) []int32 {
	if utf8.RuneCountInString(word) > t.longestWord {
		return append(ids, t.unknown)
	}
	before, pieces := len(ids), t.wordStarts
	for word != "" {
		length := min(len(word), t.longestPiece)
		for ; length > 0; length-- {
			if id, ok := pieces[word[:length]]; ok {
				ids = append(ids, id)
				break
			}
		}
		if length == 0 {
			return append(ids[:before], t.unknown)
		}
		word, pieces = word[length:], t.continuations
	}
	return ids
}
