package format

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxColumns is Excel's own limit.
const maxColumns = 16384

// threadNotice is what Excel puts before the copy of a thread of comments that it keeps for older programs.
var threadNotice = regexp.MustCompile(`(?s)^\[Threaded comment\].*?\nComment:`)

// sheet reads a worksheet twice, as its merged cells are listed after its rows.
type sheet struct {
	*workbook

	table       *table
	firstColumn int
	merges      map[int][]merge // by their first row
	covering    []merge

	row, column int
	cell        element
	value       strings.Builder
	formula     string
	rich        richText
	cells       []string
	size        int
}

type merge struct {
	left, right, bottom int
	text                string
}

// position reads a name such as B3. Columns count from 0, and rows from 1.
func position(name string) (column, row int, isValid bool) {
	name = strings.ToUpper(strings.ReplaceAll(name, "$", ""))
	for ; name != "" && name[0] >= 'A' && name[0] <= 'Z'; name = name[1:] {
		column = min(column*26+int(name[0]-'A')+1, maxColumns)
	}
	row = whole(name, 0)
	return max(0, column-1), row, column > 0 && row > 0
}

func (w *workbook) readSheet(entry sheetEntry) error {
	s := &sheet{workbook: w, firstColumn: maxColumns, merges: map[int][]merge{}}
	s.table = &table{file: w.file, sheet: entry.name, remarks: map[int]string{}}
	w.place, w.within, w.unit = entry.name, entry.name, ""
	links, err := w.relationsOf(entry.part)
	if err != nil {
		return err
	}
	for _, part := range links.of("comments") {
		if err := s.readComments(part); err != nil {
			return err
		}
	}
	skipped := []string{"rPh", "extLst"}
	if err := w.walk(entry.part, xmlVisitor{skipped: skipped, open: s.survey}); err != nil {
		return err
	}
	s.row = 0
	if err := w.walk(entry.part, xmlVisitor{skipped: skipped, open: s.open, text: s.text, close: s.close}); err != nil {
		return err
	}
	s.table.finish()
	for _, part := range links.of("drawing") {
		if w.isNew(part) {
			err = cmp.Or(err, w.readDrawing(part, w.paragraph))
		}
	}
	w.cut()
	return err
}

func (s *sheet) readComments(part string) error {
	if !s.isNew(part) {
		return nil
	}
	var authors []string
	var comment element
	var line styled
	return s.walk(part, xmlVisitor{
		skipped: []string{"rPh"},
		open: func(e element) {
			if e.name == "comment" {
				comment = e
			}
		},
		text: func(parent, text string) {
			if parent == "t" || parent == "author" {
				line.plain(unescapeOffice(text))
				s.hold(text)
			}
		},
		close: func(name string) {
			if name == "author" {
				authors = append(authors, line.take())
				s.hold()
			} else if _, row, _ := position(comment.get("ref")); name == "comment" {
				author, text := "", threadNotice.ReplaceAllString(line.take(), "")
				if i := whole(comment.get("authorId"), -1); i >= 0 && i < len(authors) && !strings.HasPrefix(authors[i], "tc={") {
					author = authors[i]
				}
				s.table.remarks[row] += " " + remark(author, strings.TrimPrefix(text, author+":"))
				s.hold(s.table.remarks[row])
			}
		},
	})
}

// move follows the rows and cells, whose names a writer may leave out.
func (s *sheet) move(e element) {
	switch e.name {
	case "row":
		s.row, s.column = whole(e.get("r"), s.row+1), -1
	case "c":
		column, _, isNamed := position(e.get("r"))
		if !isNamed {
			column = min(s.column+1, maxColumns-1)
		}
		s.column, s.cell = column, e
	}
}

func (s *sheet) survey(e element) {
	s.move(e)
	if e.parent == "c" {
		s.firstColumn = min(s.firstColumn, s.column)
	} else if e.name == "mergeCell" {
		first, last, _ := strings.Cut(e.get("ref"), ":")
		left, top, _ := position(first)
		if right, bottom, isValid := position(last); isValid && right >= left {
			s.merges[top] = append(s.merges[top], merge{left: left, right: right, bottom: bottom})
			s.hold()
		}
	}
}

func (s *sheet) open(e element) {
	s.move(e)
	s.rich.open(e)
	if e.name == "f" {
		s.formula = "="
	}
}

func (s *sheet) text(parent, text string) {
	switch parent {
	case "v":
		s.value.WriteString(text)
		s.checkRecord(s.value.Len())
	case "f":
		s.formula = "=" + text
	default:
		s.rich.text(parent, text)
	}
}

func (s *sheet) close(name string) {
	switch name {
	case "c":
		if text := s.cellText(); text != "" {
			s.set(s.column, text)
		}
		s.value.Reset()
		s.formula = ""
	case "row":
		s.fillMerged()
		s.table.add(s.cells, s.row)
		s.cells, s.size = nil, 0
	}
}

func (s *sheet) set(column int, text string) {
	if column -= s.firstColumn; column >= 0 {
		s.cells = append(s.cells, make([]string, max(0, column+1-len(s.cells)))...)
		s.cells[column] = text
		s.size += len(text)
		s.checkRecord(s.size)
	}
}

func (s *sheet) cellText() string {
	var style cellStyle
	if i := whole(s.cell.get("s"), 0); i >= 0 && i < len(s.styles) {
		style = s.styles[i]
	}
	text := unescapeOffice(s.value.String())
	switch kind := s.cell.get("t"); {
	case s.rich.line.size > 0:
		text = s.rich.line.take()
	case text == "" && s.formula != "" && kind != "str":
		s.note("a formula has no saved result, and was kept as it is written: to get results, open the file and save it")
		text = strings.TrimSuffix(s.formula, "=")
	case text == "":
	case kind == "s":
		var err error
		if text, err = s.strings.get(text); err != nil {
			s.fail(fmt.Errorf("row %d: %w", s.row, err))
		}
	case kind == "b":
		text = strings.ToUpper(fmt.Sprint(isTrue(text)))
	case kind == "d":
		text = strings.TrimSuffix(strings.Replace(text, "T", " ", 1), " 00:00:00")
	case kind == "" || kind == "n":
		text = style.format.show(text, s.is1904)
	}
	return struckIf(style.isStruck && !strings.Contains(text, "~~"), squeeze(clean(text)))
}

// fillMerged repeats each merged cell in the places that it covers. A title across the table is left as one cell.
func (s *sheet) fillMerged() {
	s.covering = slices.DeleteFunc(s.covering, func(m merge) bool { return m.bottom < s.row })
	filled := filledOf(s.cells)
	for _, m := range s.merges[s.row] {
		if at := m.left - s.firstColumn; at >= 0 && at < len(s.cells) && s.cells[at] != "" && (len(filled) > 1 || at > 0 || m.right == m.left) {
			m.text = shorten(s.cells[at])
			s.covering = append(s.covering, m)
		}
	}
	delete(s.merges, s.row)
	if len(filled) == 0 {
		return
	}
	covered := 0
	for _, m := range s.covering {
		if covered += m.right - m.left + 1; covered > maxColumns {
			s.fail(fmt.Errorf("its merged cells overlap on row %d", s.row))
			return
		}
		for column := m.left; column <= m.right; column++ {
			if at := column - s.firstColumn; at >= len(s.cells) || s.cells[at] == "" {
				s.set(column, m.text)
			}
		}
	}
}
