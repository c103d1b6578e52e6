package main

import (
	"context"
	"errors"
	"net/http"

	"hexis/db"
	"hexis/internal/api/apiclient"
	"hexis/internal/home"
)

// measureHTTP times recall as an application sees it. Each question is asked twice, and only the first must be embedded.
func measureHTTP(ctx context.Context, b *bench) error {
	store, storeErr := b.large(ctx, 100_000)
	found, err := home.Locate()
	if err := errors.Join(storeErr, err); err != nil {
		return err
	}
	if _, err := store.pool.Exec(ctx, `DELETE FROM hexis.embedding_cache`); err != nil {
		return err
	}
	queries := b.timedQuestions()
	ask := store.httpRecall(found.HTTPURL, requestsIn("large", queries))
	const warmUp = 20
	trials := []trial{{"a new query", ask}, {"the same query again", ask}}
	results, err := race(ctx, warmUp, len(queries)-warmUp, trials...)
	if err == nil {
		printLatencies("Latency over HTTP at 100,000 memories", trials, results)
	}
	return err
}

type recallRequest struct {
	Query string `json:"query"`
	Scope string `json:"session_id"`
	Deep  bool   `json:"deep,omitempty"`
}

func requestsIn(scope string, queries []string) []recallRequest {
	requests := make([]recallRequest, len(queries))
	for i, query := range queries {
		requests[i] = recallRequest{Query: query, Scope: scope}
	}
	return requests
}

// httpRecall makes each round's request, and fails on a degraded answer.
func (b *brain) httpRecall(url string, requests []recallRequest) func(ctx context.Context, round int) error {
	hexisd := apiclient.New(url, b.name)
	return func(ctx context.Context, round int) error {
		var answer struct{ Warnings []db.Warning }
		err := hexisd.Call(ctx, http.MethodPost, "/api/v1/tools/recall", requests[round], &answer)
		if len(answer.Warnings) > 0 {
			return errors.New(answer.Warnings[0].Message)
		}
		return err
	}
}
