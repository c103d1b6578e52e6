// Package character holds who an agent starts out as: the presets, and a reader of character cards.
package character

import (
	"cmp"
	"regexp"
	"strings"
)

// Character is a name, and statements that become worldview memories. In them, {{char}} and {{user}} stand for the
// agent's and the user's names.
type Character struct {
	Name       string
	Nickname   string // if there is one, {{char}} stands for it, unless the agent has been given another name
	Summary    string // one line, for a menu
	Identity   []string
	Values     []string
	Boundaries []string // on its own conduct, which only the model can keep
	Refusals   []string // boundaries that the brain also enforces, on any action that resembles them
	Voice      []string // samples of how it talks
	Unused     []string // the parts of a card that Hexis has no place for
}

// Belief is one worldview memory.
type Belief struct {
	Category string `json:"category"`
	Content  string `json:"content"`
	Response string `json:"response_type,omitempty"` // of a boundary: refuse or flag
}

var placeholder = regexp.MustCompile(`(?i)\{\{(char|user|original)\}\}|<(char|bot|user)>`)

// Beliefs returns the character's statements, with the names filled in.
func (c Character) Beliefs(agentName, userName string) []Belief {
	if agentName == c.Name {
		agentName = cmp.Or(c.Nickname, c.Name)
	}
	names := map[string]string{"char": agentName, "bot": agentName, "user": cmp.Or(userName, "the user")}
	beliefs := []Belief{}
	add := func(category, response string, statements []string) {
		for _, statement := range statements {
			content := strings.TrimSpace(placeholder.ReplaceAllStringFunc(statement, func(found string) string {
				return names[strings.ToLower(strings.Trim(found, "{}<>"))]
			}))
			if content != "" {
				beliefs = append(beliefs, Belief{category, content, response})
			}
		}
	}
	add("identity", "", c.Identity)
	add("value", "", c.Values)
	add("boundary", "flag", c.Boundaries)
	add("boundary", "refuse", c.Refusals)
	add("voice", "", c.Voice)
	return beliefs
}
