package format

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var telegramPageMark = regexp.MustCompile(`(?s)class="history".*class="message (?:default|service)`)

// telegramPage reads the HTML that Telegram exports unless it is asked for JSON.
type telegramPage struct {
	*file

	looks       looks
	into        *styled // the part that the open <div> holds, if any
	depth       int     // of the <div> elements inside it
	isInMessage bool
	isForwarded bool

	date                  string
	sender, origin, words styled
	speaker               string // a message that follows the same person's does not name them
}

func readTelegramPage(f *file) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	f.begin(Document{Format: "telegram"})
	p := &telegramPage{file: f}
	err = eachToken(text, p.add, p.open, p.close)
	p.endMessage()
	return err
}

func (p *telegramPage) add(text string) {
	if p.into != nil {
		p.into.add(text, p.looks.current())
		p.checkRecord(p.into.size)
	}
}

func (p *telegramPage) open(tag html.Token, _ bool) {
	class := " " + valueOf(tag, "class") + " "
	switch p.looks.open(tag, &styled{}); {
	case tag.DataAtom == atom.Br:
		p.add("\n")
	case strings.Contains(class, " date "):
		if p.isInMessage && p.date == "" {
			p.date = valueOf(tag, "title")
		} else if p.into == &p.origin { // the original's date follows its sender
			p.into = nil
		}
	case tag.DataAtom != atom.Div:
	case strings.HasPrefix(class, " message "):
		p.endMessage()
		p.isInMessage = strings.Contains(class, " default ")
	case p.into != nil:
		p.depth++
	case p.isInMessage:
		p.openPart(class)
	}
}

func (p *telegramPage) openPart(class string) {
	switch {
	case class == " forwarded body ":
		p.isForwarded = true
	case class == " from_name " && p.isForwarded:
		p.into = &p.origin
	case class == " from_name ":
		p.into = &p.sender
	case class == " text ":
		p.into = &p.words
	case strings.HasPrefix(class, " media_wrap "):
		p.leftOut("attached files")
	}
}

func (p *telegramPage) close(tag html.Token) {
	if p.looks.close(tag, &styled{}); tag.DataAtom == atom.Div && p.depth > 0 {
		p.depth--
	} else if tag.DataAtom == atom.Div {
		p.into = nil
	}
}

func (p *telegramPage) endMessage() {
	if sender := p.sender.take(); !isBlank(sender) {
		p.speaker = sender
	}
	if words := forwarded(p.origin.take(), p.words.take()); !isBlank(words) {
		at, err := p.timeOrNote(strings.Replace(p.date, " UTC", " ", 1), "02.01.2006 15:04:05 -07:00", "02.01.2006 15:04:05")
		p.fail(err)
		p.turn(p.speaker, at, words)
	}
	p.date, p.isForwarded, p.into, p.depth = "", false, nil, 0
}
