package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"hexis/db"
	"hexis/memory"
)

// previewLength keeps one long memory from scrolling the others off a terminal.
const previewLength = 600

func recallCommand(a *app) *cobra.Command {
	var (
		query        memory.Query
		types        []string
		asOf, filter string
		since, until *string
		explain      bool
	)
	cmd := &cobra.Command{
		Use:   "recall [QUERY]",
		Short: "Find memories by meaning and by keyword",
		Long:  "Find the memories that best answer a query. Scores run from 0 to 1, and the best of a poor lot scores low.",
		Example: `  hexis recall "what does she drink?"
  hexis recall --as-of 2024-06-01 --explain "where does she work?"`,
		RunE: a.withMemory(func(ctx context.Context, client *memory.Client, args []string) (err error) {
			if query.Limit < 1 {
				return db.Invalid("Give a number from 1 to 1000.", "--limit is %d", query.Limit)
			}
			if query.Text, err = a.textArgument(ctx, args); err != nil {
				return err
			}
			if query.Filter, err = parseJSON("filter", filter); err != nil {
				return err
			}
			if query.AsOf, err = client.ParseAsOf(ctx, asOf, query.Scopes...); err != nil {
				return err
			}
			if query.Options.Since, query.Options.Until, err = client.ParsePeriod(ctx, *since, *until, query.Scopes...); err != nil {
				return err
			}
			for _, name := range types {
				query.Types = append(query.Types, memory.Type(name))
			}
			result, err := client.Recall(ctx, query)
			if err != nil {
				return err
			}
			a.warn(result.Warnings)
			later, err := successors(ctx, client, result.Hits)
			if err != nil {
				return err
			}
			return a.emit(result, func() {
				if len(result.Hits) == 0 {
					a.note("Nothing found in %s. `%s` lists the scopes that hold memories.", strings.Join(query.Scopes, ", "), a.command("scopes"))
				}
				for _, hit := range result.Hits {
					a.printHit(hit, later, explain)
				}
				a.offerToSettle(result.Hits, later)
			})
		}),
	}
	flags := cmd.Flags()
	flags.IntVarP(&query.Limit, "limit", "n", 10, "how many memories, at most")
	flags.StringArrayVarP(&query.Scopes, "scope", "s", []string{memory.DefaultScope}, "where to look; repeat it for several")
	flags.StringSliceVarP(&types, "type", "t", nil, "only these types of memory")
	flags.StringVar(&filter, "filter", "", "a JSON object that the metadata must contain")
	flags.StringVar(&asOf, "as-of", "", "what was true at this time, such as 2025-03-31; a date means its end")
	since, until = periodFlags(cmd)
	flags.Float64Var(&query.Options.MinScore, "min-score", 0, "leave out memories that score less")
	flags.BoolVar(&query.Options.Deep, "deep", false, "reorder the best with a cross-encoder: slower, and a little better")
	flags.BoolVar(&explain, "explain", false, "show each signal's share of the score, and the factors that changed it")
	return cmd
}

// successors fetches the memories that may replace the hits, but for any that has been erased since.
func successors(ctx context.Context, client *memory.Client, hits []memory.Hit) (map[uuid.UUID]memory.Memory, error) {
	found := map[uuid.UUID]memory.Memory{}
	for _, hit := range hits {
		for _, id := range hit.Why.ReplacedBy {
			if later, err := client.Get(ctx, id); err == nil {
				found[id] = later
			} else if !errors.Is(err, db.ErrNotFound) {
				return nil, err
			}
		}
	}
	return found, nil
}

// offerToSettle gives the commands that confirm or dismiss the first mark.
func (a *app) offerToSettle(hits []memory.Hit, later map[uuid.UUID]memory.Memory) {
	for _, hit := range hits {
		for _, id := range slices.Backward(hit.Why.ReplacedBy) {
			if _, ok := later[id]; ok {
				old := memory.Memory{ID: hit.ID, Scope: hit.Why.Scope}
				a.note("\nIf %s is outdated: %s %s\nIf it is still true: %s", shortIDs(old.ID), a.commandOn("supersede", old), shortIDs(id), a.commandOn("unsupersede", old))
				return
			}
		}
	}
}

func preview(content string) string {
	if content = strings.TrimRight(content, "\r\n"); isTerminal(os.Stdout) {
		return shorten(content, previewLength)
	}
	return content
}

// printHit quotes what may replace the hit from later, and gives only the id of what is not there.
func (a *app) printHit(hit memory.Hit, later map[uuid.UUID]memory.Memory, explain bool) {
	const indent = "      "
	content := spoken(hit.Speaker, preview(hit.Content))
	a.printf("%s  %s\n", a.bold(fmt.Sprintf("%.2f", hit.Score)), strings.ReplaceAll(printable(content), "\n", "\n"+indent))
	for _, id := range hit.Why.ReplacedBy {
		mark := "may be outdated by " + shortIDs(id)
		if newer, ok := later[id]; ok {
			mark += ": " + quoted(newer)
		}
		a.printf("%s%s\n", indent, mark)
	}
	if cite := hit.Cite(); cite != "" {
		a.printf("%s%s\n", indent, a.dim("from "+oneLine(cite)))
	}
	a.printf("%s%s\n", indent, a.dim(fmt.Sprintf("%s, %s, %s", hit.Type, showTime(hit.OccurredAt, a.zone), hit.ID)))
	if explain {
		a.printf("%s%s\n", indent, a.dim(oneLine(explainScore(hit.Why))))
	}
}

func explainScore(why memory.Why) string {
	signals := slices.SortedFunc(maps.Keys(why.Shares), func(a, b string) int {
		return cmp.Or(cmp.Compare(why.Shares[b], why.Shares[a]), cmp.Compare(a, b))
	})
	parts := make([]string, len(signals))
	for i, signal := range signals {
		parts[i] = fmt.Sprintf("%s %.0f%%", signal, 100*why.Shares[signal])
		if signal == "keyword" && len(why.Terms) > 0 {
			parts[i] += " (" + strings.Join(why.Terms, " ") + ")"
		} else if signal == "vector" && why.Similarity != nil {
			parts[i] += fmt.Sprintf(" (similarity %.2f)", *why.Similarity)
		}
	}
	text := "why: " + strings.Join(parts, ", ")
	if why.Strength > 0 { // a memory that hydrate added only because it replaces another has no factors
		text += fmt.Sprintf("; strength ×%.2f", why.Strength)
	}
	factors := []string{text}
	for _, factor := range []struct {
		value        float64
		lower, raise string
	}{
		{why.Speaker, "another speaker", ""},
		{why.Length, "a very short or long turn", ""},
		{why.Novelty, "few new words", "new words"},
		{why.Asking, "a question", ""},
		{why.FirstPerson, "not about its speaker", "about its speaker"},
		{why.Detail, "no time or name", "has a time or name"},
		{why.Document, "from a file", ""},
		{why.Deep, "the cross-encoder prefers another", ""},
		{why.Statement, "a wish, a plan or someone else's fact", ""},
		{why.Replacement, "may be outdated", "may replace a match"},
	} {
		if factor.value >= 1.005 {
			factors = append(factors, fmt.Sprintf("%s ×%.2f", factor.raise, factor.value))
		} else if factor.value > 0 && factor.value < 0.995 {
			factors = append(factors, fmt.Sprintf("%s ×%.2f", factor.lower, factor.value))
		}
	}
	return strings.Join(factors, "; ")
}
