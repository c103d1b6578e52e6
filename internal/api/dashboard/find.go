package dashboard

import (
	"encoding/json"
	"fmt"

	"hexis/db"
	"hexis/memory"
)

const (
	searchHits = 30
	hitLength  = 400 // in characters, as in hexis.memory_card
	// Recall fills its limit with the nearest memories however far they are, and those score next to nothing.
	leastScore      = 0.05
	timelineEntries = 100
)

func browse(c call) (any, error) {
	return c.page(`hexis.dashboard_memories($1, nullif($2, ''), hexis.user_as_of($3, $1), $4, nullif($5, ''), hexis.user_time($6, $1), hexis.user_as_of($7, $1))`,
		c.Scope, c.Type, c.AsOf, c.Forgotten, c.After, c.Since, c.Until)
}

type hit struct {
	memory.Hit

	Cite string `json:"cite,omitempty"`
}

type hits struct {
	Hits     []hit        `json:"hits"`
	Warnings []db.Warning `json:"warnings,omitempty"`
}

func search(c call) (_ any, err error) {
	query := memory.Query{Text: c.Query, Limit: searchHits, Scopes: []string{c.Scope}, Options: memory.QueryOptions{MinScore: leastScore, Deep: c.Deep}}
	if c.Type != "" {
		query.Types = []memory.Type{c.Type}
	}
	if query.AsOf, err = c.memory.ParseAsOf(c.ctx, c.AsOf, c.Scope); err != nil {
		return nil, err
	}
	if query.Options.Since, err = c.memory.ParseTimeIn(c.ctx, c.Since, c.Scope); err != nil {
		return nil, err
	}
	if query.Options.Until, err = c.memory.ParseAsOf(c.ctx, c.Until, c.Scope); err != nil {
		return nil, err
	}
	result, err := c.memory.Recall(c.ctx, query)
	found := hits{Hits: []hit{}, Warnings: result.Warnings}
	for _, whole := range result.Hits {
		card := hit{whole, clipped(whole.Cite())}
		card.Content, card.Metadata = clipped(whole.Content), nil
		found.Hits = append(found.Hits, card)
	}
	return found, err
}

func clipped(text string) string {
	if start := fmt.Sprintf("%.*s", hitLength, text); start != text {
		return start + "…"
	}
	return text
}

func timeline(c call) (any, error) {
	found, err := c.memory.Timeline(c.ctx, memory.TimelineQuery{Text: c.Query, Scope: c.Scope, Limit: timelineEntries})
	if err != nil {
		return nil, err
	}
	entries, err := c.page(`hexis.dashboard_timeline($1)`, found.Memories)
	return struct {
		Memories json.RawMessage `json:"memories"`
		IsCut    bool            `json:"is_cut"`
		Warnings []db.Warning    `json:"warnings"`
	}{entries, len(found.Memories) >= timelineEntries, found.Warnings}, err
}
