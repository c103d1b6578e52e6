package format

import (
	"slices"
	"strings"
)

// maxSpan is the most columns that one cell covers, as in a browser.
const maxSpan = 1000

// cellBytes is what a cell takes in memory beside its text.
const cellBytes = 16

// grid lays out the rows of a table in a document. A merged cell is repeated in each place that it covers, so that
// every row can be read alone.
type grid struct {
	row   []string
	own   int // the row's cells that are not repeats
	size  int
	above []string
	// reach is, for each column, how many more rows the cell above covers.
	reach []int
}

// add places a cell that covers so many columns and rows.
func (g *grid) add(text string, columns, rows int) {
	g.fillCovered()
	text = squeeze(text)
	g.own++
	if len(g.row) >= maxColumns { // or a small file could make rows of any width
		columns, rows = 1, 1
	}
	for i := range min(max(columns, 1), maxSpan) {
		if i > 0 {
			text = shorten(text)
		}
		if rows > 1 {
			g.reach = append(g.reach, make([]int, max(0, len(g.row)+1-len(g.reach)))...)
			g.reach[len(g.row)] = rows
		}
		g.row = append(g.row, text)
		g.size += len(text) + cellBytes
	}
}

func (g *grid) fillCovered() {
	for len(g.row) < len(g.reach) && g.reach[len(g.row)] > 0 {
		g.repeatAbove(1)
	}
}

// repeatAbove continues the cell above, for a format that marks each covered cell.
func (g *grid) repeatAbove(columns int) {
	if len(g.row) >= maxColumns {
		columns = 1
	}
	for range min(max(columns, 1), maxSpan) {
		text := ""
		if len(g.row) < len(g.above) {
			text = shorten(g.above[len(g.row)])
		}
		g.row = append(g.row, text)
		g.own++
		g.size += len(text) + cellBytes
	}
}

// repeatLeft continues the cell before.
func (g *grid) repeatLeft() {
	if len(g.row) > 0 {
		g.row = append(g.row, shorten(g.row[len(g.row)-1]))
		g.size += maxTitle
	}
}

// endRow returns the row's cells with the separator between them, or "" if all are blank.
func (g *grid) endRow(separator string) string {
	if len(g.row) == 0 {
		return ""
	}
	for g.fillCovered(); len(g.row) < len(g.reach); g.fillCovered() {
		g.row = append(g.row, "")
	}
	for i := range g.reach {
		g.reach[i] = max(0, g.reach[i]-1)
	}
	for len(g.reach) > 0 && g.reach[len(g.reach)-1] == 0 {
		g.reach = g.reach[:len(g.reach)-1]
	}
	row, own := g.row, g.own
	g.row, g.above, g.own, g.size = nil, row, 0, 0
	switch {
	case !slices.ContainsFunc(row, func(cell string) bool { return cell != "" }):
		return ""
	case own == 1: // a title across the table
		return row[0]
	}
	return squeeze(strings.Join(row, separator))
}
