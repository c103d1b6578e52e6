package format

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/mail"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/emersion/go-message"
	"golang.org/x/text/transform"

	"hexis/internal/text"
)

const maxMailDepth = 30

var (
	headerLines = regexp.MustCompile(`^(?:[A-Za-z][\w-]*:.*\n(?:[ \t].*\n)*)+`)
	senderLine  = regexp.MustCompile(`(?mi)^from:.*@`)
	transitLine = regexp.MustCompile(`(?mi)^(?:mime-version|message-id|received|return-path):`)
	escapedFrom = regexp.MustCompile(`(?m)^>(>*From )`)
	// Go takes a zone that it does not know for UTC. These are the ones that RFC 5322 names.
	mailZones = strings.NewReplacer(" EST", " -0500", " EDT", " -0400", " CST", " -0600", " CDT", " -0500", " MST", " -0700", " MDT", " -0600",
		" PST", " -0800", " PDT", " -0700")
)

// isEmail wants a header that only a mail program writes, as a note may well begin with "From:".
func isEmail(start []byte) bool {
	header := headerLines.Find(start)
	return senderLine.Match(header) && transitLine.Match(header)
}

// letter is one message. Its words become a turn of its sender, which its attachments follow.
type letter struct {
	*file

	isInMailbox bool
	depth       int
	sender      string
	sentAt      time.Time
	subject     string
	heading     string // the lines that go before its first words
}

func readEmail(f *file) error {
	raw, release, err := f.bytes()
	if err != nil {
		return err
	}
	defer release()
	return f.readMessage(raw, false)
}

func (f *file) readMessage(data io.Reader, isInMailbox bool) error {
	return (&letter{file: f, isInMailbox: isInMailbox}).read(transform.NewReader(f.watch(data), &lineFeeds{}))
}

// lineFeeds drops the carriage return of each line ending. The library takes the first boundary's ending for all of them,
// and a mailbox that has been through several programs mixes the two.
type lineFeeds struct{ transform.NopResetter }

func (*lineFeeds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		switch {
		case src[read] == '\r' && read+1 == len(src) && !atEOF:
			return written, read, transform.ErrShortSrc
		case src[read] == '\r' && read+1 < len(src) && src[read+1] == '\n':
		case written == len(dst):
			return written, read, transform.ErrShortDst
		default:
			dst[written] = src[read]
			written++
		}
	}
	return written, read, nil
}

func (l *letter) read(data io.Reader) error {
	buffered := bufio.NewReader(data)
	start, _ := buffered.Peek(buffered.Size()) // reading meets the same failure
	skipped := len(start) - len(bytes.TrimLeft(start, " \t\r\n"))
	if mboxMark.Match(start[skipped:]) {
		skipped += bytes.IndexByte(start[skipped:], '\n') + 1
	}
	if _, err := buffered.Discard(skipped); err != nil {
		return err
	}
	entity, err := message.Read(buffered)
	if !isReadable(err) {
		return fmt.Errorf("it is not an email, or its header is damaged (%.100s)", clean(strings.ToValidUTF8(err.Error(), "?")))
	}
	header := entity.Header
	l.subject = l.headerText(header.Get("Subject"))
	for _, name := range []string{"Subject", "From", "To", "Cc"} {
		if value := l.headerText(header.Get(name)); value != "" {
			l.heading += name + ": " + value + "\n"
		}
	}
	if l.Format == "mhtml" { // a saved web page, which nobody sent
		l.heading = ""
		return l.readPart(entity)
	}
	l.sender = l.senderOf(cmp.Or(header.Get("From"), header.Get("Sender")))
	if l.sentAt, err = l.dateOf(header.Get("Date")); err != nil {
		return err
	}
	err = l.readPart(entity)
	l.say("") // if it had no words
	return err
}

// isReadable lets a part through whose charset the library does not know, as decodeText sees to that.
func isReadable(err error) bool { return err == nil || message.IsUnknownCharset(err) }

// headerWords decodes a header's encoded words as a body is, so that an unknown charset never leaves them in base64.
func (l *letter) headerWords() *mime.WordDecoder {
	return &mime.WordDecoder{CharsetReader: func(declared string, encoded io.Reader) (io.Reader, error) {
		data, err := io.ReadAll(encoded)
		return strings.NewReader(l.decodeText(data, declared)), err
	}}
}

func (l *letter) headerText(value string) string {
	value = l.decodeText([]byte(value), "")
	if decoded, err := l.headerWords().DecodeHeader(value); err == nil {
		value = decoded
	}
	return squeeze(clean(strings.ToValidUTF8(value, "\ufffd")))
}

func (l *letter) senderOf(from string) string {
	parser := mail.AddressParser{WordDecoder: l.headerWords()}
	if addresses, err := parser.ParseList(l.decodeText([]byte(from), "")); err == nil && len(addresses) > 0 {
		return strings.ToValidUTF8(cmp.Or(addresses[0].Name, addresses[0].Address), "\ufffd")
	}
	name, _, _ := strings.Cut(l.headerText(from), " <")
	return cmp.Or(strings.Trim(name, `" `), "unknown")
}

func (l *letter) dateOf(date string) (time.Time, error) {
	if at, err := mail.ParseDate(mailZones.Replace(date)); err == nil {
		return at, nil
	}
	return l.timeOrNote(date, "Mon, 2 Jan 2006 15:04:05", "2 Jan 2006 15:04:05", time.ANSIC)
}

// decodeText trusts UTF-8 over what is declared, as text in another encoding is hardly ever valid UTF-8.
func (l *letter) decodeText(data []byte, declared string) string {
	declared = strings.Replace(strings.ToLower(declared), "eucgb2312_cn", "gb2312", 1) // Python's name for it
	isSevenBit := strings.Contains(declared, "2022") || strings.Contains(declared, "utf-16") || strings.HasPrefix(declared, "hz")
	if utf8.Valid(data) && !isSevenBit {
		return clean(strings.TrimPrefix(string(data), "\ufeff"))
	}
	if declared == "utf-8" || declared == "us-ascii" || !text.IsEncoding(declared) {
		if declared = l.Encoding; declared == "" {
			l.note("a message does not name its true encoding, so that was guessed; if it is wrong, name one with --encoding")
		}
	}
	decoded, _ := io.ReadAll(text.NewReader(bytes.NewReader(data), declared)) // it replaces what it cannot decode
	return clean(string(decoded))
}

func (l *letter) say(words string) {
	if words = strings.TrimSpace(l.heading + "\n" + words); words == "" {
		return
	}
	l.place, l.heading = shorten(l.subject), ""
	if l.Format == "mhtml" {
		l.paragraph(words)
		return
	}
	l.turn(l.sender, l.sentAt, words)
}

// kindOf returns a part's media type, and its name if it is an attachment.
func (l *letter) kindOf(part *message.Entity) (mediaType, name string) {
	mediaType, parameters, _ := part.Header.ContentType() // a damaged one is returned as it is
	mediaType, _, _ = strings.Cut(strings.ToLower(mediaType), ";")
	disposition, named, _ := part.Header.ContentDisposition()
	name = l.headerText(cmp.Or(named["filename"], parameters["name"]))
	isWords := mediaType == "text/plain" || mediaType == "text/html" || strings.HasPrefix(mediaType, "multipart/")
	if name == "" && (disposition == "attachment" || !isWords) {
		name = "attachment"
	}
	return strings.TrimSpace(mediaType), name
}

func (l *letter) readPart(part *message.Entity) error {
	if l.depth++; l.depth > maxMailDepth {
		return errors.New("its parts are nested too deeply")
	}
	defer func() { l.depth-- }()
	switch mediaType, name := l.kindOf(part); {
	case mediaType == "multipart/encrypted", strings.HasSuffix(mediaType, "pkcs7-mime"):
		l.leftOut("encrypted messages")
	case strings.HasSuffix(mediaType, "-signature"):
	case mediaType == "multipart/alternative":
		return l.readAlternatives(part)
	case strings.HasPrefix(mediaType, "multipart/"):
		return l.eachPart(part, l.readPart)
	case mediaType == "message/rfc822":
		l.say("")
		return (&letter{file: l.file, isInMailbox: l.isInMailbox, depth: l.depth}).read(part.Body)
	case strings.HasPrefix(mediaType, "image/"):
		l.leftOut("pictures")
	case name == "":
		words, err := l.wordsOf(part, mediaType)
		l.say(words)
		return err
	case l.Format != "mhtml":
		l.say("")
		l.attach(name, part.Body)
	}
	return nil
}

func (l *letter) eachPart(whole *message.Entity, visit func(*message.Entity) error) error {
	parts := whole.MultipartReader()
	for parts != nil {
		part, err := parts.NextPart()
		switch {
		case err == io.EOF: //nolint:errorlint // wrapped, it means that the last boundary is missing
			return nil
		case message.IsUnknownEncoding(err):
			l.leftOut("parts in an unknown encoding")
		case !isReadable(err):
			l.note("a message is cut off or damaged, and was read as far as it goes")
			return nil
		default:
			if err := visit(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// readAlternatives takes the plain text, unless that is only a stub, or lacks what the HTML strikes out or raises.
func (l *letter) readAlternatives(whole *message.Entity) error {
	const stubRatio = 3
	best := ""
	nested := 0
	var choose func(part *message.Entity) error
	choose = func(part *message.Entity) error {
		mediaType, name := l.kindOf(part)
		if strings.HasPrefix(mediaType, "multipart/") && nested < maxMailDepth {
			nested++
			return l.eachPart(part, choose)
		} else if name != "" || strings.HasPrefix(mediaType, "multipart/") {
			if mediaType == "text/calendar" || mediaType == "text/x-amp-html" { // the same again, for a program
				return nil
			}
			l.say(best)
			best = ""
			return l.readPart(part)
		}
		words, err := l.wordsOf(part, mediaType)
		isRicher := strings.Contains(words, "~~") || strings.Count(words, "^") > strings.Count(best, "^")
		if isRicher || len(words) > stubRatio*len(strings.TrimSpace(best)) {
			best = words
		}
		return err
	}
	err := l.eachPart(whole, choose)
	l.say(best)
	return err
}

func (l *letter) wordsOf(part *message.Entity, mediaType string) (string, error) {
	data, err := io.ReadAll(io.LimitReader(part.Body, maxRecordBytes+1))
	if len(data) > maxRecordBytes {
		return "", errLongRecord
	} else if err != nil {
		l.note("a message is cut off or damaged, and was read as far as it goes")
	}
	_, parameters, _ := part.Header.ContentType()
	words := l.decodeText(data, parameters["charset"])
	if l.isInMailbox && strings.Contains(words, ">From ") {
		words = escapedFrom.ReplaceAllString(words, "$1")
	}
	if mediaType == "text/html" {
		return l.textOfHTML(words)
	}
	if strings.EqualFold(parameters["format"], "flowed") {
		words = unflow(words, strings.EqualFold(parameters["delsp"], "yes"))
	}
	return words, nil
}

func (l *letter) textOfHTML(source string) (string, error) {
	var words textSink
	inner := *l.file
	inner.cutter = &cutter{sink: &words}
	err := (&page{file: &inner, marksQuotes: true}).read(strings.NewReader(source))
	inner.end()
	l.leftOut(inner.omitted...)
	for _, note := range words.notes {
		l.sink.Note(note)
	}
	return words.String(), cmp.Or(inner.err, err)
}

type textSink struct {
	strings.Builder

	notes []string
}

func (*textSink) Begin(Document) error  { return nil }
func (t *textSink) Note(message string) { t.notes = append(t.notes, message) }

func (t *textSink) Add(chunk Chunk) error {
	if t.WriteString(chunk.Content + chunk.Gap); t.Len() > maxRecordBytes {
		return errLongRecord
	}
	return nil
}

// unflow joins the lines that a mail program has wrapped, as RFC 3676 says.
func unflow(flowed string, dropsSpace bool) string {
	var joined strings.Builder
	openQuote, isOpen := "", false
	for line := range strings.Lines(flowed) {
		rest := strings.TrimLeft(line, ">")
		quote := line[:len(line)-len(rest)]
		rest = strings.TrimPrefix(rest, " ")
		if isOpen && quote != openQuote {
			joined.WriteString("\n")
		}
		if quote != "" && (!isOpen || quote != openQuote) {
			joined.WriteString(quote + " ")
		}
		if openQuote, isOpen = quote, strings.HasSuffix(rest, " \n") && rest != "-- \n"; isOpen && dropsSpace {
			rest = strings.TrimSuffix(rest, " \n")
		} else if isOpen {
			rest = strings.TrimSuffix(rest, "\n")
		}
		joined.WriteString(rest)
	}
	return joined.String()
}

// attach reads an attachment as a part of the message's document.
func (l *letter) attach(name string, data io.Reader) {
	l.end()
	name = shorten(name)
	if err := l.readInner(name, data, nil, &attachment{l, name}); err != nil {
		l.note("the attachment %s was left out: %s", name, causeOf(err))
	}
}

type attachment struct {
	letter *letter
	name   string
}

func (*attachment) Begin(Document) error  { return nil }
func (a *attachment) Note(message string) { a.letter.sink.Note(message) }

func (a *attachment) Add(chunk Chunk) error {
	chunk.Place = strings.Trim(shorten(a.letter.subject)+", "+a.name+", "+chunk.Place, ", ")
	if chunk.Title = ""; chunk.At.IsZero() { // an attachment's title is not the mailbox's
		chunk.At = plausible(a.letter.sentAt)
	}
	if chunk.Gap == "" {
		chunk.Gap = "\n\n"
	}
	a.letter.send(chunk)
	return a.letter.err
}
