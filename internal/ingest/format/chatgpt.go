package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// Large exports come in numbered parts.
	exportPart = regexp.MustCompile(`^conversations(?:-\d+)?\.json$`)
	exportMark = regexp.MustCompile(`"mapping"\s*:\s*\{\s*"[^"]+"\s*:\s*\{`)
	// A marker has a kind and its fields. The app shows it as a name, a link, a source or a gallery.
	marker = regexp.MustCompile(`\x{e200}[^\x{e200}\x{e201}]*\x{e201}|[\x{e200}-\x{e206}]|【\d+(?::\d+)?†[^【】]*】`)
)

func isChatGPTExport(start []byte) bool {
	return bytes.HasPrefix(start, []byte("[")) && exportMark.Match(start) && bytes.Contains(start, []byte(`"create_time"`))
}

// conversation is a tree, as editing a message or asking again starts a branch.
type conversation struct {
	ID             string  `json:"id"`
	ConversationID string  `json:"conversation_id"`
	Title          string  `json:"title"`
	CreatedAt      float64 `json:"create_time"`
	CurrentNode    string  `json:"current_node"`
	Nodes          map[string]struct {
		Parent  string          `json:"parent"`
		Message *chatGPTMessage `json:"message"`
	} `json:"mapping"`
}

type chatGPTMessage struct {
	Author    struct{ Role string } `json:"author"`
	CreatedAt float64               `json:"create_time"`
	Recipient string                `json:"recipient"`
	Content   struct {
		Parts []json.RawMessage `json:"parts"`
	} `json:"content"`
	Metadata struct {
		IsHidden bool `json:"is_visually_hidden_from_conversation"`
	} `json:"metadata"`
}

func readChatGPT(f *file) error {
	return eachConversation(f, "ChatGPT", func(c conversation) bool {
		if c.Nodes == nil {
			return false
		}
		f.begin(conversationNamed("chatgpt", "ChatGPT", cmp.Or(c.ConversationID, c.ID, fmt.Sprintf("%.6f", c.CreatedAt)), c.Title))
		seconds := c.CreatedAt
		for _, message := range c.shownBranch() {
			seconds = cmp.Or(message.CreatedAt, seconds)
			f.turn(message.Author.Role, unixTime(seconds), f.wordsOfChatGPT(message))
		}
		return true
	})
}

// shownBranch returns the messages that lead to the current one, or else to the latest.
func (c conversation) shownBranch() (messages []*chatGPTMessage) {
	last := c.CurrentNode
	if _, found := c.Nodes[last]; !found {
		latest := -1.0
		for id, node := range c.Nodes {
			if node.Message != nil && cmp.Or(cmp.Compare(node.Message.CreatedAt, latest), cmp.Compare(id, last)) > 0 {
				last, latest = id, node.Message.CreatedAt
			}
		}
	}
	for node, found := c.Nodes[last]; found; node, found = c.Nodes[last] {
		if node.Message != nil {
			messages = append(messages, node.Message)
		}
		delete(c.Nodes, last) // so that a cycle ends
		last = node.Parent
	}
	slices.Reverse(messages)
	return messages
}

func (f *file) wordsOfChatGPT(m *chatGPTMessage) string {
	if !isSpeaker(m.Author.Role) || m.Metadata.IsHidden || cmp.Or(m.Recipient, "all") != "all" {
		return ""
	}
	var texts []string
	for _, part := range m.Content.Parts {
		var spoken struct {
			Text string // a voice message has its transcription here; a picture has none
			Kind string `json:"content_type"`
		}
		if json.Unmarshal(part, &spoken.Text) == nil || json.Unmarshal(part, &spoken) == nil {
			texts = append(texts, spoken.Text)
		}
		if spoken.Kind == "image_asset_pointer" {
			f.leftOut("pictures")
		}
	}
	return marker.ReplaceAllStringFunc(strings.Join(texts, "\n\n"), f.shownFor)
}

// shownFor returns the words that the app shows in a marker's place.
func (f *file) shownFor(marker string) string {
	fields := strings.Split(strings.Trim(marker, "\ue200\ue201"), "\ue202")
	kind, first := fields[0], cellAt(fields, 1)
	switch {
	case len(fields) == 1, strings.HasSuffix(kind, "cite"):
		return ""
	case strings.HasSuffix(kind, "entity"): // its kind or id, its name, and what tells it from others
		var list []json.RawMessage
		var name string
		if json.Unmarshal([]byte(first), &list) == nil && len(list) > 0 && json.Unmarshal(list[min(1, len(list)-1)], &name) == nil {
			return name
		}
	case kind == "url", kind == "link_title", kind == "video", kind == "navlist":
		return first
	case kind == "products":
		var shown struct{ Selections [][]string }
		if json.Unmarshal([]byte(first), &shown) == nil {
			var names []string
			for _, product := range shown.Selections {
				names = append(names, cellAt(product, 1))
			}
			return strings.Join(names, ", ")
		}
	}
	f.leftOut("galleries and widgets")
	return ""
}
