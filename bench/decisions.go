package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"hexis/db"
)

// measureDecisions remembers the body of a commit, which says why it was made, beside the repository's chunks, and
// recalls with its subject. Each is alone in its transaction, so only chunks can come before it.
func measureDecisions(ctx context.Context, in *brain, history []commit) error {
	const most, shortest, limit = 50, 60, 200
	history = slices.DeleteFunc(slices.Clone(history), func(c commit) bool { return len(c.body) < shortest })
	if history = history[:min(len(history), most)]; len(history) == 0 {
		return nil
	}
	var rows [][]string
	for _, setting := range []struct{ name, sql string }{
		{"as any other memory", `SELECT set_config('recall.weight_document', '0'::jsonb)`}, {"by default", `SELECT`},
	} {
		var ranks []int
		for _, c := range history {
			err := in.rolledBack(ctx, func(tx pgx.Tx) error {
				if _, err := tx.Exec(ctx, setting.sql); err != nil {
					return err
				}
				if _, err := tx.Exec(ctx, `SELECT remember($1, p_scope => $2)`, c.body, codeScope); err != nil {
					return err
				}
				isChunk, err := db.Values[bool](ctx, tx, `SELECT metadata ? 'part' FROM recall($1, $2, ARRAY[$3])`, c.subject, limit, codeScope)
				if place := slices.Index(isChunk, false); place >= 0 {
					ranks = append(ranks, place+1)
				} else {
					ranks = append(ranks, limit+1)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		slices.Sort(ranks)
		within := func(rank int) string {
			count, _ := slices.BinarySearch(ranks, rank+1)
			return percent(float64(count) / float64(len(ranks)))
		}
		rows = append(rows, []string{setting.name, strconv.Itoa(ranks[len(ranks)/2]), within(1), within(10)})
	}
	printTable(fmt.Sprintf("The bodies of %d commits, remembered beside the code and recalled by their subjects", len(history)),
		[]string{"ranked", "median rank", "first, %", "in the first ten, %"}, rows)
	return nil
}
