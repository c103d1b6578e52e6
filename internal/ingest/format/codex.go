package format

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

var (
	codexMark = regexp.MustCompile(`(?m)^\{.*(?:"type"\s*:\s*"(?:session_meta|response_item)"|"record_type"\s*:\s*"state")`)
	// What Codex writes as the user's turns, though the user did not say it.
	codexContext = regexp.MustCompile(`^\s*(?:# AGENTS\.md instructions|</?(?:environment_context|user_instructions|turn_aborted|user_shell_command|` +
		`user_action|skill|subagent_notification|recommended_plugins|permissions instructions|image)[ >])`)
	editorContext = regexp.MustCompile(`(?s)^# (?:Context from my IDE setup|Files mentioned by the user):.*?## My request for Codex:`)
)

// codexItem is a line's payload. The first versions wrote it as the whole line.
type codexItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Directory string          `json:"cwd"`
	Timestamp string          `json:"timestamp"`
	Role      string          `json:"role"`
	Content   json.RawMessage `json:"content"`
}

type codexLine struct {
	codexItem

	Payload json.RawMessage `json:"payload"`
}

// readCodex reads a session's messages. Its events repeat them, and are passed over.
func readCodex(f *file) error {
	document, began, timestamp := Document{Format: "codex"}, false, ""
	return f.eachRecord(func(record []byte) error {
		var line codexLine
		if err := json.Unmarshal(record, &line); err != nil {
			return err
		}
		item := line.codexItem
		if timestamp = cmp.Or(line.Timestamp, timestamp); line.Type == "session_meta" || line.Type == "response_item" {
			if err := json.Unmarshal(line.Payload, &item); err != nil {
				return err
			}
		}
		if (line.Type == "session_meta" || line.Type == "") && item.ID != "" && document.Name == "" {
			id := shorten(clean(item.ID))
			document.Name, document.Label, document.Directory = "codex/"+id, "Codex session "+id, item.Directory
		}
		item.Role = strings.ToLower(strings.TrimSpace(item.Role))
		words, err := item.words()
		if isBlank(words) {
			return err
		}
		if !began {
			f.begin(document)
			began = true
		}
		at, err := f.timeOrNote(timestamp)
		f.fail(err)
		f.turn(item.Role, at, words)
		return nil
	}, nil)
}

func (i codexItem) words() (string, error) {
	if !isSpeaker(i.Role) {
		return "", nil
	}
	var blocks []struct{ Text string }
	if err := json.Unmarshal(i.Content, &measured{&blocks}); err != nil {
		return "", err
	}
	var texts []string
	for _, block := range blocks {
		if i.Role == "assistant" {
			texts = append(texts, block.Text)
		} else if !codexContext.MatchString(block.Text) {
			texts = append(texts, editorContext.ReplaceAllString(block.Text, ""))
		}
	}
	return strings.Join(texts, "\n\n"), nil
}
