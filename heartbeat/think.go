package heartbeat

import (
	"context"
	"log/slog"
	"time"

	"hexis/db"
	"hexis/internal/agent"
	"hexis/internal/llm"
	"hexis/internal/retry"
)

const endPoll = time.Second

// think calls the model, and hangs up if the beat is ended meanwhile, as a pause does. A call that nobody waits for
// would still cost tokens, and keep the next beat from its job.
func (s *step) think(ctx context.Context, prompt agent.Prompt) (llm.Response, error) {
	call, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go func() {
		for retry.Sleep(call, endPoll) {
			isOver, err := db.Value[bool](ctx, s.batch.Pool, `SELECT (hexis.running_beat()).id IS DISTINCT FROM $1`, s.beat)
			if isOver {
				hangUp()
			} else if err != nil && call.Err() == nil {
				slog.Warn("could not tell whether the beat is still running", "error", err)
			}
		}
	}()
	return s.loop.Think(call, prompt)
}
