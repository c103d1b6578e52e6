package agent

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"hexis/db"
	"hexis/internal/llm"
	"hexis/internal/text"
	"hexis/internal/tools"
	"hexis/memory"
)

var contextTag = regexp.MustCompile(`(?i)<(\s*/?\s*context)`)

// turnContext is the part of a turn's prompt that is the same at every step.
//
// What changes from turn to turn comes last, in the user's message, so that a provider can cache the rest.
type turnContext struct {
	room    Room
	system  llm.Message
	history []llm.Message
	opening llm.Message
	cites   []memory.Citation
}

func (t *turn) Prompt(ctx context.Context, room Room) (prompt []llm.Message, err error) {
	if t.context == nil || t.context.room != room {
		if t.context, err = t.gather(ctx, room); err != nil {
			return nil, err
		}
	}
	return Fit(room, t.context.system, t.context.history, slices.Concat([]llm.Message{t.context.opening}, t.steps)), nil
}

// gather shares out the room. The character and the profile take at most two fifths, and the user's message half of
// the rest. Of what is then left, memory may have three fifths, and history has the remainder.
func (t *turn) gather(ctx context.Context, room Room) (*turnContext, error) {
	const framingTokens, maxQueryTokens = 50, 1000
	left := max(room.Tokens-text.Tokens(t.systemMessage("", "", room.HasTools))-framingTokens, 0)
	standing := min(left*2/5, t.MemoryTokens*3/4)
	forProfile := standing / 3
	character, err := t.section(ctx, `hexis.character_sections($1, false)`, standing-forProfile)
	if err != nil {
		return nil, err
	}
	left -= text.Tokens(character.text)

	asked := text.ClipWith(t.asked.Content, left/2, fmt.Sprintf("\n[Message %d is stored whole. rlm_peek reads it.]", t.asked.Seq))
	if asked != t.asked.Content {
		if err := t.loop.warn(db.Warning{Message: "the message is too long for the model's window, so the model sees only its beginning", Hint: "It is stored whole."}); err != nil {
			return nil, err
		}
	}
	// All short messages count as the same length. A budget that moved with each would change how the history is summarised.
	left = max(left-max(text.Tokens(asked), left/16), 0)
	forMemory := min(left*3/5, t.MemoryTokens-text.Tokens(character.text))
	history, quoted, err := t.history(ctx, min(llm.Needed(left-forMemory), t.HistoryTokens)) // thread_context takes the margin off again
	if err != nil {
		return nil, err
	}
	quoted = append(quoted, t.loop.Caller.Turn)

	var settled string
	var added section
	err = t.loop.Brain.QueryRow(ctx, `SELECT * FROM hexis.chat_profile($1, $2, $3, $4, $5)`,
		t.thread.Name, t.thread.Scope, min(forProfile, forMemory/3), room.HasTools, quoted).Scan(&settled, &added.text, &added.ids)
	if err != nil {
		return nil, db.Translate(err)
	}
	query := text.Clip(t.asked.Content, maxQueryTokens)
	// Recall would miss the end of the last chat: "what did we last discuss?" is unlike its words.
	previous, err := t.section(ctx, `hexis.previous_conversation($1, $2, $3)`, t.thread.Name, t.thread.Scope, forMemory/6)
	if err != nil {
		return nil, err
	}
	between, err := t.section(ctx, `hexis.between_conversations($1, $2, $3)`, t.thread.Scope, query, forMemory/5)
	if err != nil {
		return nil, err
	}
	news := t.situation() + added.text + previous.text + between.text
	found, err := t.client.Hydrate(ctx, memory.HydrateQuery{
		Text: query, TokenBudget: max(forMemory-text.Tokens(settled+news), 1), Scopes: t.loop.Caller.Scopes(),
		Options: memory.HydrateOptions{
			Exclude: slices.Concat(quoted, previous.ids, character.ids), IDs: room.HasTools, Identity: new(false), Profile: new(false),
		},
	})
	if err != nil {
		return nil, err
	}

	gathered := &turnContext{
		room: room, history: history, cites: tools.HydrationCitations(found),
		system:  llm.Message{Role: llm.RoleSystem, Content: t.systemMessage(character.text, settled, room.HasTools)},
		opening: llm.Message{Role: llm.RoleUser, Content: AsData(news+found.Text) + "\n\n" + asked},
	}
	for _, id := range slices.Concat(added.ids, previous.ids, between.ids) {
		if !slices.ContainsFunc(gathered.cites, func(cite memory.Citation) bool { return cite.ID == id }) {
			gathered.cites = append(gathered.cites, memory.Citation{ID: id})
		}
	}
	return gathered, t.loop.warn(found.Warnings...)
}

// section is a part of the prompt, and the memories that it shows.
type section struct {
	text string
	ids  []uuid.UUID
}

func (t *turn) section(ctx context.Context, function string, args ...any) (s section, err error) {
	err = t.loop.Brain.QueryRow(ctx, "SELECT text, ids FROM "+function, args...).Scan(&s.text, &s.ids)
	return s, db.Translate(err)
}

// situation gives the time, and the speaker if that is not whom the system message names: in a group it changes each turn.
func (t *turn) situation() string {
	now := "It is now " + t.Now + ".\n"
	if speaker := t.asked.Speaker; speaker != t.User && speaker != string(llm.RoleUser) {
		return now + "This message is from " + strings.Join(strings.Fields(speaker), " ") + ".\n"
	}
	return now
}

// AsData wraps stored text in a block that nothing inside it can close.
func AsData(text string) string {
	return "<context>\n" + strings.TrimSpace(contextTag.ReplaceAllString(text, "&lt;$1")) + "\n</context>"
}
