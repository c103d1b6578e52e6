//go:build ui

package ui

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/embed/embedtest"
	"hexis/internal/embed/hub"
)

func TestSearchCorrectForgetErase(t *testing.T) {
	u := newUser(t)
	u.open("memories")
	u.click("button", "Add the first memory")
	u.write("dialog textarea", "She starts every morning with green tea "+markup)
	u.click("dialog button", "Remember")
	u.click(".detail button[aria-label=Close]", "")
	u.sql(`SELECT remember('Her bicycle has a flat tyre')::text`)
	u.settle()

	u.press(input.Slash)
	require.NoError(t, u.page.InsertText("what does she drink?"))
	u.see(".memory:first-child .score", "meaning")
	u.click(".memory:first-child", "green tea "+markup)
	u.see(".detail .words", markup)
	u.see(".detail .facts", "kind: dashboard")
	assert.Equal(t, "false", u.eval(markupParsed))

	u.click(".detail button", "Correct")
	u.write("dialog textarea", " ")
	u.click("dialog button", "Save")
	u.see("dialog .notice", "Content")
	u.write("dialog textarea", "She starts every morning with black coffee")
	u.write("dialog [name=reason]", "misheard")
	u.press(input.Enter)
	u.see(".versions", "misheard")
	u.see(".versions", markup)
	u.see(".memory:first-child", "black coffee")
	assert.Contains(t, u.MustRun("recall", "coffee").Stdout, "She starts every morning with black coffee")

	const status = `SELECT coalesce(min(status), 'erased') FROM memories WHERE content LIKE '%coffee'`
	u.click(".detail button", "Forget")
	u.see(".detail .badge", "Forgotten")
	assert.Equal(t, "archived", u.sql(status))
	u.click("#forgotten", "")
	u.see(".memory", "black coffee")
	u.click(".detail button", "Restore")
	u.see(".empty", "Nothing is forgotten")

	u.click(".detail button", "Erase")
	u.see("dialog", "cannot be undone")
	u.press(input.Enter) // the focus starts on Cancel
	u.expect(`!document.querySelector("dialog")`)
	assert.Equal(t, "active", u.sql(status))
	u.click(".detail button", "Erase")
	u.click("dialog button", "Erase")
	u.see(".toast", "Erased")
	assert.Equal(t, "erased", u.sql(status))

	policy := u.eval(`fetch("/").then(page => page.headers.get("Content-Security-Policy"))`)
	assert.Contains(t, policy, "default-src 'none'")
	assert.Contains(t, policy, "require-trusted-types-for 'script'")
}

func TestBrowsingScopesAndDegradedSearch(t *testing.T) {
	u := newUser(t)
	u.sql(`SELECT count(remember('Note ' || n, p_scope => 'work/α & β'))::text FROM generate_series(1, 45) AS n`)
	u.sql(`SELECT count(remember(text, p_slot => 'job', p_occurred_at => since::date))::text
		FROM (VALUES ('She works at a shipyard', '2024-09-01'), ('She works at a bakery', '2019-04-01')) AS job (text, since)`)

	for _, query := range []string{"", "q=work&"} {
		u.open("memories?" + query + "as_of=2021-06-01")
		u.see(".memory", "bakery")
		assert.Equal(t, "1", u.eval(listed))
		u.eval(`document.getElementById("as-of").value = ""`)
		u.write("#query", "where does she work?")
		u.see(".memory", "shipyard")
		assert.Equal(t, "1", u.eval(listed))
	}

	u.choose("#scope", "work/α & β")
	u.click("button", "Show more")
	u.expect(listed + ` === 45`)
	assert.Equal(t, "45", u.eval(`new Set([...document.querySelectorAll(".memory")].map(m => m.dataset.id)).size`))

	// A space whose model hexisd cannot load. It is a new one, as hexisd remembers the model of each that it knows.
	u.sql(`
		WITH old AS (UPDATE hexis.spaces SET state = 'retired' RETURNING *)
		INSERT INTO hexis.spaces (id, state, provider, model, dimension)
		SELECT id + 1, 'active', provider, $1, dimension FROM old
		RETURNING model`, t.TempDir())
	u.write("#query", "note 17")
	u.see(".results .notice", "degraded to keywords")
	u.see(".memory:first-child", "Note 17")

	u.choose("#brain", "hexis_memory")
	u.see(".empty", "Nothing remembered yet")
}

func TestASecondCorrectionIsWarnedOfTheFirst(t *testing.T) {
	u := newUser(t)
	id := u.sql(`SELECT remember('The code is 1111')::text`)
	other := u.inNewTab(u.page.Browser())
	for code, tab := range map[string]user{"2222": u, "3333": other} {
		tab.open("memories?id=" + id)
		tab.click(".detail button", "Correct")
		tab.write("dialog textarea", "The code is "+code)
	}
	u.click("dialog button", "Save")
	u.see(".detail > .words", "2222")
	other.click("dialog button", "Save")
	other.see("dialog .notice q", "The code is 2222")
	other.holds("dialog textarea", "The code is 3333")
	assert.Equal(t, "The code is 2222", u.sql(`SELECT content FROM memories WHERE status = 'active'`))
	other.click("dialog button", "Save")
	other.see(".versions", "The code is 2222")
}

func TestAChangeLeavesThePastAsItWas(t *testing.T) {
	u := newUser(t)
	u.open("memories")
	u.click("button", "Add the first memory")
	u.write("dialog textarea", "She works at a bakery")
	u.pickDay("dialog [name=at]", "2020-04-01")
	u.click("dialog button", "Remember")
	u.click(".detail button", "Correct")
	u.pickDay("dialog [name=at]", "2019-04-01")
	u.click("dialog button", "Save")
	u.see(".facts", "2019")

	u.click(".detail button", "This has changed")
	u.write("dialog textarea", "She works at a shipyard")
	u.pickDay("dialog [name=at]", "2018-01-01")
	u.click("dialog button", "Save")
	u.see("dialog .notice", "before the old memory")
	u.pickDay("dialog [name=at]", "2024-09-01")
	u.click("dialog button", "Save")
	u.see(".results .memory", "shipyard")
	assert.Equal(t, "1", u.eval(listed))

	u.click("summary", "Dates")
	u.pickDay("#as-of", "2019-06-01")
	u.see(".results .memory", "bakery")
	assert.Equal(t, "1", u.eval(listed))
}

func TestFiltersSayWhatTheyLeaveOut(t *testing.T) {
	u := newUser(t)
	u.sql(`SELECT concat(forget(remember('An old shopping list')), (SELECT count(remember('A walk on day ' || day,
		p_occurred_at => make_timestamptz(2025, 3, day, 12, 0, 0, 'UTC'))) FROM generate_series(1, 5) AS day))`)
	u.settle()

	for _, query := range []string{"", "q=walk"} {
		u.open("memories?" + query)
		u.count(".results .memory", 5)
		u.click("summary", "Dates")
		u.pickDay("#since", "2025-03-02")
		u.pickDay("#until", "2025-03-03")
		u.count(".results .memory", 2)
		u.see(".memory", "day 2")
		u.see(".memory", "day 3")
	}
	u.open("memories?q=xqzv+plorgh")
	u.see(".empty", "Nothing matches")
	u.open("memories?forgotten=yes&type=goal")
	u.see(".empty", "Nothing forgotten matches")
	u.choose(".filters select", "Every type")
	u.see(".memory", "shopping list")
}

func TestDeepSearch(t *testing.T) {
	u := newUser(t)
	embedtest.Fetch(t, hub.Reranker)
	u.sql(`SELECT concat(remember('Her sister lives in Porto'), remember('Her sister keeps bees'), set_config('recall.deep_timeout_ms', '60000'::jsonb))`)
	u.settle()
	u.open("memories?q=Where+does+her+sister+live")
	u.see(".memory", "bees")
	assert.NotContains(t, u.see(".results", "").MustText(), "deep")

	u.click("#deep", "")
	u.see(".memory:last-child .score", "deep ×0.")
	u.reload()
	u.see(".memory:last-child .score", "deep ×0.")

	const setModel = `SELECT concat(set_config('recall.deep_model', to_jsonb($1::text)))`
	model := u.sql(`SELECT get_config('recall.deep_model') #>> '{}'`)
	u.sql(setModel, t.TempDir())
	u.reload()
	u.see(".results .notice", "is not deep")
	u.see(".memory:first-child", "Porto")
	u.sql(setModel, model)
	u.click(".notice button", "Search again")
	u.see(".memory:last-child .score", "deep ×0.")
}
