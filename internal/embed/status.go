package embed

import (
	"context"
	"fmt"
	"time"

	"hexis/internal/retry"
)

// State is how far a model is from being able to embed.
type State string

// The states of a model.
const (
	Ready       State = "ready"
	Downloading State = "downloading"
	Loading     State = "loading"
	Failed      State = "failed"
	Off         State = "off"
)

// Status is the embedder's part of GET /health.
type Status struct {
	State           State  `json:"state"`
	Model           string `json:"model"`
	DownloadedBytes int64  `json:"downloaded_bytes"`
	TotalBytes      int64  `json:"total_bytes"`
	Error           string `json:"error"`
}

// Status describes the model that a brain's settings name, and starts to load it
// if it is local. An empty name means the default brain.
func (s *Service) Status(ctx context.Context, brain string) Status {
	pool, err := s.brains.Pool(ctx, brain)
	if err != nil {
		return Status{State: Failed, Error: err.Error()}
	}
	wanted, err := s.readWanted(ctx, pool)
	if err != nil {
		return Status{State: Failed, Error: "its state is unknown, as hexisd could not " + err.Error()}
	}
	if wanted.Provider == providerOff {
		return Status{State: Off}
	}
	m, err := s.model(wanted.space)
	if err != nil {
		return Status{State: Failed, Model: wanted.Model, Error: err.Error()}
	}
	status := Status{State: Ready, Model: wanted.Model}
	if cached, ok := m.(*cachedModel); ok {
		status, _ = cached.watch()
		if wanted.untried {
			wanted.obstacle = "" // the cache knows of a model's state before the switch job does
		}
	}
	failure, failed := s.failures.Load(wanted.source)
	switch {
	case status.State != Ready:
	case failed:
		status.State, status.Error = Failed, fmt.Sprint(failure)
	case wanted.obstacle != "" && wanted.obstacle != errVectorsBusy.Error():
		status.State, status.Error = Failed, wanted.obstacle
	case wanted.untried:
		status.State = Loading
	}
	return status
}

// Warm loads the default brain's model before anyone needs it, as soon as that brain answers.
func (s *Service) Warm(ctx context.Context) {
	for status := s.Status(ctx, ""); status.State == Failed && status.Model == ""; status = s.Status(ctx, "") {
		if !retry.Sleep(ctx, time.Second) {
			return
		}
	}
}
