package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"hexis/internal/home"
)

// peer is a running bench/mem0/peer.py.
type peer struct {
	process  *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

type peerRequest struct {
	Scope string    `json:"scope"`
	Text  string    `json:"text"`
	Turn  uuid.UUID `json:"turn,omitzero"` // set to store the text, and unset to search for it
}

func startPeer(ctx context.Context, loaded *corpus) (*peer, error) {
	python := os.Getenv("MEM0_PYTHON")
	if python == "" {
		return nil, errors.New("this needs a Python with mem0: run `make bench-mem0 DATA=path`")
	}
	found, err := home.Locate()
	if err != nil {
		return nil, err
	}
	status, err := loaded.EmbeddingStatus(ctx)
	if err != nil {
		return nil, err
	}
	p := &peer{process: exec.CommandContext(ctx, python, "bench/mem0/peer.py", found.HTTPURL+"/v1", status.Model, fmt.Sprint(status.Dimension))}
	p.process.Stderr = os.Stderr
	if p.requests, err = p.process.StdinPipe(); err != nil {
		return nil, err
	}
	replies, err := p.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.replies = json.NewDecoder(replies)
	return p, p.process.Start()
}

func (p *peer) ask(request peerRequest) (turns []uuid.UUID, err error) {
	if err := json.NewEncoder(p.requests).Encode(request); err != nil {
		return nil, err
	}
	err = p.replies.Decode(&turns)
	return turns, err
}

// measureMem0 gives both systems the same turns, and then asks each question once of each, so that every query is new.
func measureMem0(ctx context.Context, b *bench) (err error) {
	loaded, err := b.corpus(ctx)
	if err != nil {
		return err
	}
	mem0, err := startPeer(ctx, loaded)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mem0.requests.Close(), mem0.process.Wait()) }()

	rows, _ := loaded.pool.Query(ctx, `SELECT scope, speaker || ': ' || content, id FROM memories`)
	var turn peerRequest
	if _, err := pgx.ForEachRow(rows, []any{&turn.Scope, &turn.Text, &turn.Turn}, func() error {
		_, err := mem0.ask(turn)
		return err
	}); err != nil {
		return err
	}

	times, found := make([]timings, 2), []scores{{}, {}}
	searches := []search{
		func(_ context.Context, scope, query string) ([]uuid.UUID, error) {
			return mem0.ask(peerRequest{Scope: scope, Text: query})
		},
		recallWith(loaded.Client, plain),
	}
	for _, c := range b.data {
		for _, q := range c.questions {
			if _, err := loaded.pool.Exec(ctx, `DELETE FROM hexis.embedding_cache`); err != nil {
				return err
			}
			for i, find := range searches {
				began := time.Now()
				ids, err := find(ctx, c.scope, q.text)
				if err != nil {
					return err
				}
				times[i] = append(times[i], time.Since(began))
				loaded.score(found[i], q, ids)
			}
		}
	}
	printLatencies("End to end, with a new query", []trial{{name: "mem0"}, {name: "Hexis"}}, times)
	fmt.Printf("\nrecall@10: mem0 %s, Hexis %s\n", percent(found[0].mean(allQuestions)), percent(found[1].mean(allQuestions)))
	return nil
}
