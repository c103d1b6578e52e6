package format

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

// latestSeconds is in the year 5138.
const latestSeconds = 1e11

// jsonStream reads a large JSON file a record at a time.
type jsonStream struct {
	*json.Decoder

	source *records
}

func newJSONStream(text io.Reader) jsonStream {
	source := &records{source: text, maxBytes: maxRecordBytes}
	return jsonStream{json.NewDecoder(source), source}
}

func (j jsonStream) token() (json.Token, error) {
	j.source.next()
	return j.Token()
}

// errOddRecord is for one that is valid JSON, but not of the form that was expected. Reading can go on after it.
var errOddRecord = errors.New("it has another form")

func (j jsonStream) decode(into any) error {
	j.source.next()
	err := j.Decode(&measured{into})
	if _, isOdd := errors.AsType[*json.UnmarshalTypeError](err); isOdd {
		return errOddRecord
	}
	return err
}

// each visits the elements of an array, or the keys of an object, which must come next. The visitor reads the value.
func (j jsonStream) each(opening json.Delim, visit func(key string) error) error {
	if token, err := j.token(); err != nil || token != opening {
		return cmp.Or(err, errOddRecord)
	}
	for j.More() {
		key := json.Token("")
		var err error
		if opening == '{' {
			key, err = j.token()
		}
		if err == nil {
			err = visit(fmt.Sprint(key))
		}
		if err != nil {
			return err
		}
	}
	_, err := j.token()
	return err
}

// skip passes over a value of any size.
func (j jsonStream) skip() error {
	for depth := 0; depth <= maxJSONDepth; {
		token, err := j.token()
		switch token {
		case json.Delim('['), json.Delim('{'):
			depth++
		case json.Delim(']'), json.Delim('}'):
			depth--
		}
		if err != nil || depth == 0 {
			return err
		}
	}
	return errDeepJSON
}

// measured decodes a record only once its values have been counted.
type measured struct{ into any }

func (m *measured) UnmarshalJSON(data []byte) error {
	if err := checkValues(data); err != nil {
		return err
	}
	return json.Unmarshal(data, m.into)
}

// eachElement visits the records of an array. It notes those that cannot be decoded, or that the visitor does not know.
func eachElement[T any](f *file, stream jsonStream, noun, maker string, visit func(T) (isKnown bool)) error {
	number := 0
	err := stream.each('[', func(string) error {
		number++
		var record T
		switch err := stream.decode(&record); {
		case errors.Is(err, errManyValues):
			f.note("%s %d was left out, as %v", noun, number, err)
		case errors.Is(err, errOddRecord), err == nil && !visit(record):
			f.note("%s %d is not in %s's form, and was left out", noun, number, maker)
		case err != nil:
			number--
			return err
		}
		return nil
	})
	if errors.Is(err, errOddRecord) {
		return fmt.Errorf("it is not %s's export, which has a JSON array of %ss", maker, noun)
	} else if err != nil {
		return fmt.Errorf("%s %d cannot be read: %s", noun, number+1, jsonProblem(err))
	}
	return nil
}

// eachConversation reads an export that is an array of them.
func eachConversation[T any](f *file, maker string, visit func(T) (isKnown bool)) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	return eachElement(f, newJSONStream(text), "conversation", maker, visit)
}

// conversationNamed names a conversation by its id, so that it is the same document in every export.
func conversationNamed(format, maker, id, title string) Document {
	return Document{Name: format + "/" + shorten(clean(id)), Label: maker + ": " + cmp.Or(shorten(clean(title)), "untitled"), Format: format}
}

// scalar is a JSON string or number, as exports differ over which an id or a time is.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(s))
	}
	return json.Unmarshal(data, (*json.Number)(s))
}

// unixTime reads seconds or milliseconds. It gives the zero time for none.
func unixTime(count float64) time.Time {
	if count > latestSeconds {
		return time.UnixMilli(int64(min(count, 1000*latestSeconds*10)))
	} else if count > 0 {
		return time.UnixMilli(int64(count * 1000))
	}
	return time.Time{}
}

// zone is that of times which name none.
func (f *file) zone() (*time.Location, error) {
	if f.Zone == nil {
		return time.UTC, nil
	}
	return f.Zone()
}

// timeOrNote reads a time in ISO 8601, as a Unix time, or in one of the layouts. It notes one that it cannot read.
func (f *file) timeOrNote(text string, layouts ...string) (time.Time, error) {
	text = strings.TrimSpace(text)
	if at, isKnown := timeOf(text); isKnown {
		return at, nil
	} else if count, err := strconv.ParseFloat(text, 64); err == nil && count > 0 {
		return unixTime(count), nil
	}
	zone, err := f.zone()
	if err != nil {
		return time.Time{}, err
	}
	for _, layout := range append(layouts, "2006-01-02T15:04:05", time.DateTime, "2006-01-02T15:04", "2006-01-02 15:04", time.DateOnly) {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, nil
		}
	}
	f.note("a turn has no readable timestamp, and was given the time of ingestion")
	return time.Time{}, nil
}
