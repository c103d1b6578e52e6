package dashboard

import (
	"encoding/json"

	"hexis/db"
	"hexis/memory"
)

var source = json.RawMessage(`{"kind": "dashboard"}`)

func remember(c call) (any, error) {
	if c.Scope == "" { // the client would take that for the owner's
		return nil, db.Invalid("Name one.", "the scope is empty")
	}
	at, err := c.memory.ParseTimeIn(c.ctx, c.At, c.Scope)
	if err != nil {
		return nil, err
	}
	return c.memory.Remember(c.ctx, memory.Item{Content: c.Content, Scope: c.Scope, OccurredAt: at, Source: source})
}

// correct rewords or redates a memory that was wrong, unless it has been corrected since the user saw it.
func correct(c call) (any, error) {
	old, err := c.memory.Record(c.ctx, *c.ID)
	if err != nil {
		return nil, err
	}
	at, err := c.memory.ParseTimeIn(c.ctx, c.At, old.Scope)
	if err != nil {
		return nil, err
	}
	return c.memory.Update(c.ctx, old.ID, memory.Update{Content: &c.Content, OccurredAt: at, Reason: c.Reason, IfVersion: int(c.Version)})
}

// change stores what is true now in place of a memory, which stays true of the past.
func change(c call) (any, error) {
	old, err := c.memory.Record(c.ctx, *c.ID)
	if err != nil {
		return nil, err
	}
	at, err := c.memory.ParseTimeIn(c.ctx, c.At, old.Scope)
	switch {
	case err != nil:
		return nil, err
	case old.Version != int(c.Version):
		return nil, db.ErrVersionConflict
	case old.Status != "active":
		return nil, &db.Error{Code: db.CodeRefused, Message: "this memory has been replaced or forgotten since you opened it", Hint: "Its timeline shows what is true now."}
	case old.Content == c.Content:
		return nil, db.Invalid("Write what is true now.", "the words are the same")
	case !at.IsZero() && at.Before(old.OccurredAt):
		return nil, db.Invalid("Give a later day, or first correct the old memory's date.", "that day begins before the old memory does")
	}
	item := memory.Item{
		Content: c.Content, Type: old.Type, Scope: old.Scope, Importance: &old.Importance, OccurredAt: at, Speaker: old.Speaker,
		Slot: old.Slot, Source: source, Metadata: old.Metadata, Options: memory.ItemOptions{Supersedes: old.ID},
	}
	if old.Type == memory.Episodic { // what holds now is a fact, and not something that was said
		item.Type = memory.Semantic
	}
	return c.memory.Remember(c.ctx, item)
}
