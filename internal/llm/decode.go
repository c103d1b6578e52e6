package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// DecodeJSON reads the one JSON object in a reply, past any thinking, prose or code fence around it. A reply with two
// objects is refused, since nothing says which was meant.
func DecodeJSON(reply string, value any) error {
	reply = WithoutThinking(reply)
	start := strings.IndexByte(reply, '{')
	if start < 0 {
		return errors.New("the reply holds no JSON object")
	}
	decoder := json.NewDecoder(strings.NewReader(reply[start:]))
	if err := decoder.Decode(value); err != nil {
		return fmt.Errorf("the reply is not the JSON that was asked for: %w", err)
	}
	if strings.Contains(reply[start+int(decoder.InputOffset()):], "{") {
		return errors.New("the reply holds more than one JSON object")
	}
	return nil
}
