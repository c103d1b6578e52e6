package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"hexis/db"
	"hexis/internal/api"
	"hexis/internal/api/apiclient"
	"hexis/internal/home"
	"hexis/memory"
)

const (
	greedyScope = "greedy"
	greedyBatch = 200
)

// measureCrowd times one scope's recall over HTTP, first alone and then while another scope takes all that it can.
func measureCrowd(ctx context.Context, b *bench) error {
	store, storeErr := b.corpus(ctx)
	found, err := home.Locate()
	if err := errors.Join(storeErr, err); err != nil {
		return err
	}
	queries := thin(b.timedQuestions(), 100)
	recall := store.httpRecall(found.HTTPURL, requestsIn(b.data[0].scope, queries))
	const warmUp = 10
	timeRecall := func(ctx context.Context, rounds int) ([]timings, error) {
		if _, err := store.pool.Exec(ctx, `DELETE FROM hexis.embedding_cache`); err != nil {
			return nil, err
		}
		return race(ctx, 0, rounds, trial{"recall", recall})
	}
	_, warmErr := timeRecall(ctx, min(warmUp, len(queries)))
	idle, err := timeRecall(ctx, len(queries))
	if err := errors.Join(warmErr, err); err != nil {
		return err
	}

	var crowded []timings
	other := greedy{brain: store.brain, url: found.HTTPURL}
	err = other.during(ctx, newGenerator(b.data), func(ctx context.Context) (err error) {
		crowded, err = timeRecall(ctx, len(queries))
		return err
	})
	status, statusErr := store.EmbeddingStatus(ctx)
	_, eraseErr := store.EraseScope(context.WithoutCancel(ctx), greedyScope)
	if err := errors.Join(err, statusErr, eraseErr); err != nil {
		return err
	}
	printLatencies(fmt.Sprintf("%d new queries over HTTP", len(queries)),
		[]trial{{name: "idle"}, {name: "beside a greedy scope"}}, append(idle, crowded...))
	fmt.Printf("\nThe slowest took %.0f ms. The greedy scope stored %d memories, of which %d still had no vector, and %d of its appends were refused.\n",
		crowded[0].percentile(100), other.stored, status.Pending, other.refused.Load())
	return nil
}

// greedy is a scope that loads in bulk, keeps a thread locked while it fills a route with appends to it, and fills
// another route with clients that never read.
type greedy struct {
	*brain

	url     string
	stored  int
	refused atomic.Int64
}

// during runs work from the moment that all of that begins.
func (g *greedy) during(ctx context.Context, turns *generator, work func(context.Context) error) error {
	if _, err := g.pool.Exec(ctx, `
		SELECT remember('A page', p_scope => $1, p_metadata => jsonb_build_object('page', repeat(md5(n::text), 30000)))
		FROM generate_series(1, 5) AS n`, greedyScope); err != nil {
		return err
	}
	return g.rolledBack(ctx, func(open pgx.Tx) error {
		if _, err := open.Exec(ctx, `SELECT append_message('locked', 'user', 'hello', $1)`, greedyScope); err != nil {
			return err
		}
		crowd, ctx := errgroup.WithContext(ctx)
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		repeat := func(step func() error) {
			crowd.Go(func() (err error) {
				for err == nil && ctx.Err() == nil {
					err = step()
				}
				if ctx.Err() != nil {
					return nil //nolint:nilerr // it was stopped
				}
				return err
			})
		}
		repeat(func() error { return g.load(context.WithoutCancel(ctx), turns) }) // or a batch might commit after the erasure
		for range api.MaxConcurrent {
			repeat(func() error { return g.appendBehindLock(ctx) })
			repeat(func() error { return g.askAndNeverRead(ctx) })
		}
		err := work(ctx)
		stop()
		return cmp.Or(crowd.Wait(), err)
	})
}

func (g *greedy) load(ctx context.Context, turns *generator) error {
	items := make([]memory.Item, greedyBatch)
	for i := range items {
		items[i] = turns.next(greedyScope)
	}
	ids, err := g.RememberAll(ctx, items)
	g.stored += len(ids)
	return err
}

func (g *greedy) appendBehindLock(ctx context.Context) error {
	body := json.RawMessage(`{"scope": "` + greedyScope + `", "messages": [{"role": "user", "content": "again"}]}`)
	err := apiclient.New(g.url, g.name).Call(ctx, http.MethodPost, "/api/v1/threads/locked/messages", body, nil)
	if errors.Is(err, db.ErrBusy) {
		g.refused.Add(1)
		time.Sleep(time.Second) // as Retry-After asks
		return nil
	}
	return cmp.Or(err, errors.New("an append went past the lock"))
}

func (g *greedy) askAndNeverRead(ctx context.Context) error {
	server, err := url.Parse(g.url)
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", server.Host)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "GET /api/v1/memories?scope=%s&type=semantic HTTP/1.1\r\nHost: %s\r\n%s: %s\r\n\r\n",
		greedyScope, server.Host, api.BrainHeader, g.name); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
