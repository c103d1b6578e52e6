package tools_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/tools"
)

func TestArgumentsTakeTheFormOfTheirSchema(t *testing.T) {
	u := newUser(t)
	var schema jsonschema.Schema
	require.NoError(t, json.Unmarshal([]byte(`{"type": "object", "additionalProperties": false, "properties": {
		"count": {"type": "integer"}, "share": {"type": "number"}, "flag": {"type": "boolean"}, "text": {"type": "string"}, "any": {},
		"mood": {"type": "string", "enum": ["calm", "LOUD", "ab", "AB"]}, "free": {"type": "object"},
		"counts": {"type": "array", "items": {"type": "integer"}}, "words": {"type": "array", "items": {"type": "string"}},
		"inner": {"type": "object", "required": ["size"], "properties": {"size": {"type": "integer"}, "flag": {"type": "boolean"}}}}}`), &schema))
	echo, err := tools.NewRaw(tools.Spec{Name: "echo", Surfaces: tools.Everywhere, ReadOnly: true}, &schema,
		func(_ context.Context, _ *tools.Call, arguments json.RawMessage) (any, error) { return arguments, nil })
	require.NoError(t, err)
	u.registry, err = u.registry.With(echo)
	require.NoError(t, err)

	for sent, want := range map[string]string{
		`{"count": " -5.0 ", "share": "1e-2", "flag": "True"}`:              `{"count":-5,"flag":true,"share":1e-2}`,
		`{"count": "9007199254740993"}`:                                     `{"count":9007199254740993}`,
		`{"Mood": "loud", "TEXT": "Loud"}`:                                  `{"mood":"LOUD","text":"Loud"}`,
		`{"count": "", "share": [], "flag": {}, "mood": " ", "counts": ""}`: `{}`,
		`{"text": "", "any": "", "free": {}, "words": []}`:                  `{"any":"","free":{},"text":"","words":[]}`,
		`{"text": "5", "any": "5", "free": {"Count": "5"}}`:                 `{"any":"5","free":{"Count":"5"},"text":"5"}`,
		`{"counts": "[1.0, \"2\"]", "words": "[sic"}`:                       `{"counts":[1,2],"words":["[sic"]}`,
		`{"counts": "3", "inner": {"Size": "4", "flag": null}}`:             `{"counts":[3],"inner":{"size":4}}`,
		`{"free": "{\"a\": 1}"}`:                                            `{"free":{"a":1}}`,
	} {
		result, err := u.try("echo", "%s", sent)
		require.NoError(t, err, sent)
		assert.Equal(t, want, string(result.Output))
	}
	for _, doubtful := range []string{
		`{"count": "five"}`, `{"count": "1.5"}`, `{"count": "0x10"}`, `{"share": "NaN"}`, `{"share": "1e999"}`, `{"share": "0,8"}`, `{"flag": "yes"}`,
		`{"mood": "Ab"}`, `{"text": "a", "Text": "b"}`, `{"other": ""}`, `{"inner": {"size": ""}}`, `{"counts": [null]}`, `{"free": "[1]"}`,
	} {
		_, err := u.try("echo", "%s", doubtful)
		require.ErrorIs(t, err, db.ErrInvalid, doubtful)
	}
}

func TestATextMayComeUnderAnotherToolsName(t *testing.T) {
	u := newUser(t)
	_, err := u.try("remember", `{"text": "The van needs tyres"}`)
	require.NoError(t, err)
	found, err := u.try("recall", `{"content": "van"}`)
	require.NoError(t, err)
	assert.Contains(t, string(found.Output), "The van needs tyres")

	for _, doubtful := range []string{`{"content": "van", "text": "car"}`, `{"query": "van", "content": "car"}`, `{"scope": "van"}`} {
		_, err := u.try("recall", "%s", doubtful)
		require.ErrorIs(t, err, db.ErrInvalid, doubtful)
	}
}
