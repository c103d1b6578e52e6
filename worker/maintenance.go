package worker

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Maintenance returns the handler that keeps every brain organised. Each job is one pass of
// run_subconscious_maintenance, and runs again while there is more to do.
func Maintenance() Handler {
	return Handler{Kind: "maintenance", Role: "maintenance", EverySQL: "hexis.maintenance_period()", Concurrency: 2, Run: maintain}
}

func maintain(ctx context.Context, batch *Batch) error {
	return batch.Commit(ctx, func(tx pgx.Tx, _ []Job) error {
		var more bool
		err := tx.QueryRow(ctx, `SELECT (run_subconscious_maintenance('{"vectors_first": true}') -> 'more')::boolean`).Scan(&more)
		if more {
			batch.Again()
		}
		return err
	})
}
