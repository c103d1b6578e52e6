package format

import (
	"encoding/json"
	"errors"
	"strings"
)

type notebookCell struct {
	Source      cellSource          `json:"source"`
	Outputs     []struct{}          `json:"outputs"`
	Attachments map[string]struct{} `json:"attachments"`
}

// cellSource is written as one string, or as a list of lines.
type cellSource string

func (s *cellSource) UnmarshalJSON(data []byte) error {
	var lines []string
	if json.Unmarshal(data, &lines) != nil {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = cellSource(strings.Join(lines, ""))
	return nil
}

// readNotebook keeps the sources of a Jupyter notebook's cells. It checks the whole file first.
func readNotebook(f *file) error {
	if err := f.eachCell(func(notebookCell) {}); errors.Is(err, errLongRecord) {
		return err
	} else if err != nil {
		f.note("it was read as JSON, as it is not a notebook of version 4: %s", jsonProblem(err))
		return readJSON(f)
	}
	f.unit = "cell"
	return f.eachCell(func(cell notebookCell) {
		f.number++
		f.paragraph(clean(strings.TrimRight(string(cell.Source), "\r\n")))
		if len(cell.Outputs) > 0 {
			f.leftOut("the cells' outputs")
		}
		if len(cell.Attachments) > 0 {
			f.leftOut("pictures")
		}
	})
}

func (f *file) eachCell(visit func(notebookCell)) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	j := newFlattener(f.cutter, text)
	if err := j.enterArray("cells"); err != nil {
		return err
	}
	for j.tokens.More() {
		var cell notebookCell
		j.source.next()
		if err := j.tokens.Decode(&cell); err != nil {
			return err
		}
		visit(cell)
	}
	_, err = j.next()
	return err
}

// enterArray reads up to the first element of the array that the top object has under a key.
func (j flattener) enterArray(key string) error {
	token, err := j.next()
	for isObject := token == json.Delim('{'); err == nil && isObject && j.tokens.More(); {
		if token, err = j.next(); err == nil && token != key {
			err = j.tokens.Decode(new(json.RawMessage))
		} else if err == nil {
			if token, err = j.next(); token == json.Delim('[') {
				return nil
			}
			break
		}
	}
	if err == nil {
		err = errors.New("it has no list of " + key)
	}
	return err
}
