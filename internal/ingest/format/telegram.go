package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	telegramMark = regexp.MustCompile(`"type"\s*:\s*"(?:personal_chat|bot_chat|saved_messages|(?:private|public)_(?:group|supergroup|channel))"`)
	// The export of a whole account may have any number of contacts before its first chat.
	telegramAccount = regexp.MustCompile(`^\{\s*"about"\s*:\s*"[^"]*Telegram`)
)

func isTelegramExport(start []byte) bool {
	hasMessages := bytes.Contains(start, []byte(`"messages"`)) && (telegramMark.Match(start) || bytes.Contains(start, []byte(`"date_unixtime"`)))
	return bytes.HasPrefix(start, []byte("{")) && hasMessages || telegramAccount.Match(start)
}

type telegramChat struct{ id, name scalar }

type telegramMessage struct {
	ID            scalar       `json:"id"`
	Type          string       `json:"type"`
	Date          scalar       `json:"date"` // in the zone of whoever exported it
	UnixTime      scalar       `json:"date_unixtime"`
	From          string       `json:"from"`
	FromID        scalar       `json:"from_id"`
	ForwardedFrom string       `json:"forwarded_from"`
	Text          telegramText `json:"text"`
	Photo         string       `json:"photo"`
	File          string       `json:"file"`
	Place         string       `json:"place_name"`
	Address       string       `json:"address"`
	Contact       struct {
		FirstName string `json:"first_name"`
		LastName  string `json:"last_name"`
		Phone     string `json:"phone_number"`
	} `json:"contact_information"`
	Poll struct {
		Question telegramText `json:"question"`
		Answers  []struct {
			Text   telegramText `json:"text"`
			Voters int          `json:"voters"`
		} `json:"answers"`
	} `json:"poll"`
}

// telegramText is a string, or a list of strings and of pieces with a style.
type telegramText string

func (t *telegramText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return (*scalar)(t).UnmarshalJSON(data)
	}
	var pieces []json.RawMessage
	err := json.Unmarshal(data, &pieces)
	var line styled
	for _, raw := range pieces {
		var piece struct{ Type, Text, Href string }
		if json.Unmarshal(raw, &piece.Text) != nil {
			err = cmp.Or(err, json.Unmarshal(raw, &piece))
		}
		if line.add(piece.Text, look{isStruck: piece.Type == "strikethrough"}); piece.Href != "" {
			line.plain(" (" + piece.Href + ")")
		}
	}
	*t = telegramText(line.take())
	return err
}

// readTelegram reads the JSON twice, as a chat's name may come after its messages.
func readTelegram(f *file) error {
	if start, err := f.textHead(); err != nil {
		return err
	} else if bytes.HasPrefix(bytes.TrimSpace(start), []byte("<")) {
		return readTelegramPage(f)
	}
	var chats []*telegramChat
	err := f.eachTelegramChat(func(stream jsonStream, chat *telegramChat) error {
		if chats = append(chats, chat); len(chats) > maxRecordParts {
			return errManyParts
		}
		return stream.each('[', func(string) error { return stream.decode(&struct{}{}) })
	})
	if errors.Is(err, errOddRecord) || err == nil && len(chats) == 0 {
		return errors.New("it is not Telegram's export, or holds no chat: try --format json")
	} else if err != nil {
		return fmt.Errorf("it cannot be read as JSON: %s", jsonProblem(err))
	}
	return f.eachTelegramChat(func(stream jsonStream, _ *telegramChat) error {
		if len(chats) == 0 {
			return errors.New("it changed while it was being read")
		}
		chat, began := chats[0], false
		chats = chats[1:]
		return eachElement(f, stream, "message", "Telegram", func(m telegramMessage) bool {
			if !began { // with its first message's id, so that an export of later dates does not supersede this one
				f.begin(conversationNamed("telegram", "Telegram", string(cmp.Or(chat.id, chat.name)+"/"+m.ID), string(chat.name)))
				began = true
			}
			f.writeTelegram(m, string(chat.name))
			return true
		})
	})
}

// eachTelegramChat visits each list of messages: the file's own, or those of an account's chats.
func (f *file) eachTelegramChat(visit func(jsonStream, *telegramChat) error) error {
	text, err := f.text()
	if err != nil {
		return err
	}
	stream := newJSONStream(text)
	var readObject func(depth int) error
	readObject = func(depth int) error {
		chat := &telegramChat{}
		return stream.each('{', func(key string) error {
			switch {
			case key == "messages":
				return visit(stream, chat)
			case key == "id":
				return stream.decode(&chat.id)
			case key == "name":
				return stream.decode(&chat.name)
			case depth == 0 && (key == "chats" || key == "left_chats"):
				return readObject(1)
			case depth == 1 && key == "list":
				return stream.each('[', func(string) error { return readObject(2) })
			case depth == 0 && key == "contacts":
				f.leftOut("the list of contacts")
			}
			return stream.skip()
		})
	}
	return readObject(0)
}

func (f *file) writeTelegram(m telegramMessage, chat string) {
	if m.Type == "service" {
		return
	}
	if m.Photo != "" || m.File != "" {
		f.leftOut("attached files")
	}
	lines := []string{string(m.Text), m.Place, m.Address, squeeze(m.Contact.FirstName + " " + m.Contact.LastName + " " + m.Contact.Phone), string(m.Poll.Question)}
	for _, answer := range m.Poll.Answers {
		lines = append(lines, fmt.Sprintf("- %s (votes: %d)", answer.Text, answer.Voters))
	}
	at, err := f.timeOrNote(string(cmp.Or(m.UnixTime, m.Date)))
	f.fail(err)
	if m.From == "" && strings.HasPrefix(string(m.FromID), "user") { // any other message without a name is the chat's own
		m.From = "Deleted Account"
	}
	f.turn(cmp.Or(m.From, chat), at, forwarded(m.ForwardedFrom, strings.Join(filledOf(lines), "\n")))
}

func forwarded(from, words string) string {
	if isBlank(from) || isBlank(words) {
		return words
	}
	return "Forwarded from " + squeeze(from) + ": " + strings.TrimSpace(words)
}
