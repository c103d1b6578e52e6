package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"hexis/db"
	"hexis/internal/ingest"
	"hexis/internal/ingest/format"
	"hexis/internal/tools"
)

const (
	// maxReading is how many uploads are read at once, as each may need a PDF reader's memory. The others wait.
	maxReading = 4
	// maxSpooledBytes is the room on disk for the uploads under way.
	maxSpooledBytes = 2 << 30
	uploadTimeout   = 30 * time.Minute
)

// uploads stores files by the path that `hexis ingest` takes.
type uploads struct {
	*Server

	reading chan struct{}
	spooled atomic.Int64
}

// HandleDocuments adds the routes that store files and list them.
func (s *Server) HandleDocuments() {
	u := &uploads{Server: s, reading: make(chan struct{}, maxReading)}
	s.Publish("PUT /api/v1/documents/{name...}", Doc{
		Summary: "Store a file, as `hexis ingest` does", Access: Scoped, MaxFileBytes: format.MaxFileBytes,
		Description: "The body is the file itself. Sending the same name again stores only what has changed.",
		Response:    tools.SchemaOf[ingest.Result](), Also: EventStreamType,
		Query: scopeQuery(map[string]string{
			"format":       "If the name and the content do not tell: " + strings.Join(format.Names(), ", "),
			"encoding":     "For text that is neither Unicode nor Windows-1252, such as shift_jis",
			"date_order":   "dmy, mdy or ymd, for a chat whose dates could be read in more than one way",
			"keep_secrets": "true to store tokens, passwords in URLs and private keys without redacting them",
			"stream":       "true for a stream of events: any number of progress, and last done or error",
		}),
	}, u.serve)
	publishCall(s, "GET /api/v1/documents", Doc{
		Summary: "Page through a scope's documents, by name", Access: Scoped,
		Query: scopeQuery(map[string]string{"limit": "From 1 to 1000, 100 by default", "cursor": "The next_cursor of the page before"}),
	}, listDocuments)
}

type uploadProgress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

func (u *uploads) serve(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	options := ingest.Options{Scope: ScopeOf(r), Format: query.Get("format"), Encoding: query.Get("encoding"), DateOrder: query.Get("date_order")}
	isStreamed, err := queryFlag(r, "stream")
	keepsSecrets, flagErr := queryFlag(r, "keep_secrets")
	options.KeepSecrets = keepsSecrets
	if err := cmp.Or(err, flagErr, options.CheckUpload(r.PathValue("name"))); err != nil {
		return err
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTimeout)) // it fails only if there is no deadline to move
	stream := NewEventStream(w)
	defer stream.Close()
	if isStreamed {
		// Sending fails only when the client has left, which also ends the request's context.
		options.Progress = func(_ string, done, total int) { _ = stream.Send("progress", uploadProgress{done, total}) }
	}
	result, err := u.store(r, options)
	switch {
	case err != nil && stream.Begun():
		_ = stream.Send("error", errorBody{*u.Explain(r, err)})
	case err != nil:
		return err
	case isStreamed:
		_ = stream.Send("done", result)
	default:
		return WriteJSON(w, http.StatusOK, result)
	}
	return nil
}

func (u *uploads) store(r *http.Request, options ingest.Options) (result ingest.Result, err error) {
	brain, err := u.Brain(r)
	if err != nil {
		return result, err
	}
	body := &spooledBody{source: r.Body, all: &u.spooled}
	defer func() { u.spooled.Add(-body.size) }()
	spool, err := format.NewSpool(body)
	if _, isDisk := errors.AsType[*fs.PathError](err); isDisk {
		return result, &Error{http.StatusInsufficientStorage, string(db.CodeDiskFull), fmt.Sprintf("hexisd could not keep the file: %v", err),
			"Make room in its temporary folder, or set TMPDIR."}
	} else if err != nil {
		return result, err
	}
	defer spool.Close()
	if err := u.awaitTurn(r); err != nil {
		return result, err
	}
	defer func() { <-u.reading }()

	ingester := ingest.New(brain, options)
	defer func() { err = cmp.Or(err, ingester.Close()) }()
	if result, err = ingester.Data(r.Context(), r.PathValue("name"), spool.SectionReader); err != nil {
		return result, err
	}
	if failure, isRefused := errors.AsType[*db.Error](result.Err()); isRefused {
		return result, &Error{http.StatusUnprocessableEntity, "unreadable", failure.Message, failure.Hint}
	}
	return result, nil
}

func (u *uploads) awaitTurn(r *http.Request) error {
	ctx, giveUp := context.WithCancelCause(r.Context())
	defer giveUp(nil)
	defer placeOf(r).stall(func() { giveUp(busy("too many uploads are waiting to be read")) })()
	select {
	case u.reading <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// spooledBody counts bytes as they arrive, so that a client which only promises a large file takes no room.
type spooledBody struct {
	source io.Reader
	all    *atomic.Int64
	size   int64
}

func (b *spooledBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	b.size += int64(n)
	if b.all.Add(int64(n)) > maxSpooledBytes {
		return n, busy("the uploads under way fill the %d GiB that there is for them", maxSpooledBytes>>30)
	}
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !isTooLarge && !errors.Is(err, io.EOF) {
		err = db.Invalid("Send it again.", "the body was cut short: %s", err.Error())
	}
	return n, err
}

type documentList struct {
	Documents  []ingest.Document `json:"documents"`
	NextCursor *string           `json:"next_cursor" jsonschema:"Null on the last page"`
}

func listDocuments(r *http.Request, brain db.Querier) (list documentList, err error) {
	limit, err := queryCount(r, "limit", mostInPage, 100)
	if err != nil {
		return list, err
	}
	after, err := queryCursor(r)
	if err != nil {
		return list, err
	}
	if list.Documents, err = ingest.ListAfter(r.Context(), brain, ScopeOf(r), after, limit+1); len(list.Documents) > limit {
		list.Documents = list.Documents[:limit]
		list.NextCursor = cursorAfter(list.Documents[limit-1].Name)
	}
	return list, err
}
