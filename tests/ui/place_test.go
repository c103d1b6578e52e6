//go:build ui

package ui

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExploringTheDemo(t *testing.T) {
	u := newUser(t)
	link := regexp.MustCompile(`http://\S+\?brain=(\w+)`).FindStringSubmatch(u.MustRun("demo", "--keep").Stdout)
	require.NotNil(t, link)
	demo := *u.Stack
	demo.Brain = link[1]
	u.Stack, u.brain = &demo, demo.Connect()
	u.settle()

	require.NoError(t, u.page.Navigate(link[0]))
	u.see(".tile", u.sql(`SELECT count(*)::text FROM memories WHERE scope = 'default' AND status = 'active'`))
	u.click(".tabs a", "Mind map")
	topic := u.sql(`SELECT c.name FROM clusters AS c JOIN memory_clusters ON cluster_id = c.id JOIN memories AS m ON m.id = memory_id
		WHERE m.content LIKE '%Bach%'`)
	u.click(".topic:not(.root)", topic)
	u.see(".pane h2", topic)
	u.click(".pane .memory", "She played the Bach prelude")
	u.click(".detail a", "Explore")
	u.see(".explorer .stage", "supports")
	require.NoError(t, u.see(".explorer .thought", "Twenty minutes").Type(input.Enter))
	u.see(".pane .excerpt", "Twenty minutes")
}

func TestEveryPageFitsASmallPhone(t *testing.T) {
	u := newUser(t)
	u.sql(`SELECT remember('I met Anneke Smit at ' || repeat('Llanfair', 12))::text`)
	u.settle()
	u.resize(320, 568)
	u.open("overview")
	for i, tab := range []string{"Overview", "Chat", "Memories", "Profile", "Timeline", "Documents", "Mind map", "Graph", "Reminders", "Heartbeat", "Identity"} {
		if i >= 4 {
			u.click(".tabs button", "More")
		}
		u.click(".tabs a", tab)
		u.see("h1", tab)
		assert.Equal(t, "0", u.eval(`Math.max(...[...document.querySelectorAll("html, main, .page")].map(e => e.scrollWidth - e.clientWidth))`),
			"%s is wider than a phone", tab)
	}
	assert.Equal(t, "true", u.eval(`[...document.querySelectorAll(".tabs > :is(a, button) span")].map(label => label.getBoundingClientRect())
		.every((box, i, all) => i === 0 || box.left - all[i - 1].right >= 4)`), "the tabs' labels touch")

	const background = `getComputedStyle(document.body).backgroundColor`
	before := u.eval(background)
	u.click("button.theme", "")
	after := u.eval(background)
	assert.NotEqual(t, before, after)
	u.reload()
	assert.Equal(t, after, u.eval(background))
}

func TestAMemoryIsShownOnlyUnderItsOwnScope(t *testing.T) {
	u := newUser(t)
	id := u.sql(`SELECT remember('Only for A', p_scope => 'a')::text FROM create_goal('Learn the tides'), remember('Only for B', p_scope => 'b')`)
	for _, page := range []string{"memories", "graph"} {
		u.openIn("b", page+"?id="+id)
		u.see(".pane", "Only for A")
		u.holds("#scope", "a")
		assert.NotContains(t, u.eval(`document.body.innerText`), "Only for B")
	}
	u.openIn("b", "heartbeat")
	u.click(".goals a", "Learn the tides")
	u.see(".detail", "Learn the tides")
	u.holds("#scope", "default")
	u.back()
	u.see("h1", "Heartbeat")
}

func TestStartingAScope(t *testing.T) {
	u := newUser(t)
	u.open("overview")
	u.see("code", "hexis --brain "+u.Brain+" init")
	u.choose("#scope", "New scope")
	u.write("dialog input", strings.Repeat("x", 5000))
	u.press(input.Enter)
	u.see("dialog .notice", "cope")
	u.holds("#scope", "default")
	u.write("dialog input", "Ana's work")
	u.press(input.Enter)
	u.see(".empty code", "hexis --brain "+u.Brain+` ingest FOLDER --scope 'Ana'\''s work'`)
	u.click("button", "Add the first memory")
	u.write("dialog textarea", "Stand-up is at nine")
	u.click("dialog button", "Remember")
	u.see(".detail", "Stand-up")
	assert.Equal(t, "Ana's work", u.sql(`SELECT scope FROM memories`))

	u.click(".tabs a", "Chat") // this hint is the server's
	u.see("footer code", "hexis --brain "+u.Brain+" init")
}

func TestBackFindsThePlace(t *testing.T) {
	u := newUser(t)
	u.sql(`SELECT count(remember('Note ' || n || ' is about ' || (ARRAY['sailing', 'bread', 'taxes'])[n % 3 + 1]))::text FROM generate_series(1, 45) AS n`)
	u.settle()
	u.open("memories")
	u.click("button", "Show more")
	u.click(".results .memory", "Note 3 is")
	u.see(".detail", "Note 3 is")
	const scrolled = `document.querySelector(".split > .page").scrollTop`
	depth := u.eval(scrolled)
	require.NotEqual(t, "0", depth)

	u.click(".detail a", "Explore")
	u.click(".pane .memory", "")
	u.expect(`!document.querySelector(".excerpt").textContent.includes("Note 3 is")`)
	u.click("button[aria-label='Zoom in']", "")
	const picture = `document.querySelector(".world").style.transform + [...document.querySelectorAll(".layer > *")].map(e => e.title)`
	leaveAndReturn := func() {
		before := u.eval(picture)
		u.click(".tabs a", "Profile")
		u.see("h1", "Profile")
		u.back()
		u.see(".world", "")
		u.expect(fmt.Sprintf(`%s === %q`, picture, before))
	}
	leaveAndReturn()
	u.back()
	u.count(".results .memory", 45)
	assert.Equal(t, depth, u.eval(scrolled))

	u.click(".tabs a", "Mind map")
	u.click("button[aria-label='Zoom in']", "")
	leaveAndReturn()
}
