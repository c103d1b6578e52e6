package format

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	maxXMLDepth = 1000
	// maxXMLToken is for a tag or a run of text. Word's largest are tags that hold a drawing.
	maxXMLToken = 16 << 20
	maxXMLName  = 1000
)

// element is one that has opened. Names are compared without their prefixes, which writers choose freely.
type element struct {
	name, parent string
	attributes   []xml.Attr
}

func (e element) get(name string) string {
	for _, found := range e.attributes {
		if found.Name.Local == name {
			return found.Value
		}
	}
	return ""
}

// link returns the id of the relationship that the element names. A slide also has an id of its own, with no prefix.
func (e element) link() string {
	for _, found := range e.attributes {
		if found.Name.Local == "id" && found.Name.Space != "" {
			return found.Value
		}
	}
	return ""
}

// isOn reads a switch such as <strike/>, which may also be turned off.
func (e element) isOn() bool { return e.get("val") == "" || isTrue(e.get("val")) }

func isTrue(value string) bool { return value == "1" || value == "true" || value == "on" }

// xmlVisitor is shown a part as it is read. Any of its functions may be nil.
type xmlVisitor struct {
	// skipped names the elements to pass over, with all that they hold.
	skipped []string
	open    func(element)
	text    func(parent, text string)
	close   func(name string)
}

func (f *file) walkXML(data io.Reader, visitor xmlVisitor) error {
	text, err := decode(data, "", f.sink.Note) // XML names its own encoding
	if err != nil {
		return err
	}
	source := &records{source: text, maxBytes: maxXMLToken, count: func(read []byte) int { return bytes.Count(read, []byte("=")) }}
	decoder := xml.NewDecoder(source)
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	decoder.Entity = xml.HTMLEntity
	walk := xmlWalk{xmlVisitor: visitor, names: []string{""}}
	for len(walk.names) <= maxXMLDepth && f.err == nil {
		source.next()
		token, err := nextToken(decoder, walk.names)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		walk.visit(token)
	}
	if f.err != nil {
		return f.err
	}
	return errors.New("its elements are nested too deeply")
}

type xmlWalk struct {
	xmlVisitor

	names    []string // of the open elements
	skipFrom int      // the depth of the one that is being passed over
}

func (w *xmlWalk) visit(token xml.Token) {
	parent := w.names[len(w.names)-1]
	switch token := token.(type) {
	case xml.StartElement:
		w.names = append(w.names, token.Name.Local)
		if w.skipFrom == 0 && slices.Contains(w.skipped, token.Name.Local) {
			w.skipFrom = len(w.names)
		} else if w.skipFrom == 0 && w.open != nil {
			w.open(element{token.Name.Local, parent, token.Attr})
		}
	case xml.EndElement:
		if w.skipFrom == 0 && w.close != nil {
			w.close(parent)
		} else if w.skipFrom == len(w.names) {
			w.skipFrom = 0
		}
		w.names = w.names[:len(w.names)-1]
	case xml.CharData:
		if w.skipFrom == 0 && w.text != nil {
			w.text(parent, string(token))
		}
	}
}

// nextToken checks the nesting itself. Decoder.Token would, but it also keeps every namespace of every open element.
func nextToken(decoder *xml.Decoder, open []string) (xml.Token, error) {
	token, err := decoder.RawToken()
	if errors.Is(err, io.EOF) && len(open) > 1 {
		return nil, errors.New("it is cut off")
	}
	if start, ok := token.(xml.StartElement); ok && len(start.Name.Local) > maxXMLName {
		return nil, fmt.Errorf("the name of the element %.40q is too long", start.Name.Local)
	}
	if end, ok := token.(xml.EndElement); ok && (len(open) == 1 || end.Name.Local != open[len(open)-1]) {
		return nil, fmt.Errorf("the element %.40q ends where it is not open", end.Name.Local)
	}
	return token, err
}
