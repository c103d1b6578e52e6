package format

import (
	"errors"
	"io"
)

const (
	// maxInnerDepth bounds files inside files, such as an email that has one attached.
	maxInnerDepth = 6
	// maxRecordedBytes is the most of an inner file's text that is held. One with more is read again.
	maxRecordedBytes = 1 << 20
)

// readInner reads a file that lies in this one. One that cannot be read whole gives the sink nothing, so that
// the rest can be stored without it. A fault that is the outer file's too fails that.
func (f *file) readInner(name string, data io.Reader, open func(string) (io.ReadCloser, error), sink Sink) error {
	if IsKeyFile(name) {
		return errors.New("it holds keys or passwords")
	} else if f.depth == maxInnerDepth {
		return errors.New("it lies inside too many others")
	}
	spool, err := NewSpool(data)
	if err != nil {
		return err
	}
	defer spool.Close()
	room := *f.room
	read := func(sink Sink) (*file, error) {
		inner := *f
		inner.Name, inner.Data, inner.Format, inner.Open = f.Name+"/"+name, spool.SectionReader, "", open
		inner.cutter, inner.depth, *f.room = &cutter{sink: sink}, f.depth+1, room
		return &inner, inner.read()
	}
	var trial recording
	inner, err := read(&trial)
	if errors.Is(err, errUnpacksTooLarge) || errors.Is(err, errMuchText) {
		f.fail(err)
	}
	if f.fail(f.ctx.Err()); err != nil {
		return err
	}
	f.leftOut(inner.omitted...)
	named := &noteNamer{sink, name}
	if trial.size > maxRecordedBytes {
		_, err = read(named)
	} else {
		err = trial.replay(named)
	}
	f.fail(err)
	return nil
}

// causeOf says why a file gave nothing, at more length than a skip does.
func causeOf(err error) string {
	if unread, ok := errors.AsType[*UnreadError](err); ok {
		return unread.Cause
	}
	return err.Error()
}

// recording is a Sink that keeps what it is given, until that is too much.
type recording struct {
	calls []func(Sink) error
	size  int
}

func (r *recording) keep(size int, call func(Sink) error) {
	if r.size += size + maxTitle; r.size > maxRecordedBytes {
		r.calls = nil
	} else {
		r.calls = append(r.calls, call)
	}
}

func (r *recording) Begin(document Document) error {
	r.keep(0, func(sink Sink) error { return sink.Begin(document) })
	return nil
}

func (r *recording) Add(chunk Chunk) error {
	r.keep(len(chunk.Content), func(sink Sink) error { return sink.Add(chunk) })
	return nil
}

func (r *recording) Note(message string) {
	r.keep(len(message), func(sink Sink) error {
		sink.Note(message)
		return nil
	})
}

func (r *recording) replay(sink Sink) (err error) {
	for _, call := range r.calls {
		if err = call(sink); err != nil {
			break
		}
	}
	return err
}

// noteNamer says which inner file a note is about.
type noteNamer struct {
	Sink

	name string
}

func (n *noteNamer) Note(message string) { n.Sink.Note("in " + n.name + ", " + message) }
