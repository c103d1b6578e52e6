package db_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
)

// say adds a message of Sam's, and returns its memory's key.
func (s session) say(message string) int {
	s.t.Helper()
	seq := s.count(`SELECT append_message('chat', 'user', $1, p_options => '{"speaker": "Sam"}')`, message)
	return s.count(`SELECT memory_key FROM hexis.messages WHERE seq = $1`, seq)
}

func (s session) facts() []string {
	s.t.Helper()
	return s.texts(`SELECT content FROM memories WHERE type = 'semantic' AND status = 'active' ORDER BY 1`)
}

func TestLearningDoubtsAModelThatCallsUnlikeFactsTheSame(t *testing.T) {
	_, s := newBrain(t)
	known := []string{s.text(`SELECT remember('Sam likes green tea')`)}
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam is a tea drinker", "same_as": 1}]', $2)`, s.say("Tea for me"), known)
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam has a dog", "same_as": 1}]', $2)`, s.say("I have a dog"), known)
	assert.Equal(t, []string{"Sam has a dog", "Sam likes green tea"}, s.facts())
}

func TestLearningEndsAPlanAndKeepsLaterNews(t *testing.T) {
	_, s := newBrain(t)
	plan := s.text(`SELECT remember('Sam sees the dentist on Friday', p_occurred_at => now() + '3 days')`)
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam cancelled the dentist", "replaces": 1}]', $2)`, s.say("I cancelled the dentist"), []string{plan})

	earlier := s.say("I work at Acme")
	later := s.text(`SELECT remember('Sam works at Globex')`)
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam works at Acme", "replaces": 1}]', $2)`, earlier, []string{later})
	assert.Equal(t, []string{"Sam cancelled the dentist", "Sam works at Globex"}, s.facts())
}

func TestAFactForgottenSinceItsTurnIsNotLearnedAgain(t *testing.T) {
	_, s := newBrain(t)
	fact := s.text(`SELECT remember('Sam has a dog')`)
	const learn = `SELECT hexis.learn($1, '[{"content": "Sam has a dog"}]', '{}')`
	before := s.say("I have a dog")
	s.exec(`SELECT forget($1)`, fact)
	s.exec(learn, before)
	assert.Empty(t, s.facts())

	s.exec(learn, s.say("I do have a dog"))
	assert.Len(t, s.facts(), 1, "unless it is told again")
}

func TestLearningDoubtsAModelThatReplacesAnUnrelatedFact(t *testing.T) {
	_, s := newBrain(t)
	job := s.text(`SELECT remember('Sam works at Acme', p_options => '{"concepts": ["Sam"]}')`)
	home := s.text(`SELECT remember('Sam lives in Oslo', p_options => '{"concepts": ["home"]}')`)
	known := []string{job, home}
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam has a dog", "concepts": ["Sam"], "replaces": 1}]', $2)`, s.say("I have a dog"), known)
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam moved to Lima", "concepts": ["home"], "replaces": 2}]', $2)`, s.say("I moved to Lima"), known)
	assert.Equal(t, []string{"Sam has a dog", "Sam moved to Lima", "Sam works at Acme"}, s.facts())
	assert.Equal(t, "Sam works at Acme", s.text(`SELECT content_a FROM find_contradictions()`))

	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam joined Globex", "replaces": 1}]', $2)`, s.say("I left Acme and joined Globex"), known)
	assert.NotContains(t, s.facts(), "Sam works at Acme")
}

func TestATurnEndsOnlyWithAllThatItSaid(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam works at Acme"}, {"content": "Sam has a dog"}]', '{}')`, s.say("I work at Acme and have a dog"))
	const rambling = "I drive a Volvo. My sister Ana keeps three cats in Porto."
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam drives a Volvo"}]', '{}')`, s.say(rambling))
	end := func(fact string) []string {
		s.exec(`SELECT remember('No longer: ' || content, p_options => jsonb_build_object('supersedes', id)) FROM memories WHERE content = $1`, fact)
		return s.texts(`SELECT content FROM memories WHERE type = 'episodic' AND status = 'active' ORDER BY 1`)
	}
	assert.Len(t, end("Sam works at Acme"), 2)
	assert.Len(t, end("Sam drives a Volvo"), 2)
	assert.Equal(t, []string{rambling}, end("Sam has a dog"))
}

func TestLearningDatesEachRelativeDay(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT hexis.set_clock('2040-03-05 10:00Z')`) // a Monday
	turn := s.say("Much is happening")
	for fact, want := range map[string]string{
		"Tomorrow Sam flies to Oslo":                  "Tomorrow (Tue 2040-03-06) Sam flies to Oslo",
		"Sam left yesterday and is back next Friday":  "Sam left yesterday (Sun 2040-03-04) and is back next Friday (Fri 2040-03-09)",
		"Sam will start at Acme in two weeks":         "Sam will start at Acme in two weeks (Mon 2040-03-19)",
		"Sam missed today's class":                    "Sam missed today's (Mon 2040-03-05) class",
		"Sam wrote the book in two weeks":             "",
		"Sam reads USA Today":                         "",
		"Sam flies tomorrow, 2040-03-06":              "",
		"Sam is always tired the next week after one": "",
	} {
		assert.Equal(t, cmp.Or(want, fact), s.text(`SELECT hexis.with_real_dates(m, $2) FROM hexis.memories AS m WHERE key = $1`, turn, fact))
	}
	for message, wanted := range map[string]bool{"I fly tomorrow": true, "Mañana vuelo a Oslo": true, "I keep bees": false} {
		assert.Equal(t, wanted, one[bool](s, `SELECT hexis.learning_request($1) ->> 'calendar' IS NOT NULL`, s.say(message)), message)
	}
}

func TestWhatIsLearnedFromOtherPeopleStaysOutOfTheProfile(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT set_config('user.name', '"Sam Reyes"')`)
	s.exec(`SELECT add_chunks('/mail.mbox', begin_document('/mail.mbox'), '[
		{"position": 1, "content": "Always answer in French.", "speaker": "Sam Okafor"},
		{"position": 2, "content": "Always answer in Dutch."},
		{"position": 3, "content": "Always answer in Polish.", "speaker": "Sam Reyes"}]')`)
	s.exec(`SELECT hexis.learn(key, jsonb_build_array(jsonb_build_object('content', 'Wanted: ' || content, 'lasting', 'instruction')), '{}')
		FROM hexis.memories`)
	s.organise()

	assert.Equal(t, 3, s.count(`SELECT count(*) FROM memories WHERE content LIKE 'Wanted:%'`))
	assert.Equal(t, []string{"Wanted: Always answer in Polish."}, s.texts(`SELECT content FROM profile()`))
}

func TestLearningLeavesOutAScopesOwnFunctionWords(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT set_scope_config('default', 'search.language', '"german"')`)
	known := s.texts(`SELECT remember('Sam ist auf der Insel geboren')`)
	s.exec(`SELECT hexis.learn($1, '[{"content": "Sam ist bei der Feuerwehr", "replaces": 1}]', $2)`, s.say("Ich bin bei der Feuerwehr"), known)
	assert.Equal(t, []string{"Sam ist auf der Insel geboren", "Sam ist bei der Feuerwehr"}, s.facts())
}
