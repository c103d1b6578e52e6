package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"hexis/db"
	"hexis/internal/home"
	"hexis/memory"
)

// embeddingPatience is how long a load waits with no new vector before it gives up.
const embeddingPatience = 2 * time.Minute

// brain is a scratch brain on the running stack.
type brain struct {
	*memory.Client

	pool   *pgxpool.Pool
	name   string
	server string
	reused bool // it was kept by an earlier run, and is loaded already
}

// newBrain makes a brain that is dropped when the run ends, unless -keep is set.
func (b *bench) newBrain(ctx context.Context, purpose string) (*brain, error) {
	found, err := home.Locate()
	if err != nil {
		return nil, err
	}
	made := &brain{name: fmt.Sprintf("bench_%d_%s", os.Getpid(), purpose), server: found.DatabaseURL}
	if b.keep != "" {
		made.name = b.keep + "_" + purpose
	}
	err = db.CreateBrain(ctx, made.server, made.name)
	if made.reused = errors.Is(err, db.ErrExists) && b.keep != ""; err != nil && !made.reused {
		return nil, err
	}
	url, err := db.BrainURL(made.server, made.name)
	if err != nil {
		return nil, err
	}
	if made.pool, err = db.Connect(ctx, url); err != nil {
		return nil, err
	}
	made.Client = memory.New(made.pool).With(memory.Services{DaemonURL: found.HTTPURL})
	b.brains[purpose] = made
	// A busy machine must not turn a measurement of vectors into one of keywords.
	return made, made.SetConfig(ctx, "recall.embedder_timeout_ms", []byte("60000"))
}

func (b *bench) dropBrains(ctx context.Context) (err error) {
	for _, made := range b.brains {
		made.pool.Close()
		if b.keep == "" {
			err = errors.Join(err, db.DropBrain(ctx, made.server, made.name))
		}
	}
	return err
}

// rolledBack runs work in a transaction that leaves no trace.
func (b *brain) rolledBack(ctx context.Context, work func(tx pgx.Tx) error) error {
	tx, err := b.pool.Begin(ctx)
	if err != nil {
		return err
	}
	return errors.Join(work(tx), tx.Rollback(ctx))
}

func (b *brain) awaitVectors(ctx context.Context) error {
	lastPending, lastChange, lastReport := -1, time.Now(), time.Now()
	for {
		status, err := b.EmbeddingStatus(ctx)
		switch {
		case err != nil:
			return err
		case status.Failed > 0:
			return fmt.Errorf("%d memories could not be embedded: see `hexis --brain %s jobs`", status.Failed, b.name)
		case status.Pending == 0:
			return nil
		case status.Pending != lastPending:
			lastPending, lastChange = status.Pending, time.Now()
		case time.Since(lastChange) > embeddingPatience:
			return errors.New("the embedder is making no progress: see `hexis doctor`")
		}
		if time.Since(lastReport) > 10*time.Second {
			progress("%d memories still to embed", status.Pending)
			lastReport = time.Now()
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// awaitCrossEncoder waits for the model of deep recall, which is fetched on first use.
func (b *brain) awaitCrossEncoder(ctx context.Context) error {
	if err := b.SetConfig(ctx, "recall.deep_timeout_ms", []byte("60000")); err != nil {
		return err
	}
	for began := time.Now(); time.Since(began) < embeddingPatience; time.Sleep(time.Second) {
		if ready, err := db.Value[bool](ctx, b.pool, `SELECT hexis.cross_scores('ready', '{ready}') IS NOT NULL`); ready || err != nil {
			return err
		}
	}
	return errors.New("the cross-encoder gives no scores: `hexis recall --deep` says why")
}

// awaitMaintenance waits until hexisd has organised and read every memory.
func (b *brain) awaitMaintenance(ctx context.Context) error {
	for left, lastChange := -1, time.Now(); left != 0; time.Sleep(100 * time.Millisecond) {
		queued, err := db.Value[int](ctx, b.pool, `SELECT count(*) FROM hexis.changes`)
		switch {
		case err != nil:
			return err
		case queued != left:
			left, lastChange = queued, time.Now()
		case time.Since(lastChange) > embeddingPatience:
			return errors.New("maintenance is making no progress: see `hexis doctor`")
		}
	}
	return nil
}

// corpus is the data set in a brain: a memory for each turn, a scope and a thread for each conversation.
type corpus struct {
	*brain

	turnOf map[uuid.UUID]string
}

func (c conversation) items() []memory.Item {
	items := make([]memory.Item, len(c.turns))
	for i, t := range c.turns {
		items[i] = memory.Item{
			Content: t.text, Type: memory.Episodic, Scope: c.scope, Speaker: t.speaker, Thread: c.scope,
			OccurredAt: t.at, ExternalID: t.id,
		}
	}
	return items
}

// corpus loads the data set on first use, and waits for its vectors.
func (b *bench) corpus(ctx context.Context) (*corpus, error) {
	if b.loaded != nil {
		return b.loaded, nil
	}
	made, err := b.newBrain(ctx, "corpus")
	if err != nil {
		return nil, err
	}
	loaded := &corpus{made, map[uuid.UUID]string{}}
	for _, c := range b.data {
		ids, err := made.RememberAll(ctx, c.items())
		if err != nil {
			return nil, err
		}
		for i, id := range ids {
			loaded.turnOf[id] = c.turns[i].id
		}
	}
	progress("Stored %d turns of %d conversations", len(loaded.turnOf), len(b.data))
	b.loaded = loaded
	if err := made.awaitVectors(ctx); err != nil {
		return nil, err
	}
	return loaded, made.awaitMaintenance(ctx)
}
