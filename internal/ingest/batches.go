package ingest

import (
	"cmp"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// batchSize is how many chunks a transaction stores.
	batchSize = 100
	// A new document of largeDocument chunks or more is stored over two connections, as most of the work is Postgres's.
	largeDocument = 1000
)

// storedBatch is the outcome of one call of add_chunks.
type storedBatch struct {
	size, added int
	err         error
}

// lanes is how many batches may be on their way while the file is read on. One connection, or a transaction, allows none.
func (w *writer) lanes() int {
	document := w.documents[w.index]
	if _, isPool := w.db.(*pgxpool.Pool); !isPool {
		return 0
	} else if *w.pass == 1 && document.chunks >= largeDocument && document.lastAt.IsZero() {
		return 2
	}
	return 1
}

// flush sends the batch.
func (w *writer) flush() error {
	if len(w.batch) == 0 {
		return nil
	}
	lanes := w.lanes()
	if err := w.await(lanes - 1); err != nil {
		return err
	}
	document := w.documents[w.index]
	if w.brainErr = w.addOtherChecksums(w.ctx, document.Name, document.Format, w.batch); w.brainErr != nil {
		return w.brainErr
	}
	name, pass, batch, outcome := document.Name, *w.pass, w.batch, make(chan storedBatch, 1)
	w.batch, w.sent = nil, append(w.sent, outcome)
	go func() {
		stored := storedBatch{size: len(batch)}
		stored.err = w.db.QueryRow(w.ctx, `SELECT add_chunks($1, $2, $3, $4)`, name, pass, batch, w.options.Scope).Scan(&stored.added)
		outcome <- stored
	}()
	return w.await(lanes)
}

// await waits until no more than so many batches are on their way.
func (w *writer) await(most int) error {
	for len(w.sent) > max(most, 0) {
		stored := <-w.sent[0]
		w.sent = w.sent[1:]
		if w.brainErr = cmp.Or(w.brainErr, stored.err); w.brainErr != nil {
			continue
		}
		w.result.Added += stored.added
		w.result.Kept += stored.size - stored.added
		if w.done += stored.size; w.options.Progress != nil {
			w.options.Progress(w.result.Path, w.done, w.total)
		}
	}
	return w.brainErr
}
