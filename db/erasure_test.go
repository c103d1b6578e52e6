package db_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
)

// tablesWith names the tables that hold a word.
func (s session) tablesWith(word string) []string {
	s.t.Helper()
	return s.texts(`
		SELECT oid::regclass::text FROM pg_class
		WHERE relkind = 'r' AND relnamespace IN ('hexis'::regnamespace, 'memory_graph'::regnamespace)
		  AND query_to_xml(format('SELECT t::text FROM %s AS t', oid::regclass), true, false, '')::text ILIKE '%' || $1 || '%'`, word)
}

func (s session) reply(content string, cited ...string) {
	s.t.Helper()
	s.exec(`SELECT append_message('chat', 'assistant', $1, p_options => jsonb_build_object(
		'cites', ARRAY(SELECT jsonb_build_object('id', unnest($2::text[])))))`, content, cited)
}

func TestEraseTakesVersionsAndSoleSourceFacts(t *testing.T) {
	_, s := newBrain(t)
	turn := s.text(`SELECT remember('zebra said', p_slot => 'zebra', p_external_id => 'zebra', p_options => '{"concepts": ["zebra"]}')`)
	other := s.text(`SELECT remember('another turn')`)
	derive := func(content string, sources ...string) string {
		return s.text(`SELECT remember($1, p_options => jsonb_build_object('derived_from', $2::text[]))`, content, sources)
	}
	derive("zebra twice removed", derive("zebra fact", turn))
	derive("drawn from two sources", turn, other)
	derive("two sources, and the zebra of only one", turn, other)
	s.exec(`SELECT revise($1, 'zebra revised', 'zebra reason')`, turn)

	s.exec(`SELECT forget($1, true)`, turn)
	assert.Equal(t, []string{"another turn", "drawn from two sources"}, s.texts(`SELECT content FROM memories ORDER BY 1`))
	assert.Empty(t, s.tablesWith("zebra"))
	assert.Zero(t, s.count(`SELECT count(*) FROM hexis.postings WHERE memory_key NOT IN (SELECT key FROM hexis.memories)`))
}

func TestErasureSparesWhatDidNotComeFromIt(t *testing.T) {
	_, s := newBrain(t)
	turn := s.say("I have a zebra and I play the oboe")
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam has a zebra"}, {"content": "Sam plays the oboe"}]', '{}')`, turn)
	zebra := s.text(`SELECT id::text FROM memories WHERE content = 'Sam has a zebra'`)
	s.say("Any plans?")
	s.reply("Go for a walk.", zebra)
	s.say("And then?")
	s.reply("Perhaps brush that zebra before dinner tonight.", zebra)
	s.exec(`SELECT remember('Sam has a zebra', p_scope => 'bo')`)

	s.exec(`SELECT forget($1, true, '{"with_sources": true}')`, zebra)
	assert.Equal(t, []string{"", "Any plans?", "Go for a walk.", "And then?", ""}, s.texts(`SELECT content FROM messages ORDER BY seq`))
	assert.Equal(t, []string{"bo: Sam has a zebra", "default: Sam plays the oboe"},
		s.texts(`SELECT scope || ': ' || content FROM memories WHERE type = 'semantic' AND status = 'active' ORDER BY 1`))

	pin := s.text(`SELECT remember('The safe opens with 4711')`)
	s.exec(`SELECT remember('The safe opens with 4711, says Ann')`)
	s.say("The safe opens with 4711")
	s.exec(`SELECT forget($1, true)`, pin)
	assert.Equal(t, 2, s.count(`SELECT count(*) FROM memories WHERE content LIKE '%4711%'`), "what the user said again is a memory of its own")
}

func TestErasureJudgesRepliesMadeOfOrdinaryWords(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT remember('I keep a blue bicycle')`) // so that "keep" and "blue" are not rare words
	secret := s.text(`SELECT remember('I keep the spare key under the blue flowerpot')`)
	var want []string
	for _, c := range []struct {
		reply         string
		cited, erased bool
	}{
		{reply: "You wrote: I keep the spare key under the blue flowerpot.", erased: true},
		{reply: "Your spare key is by that flowerpot.", erased: true},
		{reply: "Lift the flowerpot when you get home tonight, and look.", cited: true, erased: true},
		{reply: "A flowerpot needs drainage holes, good soil and some sun."},
		{reply: "Blue would suit your hall, and so would green or yellow.", cited: true},
	} {
		s.say("And?")
		if c.cited {
			s.reply(c.reply, secret)
		} else {
			s.reply(c.reply)
		}
		if !c.erased {
			want = append(want, c.reply)
		}
	}
	s.exec(`SELECT forget($1, true)`, secret)
	assert.Equal(t, want, s.texts(`SELECT content FROM messages WHERE role = 'assistant' AND content <> '' ORDER BY seq`))
	assert.Equal(t, want, s.texts(`SELECT content FROM hexis.memories WHERE source ->> 'role' = 'assistant' ORDER BY key`))
}

func TestErasureSparesFactsThatAreWordedAlike(t *testing.T) {
	_, s := newBrain(t)
	const learn = `SELECT hexis.learn($1, $2, '{}')`
	s.exec(learn, s.say("I bought a canoe and a tuba"), `[{"content": "Sam owns a canoe"}, {"content": "Sam owns a tuba"}]`)
	s.exec(learn, s.say("I got a loom"), `[{"content": "Sam owns a loom"}]`)
	s.exec(learn, s.say("It leaks"), `[{"content": "The canoe that Sam owns leaks"}]`)

	s.exec(`SELECT forget(id, true, '{"with_sources": true}') FROM memories WHERE content = 'Sam owns a canoe'`)
	assert.Equal(t, []string{"Sam owns a loom", "Sam owns a tuba"}, s.facts())
}

func TestErasureSparesTheUsersOwnRemindersAndConcepts(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT remember('I sleep well', p_options => '{"concepts": ["Health"]}')`)
	walk := s.text(`SELECT remember('I walk every day')`)
	secret := s.text(`SELECT remember('Sam takes insulin for his health')`)
	s.exec(`SELECT create_reminder('Take insulin', now() + '1 hour', p_options => '{"every": "day"}')`)

	s.say("Sort out my affairs")
	call := func(name, arguments string) {
		s.exec(`SELECT append_message('chat', 'assistant', '', p_options => jsonb_build_object('tool_calls', jsonb_build_array(
			jsonb_build_object('id', $1::text, 'type', 'function', 'function', jsonb_build_object('name', $1::text, 'arguments', $2::text)))))`,
			name, arguments)
		s.exec(`SELECT append_message('chat', 'tool', 'done', p_options => jsonb_build_object('tool_call_id', $1::text))`, name)
	}
	call("recall", `{"query": "Sam takes insulin for his health"}`)
	call("link_concept", `{"id": "`+walk[:8]+`", "concept": "Insulin", "why": "Sam takes insulin"}`)
	s.exec(`SELECT link_memory_to_concept($1, 'Insulin')`, walk)
	s.exec(`SELECT create_reminder('Buy insulin', now() + '1 hour', p_options => jsonb_build_object(
		'cites', ARRAY(SELECT id FROM memories WHERE content = 'Sort out my affairs')))`)

	s.exec(`SELECT forget($1, true)`, secret)
	assert.Equal(t, []string{"Take insulin"}, s.texts(`SELECT content FROM reminders`))
	assert.Equal(t, []string{"Health"}, s.texts(`SELECT name FROM hexis.concepts`))
}

func TestErasureFindsRepeatsInAnyScript(t *testing.T) {
	_, s := newBrain(t)
	for fact, repeat := range map[string]string{
		"Пароль от сейфа (a+b): берёза": "Итак, пароль от сейфа a+b — БЕРЁЗА.",
		"她的护照在抽屉里":                      "我记得她的护照在抽屉里。",
		"Zoë's café\nopens at 9":        "Yes: zoe's cafe opens at 9!",
	} {
		s.exec(`SELECT remember($1, 'episodic')`, fact) // so that no word is rare
		id := s.text(`SELECT remember($1)`, fact)
		s.exec(`SELECT append_message('chat', 'assistant', $1)`, repeat)
		s.exec(`SELECT forget($1, true)`, id)
		assert.Empty(t, s.tablesWith(repeat))
	}
}

func TestErasingADocumentTakesItsParaphrases(t *testing.T) {
	brain, s := newBrain(t)
	documentStore{t, brain}.store("1", "The merger with Zebra closes in spring.")
	s.say("Any news?")
	s.reply("Keep an eye on Zebra, I would suggest.", s.text(`SELECT id::text FROM memories WHERE content LIKE 'The merger%'`))
	s.exec(`SELECT forget_document('a.md')`)
	assert.Empty(t, s.tablesWith("zebra"))
}

func TestWorkUnderWayDoesNotBringBackWhatWasErased(t *testing.T) {
	_, s := newBrain(t)
	fact := s.text(`SELECT remember('Sam has a zebra')`)
	turn := s.say("My pet is ill")
	s.exec(`SELECT forget($1, true)`, fact)

	s.fails(db.ErrRefused, "has just been erased",
		`SELECT append_message('chat', 'assistant', 'Poor zebra', p_options => jsonb_build_object('cites', ARRAY[jsonb_build_object('id', $1::text)]))`, fact)
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam''s pet zebra is ill"}]', $2)`, turn, []string{fact})
	assert.Equal(t, 1, s.count(`SELECT count(*) FROM jobs WHERE kind = 'learn' AND state = 'queued'`), "the model is asked again")
	assert.Empty(t, s.tablesWith("zebra"))
}

func TestErasureReachesTheRequestForConsent(t *testing.T) {
	_, s := newBrain(t)
	whole := s.text(`SELECT create_worldview_memory('I grew up on a zebra farm', 'identity')`)
	s.exec(`SELECT create_worldview_memory('I value candour', 'value')`)
	cut := s.text(`SELECT create_worldview_memory('I miss the okapi that lived next door to us', 'identity')`)
	s.exec(`SELECT hexis.record_consent(hexis.to_model('{"provider": "custom", "base_url": "", "model": "m"}'),
		hexis.character_sketch(70), 'decline', '', '')`)

	s.exec(`SELECT forget($1, true), forget($2, true)`, whole, cut)
	assert.Equal(t, "- (erased)\n- I value candour\n- (erased)… (cut short)", s.text(`SELECT request FROM consent_log`))
}

func TestASurnameGoesWithTheLastMemoryThatSpelledIt(t *testing.T) {
	for name, removal := range map[string]string{
		"erased":             `SELECT forget($1, true)`,
		"linked, and erased": `SELECT link_memory_to_concept($1, 'Anneke Vandersloot'), forget($1, true)`,
		"forgotten first":    `SELECT forget($1), run_subconscious_maintenance(), forget($1, true)`,
		"revised":            `SELECT revise($1, 'My dentist is Anneke')`,
	} {
		t.Run(name, func(t *testing.T) {
			_, s := newBrain(t)
			const names = `SELECT concept FROM memory_concepts WHERE memory_id = $1`
			lunch := s.text(`SELECT remember('I had lunch with Anneke')::text`)
			s.organise()
			first := s.text(`SELECT remember('I wrote to Anneke Vandersloot')::text`)
			last := s.text(`SELECT remember('My dentist is Anneke Vandersloot')::text`)
			s.organise()
			s.exec(`SELECT forget($1, true)`, first)
			require.Equal(t, []string{"Anneke Vandersloot"}, s.texts(names, lunch))

			s.exec(removal, last)
			for range 2 { // at once, and after maintenance
				assert.Subset(t, map[bool][]string{true: {"hexis.versions"}}[name == "revised"], s.tablesWith("Vandersloot"))
				s.organise()
			}
			assert.Equal(t, []string{"Anneke"}, s.texts(names, lunch))
		})
	}
}

func TestTheProfileAndTimelineFollowForgettingAndRevising(t *testing.T) {
	_, s := newBrain(t)
	allergy := s.text(`SELECT remember('I am allergic to peanuts', 'episodic', p_occurred_at => '2022-01-01Z')::text`)
	s.exec(`SELECT remember('I live in Berlin', 'episodic', p_occurred_at => '2023-01-01Z')`)
	move := s.text(`SELECT remember('I moved to Lisbon', 'episodic', p_occurred_at => '2024-01-01Z')::text`)
	s.organise()
	expect := func(berlin string, profile ...string) {
		t.Helper()
		for range 2 { // at once, and after maintenance
			assert.ElementsMatch(t, profile, s.texts(`SELECT content FROM profile()`))
			assert.Equal(t, berlin, s.text(`SELECT status FROM timeline('Berlin')`))
			s.organise()
		}
	}
	expect("outdated", "I am allergic to peanuts", "I moved to Lisbon")
	s.exec(`SELECT set_profile_entry($1, 'pin'), forget($1), revise($2, 'I am allergic to walnuts')`, move, allergy)
	expect("current", "I am allergic to walnuts", "I live in Berlin")
	assert.Empty(t, s.texts(`SELECT content FROM timeline('Lisbon')`))
	s.exec(`SELECT unforget($1), forget($2)`, move, allergy)
	expect("outdated", "I moved to Lisbon")
	s.exec(`SELECT set_profile_entry($1, 'auto'), revise($1, 'Nice weather today')`, move)
	expect("current", "I live in Berlin")
}
