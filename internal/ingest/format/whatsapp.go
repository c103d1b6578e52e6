package format

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	morning   = `a\.? ?m\.?|vorm\.|上午|早上|凌晨|清晨|午前|오전|ص|ÖÖ|π\.μ\.`
	afternoon = `p\.? ?m\.?|nachm\.|下午|晚上|傍晚|中午|午後|오후|م|ÖS|μ\.μ\.`
	halfOfDay = `(?:(` + morning + `)|(` + afternoon + `))?`
	// stampBytes is enough for the longest date and time.
	stampBytes = 100
)

var (
	// Android writes "14/02/2024, 18:05 - Ada: ..." and iOS "[14/02/2024, 18:05:33] Ada: ...", each in the phone's language.
	whatsAppStamp = regexp.MustCompile(`(?i)^\[?(\d{1,4})([./-]) ?(\d{1,2})[./-] ?(\d{1,4})\.?(?: г\.)?[,،]? (?:klo |kl\. |à |um |às |a las )?` +
		halfOfDay + ` ?(\d{1,2})[:.h](\d\d)(?:[:.](\d\d))? ?` + halfOfDay + `(?:\]| [-–]|:) `)
	speakerEnd   = regexp.MustCompile(`:[\s\p{Zs}]`)
	whatsAppName = regexp.MustCompile(`(?i)whatsapp|(?:^|[/\\])_chat[^/\\]*$`)
	logLevel     = regexp.MustCompile(`^(?:[A-Z]{3,}\b|\[|(?i:info|warn|warning|error|debug|trace|notice|fatal)$)|[._=/\[]\w`)
	// What stands for a picture or a deleted message. Other languages' words are known by their brackets, or on iOS by a mark.
	whatsAppPlaceholder = regexp.MustCompile(`^<[^<>\n]{6,60}>$|^null$|^(?:This message was deleted|You deleted this message)\.?$`)
	whatsAppFile        = regexp.MustCompile(`^\S.{0,200}\.\w{2,5} \((?:file attached|[^()\n]{6,30})\)(?:\n|$)|\x{200e}?<attached: [^<>\n]*>|\x{200e}(?:image|video|audio|sticker|GIF|document) omitted`)
	whatsAppMarks       = strings.NewReplacer("\u200e", "", "\u2068", "", "\u2069", "")
	whatsAppEdited      = regexp.MustCompile(` \x{200e}?<This message was edited>$`)
)

// stamp is the start of a message.
type stamp struct {
	date                 [3]int
	isYearFirst          bool
	separator            string
	isTwelveHour         bool
	hour, minute, second int
	text                 string // as it is written
	speaker, words       string // no speaker for the app's own notices
}

func isDirectionMark(r rune) bool {
	return r == '\u200e' || r == '\u200f' || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// plainStamp writes the start of a line with ASCII's digits and spaces. It keeps one character for each, or none for a mark.
func plainStamp(r rune) rune {
	switch {
	case isDirectionMark(r):
		return -1
	case unicode.Is(unicode.Zs, r):
		return ' '
	case r >= '\u0660' && r <= '\u0669', r >= '\u06f0' && r <= '\u06f9':
		return '0' + r&0xf
	case r >= '\u0966' && r <= '\u096f':
		return '0' + r - '\u0966'
	}
	return r
}

func parseStamp(line string) (s stamp, isStamp bool) {
	found := whatsAppStamp.FindStringSubmatch(strings.Map(plainStamp, line[:min(len(line), stampBytes)]))
	if found == nil {
		return s, false
	}
	s = stamp{
		date: [3]int{whole(found[1], 0), whole(found[3], 0), whole(found[4], 0)}, isYearFirst: len(found[1]) == 4, separator: found[2],
		hour: whole(found[7], 0), minute: whole(found[8], 0), second: whole(found[9], 0), text: strings.Trim(found[0], "[] -–:"),
	}
	if isMorning, isAfternoon := found[5]+found[10] != "", found[6]+found[11] != ""; isMorning {
		s.hour, s.isTwelveHour = s.hour%12, true
	} else if isAfternoon {
		s.hour, s.isTwelveHour = s.hour%12+12, true
	}
	left := len([]rune(found[0]))
	rest := strings.TrimLeftFunc(line, func(r rune) bool {
		if !isDirectionMark(r) {
			left--
		}
		return left >= 0
	})
	parts := speakerEnd.Split(rest, 2)
	// A notice may hold a colon too, as in: Ada changed the subject to "Trip: Rome".
	if speaker := parts[0]; len(parts) == 2 && len(speaker) <= 2*maxTitle && !opensQuote(speaker) {
		s.speaker, s.words = strings.TrimLeft(strings.Map(plainStamp, speaker), "~ "), parts[1]
	}
	return s, true
}

// opensQuote counts the marks of any language, as one's opening mark may be another's closing one.
func opensQuote(words string) (isOpen bool) {
	for _, r := range words {
		isOpen = isOpen != strings.ContainsRune(`"“”„«»「」`, r)
	}
	return isOpen
}

// in reads the stamp with its date in one of DateOrders.
func (s stamp) in(order string, zone *time.Location) (at time.Time, isValid bool) {
	if s.isYearFirst {
		order = "ymd"
	}
	year, month, day := s.date[strings.IndexByte(order, 'y')], s.date[strings.IndexByte(order, 'm')], s.date[strings.IndexByte(order, 'd')]
	if year < 100 {
		year += 2000
	}
	noon := time.Date(year, time.Month(month), day, 12, 0, 0, 0, time.UTC)
	isValid = int(noon.Month()) == month && noon.Day() == day && s.hour < 24 && s.minute < 60 && s.second < 60
	return time.Date(year, time.Month(month), day, s.hour, s.minute, s.second, 0, zone), isValid
}

// isWhatsApp must not take a program's log for a chat, though its lines may begin in the same way.
func isWhatsApp(name string, start []byte) bool {
	const mostBefore = 3 // such as a title that someone has added
	isNamed, before, said := whatsAppName.MatchString(name), 0, 0
	for line := range strings.Lines(string(start)) {
		s, isStamp := parseStamp(line)
		isNamed = isNamed || isStamp && strings.Contains(line, "\u200e")
		switch {
		case !isStamp && said == 0 && !isBlank(line):
			if before++; before > mostBefore || !isNamed {
				return false
			}
		case !isNamed && isStamp && (s.isYearFirst && s.second > 0 || logLevel.MatchString(s.speaker)):
			return false
		case s.speaker != "":
			said++
		}
	}
	return said > 0
}

func readWhatsApp(f *file) error {
	order, err := f.dateOrder()
	if err != nil {
		return err
	}
	zone, err := f.zone()
	if err != nil {
		return err
	}
	f.begin(Document{Format: "whatsapp"})
	var words strings.Builder
	var last stamp
	endMessage := func() {
		if last.text == "" { // before the first message
			f.paragraph(strings.TrimSpace(words.String()))
			f.cut()
		} else if at, _ := last.in(order, zone); last.speaker != "" {
			f.turn(last.speaker, at, f.withoutPlaceholders(strings.TrimSpace(words.String())))
		}
		words.Reset()
	}
	err = f.eachLine(func(line string) {
		if s, isStamp := parseStamp(line); isStamp {
			if _, isValid := s.in(order, time.UTC); isValid {
				endMessage()
				last, line = s, s.words
			}
		}
		words.WriteString(line)
		f.checkRecord(words.Len())
	})
	endMessage()
	return err
}

func (f *file) withoutPlaceholders(words string) string {
	said := words
	if strings.ContainsAny(words, "<(\u200e") {
		said = whatsAppFile.ReplaceAllStringFunc(whatsAppEdited.ReplaceAllString(words, ""), func(found string) string {
			if strings.Contains(found, " (") && !strings.Contains(found, "(file attached)") && !strings.Contains(found, "-WA") {
				return found
			}
			f.leftOut("attached files")
			return ""
		})
	}
	if whatsAppPlaceholder.MatchString(said) && strings.HasPrefix(said, "<") {
		f.leftOut("attached files")
	}
	// On iOS the app's own words follow a mark of direction. So does a location or a poll, which is worth keeping.
	isNotice := strings.HasPrefix(said, "\u200e") && !strings.Contains(said, "://") && !strings.Contains(said, "\n")
	if isNotice || whatsAppPlaceholder.MatchString(said) {
		return ""
	}
	return whatsAppMarks.Replace(said)
}

// dateReading is how a whole chat fares in one order.
type dateReading struct {
	order             string
	invalid, backward int
	firstInvalid      string
	last              time.Time
}

// dateOrder tells the order from the dates that fit only one. Failing that it takes the one that keeps the messages in
// sequence, or else the commoner one, and says so.
func (f *file) dateOrder() (string, error) {
	readings := []*dateReading{{order: "dmy"}, {order: "mdy"}, {order: "ymd"}}
	var example stamp // one that day-first and month-first read differently
	stamps, number := 0, 0
	err := f.eachLine(func(line string) {
		number++
		s, isStamp := parseStamp(line)
		if !isStamp {
			return
		}
		if stamps++; example.text == "" && !s.isYearFirst && s.date[0] != s.date[1] {
			example = s
		}
		for _, r := range readings {
			r.add(s, number)
		}
	})
	if err != nil || stamps == 0 {
		return "", cmp.Or(err, errors.New("it is not WhatsApp's export, whose messages begin with a date and a time: try --format text"))
	}
	if example.separator == "/" && example.isTwelveHour { // as in the United States
		readings[0], readings[1] = readings[1], readings[0]
	}
	best := slices.MinFunc(readings, func(a, b *dateReading) int { return cmp.Compare(a.invalid, b.invalid) })
	if f.DateOrder != "" {
		given := readings[slices.IndexFunc(readings, func(r *dateReading) bool { return r.order == f.DateOrder })]
		if given.invalid > best.invalid {
			return "", fmt.Errorf("the date on %s does not fit the order %s: give %s, or none", given.firstInvalid, given.order, best.order)
		}
		best = given
	} else if readings[0].invalid == readings[1].invalid && best.order != "ymd" && example.text != "" && example.separator != "." {
		best = slices.MinFunc(readings[:2], func(a, b *dateReading) int { return cmp.Compare(a.backward, b.backward) })
		at, _ := example.in(best.order, time.UTC)
		f.note("its dates are ambiguous, and %q was read as %s (%s); if that is wrong, give the order with --date-order, or date_order in an upload",
			example.text, at.Format("2 January 2006"), best.order)
	}
	if best.invalid > 0 {
		f.note("there is no such date as on %s, so that was kept as words of the message before", best.firstInvalid)
	}
	return best.order, nil
}

func (r *dateReading) add(s stamp, line int) {
	at, isValid := s.in(r.order, time.UTC)
	if !isValid {
		if r.invalid++; r.invalid == 1 {
			r.firstInvalid = fmt.Sprintf("line %d (%s)", line, s.text)
		}
		return
	}
	if r.last.Sub(at) > 24*time.Hour { // less may be a change of zone
		r.backward++
	}
	r.last = at
}
