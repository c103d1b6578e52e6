package tools

import (
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"hexis/db"
)

// Models get the form of an argument wrong in ways that leave no doubt about its meaning. These functions give such a
// value the form that its schema asks for, and leave any other for the validator to refuse.

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)

// respell renames each key that differs only in case from one of names. If that name is there already, both stay.
func respell(fields map[string]json.RawMessage, names []string) {
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if name, found := spelling(key, names); found && fields[name] == nil {
			fields[name] = fields[key]
			delete(fields, key)
		}
	}
}

// spelling returns the choice that text stands for, unless it could be several.
func spelling(text string, choices []string) (string, bool) {
	if slices.Contains(choices, text) {
		return text, true
	}
	matches := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return !strings.EqualFold(choice, strings.TrimSpace(text)) })
	if len(matches) != 1 {
		return "", false
	}
	return matches[0], true
}

// textNames are what tools call their main text. Small models carry one tool's name for it over to another.
var textNames = []string{"content", "text", "query", "question", "message", "insight"}

// renameText gives a text that came under another tool's name the one that the schema requires, unless it could be several.
func renameText(fields map[string]json.RawMessage, schema *jsonschema.Schema) {
	var missing, unknown []string
	for _, name := range textNames {
		if fields[name] == nil && slices.Contains(schema.Required, name) {
			missing = append(missing, name)
		} else if fields[name] != nil && schema.Properties[name] == nil {
			unknown = append(unknown, name)
		}
	}
	if len(missing) == 1 && len(unknown) == 1 {
		fields[missing[0]] = fields[unknown[0]]
		delete(fields, unknown[0])
	}
}

// conformFields conforms an object's members, and drops the options that are empty. An unknown key stays, even if empty.
func conformFields(fields map[string]json.RawMessage, schema *jsonschema.Schema) {
	respell(fields, slices.Collect(maps.Keys(schema.Properties)))
	renameText(fields, schema)
	for name, value := range fields {
		if property := schema.Properties[name]; property != nil && !slices.Contains(schema.Required, name) && isEmptyOption(value, property) {
			delete(fields, name)
		} else if property != nil {
			fields[name] = conform(value, property)
		}
	}
}

// isEmptyOption is false where the empty value is one that the option can take, as a plugin may give it a meaning.
func isEmptyOption(value json.RawMessage, schema *jsonschema.Schema) bool {
	var decoded any
	if schema.Type == "" || len(value) > 16 || json.Unmarshal(value, &decoded) != nil {
		return false
	}
	switch decoded := decoded.(type) {
	case string:
		return strings.TrimSpace(decoded) == "" && (schema.Type != "string" || schema.Enum != nil && !slices.Contains(schema.Enum, any(decoded)))
	case []any:
		return len(decoded) == 0 && schema.Type != "array"
	case map[string]any:
		return len(decoded) == 0 && schema.Type != "object"
	}
	return decoded == nil
}

func conform(value json.RawMessage, schema *jsonschema.Schema) json.RawMessage {
	var text string
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		value = unquote(value, strings.TrimSpace(text), schema)
	}
	switch {
	case schema.Type == "integer":
		return wholeNumber(value)
	case schema.Type == "array" && schema.Items != nil:
		var items []json.RawMessage
		if json.Unmarshal(value, &items) != nil {
			items = []json.RawMessage{value} // one for a list of one
		}
		for i, item := range items {
			items[i] = conform(item, schema.Items)
		}
		return reencode(items)
	case schema.Type == "object" && len(schema.Properties) > 0:
		var fields map[string]json.RawMessage
		if json.Unmarshal(value, &fields) == nil {
			conformFields(fields, schema)
			return reencode(fields)
		}
	}
	return value
}

// unquote returns what a string's text spells, if that is of the schema's type, and otherwise the string.
func unquote(quoted json.RawMessage, text string, schema *jsonschema.Schema) json.RawMessage {
	var choices []string
	for _, choice := range schema.Enum {
		if choice, isText := choice.(string); isText {
			choices = append(choices, choice)
		}
	}
	if choice, found := spelling(text, choices); found {
		return reencode(choice)
	}
	switch schema.Type {
	case "number", "integer":
		if jsonNumber.MatchString(text) {
			return json.RawMessage(text)
		}
	case "boolean":
		if word, found := spelling(text, []string{"true", "false"}); found {
			return json.RawMessage(word)
		}
	case "array", "object":
		if raw := json.RawMessage(text); json.Valid(raw) && (raw[0] == '[' || raw[0] == '{') && db.CheckJSON(raw) == nil {
			return raw
		}
	}
	return quoted
}

// wholeNumber writes 5.0 as 5. JSON Schema counts both as integers, and Go's decoder only the second.
func wholeNumber(value json.RawMessage) json.RawMessage {
	const exact = 1 << 53
	if number, err := strconv.ParseFloat(string(value), 64); err == nil && number == math.Trunc(number) && math.Abs(number) < exact {
		return strconv.AppendInt(nil, int64(number), 10)
	}
	return value
}

func reencode(decoded any) json.RawMessage {
	value, _ := json.Marshal(decoded) // it is made of strings and of JSON that has been read
	return value
}
