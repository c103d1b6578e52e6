package memory

import (
	"context"
	"fmt"
)

// MultilingualModel is the embedding model for a brain whose memories are not all in English.
const MultilingualModel = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

// Languages says whether the embedding model suits what the brain holds.
type Languages struct {
	IsEnglishModel bool     `json:"is_english_model"` // the model is known to read only English
	Scopes         []string `json:"scopes"`           // under such a model, those that hold other languages
}

// CheckLanguages reads a sample of the whole brain.
func (c *Client) CheckLanguages(ctx context.Context) (Languages, error) {
	return value[Languages](ctx, c, `SELECT check_languages()`)
}

// Problem describes the mismatch, or is empty if there is none.
func (l Languages) Problem() string {
	if len(l.Scopes) == 0 {
		return ""
	}
	where := fmt.Sprintf("the scope %q holds", l.Scopes[0])
	if len(l.Scopes) > 1 {
		where = fmt.Sprintf("%q and %d more of the scopes hold", l.Scopes[0], len(l.Scopes)-1)
	}
	return where + " other languages, and the embedding model knows only English"
}
