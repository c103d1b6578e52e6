package outline

import (
	"slices"
	"strings"
)

// Symbol is a declared name, and its line from 1.
type Symbol struct {
	Name string `json:"name"`
	Line int    `json:"line"`
}

// A Reader follows a file's passages in order. Its zero value is ready.
type Reader struct {
	open []declared // the declarations that the last line lies within, outermost first
}

type declared struct {
	Symbol

	indent int
}

// Read returns the declarations that a passage starts within, and then those that it has. firstLine is its first line's number.
func (r *Reader) Read(passage string, firstLine int) (symbols []Symbol) {
	number := firstLine - 1
	for line := range strings.Lines(passage) {
		line = strings.TrimRight(line, "\r\n")
		number++
		indent, isBlank := indentOf(line)
		if isBlank {
			continue
		}
		if !goesOn(line[indent:]) {
			r.open = slices.DeleteFunc(r.open, func(d declared) bool { return d.indent >= indent })
		}
		if number == firstLine {
			for _, around := range r.open {
				symbols = append(symbols, around.Symbol)
			}
		}
		if name := Declared(line); len(name) > 1 {
			r.open = append(r.open, declared{Symbol{name, number}, indent})
			symbols = append(symbols, Symbol{name, number})
		}
	}
	return symbols
}

// Body returns the lines of every declaration of a name, and the number of the first. That is 0 if there is none.
func Body(source, name string) (body string, firstLine int) {
	var lines strings.Builder
	var reader Reader
	number := 0
	for line := range strings.Lines(source) {
		number++
		reader.Read(line, number)
		if slices.ContainsFunc(reader.open, func(d declared) bool { return d.Name == name }) && strings.TrimSpace(line) != "" {
			lines.WriteString(strings.TrimRight(line, "\r\n") + "\n")
			if firstLine == 0 {
				firstLine = number
			}
		}
	}
	return lines.String(), firstLine
}

func indentOf(line string) (indent int, isBlank bool) {
	indent = len(line) - len(strings.TrimLeft(line, " \t"))
	return indent, indent == len(line)
}

// goesOn says whether a line that is not indented still belongs to the declaration above it.
func goesOn(words string) bool {
	first, _, _ := strings.Cut(words, " ")
	return strings.IndexByte("{})]$", words[0]) >= 0 || slices.Contains([]string{"end", "END", "BEGIN", "DECLARE", "LANGUAGE", "RETURNS", "EXCEPTION", "AS"}, first)
}
