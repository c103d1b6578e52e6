package format

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"hexis/internal/text"
)

// Sizes in bytes. A chunk is about what the default embedding model reads at once, and at most minChunk + maxBlock.
const (
	minChunk = 300
	maxBlock = 1200
	// meanRun is how far past minChunk a chunk runs on average.
	meanRun = 700
	maxGap  = 1000
	// maxTitle limits each heading in a citation, in characters.
	maxTitle = 80
	// maxTextBytes limits a file's text, which may be far more than the file where cells repeat one string.
	maxTextBytes = 2 * MaxFileBytes
)

var errMuchText = fmt.Errorf("its text comes to more than the limit of %d GiB", maxTextBytes>>30)

// cutter packs a document's blocks, such as paragraphs, into chunks.
//
// Between sections, where a chunk ends depends on the words of its last block and not on how far into the file that
// is. So after an edit the cuts fall back into their old places, and the chunks beyond stay as they were.
type cutter struct {
	sink Sink
	err  error // the first from the sink, or the first that a reader could not return

	chunks, size int      // of all that the sink has been given
	omitted      []string // the kinds of thing that were left out, such as "pictures"
	encoded      encodedData
	entitled     string // the document's title

	// What the text that is being written belongs to.
	place   string
	within  string // what the unit is counted in, such as a sheet
	unit    string // what number counts, such as "line"; empty for nothing
	number  int
	speaker string
	at      time.Time

	headings    [maxHeadingLevel]string
	block       run
	isOversized bool // the block is too long to keep whole
	chunk       run
	isBare      bool  // the chunk has only headings yet
	held        Chunk // the last one, until its gap is known
}

const maxHeadingLevel = 9

type piece struct {
	text, place string
	number      int
}

type run struct {
	pieces []piece
	size   int
}

func (r *run) add(pieces ...piece) {
	for _, p := range pieces {
		r.pieces = append(r.pieces, p)
		r.size += len(p.text)
	}
}

func (r *run) take() []piece {
	pieces := r.pieces
	*r = run{}
	return pieces
}

func (c *cutter) begin(document Document) {
	c.end()
	if c.err == nil {
		c.err = c.sink.Begin(document)
	}
}

// entitle gives the document its title, unless it has one.
func (c *cutter) entitle(title string) { c.entitled = cmp.Or(c.entitled, shorten(squeeze(title))) }

// fail ends the reading at its next step.
func (c *cutter) fail(err error) { c.err = cmp.Or(c.err, err) }

// checkRecord fails the file if something that must be held whole has grown too large.
func (c *cutter) checkRecord(size int) {
	if size > maxRecordBytes {
		c.fail(errLongRecord)
	}
}

// leftOut adds to the one note that names what could not be kept.
func (c *cutter) leftOut(kinds ...string) {
	for _, kind := range kinds {
		if !slices.Contains(c.omitted, kind) {
			c.omitted = append(c.omitted, kind)
		}
	}
}

func (c *cutter) end() {
	c.cut()
	c.release()
}

// write adds to the current block. One that grows too long is cut between its lines, or else its sentences.
func (c *cutter) write(text string) {
	for line := range strings.Lines(text) {
		line, hadData := c.encoded.strip(line)
		if hadData {
			c.leftOut("pictures or other files in base64")
		}
		for isLong := len(line) > maxBlock; line != ""; {
			end := len(line)
			if isLong {
				end = sentenceEnd(line)
			}
			c.block.add(piece{line[:end], c.place, c.number})
			line = line[end:]
			if c.isOversized = c.isOversized || c.block.size > maxBlock; c.isOversized {
				for _, p := range c.block.take() {
					c.pack(p)
				}
			}
		}
	}
}

// sentenceEnd returns the length of the first sentence, or failing that of the words or characters that fit a block.
func sentenceEnd(line string) int {
	window := line[:text.Boundary(line, maxBlock)]
	for i, r := range window {
		if r == '。' || r == '！' || r == '？' || r == ' ' && i > 0 && strings.IndexByte(".!?", window[i-1]) >= 0 {
			return i + utf8.RuneLen(r)
		}
	}
	if space := strings.LastIndexByte(window, ' '); space > 0 && len(window) < len(line) {
		return space + 1
	}
	return len(window)
}

func (c *cutter) endBlock() {
	c.isOversized = false
	if len(c.block.pieces) > 0 {
		c.pack(c.block.take()...)
	}
}

// paragraph writes a block of text that has no line ending of its own.
func (c *cutter) paragraph(text string) {
	if !isBlank(text) {
		c.write(text + "\n\n")
		c.endBlock()
	}
}

// endLines ends a block of whole lines, if one is open, with a blank one.
func (c *cutter) endLines() {
	if c.block.size > 0 || c.isOversized {
		c.write("\n")
		c.endBlock()
	}
}

func (c *cutter) pack(block ...piece) {
	text := join(block)
	if c.chunk.size+len(text) > minChunk+maxBlock {
		c.flush()
	}
	c.chunk.add(block...)
	c.isBare = c.isBare && isBlank(text)
	words := strings.TrimSpace(text)
	if c.chunk.size >= minChunk && int(crc32.ChecksumIEEE([]byte(words))%meanRun) < len(words) {
		c.flush()
	}
}

// heading starts a section, whose first text is source. A heading stays in one chunk with what follows it.
func (c *cutter) heading(level int, title, source string) {
	c.endBlock()
	if !c.isBare || c.chunk.size >= minChunk {
		c.flush()
	}
	c.headings[level-1] = shorten(title)
	clear(c.headings[level:])
	c.place = strings.Join(slices.DeleteFunc(slices.Clone(c.headings[:]), isBlank), " > ")
	for i := range c.chunk.pieces {
		c.chunk.pieces[i].place = c.place
	}
	if len(source) > maxBlock {
		c.write(source)
		c.endBlock()
		return
	}
	c.chunk.add(piece{source, c.place, c.number})
	c.isBare = true
}

// title writes a heading of a format that is not text, as Markdown would.
func (c *cutter) title(level int, title string) {
	if !isBlank(title) {
		c.heading(level, title, strings.Repeat("#", level)+" "+title+"\n\n")
	}
}

// cut ends the chunk here.
func (c *cutter) cut() {
	c.endBlock()
	c.flush()
}

func (c *cutter) flush() {
	pieces := c.chunk.take()
	c.isBare = false
	text := join(pieces)
	end := len(strings.TrimRightFunc(text, isSpace))
	start := len(text)
	if end > 0 { // the first line keeps its indentation
		start = strings.LastIndexByte(text[:len(text)-len(strings.TrimLeftFunc(text, isSpace))], '\n') + 1
	}
	if len(c.held.Gap) < maxGap {
		c.held.Gap += text[:start]
	}
	if end == 0 {
		return
	}
	c.release()
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return isBlank(p.text) })
	c.held = Chunk{Content: text[start:end], Gap: text[end:], Place: c.placeOf(pieces[0], pieces[len(pieces)-1]), Speaker: c.speaker, At: c.at}
}

func (c *cutter) placeOf(first, last piece) string {
	within := strings.TrimPrefix(c.within+", ", ", ")
	switch {
	case c.unit == "":
		return first.place
	case first.number == last.number:
		return fmt.Sprintf("%s%s %d", within, c.unit, first.number)
	default:
		return fmt.Sprintf("%s%ss %d-%d", within, c.unit, first.number, last.number)
	}
}

func (c *cutter) release() {
	if c.held.Content != "" {
		c.send(c.held)
	}
	c.held = Chunk{}
}

func (c *cutter) send(chunk Chunk) {
	c.chunks++
	chunk.Title = cmp.Or(chunk.Title, c.entitled)
	if c.size += len(chunk.Content); c.size > maxTextBytes {
		c.fail(errMuchText)
	} else if c.err == nil {
		c.err = c.sink.Add(chunk)
	}
}

func join(pieces []piece) string {
	var text strings.Builder
	for _, p := range pieces {
		text.WriteString(p.text)
	}
	return text.String()
}

// isSpace matches the characters that the brain also treats as blank.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

func isBlank(text string) bool { return strings.TrimFunc(text, isSpace) == "" }

// squeeze puts text on one line, with single spaces.
func squeeze(text string) string {
	var squeezed strings.Builder
	squeezed.Grow(len(text))
	for word := range strings.FieldsFuncSeq(text, isSpace) {
		if squeezed.Len() > 0 {
			squeezed.WriteByte(' ')
		}
		squeezed.WriteString(word)
	}
	return squeezed.String()
}

func shorten(title string) string {
	title = squeeze(title)
	if characters := []rune(title[:min(len(title), (maxTitle+1)*utf8.UTFMax)]); len(characters) > maxTitle {
		return string(characters[:maxTitle-1]) + "…"
	}
	return title
}
