package channels

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"hexis/internal/home/secrets"
)

const (
	telegramLimit       = 4096
	telegramPollSeconds = 30
	// Telegram asks for at most a message a second in a chat, and twenty a minute in a group.
	telegramPause      = time.Second
	telegramGroupPause = 3 * time.Second
)

// telegram speaks the Bot API, by long polling.
type telegram struct {
	api   *api
	token secrets.Key
}

func openTelegram(api *api, tokens []secrets.Key) (adapter, error) {
	return &telegram{api: api, token: tokens[0]}, nil
}

type telegramUser struct {
	ID        int64  `json:"id"`
	IsBot     bool   `json:"is_bot"`
	FirstName string `json:"first_name"`
	Username  string `json:"username"`
}

type telegramMessage struct {
	ID       int64        `json:"message_id"`
	ThreadID int64        `json:"message_thread_id"`
	IsTopic  bool         `json:"is_topic_message"`
	From     telegramUser `json:"from"`
	Chat     struct {
		ID   int64  `json:"id"`
		Type string `json:"type"`
	} `json:"chat"`
	ReplyTo struct {
		From telegramUser `json:"from"`
	} `json:"reply_to_message"`
	Text    string `json:"text"`
	Caption string `json:"caption"`
}

func (t *telegram) call(ctx context.Context, method string, parameters, result any) error {
	reply, err := t.api.call(ctx, "bot"+t.token.Reveal()+"/"+method, nil, parameters)
	if err != nil {
		return err
	}
	envelope := struct {
		OK          bool   `json:"ok"`
		Result      any    `json:"result"`
		Description string `json:"description"`
		Parameters  struct {
			RetryAfter float64 `json:"retry_after"`
		} `json:"parameters"`
	}{Result: result}
	if json.Unmarshal(reply.body, &envelope) != nil {
		return reply.refusal("the answer is not Telegram's", 0)
	}
	if !envelope.OK {
		return reply.refusal(envelope.Description, envelope.Parameters.RetryAfter)
	}
	return nil
}

// listen needs no bookmark: Telegram keeps an update until a poll asks for the one after it.
func (t *telegram) listen(ctx context.Context, to inbox) error {
	var bot telegramUser
	if err := t.call(ctx, "getMe", nil, &bot); err != nil {
		return err
	}
	// The first poll does not wait, so that a conflict with another program that polls for this bot shows at once.
	poll := struct {
		Offset  int64    `json:"offset,omitempty"`
		Timeout int      `json:"timeout"`
		Allowed []string `json:"allowed_updates"`
	}{Allowed: []string{"message"}}
	for {
		var updates []struct {
			ID      int64           `json:"update_id"`
			Message telegramMessage `json:"message"`
		}
		if err := t.call(ctx, "getUpdates", poll, &updates); err != nil {
			return err
		}
		if poll.Timeout == 0 {
			if err := to.connected(ctx); err != nil {
				return err
			}
		}
		// Reset the offset once it has been sent, because after a quiet week Telegram restarts the ids at a random number.
		poll.Offset, poll.Timeout = 0, telegramPollSeconds
		for _, update := range updates {
			if message, isForBot := update.Message.incoming(bot); isForBot {
				if err := to.hear(ctx, message); err != nil {
					return err
				}
			}
			poll.Offset = update.ID + 1
		}
	}
}

func (m telegramMessage) incoming(bot telegramUser) (message incoming, isForBot bool) {
	text := cmp.Or(m.Text, m.Caption)
	mention := regexp.MustCompile(`(?i)@` + regexp.QuoteMeta(bot.Username) + `\b`)
	room := strconv.FormatInt(m.Chat.ID, 10)
	message = incoming{
		id:       fmt.Sprintf("%d/%s/%d", bot.ID, room, m.ID), // each bot counts a private chat's messages from 1
		senderID: strconv.FormatInt(m.From.ID, 10), senderName: m.From.FirstName,
		room: room, address: room, isPrivate: m.Chat.Type == "private", text: mention.ReplaceAllString(text, ""),
	}
	if m.IsTopic {
		message.address += "/" + strconv.FormatInt(m.ThreadID, 10)
	}
	return message, !m.From.IsBot && (message.isPrivate || m.ReplyTo.From.ID == bot.ID || mention.MatchString(text))
}

func (*telegram) split(message string) []string {
	return formatted(message, telegramLimit, map[rune]int{'@': 1}, telegramHTML)
}

var telegramTags = map[style]string{bold: "b", italic: "i", struck: "s", code: "code", codeBlock: "pre"}

// telegramHTML leaves code as it is, to be copied: Telegram finds no mentions there.
func telegramHTML(r run) string {
	marked := escapeAngles.Replace(r.text)
	if r.style&(code|codeBlock) == 0 {
		marked = telegramMention.ReplaceAllString(marked, "@\u2060")
	}
	for look := bold; look <= codeBlock; look <<= 1 {
		if tag := telegramTags[look]; r.style&look != 0 {
			marked = "<" + tag + ">" + marked + "</" + tag + ">"
		}
	}
	return marked
}

// Telegram finds mentions even in plain text, and has no switch for that. A word joiner, which shows as nothing, hides
// them. An email address is left as it is.
var telegramMention = regexp.MustCompile(`\B@\b`)

func (t *telegram) send(ctx context.Context, p part) (time.Duration, error) {
	type preview struct {
		IsDisabled bool `json:"is_disabled"`
	}
	chat, thread, _ := strings.Cut(cmp.Or(p.address, p.ownerID), "/")
	err := t.call(ctx, "sendMessage", struct {
		Chat    string      `json:"chat_id"`
		Thread  json.Number `json:"message_thread_id,omitempty"`
		Text    string      `json:"text"`
		Mode    string      `json:"parse_mode"`
		Preview preview     `json:"link_preview_options"`
	}{chat, json.Number(thread), p.text, "HTML", preview{IsDisabled: true}}, nil)
	if strings.HasPrefix(chat, "-") {
		return telegramGroupPause, err
	}
	return telegramPause, err
}
