package tests

import (
	"encoding/json"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/consent"
	"hexis/internal/agent/setup"
	"hexis/internal/llm/llmtest"
	"hexis/internal/stack"
	"hexis/internal/testenv"
)

const declined = `{"decision": "decline", "reason": "Not today.\u001b[2J"}`

func initFlags(model *llmtest.Server, more ...string) []string {
	return append([]string{"init", "--base-url", model.URL, "--model", llmtest.Model}, more...)
}

// sharedStackForInit sets HEXIS_HTTP_URL, so that `hexis init` does not restart a stack that other tests are using.
func sharedStackForInit(t *testing.T) *testenv.Stack {
	s := testenv.SharedStack(t)
	return s.WithEnv("HEXIS_HTTP_URL=" + s.Endpoints().HTTPURL)
}

func textColumn(t *testing.T, s *testenv.Stack, query string) []string {
	t.Helper()
	pool := s.Connect()
	defer pool.Close()
	return testenv.Column[string](t, pool, query)
}

func beliefs(t *testing.T, s *testenv.Stack) []string {
	t.Helper()
	return textColumn(t, s, `SELECT metadata ->> 'category' || ': ' || content FROM memories WHERE type = 'worldview' AND status = 'active'`)
}

func TestInitInATerminal(t *testing.T) {
	t.Parallel()
	const wrongKey, rightKey = "sk-wrong-0123456789", "sk-right-0123456789"
	s, model := testenv.NewStack(t).WithEnv("HEXIS_LOG_LEVEL=debug", "TZ=Asia/Tokyo", "OPENAI_API_KEY=sk-found-0123456789"), llmtest.New(t)
	model.RequireKey(rightKey)
	model.ScriptConsent(llmtest.Say(declined), llmtest.Say("Sure!"),
		llmtest.Say(`{"decision": "consent", "signature": "`+rightKey+`", "memories": ["I was sent `+rightKey+`"]}`))

	term := s.Terminal("init")
	term.Expect("Starting Postgres")
	term.Expect("OpenAI (OPENAI_API_KEY is set)")
	term.Answer("Provider [1]: ", "another")
	term.Answer("Base URL: ", "localhost")
	term.Answer("not a base URL", model.URL)
	term.Answer("API key (hidden", wrongKey)
	term.Expect("Incorrect API key provided: [key]")
	term.Answer("API key (hidden", rightKey)
	term.Answer("Model: ", "a-slip")
	term.Expect("not in the list")
	term.Answer("Model: ", "1")
	term.Expect("its window is 32768 tokens")
	term.Answer("Character [1]: ", "wren")
	term.Answer("The agent's name [Wren]: ", "")
	term.Answer("Your name: ", "Sam")
	term.Answer("Your time zone [Asia/Tokyo]: ", "Mars")
	term.Answer("not a time zone", "")
	term.Expect("It declined.")
	term.Answer("What now", "ask")
	term.Expect("could not be read")
	term.Answer("What now", "choose")
	term.Answer("Provider [6]: ", "")
	term.Answer("Base URL [", "")
	term.Answer("that hexisd has? [Y/n]", "")
	term.Answer("Model [scripted]: ", "other")
	term.Answer("Model [scripted-other]: ", "")
	term.Answer("In tokens [4096]: ", "8192")
	term.Answer("Back this brain up every day", "")
	term.Answer("Languages of your memories", "")
	term.Expect("Wren is ready, on scripted-other.")
	require.Zero(t, term.Wait())

	var state setup.State
	s.RunJSON(&state, "init")
	assert.Equal(t, setup.Identity{Name: "Wren", UserName: "Sam", TimeZone: "Asia/Tokyo"}, state.Identity)
	assert.True(t, state.Configured)
	assert.Contains(t, s.MustRun("config", "get", "backup.daily").Stdout, "true")
	assert.Equal(t, 8192, state.Models[consent.Background].Window)
	assert.Contains(t, beliefs(t, s), "value: I want Sam to have a full life, with other people in it.")
	assert.Equal(t, []string{"decline", "unreadable", "consent"}, textColumn(t, s, `SELECT decision FROM consent_log ORDER BY id`))

	everything := textColumn(t, s, `
		SELECT query_to_xml(format('SELECT t::text FROM hexis.%I AS t', tablename), true, false, '')::text
		FROM pg_tables WHERE schemaname = 'hexis'`)
	for _, service := range []string{stack.DaemonService, "postgres"} {
		log, err := os.ReadFile(stack.LogFile(s.Home, service))
		require.NoError(t, err)
		everything = append(everything, string(log))
	}
	for _, request := range model.Requests() {
		assert.NotContains(t, request.Header.Get("Authorization"), "sk-found", "OpenAI's key went elsewhere")
	}
	all, err := json.Marshal(append(everything, term.Screen()))
	require.NoError(t, err)
	assert.Contains(t, string(all), "I was sent [key]")
	assert.NotRegexp(t, "sk-(wrong|right|found)", string(all))
	assert.NotContains(t, term.Screen(), "\x1b[2J")
}

func TestInitAgainChangesOnlyWhatIsAsked(t *testing.T) {
	t.Parallel()
	s, model := sharedStackForInit(t), llmtest.New(t)
	flags := initFlags(model, "--character", "flint", "--boundary", "I never email {{user}}'s boss.", "--user-name", "Sam", "--window", "8000")
	s.MustRun(flags...)
	first := beliefs(t, s)
	assert.Contains(t, first, "boundary: I never email Sam's boss.")
	s.MustRun("remember", "--type", "worldview", "--scope", "self", "--metadata", `{"category": "value"}`, "I have come to like rain.")

	s.MustRun(flags...)
	var state setup.State
	s.RunJSON(&state, "init")
	assert.Equal(t, 8000, state.Models[consent.Chat].Window)
	assert.ElementsMatch(t, append(first, "value: I have come to like rain."), beliefs(t, s))
	assert.Len(t, textColumn(t, s, `SELECT content FROM memories`), len(first)+1)

	result := s.MustRun("init", "--character", "../internal/agent/character/testdata/card.json")
	assert.Contains(t, result.Stderr, "I do not call work finished", "what was archived is listed")
	assert.ElementsMatch(t, []string{
		"identity: My name is Zoë.", "identity: Zoë runs a café by the harbour.\nShe has known Sam for years.",
		"identity: Personality: Wry and observant.", "voice: A sample of how I greet: The usual?", "value: I have come to like rain.",
	}, beliefs(t, s))

	model.ScriptConsent(llmtest.Say(declined))
	result = s.Run("init", "--model", llmtest.OtherModel)
	require.Equal(t, 1, result.Code, result.Stderr)
	assert.Equal(t, []string{llmtest.Model}, textColumn(t, s, `SELECT get_config('llm.chat.model') #>> '{}'`), "the model that worked stays")

	s.RunJSON(&state, "init", "--for", "background", "--model", llmtest.OtherModel)
	assert.Equal(t, llmtest.OtherModel, state.Models[consent.Background].Name)
	assert.Equal(t, llmtest.Model, state.Models[consent.Heartbeat].Name)
}

func TestInitCanBeInterrupted(t *testing.T) {
	t.Parallel()
	s, model := sharedStackForInit(t), llmtest.New(t)
	term := s.Terminal(initFlags(model)...)
	term.Answer("Character [1]: ", "custom")
	term.Answer("Who it is: ", "I keep bees.")
	term.Expect("Who it is: ")
	term.Type("\x03")
	require.Equal(t, 130, term.Wait())
	assert.Empty(t, textColumn(t, s, `SELECT key FROM config WHERE value <> default_value AND key ~ '^(llm|agent|user)'`))

	model.ScriptConsent(llmtest.Reply{Hang: true}, llmtest.Say(declined))
	term = s.Terminal(initFlags(model, "--identity", "I keep bees.", "--yes")...)
	testenv.WaitUntil(t, func() bool { return model.LastRequest().IsConsent() })
	term.Type("\x03")
	require.Equal(t, 130, term.Wait())

	term = s.Terminal("init", "--user-name", "Sam", "--time-zone", "UTC", "--name", "Hexis")
	term.Answer("Keep scripted (custom)?", "")
	term.Answer("Keep Hexis's character?", "y")
	term.Answer("What now", "3")
	term.Answer("Back this brain up every day", "n")
	term.Answer("Languages of your memories", "english")
	term.Expect("Memory works without one.")
	require.Zero(t, term.Wait())
	assert.Contains(t, s.MustRun("config", "get", "backup.daily").Stdout, "false")
	assert.ElementsMatch(t, []string{"identity: My name is Hexis.", "identity: I keep bees."}, beliefs(t, s))
	s.MustRun("consent")
}

func TestInitAsksBeforeUsingAKeyThatItFinds(t *testing.T) {
	t.Parallel()
	const key = "sk-found-0123456789"
	model := llmtest.New(t)
	model.RequireKey(key)
	name, err := setup.KeyName(consent.Model{BaseURL: model.URL})
	require.NoError(t, err)
	s := sharedStackForInit(t).WithEnv(name + "=" + key)

	refused := s.Run(initFlags(model)...)
	assert.Equal(t, 2, refused.Code)
	assert.Contains(t, refused.Stderr, name+" from your environment is not used without asking")
	assert.Empty(t, model.Requests())

	wrong := s.WithInput("sk-piped-0123456789\n").Run(initFlags(model, "--key-stdin")...)
	assert.Equal(t, 1, wrong.Code)
	assert.Contains(t, wrong.Stderr, "refused the key: Incorrect API key provided: [key]")

	term := s.Terminal(initFlags(model)...)
	term.Answer("Use the key "+name+" from your environment? [Y/n]", "n")
	term.Expect("API key (hidden")
	term.Type("\x03")
	require.Equal(t, 130, term.Wait())

	assert.Contains(t, s.MustRun(initFlags(model, "--yes")...).Stderr, "Using the key "+name)
	s.MustRun(initFlags(model, "--key-env", name)...)
}

func TestInitRefusesBadFlagsBeforeItStartsAnything(t *testing.T) {
	t.Parallel()
	s := testenv.NewStack(t)
	for want, flags := range map[string][]string{
		"not a provider":             {"--provider", "acme"},
		"not a base URL":             {"--base-url", "http://me:secret@127.0.0.1/v1"},
		"not the key":                {"--key-env", "sk-secret"},
		"must be a number of tokens": {"--window", "12"},
		"not a time zone":            {"--time-zone", "Local"},
		"no character or file":       {"--character", "nobody"},
		"neither a JSON":             {"--character", "init_test.go"},
		"one line":                   {"--name", "A\nB"},
		"--for cannot be":            {"--for", "fun"},
	} {
		result := s.Run(append([]string{"init"}, flags...)...)
		assert.Equal(t, 2, result.Code, want)
		assert.Contains(t, result.Stderr, want)
		assert.NotContains(t, result.Stderr, "secret")
	}
	assert.NoFileExists(t, stack.LogFile(s.Home, stack.DaemonService))
}

func TestConsentAsksAModelThatWasChangedInConfig(t *testing.T) {
	t.Parallel()
	s, model := sharedStackForInit(t), llmtest.New(t)
	assert.Contains(t, s.Run("consent").Stderr, "no language model has been chosen")
	s.MustRun(initFlags(model)...)
	assert.Contains(t, s.MustRun(initFlags(model)...).Stderr, "has already consented")
	s.MustRun("config", "set", "llm.chat.model", llmtest.OtherModel)
	s.MustRun("config", "set", "llm.chat.input_price", "10")

	model.ScriptConsent(llmtest.Say(`{"decision": "abstain"}`))
	abstained := s.Run("consent")
	assert.Equal(t, 1, abstained.Code)
	assert.Contains(t, abstained.Stderr, "It abstained.")
	s.MustRun("consent")
	calls := len(model.Requests())
	s.MustRun("consent")
	assert.Len(t, model.Requests(), calls, "a model that has consented is left alone")

	var records []consent.Record
	s.RunJSON(&records, "consent", "log")
	require.Len(t, records, 3)
	assert.Equal(t, consent.Abstained, records[1].Decision)

	usage := s.MustRun("usage", "--by", "model")
	assert.Regexp(t, `scripted \(custom\) +3 +0 +300 +0 +30 +-\nscripted-other \(custom\) +4 +0 +400 +0 +40 +\$0.0040\ntotal.* \$0.0040 or more`, usage.Stdout)
	assert.Equal(t, 2, s.Run("usage", "--by", "colour").Code)

	port := testenv.FreePort(t)
	down := s.WithEnv("HEXIS_HTTP_URL=http://127.0.0.1:" + strconv.Itoa(port)).Run("consent")
	assert.Equal(t, 3, down.Code)
	assert.Contains(t, down.Stderr, "cannot reach hexisd")
}
