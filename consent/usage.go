package consent

import (
	"context"

	"hexis/db"
)

// UsageSum adds up some calls to language models. Cost is in US dollars, and nil if no price is known.
type UsageSum struct {
	Name         string   `json:"name,omitempty"`
	Calls        int      `json:"calls"`
	Failed       int      `json:"failed"` // cancelled and unfinished calls too
	InputTokens  int      `json:"input_tokens"`
	OutputTokens int      `json:"output_tokens"`
	Estimated    bool     `json:"estimated"`
	Cost         *float64 `json:"cost"`
	Unpriced     int      `json:"unpriced"`      // the calls that Cost leaves out
	CachedTokens int      `json:"cached_tokens"` // those of InputTokens that the provider read from its cache
}

// UsageReport is what models have used, and how much of today's cap on tokens is gone.
type UsageReport struct {
	Rows        []UsageSum `json:"rows"`
	Total       UsageSum   `json:"total"`
	CappedToday int        `json:"capped_tokens_today"`
	DailyCap    int        `json:"daily_token_cap"`
}

// ReadUsage sums the calls of the last days, today included, by purpose, model, scope or day.
func ReadUsage(ctx context.Context, brain db.Querier, days int, by string) (UsageReport, error) {
	return db.Value[UsageReport](ctx, brain, `SELECT hexis.usage_report($1, $2)`, days, by)
}
