package character

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/unicode/norm"

	"hexis/internal/text"
)

const (
	maxFileBytes = 64 << 20 // a card's picture can be large
	maxTextBytes = 64 << 10
	passageBytes = 1000
)

// cardFields are at the top of a version 1 card, and under "data" in later ones.
type cardFields struct {
	Name         string `json:"name"`
	Nickname     string `json:"nickname"`
	Description  string `json:"description"`
	Personality  string `json:"personality"`
	Scenario     string `json:"scenario"`
	SystemPrompt string `json:"system_prompt"`

	Greeting    string `json:"first_mes"`
	Examples    string `json:"mes_example"`
	PostHistory string `json:"post_history_instructions"`
	Book        struct {
		Entries json.RawMessage `json:"entries"`
	} `json:"character_book"`
}

// ReadCard reads a chara_card_v2 file, or one of version 1 or 3, as JSON, PNG or CHARX.
func ReadCard(path string) (Character, error) {
	file, err := os.Open(path)
	if err != nil {
		return Character{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return Character{}, err
	}
	character, err := parseCard(data)
	if err != nil {
		return Character{}, fmt.Errorf("%s cannot be used as a character card: %w", path, err)
	}
	return character, nil
}

func parseCard(data []byte) (_ Character, err error) {
	if len(data) > maxFileBytes {
		return Character{}, fmt.Errorf("it is over the limit of %d MiB", maxFileBytes>>20)
	}
	if bytes.HasPrefix(data, pngSignature) {
		data, err = cardInPNG(data)
	} else if bytes.HasPrefix(data, zipSignature) {
		data, err = cardInCHARX(data)
	}
	if err != nil {
		return Character{}, err
	}
	if data, err = text.Decode(data); err != nil {
		return Character{}, err
	}
	if start := bytes.TrimSpace(data); len(start) == 0 {
		return Character{}, errors.New("it is empty")
	} else if start[0] != '{' {
		return Character{}, fmt.Errorf("it is neither a JSON object nor a PNG, as it begins %.12q", start)
	}
	var card struct {
		cardFields

		Spec string      `json:"spec"`
		Data *cardFields `json:"data"`
	}
	if err := json.Unmarshal(data, &card); err != nil {
		return Character{}, explainJSON(data, err)
	}
	if card.Spec != "" && !strings.HasPrefix(strings.ToLower(strings.TrimSpace(card.Spec)), "chara_card_v") {
		return Character{}, fmt.Errorf("its spec is %.60q, not chara_card_v2", card.Spec)
	}
	return cmp.Or(card.Data, &card.cardFields).character()
}

func (f *cardFields) character() (Character, error) {
	c := Character{Name: strings.Join(strings.Fields(tidy(f.Name)), " "), Nickname: strings.Join(strings.Fields(tidy(f.Nickname)), " ")}
	if size := len(f.Description + f.Personality + f.Scenario + f.SystemPrompt); size > maxTextBytes {
		return Character{}, fmt.Errorf("it describes the character in %d bytes, and the limit is %d", size, maxTextBytes)
	}
	for _, part := range [][2]string{{"", f.Description}, {"Personality: ", f.Personality}, {"Scenario: ", f.Scenario}, {"", f.SystemPrompt}} {
		if text := tidy(expandMacros(tidy(part[1]))); text != "" {
			c.Identity = append(c.Identity, passages(part[0]+text)...)
		}
	}
	if c.Name == "" {
		return Character{}, errors.New(`it has no "name"`)
	}
	if len(c.Identity) == 0 {
		return Character{}, errors.New(`it has no "description", "personality", "scenario" or "system_prompt"`)
	}
	c.Voice, c.Unused = voice(f.Greeting, f.Examples)
	for _, part := range [][2]string{
		{"post-history instructions", f.PostHistory},
		{"lorebook", strings.Trim(string(f.Book.Entries), "[]{}")},
	} {
		if text := strings.TrimSpace(part[1]); text != "" && text != "null" {
			c.Unused = append(c.Unused, part[0])
		}
	}
	return c, nil
}

func tidy(text string) string {
	return strings.TrimSpace(norm.NFC.String(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\x00", "").Replace(text)))
}

// passages cuts a long text between lines, so that a small window can hold some of it.
func passages(text string) (cut []string) {
	current := ""
	for line := range strings.Lines(text) {
		if len(current)+len(line) > passageBytes && strings.TrimSpace(current) != "" {
			cut, current = append(cut, strings.TrimSpace(current)), ""
		}
		current += line
	}
	return append(cut, strings.TrimSpace(current))
}

func explainJSON(data []byte, err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("its %q cannot be a JSON %s", strings.TrimPrefix(wrong.Field, "cardFields."), wrong.Value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not valid JSON: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	return err
}
