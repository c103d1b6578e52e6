// Package tokenizer turns text into the token ids of a BERT-family model, by WordPiece or Unigram. It gives the same ids as
// Hugging Face's tokenizers library, but for a few rare marks that the two's Unicode tables class differently.
package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"
)

var errUnsupported = errors.New("it is neither a BERT WordPiece tokenizer nor a Unigram one that Hexis can read; " +
	"serve this model through an OpenAI-compatible endpoint instead")

// Tokenizer is safe for concurrent use.
type Tokenizer struct {
	// Start and End are the ids of [CLS] and [SEP], which enclose a model's input.
	Start, End int32
	// Between is what parts the two texts of a pair.
	Between []int32
	// MaxLength is the length at which the file asks for truncation, or 0.
	MaxLength int

	literals []literal // longest first
	model    model
}

// A model splits text that holds no literal.
type model interface {
	append(ids []int32, text string) []int32
	id(piece string) (int32, bool)
}

// literal is a token such as [MASK], matched before the text is normalised.
type literal struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	StripsLeft bool   `json:"lstrip"`
}

type tokenizerFile struct {
	AddedTokens  []literal       `json:"added_tokens"`
	Normalizer   json.RawMessage `json:"normalizer"`
	PreTokenizer step            `json:"pre_tokenizer"`
	Truncation   struct {
		MaxLength int `json:"max_length"`
	} `json:"truncation"`
	Model struct {
		Unknown      string          `json:"unk_token"`
		UnknownID    *int32          `json:"unk_id"`
		Prefix       string          `json:"continuing_subword_prefix"`
		LongestWord  int             `json:"max_input_chars_per_word"`
		ByteFallback bool            `json:"byte_fallback"`
		Vocabulary   json.RawMessage `json:"vocab"`
	} `json:"model"`
}

// Load reads a tokenizer.json.
func Load(path string) (*Tokenizer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the tokenizer: %w", err)
	}
	tokenizer, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return tokenizer, nil
}

func parse(data []byte) (_ *Tokenizer, err error) {
	var file tokenizerFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	t := &Tokenizer{
		MaxLength: file.Truncation.MaxLength,
		literals:  slices.DeleteFunc(file.AddedTokens, func(l literal) bool { return l.Content == "" }),
	}
	slices.SortFunc(t.literals, func(a, b literal) int { return len(b.Content) - len(a.Content) })
	// Older files do not name their model's type.
	switch {
	case file.Normalizer == nil:
		err = errUnsupported
	case file.Model.UnknownID != nil:
		t.model, err = newUnigram(file)
	default:
		t.model, err = newWordPiece(file)
	}
	if err != nil {
		return nil, err
	}
	start, hasStart := t.firstOf("[CLS]", "<s>")
	end, hasEnd := t.firstOf("[SEP]", "</s>")
	if !hasStart || !hasEnd {
		return nil, errors.New("its vocabulary lacks [CLS] or [SEP]")
	}
	t.Start, t.End, t.Between = start, end, []int32{end}
	if _, isBERTs := t.model.id("[SEP]"); !isBERTs {
		t.Between = []int32{end, end}
	}
	return t, nil
}

func (t *Tokenizer) firstOf(pieces ...string) (int32, bool) {
	for _, piece := range pieces {
		if id, found := t.model.id(piece); found {
			return id, true
		}
	}
	return 0, false
}

// Append adds the ids of text to ids, without Start and End.
func (t *Tokenizer) Append(ids []int32, text string) []int32 {
	plain := 0
	for at := 0; at < len(text); at++ {
		for _, l := range t.literals {
			if text[at] == l.Content[0] && strings.HasPrefix(text[at:], l.Content) {
				before := text[plain:at]
				if l.StripsLeft {
					before = strings.TrimRightFunc(before, unicode.IsSpace)
				}
				ids = append(t.model.append(ids, before), l.ID)
				plain = at + len(l.Content)
				at = plain - 1
				break
			}
		}
	}
	return t.model.append(ids, text[plain:])
}
