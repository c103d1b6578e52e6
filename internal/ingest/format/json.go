package format

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

const maxJSONDepth = 200

var (
	jsonMark    = regexp.MustCompile(`^(?:\[\s*)?\{\s*"`)
	spreadJSON  = regexp.MustCompile(`^\s*(?:[\[{]\s*\n|\[\s*\{)`) // one value, not one a line
	errDeepJSON = fmt.Errorf("it is nested more than %d deep", maxJSONDepth)
)

// flattener writes JSON as lines of "path: value". Paths have no indexes, so a new element changes only its own chunk.
type flattener struct {
	*cutter

	source *records
	tokens *json.Decoder
}

func newFlattener(c *cutter, text io.Reader) flattener {
	source := &records{source: text, maxBytes: maxRecordBytes}
	tokens := json.NewDecoder(source)
	tokens.UseNumber()
	return flattener{c, source, tokens}
}

// readJSON checks the whole file first. One that has comments or is cut off is kept as plain text.
func readJSON(f *file) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	trial := newFlattener(&cutter{sink: discard{}}, text)
	err = trial.all()
	if _, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errDeepJSON) {
		f.note("it was kept as plain text, as it is not valid JSON near byte %d: %s", trial.tokens.InputOffset(), jsonProblem(err))
		return readText(f)
	} else if err != nil {
		return err
	}
	if text, err = f.text(); err != nil {
		return err
	}
	return newFlattener(f.cutter, text).all()
}

func jsonProblem(err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || strings.Contains(err.Error(), "unexpected end") {
		return "it is cut off"
	}
	return err.Error()
}

func (j flattener) all() error {
	for {
		first, err := j.tokens.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := j.value(first, "", 0); err != nil {
			return err
		}
		j.endLines()
	}
}

// next returns a token that must be there.
func (j flattener) next() (json.Token, error) {
	j.source.next()
	token, err := j.tokens.Token()
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return token, err
}

func (j flattener) value(first json.Token, path string, depth int) error {
	opening, isNested := first.(json.Delim)
	if !isNested {
		if text := clean(fmt.Sprint(first)); first != nil && !isBlank(text) {
			j.write(strings.TrimPrefix(path+": ", ": ") + text + "\n")
		}
		return nil
	}
	if depth >= maxJSONDepth {
		return errDeepJSON
	}
	for index := 1; ; index++ {
		token, err := j.next()
		if err != nil || token == json.Delim(']') || token == json.Delim('}') {
			return err
		}
		if err := j.member(token, opening == '{', index, path, depth); err != nil {
			return err
		}
	}
}

// member writes an object's key and value, or an array's element.
func (j flattener) member(token json.Token, isKey bool, index int, path string, depth int) (err error) {
	place := fmt.Sprintf("item %d", index)
	if isKey {
		place = shorten(clean(fmt.Sprint(token)))
		path = strings.TrimPrefix(path+".", ".") + place
		if token, err = j.next(); err != nil {
			return err
		}
	}
	if depth == 0 {
		j.place = place
	}
	err = j.value(token, path, depth+1)
	if !isKey && token == json.Delim('{') {
		j.endLines()
	}
	return err
}

func readJSONLines(f *file) error {
	start, err := f.textHead()
	if err != nil {
		return err
	}
	if spreadJSON.Match(start) {
		return readJSON(f)
	}
	f.unit = "record"
	return f.eachRecord(func(line []byte) error {
		f.number++
		return newFlattener(f.cutter, bytes.NewReader(line)).all()
	}, f.paragraph)
}

// eachRecord visits the lines that are JSON, and notes those that are not or that visit cannot use. If salvage is not
// nil, it is given each such line, except a last one that is cut off.
func (f *file) eachRecord(visit func(line []byte) error, salvage func(text string)) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxRecordBytes)
	var bad tally
	good, last, lastBad := 0, 0, 0
	unread, fate := "", "left out"
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSuffix(bytes.TrimSpace(lines.Bytes()), []byte(","))
		if len(line) == 0 {
			continue
		}
		if unread != "" && salvage != nil {
			salvage(unread)
			unread, fate = "", "kept as plain text"
		}
		if last = number; json.Valid(line) && visit(line) == nil {
			good++
		} else {
			bad.add(number)
			lastBad, unread = number, string(line)
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return errLongRecord
	case lines.Err() != nil:
		return lines.Err()
	case bad.count > good+1:
		return fmt.Errorf("it is not JSON Lines (%s): try --format json or --format text", bad.of("see line"))
	case lastBad > 0 && lastBad == last && salvage != nil && !isCutOff(unread):
		salvage(unread)
		fate = "kept as plain text"
	case lastBad > 0 && lastBad == last:
		f.note("its last line, %d, is cut off or is not JSON, and was left out", last)
		bad.count--
	}
	if bad.count > 0 {
		f.note("%s could not be read as JSON, and was %s", bad.of("line"), fate)
	}
	return nil
}

// isCutOff is true of a record that opens a bracket or a string, and ends before closing it.
func isCutOff(line string) bool {
	depth, isInString := 0, false
	for i := 0; i < len(line); i++ {
		switch b := line[i]; {
		case b == '\\' && isInString:
			i++
		case b == '"':
			isInString = !isInString
		case isInString:
		case b == '{' || b == '[':
			depth++
		case b == '}' || b == ']':
			depth--
		}
	}
	return depth > 0
}

type discard struct{}

func (discard) Begin(Document) error { return nil }
func (discard) Add(Chunk) error      { return nil }
func (discard) Note(string)          {}
