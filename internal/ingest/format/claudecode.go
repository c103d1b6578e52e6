package format

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"
)

// ClaudeCode names the format of Claude Code's transcripts.
const ClaudeCode = "claude-code"

var (
	claudeCodeMark = regexp.MustCompile(`(?sm)^\{.*(?:"(?:parentUuid|leafUuid|isSidechain)"\s*:|"type"\s*:\s*"(?:file-history-snapshot|queue-operation)")`)
	// What Claude Code writes into the user's turns, though the user did not say it.
	injected = elements("system-reminder", "command-message", "local-command-stdout", "local-command-stderr", "local-command-caveat",
		"bash-stdout", "bash-stderr", "task-notification", "ide_opened_file", "ide_selection", "user-prompt-submit-hook")
	commandTag   = regexp.MustCompile(`\s*</?(?:command-name|command-args|bash-input)>\s*`)
	interruption = regexp.MustCompile(`^\[Request interrupted by user[^\]]*\]$|^/[\w:-]+$`)
	// How Claude Code passes the user's words on in a tool's result.
	refusalReason = regexp.MustCompile(`(?s)^The user doesn't want to proceed with this tool use\..*?the user said:\s*(.*?)(?:\n\nNote: The user's next message.*)?$`)
	answerPair    = regexp.MustCompile(`(?s)"(.+?)"="(.*?)"(?:[,.]? |\.?\s*$)`)
)

func elements(names ...string) *regexp.Regexp {
	for i, name := range names {
		names[i] = "<" + name + ">.*?</" + name + ">"
	}
	return regexp.MustCompile("(?s)" + strings.Join(names, "|"))
}

type claudeEntry struct {
	Type             string `json:"type"`
	Directory        string `json:"cwd"`
	Timestamp        string `json:"timestamp"`
	IsMeta           bool   `json:"isMeta"`
	IsSidechain      bool   `json:"isSidechain"` // a subagent's, whose "user" is the agent
	IsCompactSummary bool   `json:"isCompactSummary"`
	IsAPIError       bool   `json:"isApiErrorMessage"`
	Message          struct {
		Content claudeContent `json:"content"`
	} `json:"message"`
	Attachment queuedMessage `json:"attachment"`
	Result     claudeAnswers `json:"toolUseResult"`
}

// queuedMessage is how Claude Code records what was typed while it worked. Other attachments are left empty.
type queuedMessage struct{ words claudeContent }

func (q *queuedMessage) UnmarshalJSON(data []byte) error {
	var kind struct{ Type string }
	if err := json.Unmarshal(data, &kind); err != nil || kind.Type != "queued_command" {
		return err
	}
	var queued struct {
		CommandMode string
		IsMeta      bool
		Origin      struct{ Kind string }
		Prompt      claudeContent
	}
	err := json.Unmarshal(data, &queued)
	if cmp.Or(queued.CommandMode, "prompt") == "prompt" && cmp.Or(queued.Origin.Kind, "human") == "human" && !queued.IsMeta {
		q.words = queued.Prompt
	}
	return err
}

// claudeAnswers is what the user chose when Claude asked, each answer after its question. Other tools' results are left empty.
type claudeAnswers string

func (a *claudeAnswers) UnmarshalJSON(data []byte) error {
	var result struct {
		Questions   []struct{ Question string }
		Answers     map[string]string
		Annotations map[string]struct{ Notes string }
	}
	if isAnswers := bytes.Contains(data, []byte(`"answers"`)) && checkValues(data) == nil && json.Unmarshal(data, &result) == nil; isAnswers {
		for _, asked := range result.Questions {
			if answer := result.Answers[asked.Question]; answer != "" {
				*a += claudeAnswers(answered(asked.Question, strings.TrimSpace(answer+" "+result.Annotations[asked.Question].Notes)))
			}
		}
	}
	return nil
}

func answered(question, answer string) string {
	return `Asked "` + question + `", I answered: ` + answer + "\n\n"
}

// toolReply is the user's own words in a tool's result: the reason for refusing a tool or a plan, or answers to questions.
type toolReply string

func (r *toolReply) UnmarshalJSON(data []byte) error {
	if start := data[:min(len(data), 100)]; !bytes.Contains(start, []byte("want to proceed")) && !bytes.Contains(start, []byte("User has answered")) {
		return nil
	}
	var content claudeContent
	err := json.Unmarshal(data, &content)
	if reason := refusalReason.FindStringSubmatch(string(content)); reason != nil && !strings.HasPrefix(reason[1], "The user wants to clarify") {
		*r = toolReply(reason[1] + "\n\n")
	} else if strings.HasPrefix(string(content), "User has answered your questions:") {
		for _, pair := range answerPair.FindAllStringSubmatch(string(content), -1) {
			*r += toolReply(answered(pair[1], pair[2]))
		}
	}
	return err
}

// claudeContent is a message's words, without its thinking, its tool calls and what the tools returned.
type claudeContent string

func (c *claudeContent) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(c))
	}
	if err := checkValues(data); err != nil {
		return err
	}
	var blocks []struct {
		Type, Text string
		Content    toolReply
	}
	var words strings.Builder
	err := json.Unmarshal(data, &blocks)
	for _, block := range blocks {
		switch block.Type {
		case "text":
			words.WriteString(block.Text + "\n\n")
		case "tool_result":
			words.WriteString(string(block.Content))
		}
	}
	*c = claudeContent(words.String())
	return err
}

func (e claudeEntry) speaker() string {
	if e.Type == "attachment" {
		return "user"
	}
	return e.Type
}

func (e claudeEntry) words() string {
	if e.IsMeta || e.IsSidechain || e.IsCompactSummary || e.IsAPIError {
		return ""
	}
	text := cmp.Or(string(e.Result), string(e.Attachment.words), string(e.Message.Content))
	if e.speaker() == "user" {
		text = commandTag.ReplaceAllString(injected.ReplaceAllString(text, ""), " ")
		text = interruption.ReplaceAllString(strings.TrimSpace(text), "")
	}
	return text
}

func timeOf(text string) (at time.Time, isKnown bool) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

// SessionName is the name of the document that a transcript at path is stored as. A session is the same document
// wherever its file is copied.
func SessionName(path string) string {
	if session, err := uuid.Parse(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))); err == nil {
		return ClaudeCode + "/" + session.String()
	}
	return path
}

func readClaudeCode(f *file) error {
	document := Document{Format: ClaudeCode}
	if name := SessionName(f.Name); name != f.Name {
		document.Name, document.Label = name, "Claude Code session "+strings.TrimPrefix(name, ClaudeCode+"/")[:8]
	}
	began := false
	return f.eachRecord(func(line []byte) error {
		// The other kinds of entry are many, and change between versions.
		var kind struct{ Type string }
		if err := json.Unmarshal(line, &kind); err != nil || !isSpeaker(kind.Type) && kind.Type != "attachment" {
			return err
		}
		var entry claudeEntry
		if err := json.Unmarshal(line, &entry); err != nil {
			return err
		}
		if words := entry.words(); !isBlank(words) {
			if !began {
				document.Directory, began = entry.Directory, true
				f.begin(document)
			}
			at, isKnown := timeOf(entry.Timestamp)
			if !isKnown {
				f.note("a turn has no readable timestamp, and was given the time of ingestion")
			}
			f.turn(entry.speaker(), at, words)
		}
		return nil
	}, nil)
}
