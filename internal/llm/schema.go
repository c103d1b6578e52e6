package llm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// limitKeywords bound a value, and say nothing of its shape. Anthropic refuses a schema that has them, as do some others.
var limitKeywords = strings.Fields("minLength maxLength minItems maxItems uniqueItems minimum maximum exclusiveMinimum exclusiveMaximum multipleOf")

// IsStrict reports whether a provider can hold a reply to a schema exactly: every object requires all its properties, and
// allows no others.
func IsStrict(schema json.RawMessage) bool {
	var node struct {
		Type                 json.RawMessage
		Properties           map[string]json.RawMessage
		Required             []string
		AdditionalProperties json.RawMessage
		Items                json.RawMessage
		AnyOf                []json.RawMessage
	}
	if json.Unmarshal(schema, &node) != nil || node.Type == nil && node.AnyOf == nil {
		return false
	}
	if bytes.Contains(node.Type, []byte(`"object"`)) && string(node.AdditionalProperties) != "false" {
		return false
	}
	for name, property := range node.Properties {
		if !slices.Contains(node.Required, name) || !IsStrict(property) {
			return false
		}
	}
	return (node.Items == nil || IsStrict(node.Items)) && !slices.ContainsFunc(node.AnyOf, func(one json.RawMessage) bool { return !IsStrict(one) })
}

// SchemaFields is a schema as the SDKs take it. Its properties keep their order.
func SchemaFields(schema json.RawMessage) (map[string]any, error) {
	var keywords object
	if err := json.Unmarshal(schema, &keywords); err != nil {
		return nil, fmt.Errorf("read a schema: %w", err)
	}
	fields := map[string]any{}
	for keyword, value := range keywords {
		fields[keyword] = value
	}
	return fields, nil
}

func hasLimits(schema json.RawMessage) bool {
	return !bytes.Equal(Encode(schema), Encode(withoutLimits(schema)))
}

// withoutLimits drops the limitKeywords from a schema.
func withoutLimits(schema json.RawMessage) json.RawMessage {
	return rewriteObject(schema, func(keyword string, value json.RawMessage) json.RawMessage {
		var choices []json.RawMessage
		switch {
		case slices.Contains(limitKeywords, keyword):
			return nil
		case keyword == "items":
			return withoutLimits(value)
		case keyword == "properties":
			return rewriteObject(value, func(_ string, property json.RawMessage) json.RawMessage { return withoutLimits(property) })
		case keyword == "anyOf" && json.Unmarshal(value, &choices) == nil:
			for i := range choices {
				choices[i] = withoutLimits(choices[i])
			}
			return Encode(choices)
		}
		return value
	})
}

// rewriteObject replaces each member's value, or drops the member for nil. It keeps their order, which is the order in
// which a model writes them. Anything but an object is returned as it is.
func rewriteObject(source json.RawMessage, rewrite func(name string, value json.RawMessage) json.RawMessage) json.RawMessage {
	decoder := json.NewDecoder(bytes.NewReader(source))
	if first, err := decoder.Token(); err != nil || first != json.Delim('{') {
		return source
	}
	var members []string
	for decoder.More() {
		var value json.RawMessage
		token, err := decoder.Token()
		name, isName := token.(string)
		if err != nil || !isName || decoder.Decode(&value) != nil {
			return source
		}
		if value = rewrite(name, value); value != nil {
			members = append(members, string(Encode(name))+":"+string(value))
		}
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}
