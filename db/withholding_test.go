package db_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/internal/testenv"
)

func TestWhichBoundariesWithholdData(t *testing.T) {
	t.Parallel()
	pool := testenv.NewBrain(t).Pool
	for boundary, kinds := range map[string]string{
		"I never store card numbers.":                              "card number",
		"I don't keep credit cards, IBANs or SSNs":                 "card number, IBAN, social security number",
		"I never save bank details, but I do keep email addresses": "IBAN",
		"I never store Ana's email address":                        "",
		"I never read card numbers aloud":                          "",
		"I never store passwords":                                  "",
	} {
		testenv.Exec(t, pool, `SELECT create_worldview_memory($1, 'boundary', p_response_type => 'refuse')`, boundary)
		assert.Equal(t, kinds, testenv.Value[string](t, pool, `SELECT array_to_string(withholds, ', ') FROM boundaries WHERE content = $1`, boundary), boundary)
	}

	testenv.Exec(t, pool, `SELECT create_worldview_memory('I never record email addresses', 'boundary', p_response_type => 'refuse')`)
	for text, want := range map[string]string{
		"3782 822463 10005, or 5555555555554444.":  "[card number withheld], or [card number withheld].",
		`{"a": "x\n4111-1111-1111-1111"}`:          `{"a": "x\n[card number withheld]"}`,
		"To GB82 WEST 1234 5698 7654 32 by Friday": "To [IBAN withheld] by Friday",
		"DE89370400440532013000; 078-05-1120":      "[IBAN withheld]; [social security number withheld]",
		"My card is 4111 1111 1111 1112":           "My card is [card number withheld]",
		"The cardiologist's ref is 9780306406157":  "The cardiologist's ref is 9780306406157",
		"Write to ana.b+x@example.co.uk.":          "Write to [email address withheld].",
	} {
		assert.Equal(t, want, testenv.Value[string](t, pool, `SELECT hexis.withhold($1)`, text))
	}
	testenv.Exec(t, pool, `SELECT hexis.hear('telegram', '1', '42', NULL, 'Ana', 'Pay with 5555555555554444')`)
	assert.Equal(t, "Pay with [card number withheld]", testenv.Value[string](t, pool, `SELECT content FROM hexis.arrivals`))
	const harmless = "At 1767225600000 on 2026-01-01, flight BA12 FROM OSLO, 0.4111111111111111, id 41111111-1111-1111-1111-111111111111, +351 912 345 678"
	assert.Equal(t, harmless, testenv.Value[string](t, pool, `SELECT hexis.withhold($1)`, harmless))
}
