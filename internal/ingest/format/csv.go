package format

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"unicode"
	"unicode/utf8"
)

// separatorLine is Excel's way of naming the delimiter.
var separatorLine = regexp.MustCompile(`^"?sep=([,;|\t])"?\n`)

func readCSV(f *file) error {
	start, err := f.textHead()
	if err != nil {
		return err
	}
	text, err := f.text()
	if err != nil {
		return err
	}
	delimiters, skipped := ",;\t|", 0
	if named := separatorLine.FindSubmatch(start); named != nil {
		delimiters, skipped, start = string(named[1]), 1, start[len(named[0]):]
		if _, err := io.CopyN(io.Discard, text, int64(len(named[0]))); err != nil {
			return err
		}
	}
	delimiter, width := dialectOf(start, delimiters)
	source := &records{source: text, maxBytes: maxRecordBytes, count: (&cellCounter{delimiter: delimiter}).count}
	t := table{file: f, width: width}
	for rows := newRows(source, delimiter); ; source.next() {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		line, _ := rows.FieldPos(0)
		t.add(cells, line+skipped)
	}
	t.finish()
	return nil
}

func newRows(text io.Reader, delimiter rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma, rows.FieldsPerRecord, rows.LazyQuotes, rows.TrimLeadingSpace = delimiter, -1, true, delimiter != '\t'
	return rows
}

// cellCounter counts the delimiters that newRows will split at, ahead of it.
type cellCounter struct {
	delimiter rune
	state     cellState
	partial   []byte // the start of a character that the last read cut
}

type cellState int

const (
	beforeCell cellState = iota
	inBareCell
	inQuotes
	afterQuote // one inside quotes, which ends the cell only if a delimiter or the line's end follows
)

func (c *cellCounter) count(read []byte) (delimiters int) {
	rest := slices.Concat(c.partial, read)
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		rest = rest[size:]
		switch {
		case c.state == inQuotes:
			if r == '"' {
				c.state = afterQuote
			}
		case r == c.delimiter:
			c.state = beforeCell
			delimiters++
		case r == '\n':
			c.state = beforeCell
		case c.state == afterQuote, c.state == beforeCell && r == '"':
			c.state = inQuotes
		case c.state == beforeCell && (c.delimiter == '\t' || !unicode.IsSpace(r)):
			c.state = inBareCell
		}
	}
	c.partial = rest
	return delimiters
}

// dialectOf returns the delimiter that gives the most rows the same width, and that width.
func dialectOf(start []byte, delimiters string) (delimiter rune, width int) {
	delimiter, width = rune(delimiters[0]), 1
	best := 0
	for _, candidate := range delimiters {
		rows, _ := newRows(bytes.NewReader(start), candidate).ReadAll() // lazy quotes and free widths leave no error
		counts := map[int]int{}
		for _, row := range rows {
			n := len(row)
			counts[n]++
			// Commas lose a tie to the others, as they also turn up in numbers and names.
			isTieWon := counts[n] == best && (n > width || candidate != delimiter && delimiter == ',')
			if n > 1 && 3*counts[n] >= len(rows) && (counts[n] > best || isTieWon) {
				delimiter, width, best = candidate, n, counts[n]
			}
		}
	}
	return delimiter, width
}
