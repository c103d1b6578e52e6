package format

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
)

var claudeMark = regexp.MustCompile(`"chat_messages"\s*:\s*\[`)

func isClaudeExport(start []byte) bool {
	return bytes.HasPrefix(start, []byte("[")) && claudeMark.Match(start) && bytes.Contains(start, []byte(`"uuid"`))
}

type claudeConversation struct {
	ID        string                   `json:"uuid"`
	Name      string                   `json:"name"`
	CreatedAt string                   `json:"created_at"`
	Messages  *[]claudeExportedMessage `json:"chat_messages"`
}

type claudeExportedMessage struct {
	Sender    string `json:"sender"`
	CreatedAt string `json:"created_at"`
	// Text is the whole message in older exports. In newer ones it has the thinking, and a notice for each tool call.
	Text    string `json:"text"`
	Content []struct {
		Type string `json:"type"`
		Text string `json:"text"`
		Name string `json:"name"`
	} `json:"content"`
	Attachments []struct {
		Name string `json:"file_name"`
		Text string `json:"extracted_content"`
	} `json:"attachments"`
	Files []struct{} `json:"files"`
}

func readClaude(f *file) error {
	return eachConversation(f, "Claude", func(c claudeConversation) bool {
		if c.Messages == nil {
			return false
		}
		f.begin(conversationNamed("claude", "Claude", cmp.Or(c.ID, c.CreatedAt), c.Name))
		for _, message := range *c.Messages {
			at, err := f.timeOrNote(cmp.Or(message.CreatedAt, c.CreatedAt))
			f.fail(err)
			speaker := strings.Replace(strings.ToLower(message.Sender), "human", "user", 1)
			f.turn(speaker, at, f.wordsOfClaude(message))
			for _, attached := range message.Attachments {
				if !isBlank(attached.Text) {
					f.turn(speaker, at, "Attached: "+cmp.Or(attached.Name, "pasted text")+"\n\n"+attached.Text)
				}
			}
			if len(message.Files) > len(message.Attachments) {
				f.leftOut("attached files")
			}
		}
		return true
	})
}

func (f *file) wordsOfClaude(message claudeExportedMessage) string {
	if len(message.Content) == 0 {
		return message.Text
	}
	var texts []string
	for _, block := range message.Content {
		if block.Text != "" && block.Type != "thinking" && !strings.HasPrefix(block.Type, "tool_") {
			texts = append(texts, strings.TrimSpace(block.Text))
		} else if block.Type == "tool_use" && (block.Name == "artifacts" || block.Name == "create_file") {
			f.leftOut("artifacts")
		}
	}
	return strings.Join(texts, "\n\n")
}
