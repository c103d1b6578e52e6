package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/internal/llm/llmtest"
	"hexis/internal/testenv"
	"hexis/memory"
)

func TestOtherLanguagesUnderAnEnglishModelAreReported(t *testing.T) {
	t.Parallel()
	s := testenv.SharedStack(t)
	const advice = "embedding use " + memory.MultilingualModel
	for _, text := range []string{"Her son sold the car", "kubectl rollout undo", "Lunch at Café de la Paix with Zoë"} {
		s.MustRun("remember", text)
	}
	assert.NotContains(t, s.MustRun("status").Stdout, advice)

	for scope, text := range map[string]string{"de": "Ich habe einen Hund.", "zh": "我养了一只狗", "eu": "Txakur zuri bat daukat etxean."} {
		s.MustRun("remember", text, "--scope", scope)
	}
	for _, command := range []string{"status", "doctor"} {
		shown := s.Run(command).Stdout
		assert.Contains(t, shown, `"de" and 2 more of the scopes hold other languages`, command)
		assert.Contains(t, shown, advice, command)
	}
}

func TestInitChoosesTheMultilingualModel(t *testing.T) {
	t.Parallel()
	s, model := sharedStackForInit(t), llmtest.New(t)
	executeAll(t, s.Connect(), `ALTER TABLE hexis.settings DISABLE TRIGGER queue_model_switch`) // so that nothing is downloaded
	s.MustRun(initFlags(model, "--yes", "--multilingual")...)
	assert.Equal(t, memory.MultilingualModel+"\n", s.MustRun("config", "get", "embedding.model").Stdout)
	s.MustRun("remember", "Ich habe einen Hund.")
	assert.NotContains(t, s.MustRun("status").Stdout, "other languages")
}
