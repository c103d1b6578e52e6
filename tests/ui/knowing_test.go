//go:build ui

package ui

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
	"github.com/stretchr/testify/assert"
)

func (u user) tell(day, text string) {
	u.sql(`SELECT remember($2, p_occurred_at => $1::text::date)::text`, day, text)
}

func TestProfile(t *testing.T) {
	u := newUser(t)
	u.tell("2024-05-20", "I am allergic to peanuts")
	u.tell("2024-05-21", "The parcel came "+markup)
	u.settle()
	const profile = `SELECT coalesce(string_agg(left(content, 10), '; '), '') FROM profile()`

	u.open("memories")
	u.click(".results .memory", "The parcel")
	u.click(".detail button", "Pin")
	u.see(".detail button", "Unpin")
	u.click(".tabs a", "Profile")
	u.see(".pinned", markup)
	u.click(".constraint button", "Drop")
	u.see(".left-out", "peanuts")
	assert.Equal(t, "The parcel", u.sql(profile))
	u.click(".left-out button", "Bring back")
	u.click(".constraint button", "Pin")
	u.count(".pinned li", 2)
	u.click(".pinned li:last-child button", "Unpin")
	u.see(".constraint", "peanuts")
	assert.Equal(t, "The parcel; I am aller", u.sql(profile))
}

func TestConfirmingAndRejectingAChange(t *testing.T) {
	u := newUser(t)
	u.tell("2024-02-11", "I live in Berlin")
	u.tell("2025-10-07", "I moved to Lisbon yesterday")
	u.settle()
	const status = `SELECT status FROM memories WHERE content LIKE '%Berlin'`

	u.open("timeline")
	u.click(".empty a", "where I live")
	u.see(".outdated .guess", "Lisbon")
	u.click(".guess button", "Yes, it changed")
	u.see(".superseded", "Berlin")
	assert.Equal(t, "superseded", u.sql(status))
	u.click(".superseded button", "It is still true")
	u.see(".current", "Berlin")
	assert.Equal(t, "active", u.sql(status))

	u.tell("2023-01-01", "My locker is 12")
	u.tell("2025-01-01", "My locker is 40")
	u.settle()
	u.write("#matter", "my locker")
	u.press(input.Enter)
	u.click(".guess button", "No, still true")
	u.see(".current", "locker is 12")
}

func TestPeopleAndThingsInTheGraph(t *testing.T) {
	u := newUser(t)
	u.tell("2025-01-01", "I saw Anneke Smit in Utrecht")
	u.tell("2025-01-02", "On Thursdays Anneke Smit works late")
	u.tell("2025-01-03", "Lunch with Anneke Smit")
	u.tell("2025-01-04", "The train to Utrecht was late")
	u.sql(`SELECT forget(remember('A secret about Anneke Smit'))::text`)
	u.settle()

	u.open("graph")
	u.see(".pane h2", "Anneke Smit")
	u.count(".pane .memory", 3)
	u.click(".thought.name", "Utrecht")
	u.see(".thought", "The train")
	u.click(".pane a", "Open its timeline")
	u.click(".timeline a", "I saw Anneke")
	u.click(".facts a.badge", "Anneke Smit")
	u.see(".pane h2", "Anneke Smit")
	u.choose("#names", "Utrecht")
	u.see(".pane h2", "Utrecht")
}
