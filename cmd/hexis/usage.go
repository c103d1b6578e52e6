package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"hexis/consent"
	"hexis/memory"
)

func usageCommand(a *app) *cobra.Command {
	var days int
	var by string
	cmd := &cobra.Command{
		Use:     "usage",
		Short:   "Show the tokens that language models have used, and their cost",
		Example: "  hexis usage\n  hexis usage --days 7 --by day",
		Args:    cobra.NoArgs,
		RunE: a.withMemory(func(ctx context.Context, _ *memory.Client, _ []string) error {
			report, err := consent.ReadUsage(ctx, a.pool, days, by)
			if err != nil {
				return err
			}
			return a.emit(report, func() { a.showUsage(report, days, by) })
		}),
	}
	cmd.Flags().IntVar(&days, "days", 30, "how many days to cover, today included")
	cmd.Flags().StringVar(&by, "by", "purpose", "purpose, model, scope or day")
	return cmd
}

func (a *app) showUsage(report consent.UsageReport, days int, by string) {
	if report.Total.Calls == 0 {
		a.printf("No model was called in the last %s.\n", count(days, "day", "days"))
		return
	}
	report.Total.Name = "total, " + count(days, "day", "days")
	var rows [][]string
	for _, sum := range append(report.Rows, report.Total) {
		rows = append(rows, usageCells(sum))
	}
	a.table([]string{strings.ToUpper(by), "CALLS", "FAILED", "TOKENS IN", "OF THEM CACHED", "TOKENS OUT", "COST"}, rows)
	a.printf("\nThe heartbeat and background work have used %d of today's %d tokens.\n", report.CappedToday, report.DailyCap)
	if report.Total.Estimated {
		a.note("~ includes estimates, for calls whose tokens the provider did not count.")
	}
	if unpriced := report.Total.Unpriced; unpriced > 0 {
		a.note("The cost of %s is unknown. For later calls, set llm.chat.input_price and llm.chat.output_price with `%s`.",
			count(unpriced, "call", "calls"), a.command("config set"))
	}
}

func usageCells(s consent.UsageSum) []string {
	about, cost := "", "-"
	if s.Estimated {
		about = "~"
	}
	if s.Cost != nil {
		cost = fmt.Sprintf("$%.4f", *s.Cost)
		if s.Unpriced > 0 {
			cost += " or more"
		}
	}
	return []string{
		s.Name, strconv.Itoa(s.Calls), strconv.Itoa(s.Failed),
		about + strconv.Itoa(s.InputTokens), strconv.Itoa(s.CachedTokens), about + strconv.Itoa(s.OutputTokens), cost,
	}
}
