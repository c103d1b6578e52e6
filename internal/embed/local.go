package embed

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"hexis/internal/embed/tokenizer"
)

const (
	// tokensPerRun keeps a run's working memory small, and its hold on a core short. Larger runs are no faster.
	tokensPerRun = 256
	// bytesPerToken is more than any text needs, so a query is cut before it is tokenized.
	bytesPerToken = 128
)

// local embeds with a network in this process, one run to a core. Callers who
// are waiting have their own semaphore, so they never queue behind background work.
type local struct {
	network   Network
	tokenizer *tokenizer.Tokenizer
	window    int // in tokens, with [CLS] and [SEP]
	pool      pooling

	foreground, background *semaphore.Weighted
}

func newLocal(network Network, tokenizer *tokenizer.Tokenizer, window int, pool pooling) *local {
	cores := int64(runtime.GOMAXPROCS(0))
	return &local{
		network: network, tokenizer: tokenizer, window: window, pool: pool,
		foreground: semaphore.NewWeighted(2 * cores),
		background: semaphore.NewWeighted(cores),
	}
}

// A row is the network's input for one window, and the place for its vector.
type row struct {
	ids    []int32
	vector *[]float32
}

func (l *local) embed(ctx context.Context, r request) ([]result, error) {
	opening := l.tokenizer.Append([]int32{l.tokenizer.Start}, r.prefix)
	room := l.window - len(opening) - 1
	if room < l.window/2 {
		return nil, fmt.Errorf("the prefix fills over half of the model's %d tokens: shorten it", l.window)
	}
	results := make([]result, len(r.texts))
	var rows []row
	for i, text := range r.texts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		windows := l.windows(text, room, r.truncate)
		results[i].windows = make([][]float32, len(windows))
		for j, ids := range windows {
			rows = append(rows, row{slices.Concat(opening, ids, []int32{l.tokenizer.End}), &results[i].windows[j]})
		}
	}
	lanes := l.foreground
	if r.background {
		lanes = l.background
	}
	if err := l.runAll(ctx, rows, lanes); err != nil {
		return nil, err
	}
	for i := range results {
		for _, vector := range results[i].windows {
			if err := normalize(vector); err != nil {
				results[i] = result{err: err}
			}
		}
	}
	return results, nil
}

func (l *local) windows(text string, room int, truncate bool) [][]int32 {
	if truncate {
		text = strings.TrimSpace(text)
		ids := l.tokenizer.Append(nil, text[:min(len(text), room*bytesPerToken)])
		return [][]int32{ids[:min(len(ids), room)]}
	}
	var ids []int32
	var breaks []int
	for _, paragraph := range paragraphBreak.Split(text, -1) {
		ids = l.tokenizer.Append(ids, paragraph)
		breaks = append(breaks, len(ids))
	}
	var windows [][]int32
	for _, s := range cut(len(ids), breaks, room) {
		windows = append(windows, ids[s.start:s.end])
	}
	return windows
}

// runAll batches rows of like length, so that little of a run is padding.
func (l *local) runAll(ctx context.Context, rows []row, lanes *semaphore.Weighted) error {
	slices.SortFunc(rows, func(a, b row) int { return len(b.ids) - len(a.ids) })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for len(rows) > 0 && ctx.Err() == nil {
		batch := rows[:batchSize(rows)]
		rows = rows[len(batch):]
		group.Go(func() error {
			if err := lanes.Acquire(ctx, 1); err != nil {
				return err
			}
			defer lanes.Release(1)
			return l.run(batch)
		})
	}
	if err := group.Wait(); err != nil || len(rows) == 0 {
		return err
	}
	return context.Cause(ctx)
}

// batchSize takes rows, longest first, while they fit a run and need little padding.
func batchSize(rows []row) int {
	width, count := len(rows[0].ids), 1
	for count < len(rows) && (count+1)*width <= tokensPerRun && len(rows[count].ids) >= width-width/16-1 {
		count++
	}
	return count
}

func (l *local) run(batch []row) error {
	ids := make([][]int32, len(batch))
	for i, r := range batch {
		ids[i] = r.ids
	}
	states, err := l.network.Run(ids)
	if err != nil {
		return err
	}
	for i, r := range batch {
		*r.vector = l.pool(states[i], len(states[i])/len(r.ids))
	}
	return nil
}
