// Package modeljob is what the background jobs that call a language model have in common.
package modeljob

import (
	"errors"
	"fmt"
	"time"

	"hexis/consent"
	"hexis/internal/llm"
	"hexis/worker"
)

// ObstacleWait is how long a job waits before it checks whether the obstacle has gone.
const ObstacleWait = 30 * time.Second

// WaitOut turns a failure that is not the job's fault, such as a missing key, into a wait that uses up no attempt. A call
// that was billed always uses one, because the job could otherwise spend without limit.
func WaitOut(err error) error {
	if capped, ok := errors.AsType[*consent.CapError](err); ok {
		return worker.Postpone(min(capped.RetryAfter, time.Hour), err) // the cap may be raised meanwhile
	}
	wait := ObstacleWait
	if failure, ok := errors.AsType[*llm.Error](err); ok {
		if failure.Billed {
			return err
		}
		wait = max(wait, failure.RetryAfter)
	}
	for _, obstacle := range []error{consent.ErrNoModel, consent.ErrNoConsent, llm.ErrBadKey, llm.ErrNoCredit, llm.ErrUnknownModel, llm.ErrRateLimit} {
		if errors.Is(err, obstacle) {
			return worker.Pause(wait, err)
		}
	}
	if errors.Is(err, llm.ErrUnavailable) { // the server may be failing on this job alone, so let the others run
		return worker.Postpone(2*wait, err)
	}
	return err
}

// Brisk completes a request for plain work: no sampling and no thinking. A model may think all the same, so its reply may
// take what the window has left.
func Brisk(window int, request llm.Request) llm.Request {
	const maxReplyTokens = 8000
	request.Temperature, request.NoThinking = new(0.0), true
	request.MaxTokens = min(max(window-llm.Needed(request.EstimateTokens()), window/4), maxReplyTokens)
	return request
}

// OutOfTokens is the error for an answer that was cut off before it was of any use.
func OutOfTokens(model consent.Model) error {
	return fmt.Errorf("%s ran out of tokens before it had answered, perhaps by thinking; give it a larger window, "+
		"or choose another model with `hexis init --for background`", model.Name)
}
