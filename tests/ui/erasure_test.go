//go:build ui

package ui

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestErasingOffersTheSources(t *testing.T) {
	u := newUser(t)
	u.sql(`SELECT count(remember('She owns a ' || thing, p_options => jsonb_build_object(
		'derived_from', ARRAY[remember('I bought a ' || thing, 'episodic')])))::text FROM unnest('{canoe,tuba}'::text[]) AS thing`)
	u.open("memories")
	for _, thing := range []string{"canoe", "tuba"} {
		u.click(".results .memory", "She owns a "+thing)
		u.see(".detail", "She owns a "+thing)
		u.click(".detail button", "Erase")
		u.see("dialog .goes", "I bought a "+thing)
		if thing == "tuba" {
			u.click("dialog label", "Also erase the 1 source")
			u.see("dialog .stays", "I bought a tuba")
		}
		u.click("dialog button", "Erase")
		u.expect(`!document.querySelector(".results").textContent.includes("She owns a ` + thing + `")`)
	}
	assert.Equal(t, "I bought a tuba", u.sql(`SELECT string_agg(content, '; ') FROM memories`))
}

func TestErasingShowsWhatGoesAndWhatStays(t *testing.T) {
	u := newUser(t)
	u.sql(`SELECT forget(remember('Buy milk', 'episodic'))::text`)
	id := u.sql(`SELECT remember('Buy milk')::text`)
	u.sql(`SELECT add_to_working_memory('Milk delivery is on Tuesday')::text`)
	const derive = `SELECT remember($2, p_options => jsonb_build_object('derived_from', ARRAY[$1::text]))::text`
	u.sql(derive, id, "The fridge is empty "+markup)

	u.open("memories?id=" + id)
	u.click(".detail button", "Erase")
	u.see("dialog .goes", "This erases 2 memories")
	u.see("dialog .goes", markup)
	u.see("dialog .stays", "Forgotten memory: a copy")
	u.see("dialog .stays", "Milk delivery is on Tuesday")
	u.expect(`!document.querySelector("dialog img, dialog marquee")`)

	u.sql(derive, id, "A trip to the shop is due")
	u.click("dialog button", "Erase")
	u.see("dialog .notice", "has changed since the preview")
	u.see("dialog .goes", "A trip to the shop is due")
	u.click("dialog button", "Erase")
	u.see(".toast", "Erased 3 memories. A copy is still stored.")
	assert.Equal(t, "Buy milk; Milk delivery is on Tuesday", u.sql(`SELECT string_agg(content, '; ' ORDER BY content) FROM hexis.memories`))
}
