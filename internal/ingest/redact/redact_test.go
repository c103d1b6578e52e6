package redact

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	letters      = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	alphanumeric = letters + "0123456789"
)

// made is a token that is made up as the test runs, so that no scanner finds one in this file.
func made(prefix, alphabet string, length int) string {
	random := rand.New(rand.NewPCG(uint64(len(prefix)), uint64(length)))
	token := []byte(prefix)
	for range length {
		token = append(token, alphabet[random.IntN(len(alphabet))])
	}
	return string(token)
}

func TestTokensAreFoundInCodeAndProse(t *testing.T) {
	for kind, token := range map[string]string{
		"github-pat":               made("ghp_", alphanumeric, 36),
		"gitlab-pat":               made("glpat-", alphanumeric, 20),
		"aws-access-token":         made("AKIA", letters[:26]+"234567", 16),
		"anthropic-api-key":        made("sk-ant-api03-", alphanumeric, 93) + "AA",
		"api-key":                  made("sk-proj-", alphanumeric, 48),
		"stripe-access-token":      made("sk_live_", alphanumeric, 24),
		"gcp-api-key":              made("AIza", alphanumeric, 35),
		"npm-access-token":         made("npm_", alphanumeric, 36),
		"huggingface-access-token": made("hf_", letters, 34),
		"slack-bot-token":          made("xoxb-", "0123456789", 12) + made("-", "0123456789", 13) + made("-", alphanumeric, 24),
		"telegram-bot-token":       made("7", "0123456789", 9) + made(":AA", alphanumeric, 33),
		"jwt":                      made("eyJ", alphanumeric, 30) + made(".eyJ", alphanumeric, 50) + made(".", alphanumeric, 43),
	} {
		for _, around := range []string{"%", "Use %, and push.", "It is %.", "(%)", `{"value":"%"}`, "export X=%\nrun", "«%»", "?t=%&page=2"} {
			assert.Equal(t, strings.Replace(around, "%", "[redacted:"+kind+"]", 1), Text(strings.Replace(around, "%", token, 1)))
		}
	}
}

func TestSecretsThatOnlyTheirSurroundingsShow(t *testing.T) {
	secret := made("7", alphanumeric, 31)
	for around, kind := range map[string]string{
		`client_secret = "%"`: "api-key", "My API key is %. Keep it safe.": "api-key", "Authorization: Bearer %": "authorization",
		"postgres://app:%@db.example/shop": "password", "redis://:%@cache:6379": "password",
	} {
		assert.Equal(t, strings.Replace(around, "%", "[redacted:"+kind+"]", 1), Text(strings.Replace(around, "%", secret, 1)))
	}
	assert.Equal(t, "amqp://ann:[redacted:password]@mq/a@b", Text("amqp://ann:"+"p@ss!#1@mq/a@b"))
	for _, url := range []string{"jdbc:mysql://db/shop?user=ann&password=%&ssl=1", "sqlserver://db;Password=%;user=ann", "(https://example.org/?pwd=%)"} {
		assert.Equal(t, strings.Replace(url, "%", "[redacted:password]", 1), Text(strings.Replace(url, "%", "swordfish", 1)))
	}
	assert.NotContains(t, Text("curl -s -u ann:"+"Tr0ub4dor example.org"), "Tr0ub4dor")
}

func TestPrivateKeys(t *testing.T) {
	line := made("", alphanumeric, 64)
	lines := []string{"-----BEGIN RSA " + "PRIVATE KEY-----", line, line, "Ab==", "-----END RSA PRIVATE KEY-----"}
	for _, between := range []string{"\n", `\n`, "\n    ", "\n> ", "\\n\" +\n\t\""} {
		assert.Equal(t, "before [a private key, left out] after", Text("before "+strings.Join(lines, between)+" after"), between)
	}
	cutOff := strings.Join(lines[:3], "\n")
	assert.Equal(t, "[a private key, left out]\n\nWhy is it refused?", Text(cutOff+"\n\nWhy is it refused?"))
	assert.True(t, OpensKey(cutOff))
	assert.False(t, OpensKey(strings.Join(lines, "\n")))
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"Fixed in commit " + made("", "0123456789abcdef", 40) + ", on 2026-03-02T10:00:00Z.",
		"The booking is 3b1f0c52-7a41-4d0e-9c11-5e2a6f7d8a01, and the door code is 4471.",
		"postgres://app:${PASSWORD}@db/shop, https://user:password@host, https://example.org:8443/@ann and git@host:a/b.git",
		"https://example.org/?password=${PASSWORD} and https://example.org/?password=<yours>",
		"key := sha256.Sum256(data)\ntoken = base64.RawURLEncoding\napi_version = '2024-10-21-preview'",
		"It starts with -----BEGIN RSA " + "PRIVATE KEY----- and is long.",
		"A bearer token, like ghp_" + strings.Repeat("x", 36) + ", goes in the header. The key is internal/ingest/format/office_test.go.",
	} {
		assert.Equal(t, text, Text(text))
	}
}

// A new release of gitleaks must not bring a pattern that fails only when it is first needed.
func TestEveryRuleCompiles(t *testing.T) {
	require.Greater(t, len(rules()), 200)
	for _, r := range rules() {
		patterns := []pattern{r.Regex, r.Path}
		for _, list := range r.Allowlists {
			patterns = append(patterns, list.Regexes...)
		}
		for _, p := range patterns {
			assert.NotPanics(t, func() { _ = p.source != "" && p.compiled() != nil }, r.ID)
		}
		assert.NotEmpty(t, r.Keywords, r.ID)
	}
}
