package tools

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"

	"hexis/db"
	"hexis/internal/text"
	"hexis/memory"
)

const rememberDescription = "Store one lasting fact, event or how-to. If it replaces something that used to be true, pass that memory's id as supersedes."

func init() {
	register(
		New(Spec{
			Name: "recall", Toolset: MemoryToolset, Surfaces: Everywhere, Energy: 1, ReadOnly: true, Aliases: map[string]string{"type": "types"},
			Description: "Search long-term memory by meaning and keyword. Use it before saying that you do not know or remember something.",
		}, recall),
		New(Spec{
			Name: "remember", Toolset: MemoryToolset, Surfaces: Agent, Description: rememberDescription,
		}, remember),
		New(Spec{
			Name: "remember", Toolset: MemoryToolset, Surfaces: MCP | HTTP, Stepwise: true,
			Description: rememberDescription + " Otherwise the answer lists what it may replace.",
		}, rememberAndGuess),
		New(Spec{
			Name: "forget", Toolset: MemoryToolset, Surfaces: Chat | MCP | HTTP, Destructive: true,
			Description: "Forget a memory and the turns that stated it, when the user asks you to. The user can undo it.",
		}, forget),
		New(Spec{
			Name: "revise", Toolset: MemoryToolset, Surfaces: Chat | MCP | HTTP, Destructive: true,
			Description: "Correct a memory that was wrong. The old wording is kept as history.",
		}, revise),
		New(Spec{
			Name: "hydrate", Toolset: MemoryToolset, Surfaces: MCP | HTTP, Energy: 1, ReadOnly: true,
			Description: "Get the user's profile, and the open goals, working memory and past memories that bear on a task, as text within a token budget. Call it when you begin a task.",
		}, hydrate),
	)
}

// storedType is the types that remember stores. Goals and identity are stored by other tools.
type storedType string

// Stored names the memory that a tool wrote.
type Stored struct {
	ID uuid.UUID `json:"id"`
}

type rememberInput struct {
	Content    string     `json:"content" jsonschema:"A statement that stands alone, with names and real dates"`
	Type       storedType `json:"type,omitempty" jsonschema:"Fact (default), event, how-to or lesson"`
	Importance *Fraction  `json:"importance,omitempty"`
	Supersedes string     `json:"supersedes,omitempty"`
	OccurredAt string     `json:"occurred_at,omitempty" jsonschema:"ISO date or time, if not now"`
}

func remember(ctx context.Context, call *Call, in rememberInput) (out Stored, err error) {
	item := memory.Item{Content: in.Content, Type: memory.Type(in.Type), Scope: call.Scope, Importance: (*float64)(in.Importance)}
	if item.OccurredAt, err = call.Memory.ParseTimeIn(ctx, in.OccurredAt, call.Scope); err != nil {
		return out, err
	}
	if in.Supersedes != "" {
		if item.Options.Supersedes, err = call.Memory.ResolveID(ctx, in.Supersedes); err != nil {
			return out, err
		}
	}
	if call.Turn != uuid.Nil {
		item.Options.DerivedFrom = []uuid.UUID{call.Turn}
	}
	out.ID, err = call.Memory.Remember(ctx, item)
	call.Cite(out.ID)
	return out, err
}

type recallInput struct {
	Query string `json:"query"`
	Limit Count  `json:"limit,omitempty"`
	AsOf  string `json:"as_of,omitempty" jsonschema:"ISO date, for what was true then"`
	Since string `json:"since,omitempty" jsonschema:"ISO date"`
	Until string `json:"until,omitempty" jsonschema:"ISO date, exclusive"`

	Types    []memory.Type `json:"types,omitempty"`
	Document string        `json:"document,omitempty" jsonschema:"Only in this file"`
	Deep     bool          `json:"deep,omitempty" jsonschema:"Slower, and a little better"`
}

// Recalled is a memory as a tool shows it.
type Recalled struct {
	ID         uuid.UUID   `json:"id"`
	Content    string      `json:"content"`
	Type       memory.Type `json:"type"`
	Speaker    string      `json:"speaker,omitempty"`
	Cite       string      `json:"cite,omitempty" jsonschema:"The file, and heading or page, that it is from"`
	OccurredAt time.Time   `json:"occurred_at"`
	Score      float64     `json:"score"`

	OutdatedBy []uuid.UUID `json:"may_be_outdated_by,omitempty" jsonschema:"Later memories that may replace it"`
}

type recallOutput struct {
	Memories []Recalled `json:"memories"`
	LeftOut  int        `json:"left_out,omitempty" jsonschema:"How many more were found than fit"`
}

func recall(ctx context.Context, call *Call, in recallInput) (out recallOutput, err error) {
	query := memory.Query{Text: in.Query, Limit: int(in.Limit), Types: in.Types, Options: memory.QueryOptions{Deep: in.Deep}}
	if in.Document != "" {
		// A passage's thread is its document's whole name.
		query.Options.Thread, err = db.Value[string](ctx, call.DB, `SELECT name FROM hexis.readable_document($1, $2)`, in.Document, call.Scopes())
		if err != nil {
			return out, err
		}
	}
	if query.AsOf, err = call.Memory.ParseAsOf(ctx, in.AsOf, call.Scopes()...); err != nil {
		return out, err
	}
	if query.Options.Since, query.Options.Until, err = call.Memory.ParsePeriod(ctx, in.Since, in.Until, call.Scopes()...); err != nil {
		return out, err
	}
	return call.recall(ctx, query)
}

// find runs a query without the message that is being answered, which would always be its own best match.
func (c *Call) find(ctx context.Context, query memory.Query) (memory.Result, error) {
	if c.Turn != uuid.Nil {
		query.Options.Exclude = []uuid.UUID{c.Turn}
	}
	found, err := c.Memory.Recall(ctx, query)
	c.Warn(found.Warnings...)
	return found, err
}

// recall searches the caller's scopes, and returns what fits.
func (c *Call) recall(ctx context.Context, query memory.Query) (out recallOutput, err error) {
	query.Scopes = c.Scopes()
	found, err := c.find(ctx, query)
	if err != nil {
		return out, err
	}
	local, err := c.localTime(ctx)
	if err != nil {
		return out, err
	}
	for _, hit := range found.Hits {
		out.Memories = append(out.Memories, Recalled{
			ID: hit.ID, Content: text.Clip(hit.Content, c.MaxTokens/3), Type: hit.Type, Speaker: hit.Speaker, Cite: hit.Cite(),
			OccurredAt: local(hit.OccurredAt), Score: math.Round(hit.Score*100) / 100, OutdatedBy: hit.Why.ReplacedBy,
		})
	}
	out.Memories, out.LeftOut = Fit(out.Memories, c.MaxTokens)
	c.result.Cites = Citations(found.Hits[:len(out.Memories)])
	return out, nil
}

// localTime returns a function that puts a time as tools show it: to the second, in the zone of the caller's scopes.
func (c *Call) localTime(ctx context.Context) (func(time.Time) time.Time, error) {
	zone, err := c.Memory.TimeZoneIn(ctx, c.Scopes()...)
	return func(t time.Time) time.Time { return t.In(zone).Truncate(time.Second) }, err
}

// HydrationCitations cites the recalled memories, profile entries and goals that hydrate's text shows.
func HydrationCitations(found memory.Hydration) []memory.Citation {
	cites := Citations(found.Memories)
	for _, entry := range found.Profile {
		if !slices.ContainsFunc(found.Memories, func(hit memory.Hit) bool { return hit.ID == entry.ID }) {
			cites = append(cites, memory.Citation{ID: entry.ID})
		}
	}
	for _, goal := range found.Goals {
		cites = append(cites, memory.Citation{ID: goal.ID})
	}
	return cites
}

// Citations cites recalled memories, with the reasons for their rank.
func Citations(hits []memory.Hit) []memory.Citation {
	cites := make([]memory.Citation, len(hits))
	for i, hit := range hits {
		cites[i] = memory.Citation{ID: hit.ID, Score: &hit.Score, Why: &hit.Why}
	}
	return cites
}

type hydrateInput struct {
	Query       string `json:"query" jsonschema:"The task or question"`
	TokenBudget Tokens `json:"token_budget,omitempty" jsonschema:"2000 by default"`
	Deep        bool   `json:"deep,omitempty" jsonschema:"Slower, and a little better"`
}

type hydrateOutput struct {
	Text   string `json:"text"`
	Tokens int    `json:"tokens"`
}

func hydrate(ctx context.Context, call *Call, in hydrateInput) (hydrateOutput, error) {
	const defaultBudget = 2000
	found, err := call.Memory.Hydrate(ctx, memory.HydrateQuery{
		Text: in.Query, TokenBudget: min(int(cmp.Or(in.TokenBudget, defaultBudget)), call.MaxTokens), Scopes: call.Scopes(),
		Options: memory.HydrateOptions{IDs: true, Deep: in.Deep},
	})
	call.Warn(found.Warnings...)
	call.result.Cites = HydrationCitations(found)
	for _, entry := range found.Identity {
		call.Cite(entry.ID)
	}
	return hydrateOutput{Text: found.Text, Tokens: found.Tokens}, err
}

type reviseInput struct {
	ID      string `json:"id"`
	Content string `json:"content" jsonschema:"The whole corrected text"`
	Reason  string `json:"reason,omitempty"`
}

func revise(ctx context.Context, call *Call, in reviseInput) (out Stored, err error) {
	id, err := call.Memory.ResolveID(ctx, in.ID)
	if err != nil {
		return out, err
	}
	if out.ID, err = call.Memory.Revise(ctx, id, memory.Revision{Content: in.Content, Reason: in.Reason}); err != nil {
		return out, err
	}
	call.Cite(out.ID)
	if call.Turn != uuid.Nil {
		_, err = call.DB.Exec(ctx, `SELECT hexis.derive_from_turn($1, $2)`, out.ID, call.Turn)
	}
	return out, err
}

type forgetInput struct {
	ID string `json:"id"`
}

type forgetOutput struct {
	Forgotten uuid.UUID `json:"forgotten"`
	// Only ids, because their text would put the forgotten fact back in the model's prompt.
	Sources []uuid.UUID `json:"sources,omitempty" jsonschema:"The turns and passages that it was learned from"`
	ToErase string      `json:"to_erase" jsonschema:"The command with which the user can erase it for good. It shows the sources, and offers to erase them too"`
}

func forget(ctx context.Context, call *Call, in forgetInput) (out forgetOutput, err error) {
	if out.Forgotten, err = call.Memory.ResolveID(ctx, in.ID); err != nil {
		return out, err
	}
	out.ToErase = "hexis forget --erase " + out.Forgotten.String()
	err = call.DB.QueryRow(ctx, `SELECT ARRAY(SELECT memory_id FROM list_sources($1)) FROM hexis.forget_with_turns($1, $2)`, out.Forgotten, call.Turn).
		Scan(&out.Sources)
	return out, err
}
