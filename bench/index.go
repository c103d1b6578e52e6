package main

import (
	"context"
	"fmt"

	"hexis/db"
)

// The share of the ten nearest by an exact scan that recall's search by meaning finds. A vector as near as the tenth counts, as ties are common.
const nearestFound = `
	WITH asked AS MATERIALIZED (
		SELECT space, hexis.make_filter('{large}') AS filter, hexis.query_vector($1, space, '{}', '{large}') AS vector FROM hexis.active_space() AS space
	), exact AS (
		SELECT min(similarity) AS tenth
		FROM (SELECT inner_product(embedding, (SELECT vector FROM asked)) AS similarity FROM hexis.vectors
		      WHERE memory_key > $2 ORDER BY similarity DESC LIMIT 10) AS nearest
	)
	SELECT least(10, count(*)) / 10::float
	FROM asked, exact, hexis.vector_scores((space).id, vector, hexis.search_vectors(space, vector, filter, NULL, $3, 18))
	WHERE similarity >= tenth`

// measureIndex compares the HNSW index with an exact scan.
func measureIndex(ctx context.Context, b *bench) error {
	const size = 100_000
	store, err := b.large(ctx, size)
	if err != nil {
		return err
	}
	found := scores{}
	for _, query := range b.timedQuestions() {
		share, err := db.Value[float64](ctx, store.pool, nearestFound, query, smallScope, size)
		if err != nil {
			return err
		}
		found[allQuestions] = append(found[allQuestions], share)
	}
	fmt.Printf("\nOf an exact scan's nearest ten at 100,000 memories, the index finds %s%%\n", percent(found.mean(allQuestions)))
	return nil
}
