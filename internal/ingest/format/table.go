package format

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A table's header is told from the rows that follow it: so many, or as many as fit sampleBytes.
const sampleRows, sampleBytes = 40, 1 << 20

var (
	// A cell that holds a number, a date, a time or an address is not a header. A year may be a header.
	valueCell = regexp.MustCompile(`^[-+(]?[$€£¥]?-?\d[\d.,:/ -]*(?:[eE][-+]?\d+|T[\d:.+Z-]+)?[%$€£)]?$|^\S+@\S+\.\S+$|^https?://`)
	yearCell  = regexp.MustCompile(`^(?:19|20)\d\d(?:-\d\d)?$`)
	dateCell  = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	// Words that name a column far more often than they fill one.
	columnName = regexp.MustCompile(`(?i)(?:^|[ _])(?:id|name|title|description|date|day|type|status|category|e-?mail|address|city|country|notes?|` +
		`comments?|item|key|value|text|label|question|answer|role|task|owner|url|username)$`)
	unitCell    = regexp.MustCompile(`^[(\[]?(?:in )?([^\d\s()\[\]][^\s()\[\]]{0,11})[)\]]?$`)
	missingCell = regexp.MustCompile(`(?i)^(?:n/?a|nan|null|none|nil|tb[acd]|unknown|missing|pending|free|yes|no|x|[-–—?.]+)$`)
)

// table writes each row of a CSV file or a sheet on a line, with its columns' names, so that a chunk stands alone.
type table struct {
	*file

	width   int            // of most rows; 0 for a sheet, whose rows end at their last cell
	sheet   string         // its name
	remarks map[int]string // comments, by line

	ahead     []tableRow
	aheadSize int
	lastLine  int
	titles    int
	uneven    tally
	tableHead
}

// tableHead is what is known of the table so far. A sheet may hold several, with blank rows between.
type tableHead struct {
	began    bool
	header   []string
	names    []string // the header's, shortened
	units    []string
	isNumber []bool // for each column, whether the first rows hold values
	rows     int
}

type tableRow struct {
	cells      []string
	line, size int
}

func isValue(cell string) bool { return valueCell.MatchString(cell) && !yearCell.MatchString(cell) }

func filledOf(cells []string) []string { return slices.DeleteFunc(slices.Clone(cells), isBlank) }

func cellAt(cells []string, i int) string {
	if i < len(cells) {
		return cells[i]
	}
	return ""
}

func (t *table) add(cells []string, line int) {
	row := tableRow{cells: cells, line: line, size: len(cells)}
	for i, cell := range cells {
		cells[i] = squeeze(cell)
		row.size += len(cells[i])
	}
	if row.size == len(cells) {
		return
	}
	t.ahead, t.aheadSize = append(t.ahead, row), t.aheadSize+row.size
	for len(t.ahead) > sampleRows || t.aheadSize > sampleBytes {
		t.next()
	}
}

func (t *table) finish() {
	for len(t.ahead) > 0 {
		t.next()
	}
	t.endTable()
	for _, line := range slices.Sorted(maps.Keys(t.remarks)) {
		t.paragraph(fmt.Sprintf("On row %d:%s", line, t.remarks[line]))
	}
	if t.uneven.count > 0 {
		t.note("the number of columns is not %d on %s: look for a cut-off row, or a stray quote or delimiter", t.width, t.uneven.of("line"))
	}
}

// endTable keeps a header that had no rows.
func (t *table) endTable() {
	if t.began {
		t.cut()
	}
	if t.unit = ""; t.rows == 0 {
		t.paragraph(strings.Join(filledOf(t.header), "; "))
	}
	t.tableHead, t.titles = tableHead{}, 0
}

func (t *table) lineName(line int) string {
	if t.sheet != "" {
		return fmt.Sprintf("row %d of %s", line, t.sheet)
	}
	return fmt.Sprintf("line %d", line)
}

func (t *table) next() {
	row := t.ahead[0]
	t.ahead, t.aheadSize = t.ahead[1:], t.aheadSize-row.size
	cells, filled := row.cells, filledOf(row.cells)
	if t.sheet != "" && t.rows > 0 && row.line > t.lastLine+1 && t.startsAnother(cells) {
		t.endTable()
	}
	t.lastLine = row.line
	switch isUnderHeader := t.rows == 0 && t.header != nil && t.units == nil; {
	case slices.Equal(cells, t.header):
	case isUnderHeader && t.isSecondHeader(cells, filled):
		t.addSecondHeader(row)
	case isUnderHeader && t.isUnits(cells):
		t.note("%s was taken for the units of the columns", t.lineName(row.line))
		for _, cell := range cells {
			t.units = append(t.units, unitCell.ReplaceAllString(cell, "$1"))
		}
	case t.began:
		if isUnderHeader && t.mayBeUnits(cells) {
			t.note("%s has words where the rows below have numbers, so it may belong to the header; it was read as a row", t.lineName(row.line))
		}
		t.addRow(row)
	case t.isTitle(cells, filled):
		t.note("%s was taken for a title above the table, and kept apart from its rows", t.lineName(row.line))
		t.paragraph(strings.Join(filled, " "))
		t.titles++
	default:
		t.beginTable(row)
	}
}

// startsAnother recognises, after a blank row of a sheet, words over a column of numbers, or a title above such words.
func (t *table) startsAnother(cells []string) bool {
	if len(filledOf(cells)) == 1 && !isValue(filledOf(cells)[0]) && len(t.ahead) > 0 {
		cells = t.ahead[0].cells
	}
	if len(filledOf(cells)) < 2 || slices.ContainsFunc(cells, isValue) {
		return false
	}
	for i, cell := range cells {
		wasNumber := i < len(t.isNumber) && t.isNumber[i]
		if cell != "" && !missingCell.MatchString(cell) && !yearCell.MatchString(cell) && (wasNumber || t.holdsValues(i)) {
			return true
		}
	}
	return false
}

// holdsValues reports whether most of a column's next cells are values.
func (t *table) holdsValues(column int) bool {
	values, others := 0, 0
	for i, row := range t.ahead {
		if t.sheet != "" && i > 0 && row.line > t.ahead[i-1].line+1 {
			break
		}
		if cell := cellAt(row.cells, column); valueCell.MatchString(cell) {
			values++
		} else if cell != "" && !missingCell.MatchString(cell) {
			others++
		}
	}
	return values > 0 && values >= others
}

// isTitle recognises a line such as "Stock" or "Exported:,2025-03-31" above a wider table.
func (t *table) isTitle(cells, filled []string) bool {
	const mostTitles = 20
	width := t.width
	if t.sheet != "" {
		for _, row := range t.ahead {
			width = max(width, len(row.cells))
		}
	}
	switch {
	case width < 2 || t.titles == mostTitles:
		return false
	case t.sheet == "" && 2*len(cells) <= width, len(filled) == 1 && (t.sheet != "" && len(cells) < width || !isBlank(cells[0])):
		return true
	}
	return len(filled) == 2 && width > 2 && !isBlank(cells[0]) && (len(cells) == 2 || strings.HasSuffix(cells[0], ":"))
}

func (t *table) beginTable(row tableRow) {
	t.cut()
	t.began, t.unit = true, "row"
	for i := range min(len(row.cells), maxSpan) {
		t.isNumber = append(t.isNumber, t.holdsValues(i))
	}
	isOverValues := false
	for i, isNumber := range t.isNumber {
		isOverValues = isOverValues || isNumber && row.cells[i] != "" && !isValue(row.cells[i]) && !missingCell.MatchString(row.cells[i])
	}
	switch {
	case t.isForm(row.cells):
		t.note("the rows from %s were read as labels and their values, with no header", t.lineName(row.line))
	case slices.ContainsFunc(row.cells, isValue) && !t.isDatedHeader(row.cells):
		t.note("%s holds values, so the table was read as having no header", t.lineName(row.line))
	case isOverValues && !t.isLikeTheRest(row.cells), slices.ContainsFunc(row.cells, columnName.MatchString):
		t.header = row.cells
	case len(t.ahead) > 0 && (len(row.cells) == 1 || t.isLikeTheRest(row.cells)):
		t.note("%s is like those below it, so the table was read as having no header", t.lineName(row.line))
	default:
		t.note("%s was taken for the header, though it may be a row like the others", t.lineName(row.line))
		t.header = row.cells
	}
	if t.header == nil {
		t.addRow(row)
	}
}

// isForm recognises a label and its value on each row, as in "Name, Ada" above "Born, 1990-07-09" and "Rent, 900".
// A column holds one kind of thing, and a form's values are of several.
func (t *table) isForm(cells []string) bool {
	if len(cells) != 2 || len(t.ahead) < 2 || columnName.MatchString(cells[1]) {
		return false
	}
	kinds, hasColons := map[int]int{}, strings.HasSuffix(cells[0], ":")
	labels, values := []string{cells[0]}, 0
	for i, row := range t.ahead {
		if t.sheet != "" && i > 0 && row.line > t.ahead[i-1].line+1 {
			break
		} else if len(row.cells) > 2 || valueCell.MatchString(row.cells[0]) {
			return false
		}
		labels, hasColons = append(labels, row.cells[0]), hasColons && strings.HasSuffix(row.cells[0], ":")
		if value := cellAt(row.cells, 1); value != "" && !missingCell.MatchString(value) {
			kinds[slices.Index([]bool{dateCell.MatchString(value), strings.Contains(value, "@"), valueCell.MatchString(value)}, true)]++
			values++
		}
	}
	isMixed := len(kinds) > 1 && 3*slices.Max(slices.Collect(maps.Values(kinds))) <= 2*values
	return (hasColons || isMixed) && !hasRepeats(labels)
}

// isDatedHeader recognises dates that name columns, as no dates stand below them.
func (t *table) isDatedHeader(cells []string) bool {
	for i, cell := range cells {
		if isValue(cell) && (len(t.ahead) == 0 || !dateCell.MatchString(cell) || dateCell.MatchString(cellAt(t.ahead[0].cells, i))) {
			return false
		}
	}
	return true
}

// isLikeTheRest is true of a first row whose cells differ from each other just as their columns do. Names of columns
// are all written alike.
func (t *table) isLikeTheRest(cells []string) bool {
	shapes := map[int]bool{}
	for i, cell := range cells {
		alike := 0
		for _, row := range t.ahead {
			if shapeOf(cellAt(row.cells, i)) == shapeOf(cell) {
				alike++
			}
		}
		if 2*alike < len(t.ahead) {
			return false
		}
		shapes[shapeOf(cell)] = true
	}
	return len(shapes) > 1
}

// shapeOf sorts cells by how they begin, and by whether they are a name of several words.
func shapeOf(cell string) int {
	first, _ := utf8.DecodeRuneInString(cell)
	_, rest, _ := strings.Cut(cell, " ")
	second, _ := utf8.DecodeRuneInString(rest)
	return slices.Index([]bool{cell == "", yearCell.MatchString(cell), dateCell.MatchString(cell), unicode.IsDigit(first), unicode.IsLower(first), unicode.IsUpper(second)}, true)
}

// isSecondHeader recognises the columns' names under a row of merged cells. In a CSV file each of those leaves blanks
// to its right, and in a sheet it is repeated.
func (t *table) isSecondHeader(cells, filled []string) bool {
	if slices.ContainsFunc(cells, isValue) {
		return false
	}
	above := filledOf(t.header)
	isMerged := t.sheet != "" && len(slices.Compact(slices.Clone(above))) < len(above)
	return isMerged || (!isBlank(t.header[0]) || hasRepeats(filled)) && len(filled) > len(above) && len(filled) <= max(len(t.header), t.width)
}

func hasRepeats(cells []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(cells)))) < len(cells)
}

func (t *table) addSecondHeader(row tableRow) {
	cells := row.cells
	if t.sheet == "" && !hasRepeats(cells) && !slices.Contains(cells, "") {
		t.note("%s was taken for the header, and the line above it for a title", t.lineName(row.line))
		t.unit = ""
		t.paragraph(squeeze(strings.Join(t.header, " ")))
		t.cut()
		t.header, t.unit = cells, "row"
		return
	}
	t.note("%s was taken for a second line of the header", t.lineName(row.line))
	group, names := "", make([]string, max(len(cells), len(t.header)))
	for i := range names {
		group = shorten(cmp.Or(cellAt(t.header, i), group))
		names[i] = squeeze(strings.Join(slices.Compact([]string{group, cellAt(cells, i)}), " "))
	}
	t.header = names
}

// isUnits recognises short words that stand only over columns of numbers.
func (t *table) isUnits(cells []string) bool {
	for i, cell := range cells {
		isLabel := i == 0 && strings.HasPrefix(strings.ToLower(cell), "unit") && len(cell) <= len("units:")
		if cell != "" && cell != "-" && !isLabel && (i >= maxSpan || !unitCell.MatchString(cell) || missingCell.MatchString(cell) || !t.holdsValues(i)) {
			return false
		}
	}
	return true
}

func (t *table) mayBeUnits(cells []string) bool {
	for i, isNumber := range t.isNumber {
		if cell := cellAt(cells, i); isNumber && cell != "" && !missingCell.MatchString(cell) && !slices.ContainsFunc(cells, valueCell.MatchString) {
			return true
		}
	}
	return false
}

func (t *table) addRow(row tableRow) {
	cells := row.cells
	if t.sheet == "" && (len(cells) < t.width || len(filledOf(cells[t.width:])) > 0) {
		t.uneven.add(row.line)
	}
	for _, name := range t.header[len(t.names):] {
		t.names = append(t.names, shorten(name))
	}
	var named []string
	for i, cell := range cells {
		if unit := cellAt(t.units, i); len(unit) > 0 && unit != "-" && valueCell.MatchString(cell) {
			cell += " " + unit
		}
		if t.header == nil { // a blank keeps the rest in their columns
			named = append(named, cell)
		} else if cell != "" {
			named = append(named, cmp.Or(cellAt(t.names, i), fmt.Sprintf("column %d", i+1))+": "+cell)
		}
	}
	if t.rows++; t.sheet == "" {
		t.number = t.rows
	} else {
		t.number = row.line
	}
	for named[len(named)-1] == "" {
		named = named[:len(named)-1]
	}
	t.write(strings.Join(named, "; ") + t.remarks[row.line] + "\n")
	delete(t.remarks, row.line)
	t.endBlock()
}
