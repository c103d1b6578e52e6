package tokenizer

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// wordMark stands for the space before a word.
	wordMark = "▁"
	// unknownPenalty puts an unknown character below the least likely piece.
	unknownPenalty = 10
)

// unigram splits each word into the pieces that are most likely together, as SentencePiece does.
type unigram struct {
	rewrites     []rewrite
	ids          map[string]int32
	scores       []float64 // by id
	longestPiece int       // in bytes
	unknown      int32
	unknownScore float64
}

// scoredPiece is written as [text, score].
type scoredPiece struct {
	text  string
	score float64
}

func (p *scoredPiece) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{&p.text, &p.score})
}

func newUnigram(file tokenizerFile) (*unigram, error) {
	var normalizer step
	var vocabulary []scoredPiece
	if err := errors.Join(json.Unmarshal(file.Normalizer, &normalizer), json.Unmarshal(file.Model.Vocabulary, &vocabulary)); err != nil {
		return nil, err
	}
	steps := slices.Concat(normalizer.flatten(), file.PreTokenizer.flatten())
	if file.Model.ByteFallback || len(steps) == 0 || steps[len(steps)-1].Type != "Metaspace" {
		return nil, errUnsupported
	}
	u := &unigram{ids: make(map[string]int32, len(vocabulary)), unknown: *file.Model.UnknownID}
	if u.unknown < 0 || int(u.unknown) >= len(vocabulary) {
		return nil, errors.New("its vocabulary lacks the unknown token")
	}
	for _, s := range steps {
		rewrite, err := s.rewrite()
		if err != nil {
			return nil, err
		}
		u.rewrites = append(u.rewrites, rewrite)
	}
	var id int32
	for _, piece := range vocabulary {
		u.ids[piece.text], u.scores = id, append(u.scores, piece.score)
		u.longestPiece = max(u.longestPiece, len(piece.text))
		id++
	}
	u.unknownScore = slices.Min(u.scores) - unknownPenalty
	return u, nil
}

func (u *unigram) id(piece string) (int32, bool) {
	id, found := u.ids[piece]
	return id, found
}

func (u *unigram) append(ids []int32, text string) []int32 {
	text = strings.ToValidUTF8(text, "\uFFFD")
	for _, rewrite := range u.rewrites {
		text = rewrite(text)
	}
	for text != "" {
		end := len(text)
		if next := strings.Index(text[1:], wordMark); next >= 0 {
			end = 1 + next
		}
		ids, text = u.appendWord(ids, text[:end]), text[end:]
	}
	return ids
}

// A split is the best way found to reach a place in a word, by its last piece.
type split struct {
	score float64
	start int
	id    int32
}

func (u *unigram) appendWord(ids []int32, word string) []int32 {
	best := slices.Repeat([]split{{score: math.Inf(-1)}}, len(word)+1)
	best[0].score = 0
	for start, first := range word {
		firstEnd := start + utf8.RuneLen(first)
		for end := firstEnd; end <= max(min(len(word), start+u.longestPiece), firstEnd); end++ {
			if end < len(word) && !utf8.RuneStart(word[end]) {
				continue
			}
			offer := split{best[start].score + u.unknownScore, start, u.unknown}
			if id, known := u.ids[word[start:end]]; known {
				offer = split{best[start].score + u.scores[id], start, id}
			} else if end > firstEnd {
				continue
			}
			if offer.score > best[end].score {
				best[end] = offer
			}
		}
	}
	before := len(ids)
	for end := len(word); end > 0; end = best[end].start {
		// A run of unknown characters is one token.
		if id := best[end].id; id != u.unknown || len(ids) == before || ids[len(ids)-1] != id {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids[before:])
	return ids
}
