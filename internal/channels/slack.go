package channels

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"hexis/internal/home/secrets"
	"hexis/internal/retry"
)

const (
	slackLimit     = 4000
	slackPause     = time.Second // Slack allows a message a second in a channel
	slackPingEvery = 30 * time.Second
)

// Slack writes every mention between angle brackets, so text that is escaped has none.
var (
	escapeAngles  = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	slackUnescape = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
)

// slack receives through Socket Mode, and sends through the Web API. It does not use slack-go, whose client reconnects
// with no pause when Socket Mode is switched off, and cannot acknowledge an event of a kind that it does not know.
type slack struct {
	api                *api
	botToken, appToken secrets.Key
}

func openSlack(api *api, tokens []secrets.Key) (adapter, error) {
	return &slack{api: api, botToken: tokens[0], appToken: tokens[1]}, nil
}

type slackReply struct {
	OK     bool   `json:"ok"`
	Error  string `json:"error"`
	URL    string `json:"url"`
	UserID string `json:"user_id"`
}

type slackEvent struct {
	Type        string `json:"type"`
	Subtype     string `json:"subtype"`
	User        string `json:"user"`
	BotID       string `json:"bot_id"`
	Channel     string `json:"channel"`
	ChannelType string `json:"channel_type"`
	TS          string `json:"ts"`
	ThreadTS    string `json:"thread_ts"`
	Text        string `json:"text"`
}

// call reads the body for the outcome, as Slack reports most failures under HTTP 200.
func (s *slack) call(ctx context.Context, token secrets.Key, method string, arguments any) (result slackReply, err error) {
	reply, err := s.api.call(ctx, method, http.Header{"Authorization": {"Bearer " + token.Reveal()}}, arguments)
	if err != nil || json.Unmarshal(reply.body, &result) == nil && result.OK {
		return result, err
	}
	refused := reply.refusal(result.Error, 0)
	if reply.isOK() {
		passing := []string{"", "internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited", "rate_limited"}
		refused.reason, refused.isLasting = method+": "+cmp.Or(result.Error, "the answer is not Slack's"), !slices.Contains(passing, result.Error)
	}
	return result, refused
}

func (s *slack) listen(ctx context.Context, to inbox) error {
	bot, err := s.call(ctx, s.botToken, "auth.test", struct{}{})
	if err != nil {
		return err
	}
	opened, err := s.call(ctx, s.appToken, "apps.connections.open", struct{}{})
	if err != nil {
		return err
	}
	socket, err := s.api.dial(ctx, opened.URL)
	if err != nil {
		return err
	}
	defer socket.CloseNow() //nolint:errcheck // it is often closed already
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(ping(ctx, socket)) }()
	err = s.read(ctx, socket, bot.UserID, to)
	return cmp.Or(context.Cause(ctx), err)
}

// ping returns once the other end has gone silent.
func ping(ctx context.Context, socket *websocket.Conn) (err error) {
	for err == nil && retry.Sleep(ctx, slackPingEvery) {
		waiting, cancel := context.WithTimeout(ctx, slackPingEvery)
		err = socket.Ping(waiting)
		cancel()
	}
	return err
}

func (s *slack) read(ctx context.Context, socket *websocket.Conn, botID string, to inbox) error {
	type acknowledgement struct {
		ID string `json:"envelope_id"`
	}
	for {
		var envelope struct {
			acknowledgement
			Type    string          `json:"type"`
			Reason  string          `json:"reason"`
			Payload json.RawMessage `json:"payload"`
		}
		err := wsjson.Read(ctx, socket, &envelope)
		switch {
		case err != nil:
		case envelope.Type == "hello":
			err = to.connected(ctx)
		case envelope.Type == "disconnect" && envelope.Reason == "link_disabled":
			err = errors.New("the app's Socket Mode has been switched off")
		case envelope.Type == "disconnect":
			return nil
		case envelope.Type == "events_api":
			if message, isForBot := slackIncoming(envelope.Payload, botID); isForBot {
				err = to.hear(ctx, message)
			}
		}
		if err == nil && envelope.ID != "" {
			err = wsjson.Write(ctx, socket, envelope.acknowledgement)
		}
		if err != nil {
			return err
		}
	}
}

func slackIncoming(payload json.RawMessage, botID string) (message incoming, isForBot bool) {
	var callback struct {
		Event slackEvent `json:"event"`
	}
	if json.Unmarshal(payload, &callback) != nil { // other kinds of event use the same keys for objects
		return message, false
	}
	event := callback.Event
	message = incoming{
		id: event.Channel + "/" + event.TS, senderID: event.User, senderName: event.User,
		room: event.Channel, address: strings.TrimSuffix(event.Channel+"/"+event.ThreadTS, "/"),
		isPrivate: event.Type == "message" && event.ChannelType == "im",
		text:      slackUnescape.Replace(strings.ReplaceAll(event.Text, "<@"+botID+">", "")),
	}
	isSaid := event.BotID == "" && slices.Contains([]string{"", "file_share", "thread_broadcast"}, event.Subtype)
	return message, isSaid && (message.isPrivate || event.Type == "app_mention")
}

func (*slack) split(message string) []string {
	return formatted(message, slackLimit, map[rune]int{'&': len("amp;"), '<': len("lt;"), '>': len("gt;")}, slackMrkdwn)
}

var (
	slackMarks = map[style]string{bold: "*", italic: "_", struck: "~", code: "`"}
	// A mark counts only within one line, and with no space inside it.
	slackMarkable = regexp.MustCompile(`\S(.*\S)?`)
)

func slackMrkdwn(r run) string {
	marked := escapeAngles.Replace(r.text)
	if r.style == codeBlock {
		return "```\n" + marked + "\n```"
	}
	for look := bold; look <= code; look <<= 1 {
		if mark := slackMarks[look]; r.style&look != 0 {
			marked = slackMarkable.ReplaceAllString(marked, mark+"${0}"+mark)
		}
	}
	return marked
}

func (s *slack) send(ctx context.Context, p part) (time.Duration, error) {
	channel, thread, _ := strings.Cut(cmp.Or(p.address, p.ownerID), "/")
	_, err := s.call(ctx, s.botToken, "chat.postMessage", struct {
		Channel     string `json:"channel"`
		ThreadTS    string `json:"thread_ts,omitempty"`
		Text        string `json:"text"`
		LinkNames   bool   `json:"link_names"`
		UnfurlLinks bool   `json:"unfurl_links"`
		UnfurlMedia bool   `json:"unfurl_media"`
	}{Channel: channel, ThreadTS: thread, Text: p.text})
	return slackPause, err
}
