package channeltest

import (
	"cmp"
	"encoding/json"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"
)

const firstUpdate = 7000

var (
	telegramMention = regexp.MustCompile(`(^|\W)@\w`)
	telegramTag     = regexp.MustCompile(`</?(b|i|s|code|pre)>`)
)

// Telegram mocks the Bot API.
func Telegram(t *testing.T) *Platform {
	p := &Platform{
		Name: "telegram", Tokens: []string{"4242:telegram-secret"}, Limit: 4096, Ping: "@someone",
		Owner: "101", Guest: "102", Stranger: "103", Group: "-1005",
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/{bot}/{method}", func(w http.ResponseWriter, r *http.Request) {
		status, result := http.StatusNotFound, any(nil)
		switch method := r.PathValue("method"); {
		case r.PathValue("bot") != "bot"+p.Tokens[0]:
			status = http.StatusUnauthorized
		case method == "getMe":
			p.locked(func() { p.connections++ })
			status, result = http.StatusOK, fields{"id": 4242, "is_bot": true, "username": "wren_bot"}
		case method == "getUpdates":
			status, result = p.getUpdates(r)
		case method == "sendMessage":
			status, result = p.sendMessage(r), fields{"message_id": 1}
		}
		body := fields{"ok": false, "error_code": status, "description": http.StatusText(status)}
		switch status {
		case http.StatusOK:
			body = fields{"ok": true, "result": result}
		case http.StatusTooManyRequests:
			body["parameters"] = fields{"retry_after": retryAfter}
		}
		reply(w, status, body)
	})
	return p.serve(t, mux)
}

func (p *Platform) getUpdates(r *http.Request) (status int, updates []fields) {
	var poll struct{ Offset, Timeout int }
	p.decode(r, &poll)
	var index, count int
	p.locked(func() {
		p.acknowledged = max(p.acknowledged, poll.Offset-firstUpdate)
		index, count = p.acknowledged, len(p.messages)
	})
	if poll.Timeout == 0 && index == count {
		return http.StatusOK, []fields{}
	}
	message, ok := p.next(r.Context(), index)
	if !ok {
		return http.StatusBadGateway, nil
	}
	chat := fields{"id": json.Number(cmp.Or(message.Group, message.Sender)), "type": "private"}
	if message.Group != "" {
		chat["type"] = "supergroup"
	}
	if message.Mentions {
		message.Text = "@Wren_bot " + message.Text
	}
	return http.StatusOK, []fields{{"update_id": firstUpdate + index, "message": fields{
		"message_id": message.id, "chat": chat, "text": message.Text,
		"from": fields{"id": json.Number(message.Sender), "is_bot": message.FromBot, "first_name": "User " + message.Sender},
	}}}
}

func (p *Platform) sendMessage(r *http.Request) int {
	var sent struct {
		Chat json.Number `json:"chat_id"`
		Text string      `json:"text"`
		Mode string      `json:"parse_mode"`
	}
	p.decode(r, &sent)
	seen, marked := sent.Text, ""
	if sent.Mode == "HTML" {
		if seen = telegramTag.ReplaceAllString(seen, ""); strings.ContainsAny(seen, "<>") {
			p.t.Errorf("Telegram cannot parse the entities of %q", sent.Text)
			return http.StatusBadRequest
		}
		if seen != sent.Text {
			marked = sent.Text
		}
		seen = html.UnescapeString(seen)
	}
	post := Post{To: sent.Chat.String(), Text: strings.ReplaceAll(seen, "\u2060", ""), Marked: marked, Pings: telegramMention.MatchString(seen)}
	return p.accept(post, len(utf16.Encode([]rune(seen))))
}
