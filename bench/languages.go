package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"hexis/internal/retry"
	"hexis/memory"
)

// unanswerableBelow is the score under which a store is said to know nothing of a matter.
const unanswerableBelow = 0.25

// speaker is what one person has said in one language, and what they ask.
type speaker struct {
	Memories  []string `json:"memories"`
	Questions []struct {
		Text   string `json:"q"`
		Answer int    `json:"answer"` // an index into Memories
	} `json:"questions"`
	Unanswerable []string `json:"unanswerable"`
	Yesterday    string   `json:"yesterday"` // "What did I do yesterday?"
}

// languageSuites take a file of speakers, by language, in place of a file of conversations.
var languageSuites = map[string]suite{"languages": measureLanguages}

func readSpeakers(path string) (speakers map[string]speaker, err error) {
	saved, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(saved, &speakers)
	}
	if err != nil {
		return nil, fmt.Errorf("read speakers by language, as in bench/languages.json: %w", err)
	}
	for language, s := range speakers {
		for _, q := range s.Questions {
			if q.Answer < 0 || q.Answer >= len(s.Memories) {
				return nil, fmt.Errorf("%s: the answer to %q is not one of the memories", language, q.Text)
			}
		}
	}
	return speakers, nil
}

type tally struct{ right, asked int }

func (t *tally) count(isRight bool) {
	t.asked++
	if isRight {
		t.right++
	}
}

func (t tally) String() string {
	if t.asked == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%d)", percent(float64(t.right)/float64(t.asked)), t.asked)
}

// languageFigures counts right memories that come first, answerable questions that score at least unanswerableBelow,
// unanswerable ones that do not, and questions about yesterday that get yesterday's memory.
type languageFigures struct{ first, answered, declined, dated tally }

func (f *languageFigures) row(name string) []string {
	return []string{name, f.first.String(), f.answered.String(), f.declined.String(), f.dated.String()}
}

// measureLanguages puts each language in a scope of one brain, whose only setting is the multilingual model.
func measureLanguages(ctx context.Context, b *bench) error {
	made, err := b.newBrain(ctx, "languages")
	if err != nil {
		return err
	}
	if err := made.useModel(ctx, memory.MultilingualModel); err != nil {
		return err
	}
	languages := slices.Sorted(maps.Keys(b.speakers))
	var items []memory.Item
	for _, language := range languages {
		for i, text := range b.speakers[language].Memories {
			// A memory a day, the first of them yesterday.
			items = append(items, memory.Item{Content: text, Scope: language, ExternalID: fmt.Sprint(i), OccurredAt: time.Now().AddDate(0, 0, -1-i)})
		}
	}
	if _, err := made.RememberAll(ctx, items); err != nil {
		return err
	}
	if err := made.awaitVectors(ctx); err != nil {
		return err
	}
	if err := made.awaitMaintenance(ctx); err != nil {
		return err
	}

	var all languageFigures
	var rows [][]string
	for _, language := range languages {
		var own languageFigures
		if err := made.askSpeaker(ctx, language, b.speakers[language], &own, &all); err != nil {
			return err
		}
		rows = append(rows, own.row(language))
	}
	printTable("Recall in one brain with "+memory.MultilingualModel+", in percent (of how many questions)",
		[]string{"Language", "Right memory first", "Answerable, 0.25 or more", "Unanswerable, under 0.25", "Yesterday's first"}, append(rows, all.row("all")))
	return nil
}

func (b *brain) askSpeaker(ctx context.Context, scope string, s speaker, figures ...*languageFigures) error {
	ask := func(text string, judge func(f *languageFigures, first memory.Hit)) error {
		result, err := b.Recall(ctx, memory.Query{Text: text, Scopes: []string{scope}})
		if err != nil {
			return err
		}
		first := append(result.Hits, memory.Hit{})[0]
		for _, f := range figures {
			judge(f, first)
		}
		return nil
	}
	for _, q := range s.Questions {
		if err := ask(q.Text, func(f *languageFigures, first memory.Hit) {
			f.first.count(first.Content == s.Memories[q.Answer])
			f.answered.count(first.Score >= unanswerableBelow)
		}); err != nil {
			return err
		}
	}
	for _, text := range s.Unanswerable {
		if err := ask(text, func(f *languageFigures, first memory.Hit) { f.declined.count(first.Score < unanswerableBelow) }); err != nil {
			return err
		}
	}
	if s.Yesterday == "" || len(s.Memories) == 0 {
		return nil
	}
	return ask(s.Yesterday, func(f *languageFigures, first memory.Hit) { f.dated.count(first.Content == s.Memories[0]) })
}

// useModel moves the brain to a local model, and waits until that is in use.
func (b *brain) useModel(ctx context.Context, model string) error {
	if err := b.SetConfig(ctx, "embedding.model", fmt.Appendf(nil, "%q", model)); err != nil {
		return err
	}
	const downloadPatience = 10 * time.Minute
	for began := time.Now(); time.Since(began) < downloadPatience && retry.Sleep(ctx, 250*time.Millisecond); {
		if status, err := b.EmbeddingStatus(ctx); err != nil || status.NextModel == "" {
			return err
		}
	}
	return fmt.Errorf("%s is still not in use: see `hexis doctor`", model)
}
