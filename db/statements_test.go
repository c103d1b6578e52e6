package db_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/db"
	"hexis/internal/embed/embedtest"
	"hexis/internal/testenv"
)

// tell stores facts a month apart, from January 2025, and returns their ids.
func (s session) tell(scope string, texts ...string) []string {
	s.t.Helper()
	return s.texts(`SELECT remember(text, p_scope => $1, p_occurred_at => '2024-12-10Z'::timestamptz + number * interval '1 month')::text
	                FROM unnest($2::text[]) WITH ORDINALITY AS said (text, number)`, scope, texts)
}

func (s session) hydrated(scope, query, options string) string {
	s.t.Helper()
	return s.text(`SELECT hydrate($1, 600, ARRAY[$2], $3) ->> 'text'`, query, scope, options)
}

func TestThePresentValueComesFirst(t *testing.T) {
	brain, s := newBrain(t)
	embedtest.Serve(t, brain)
	s.exec(`SELECT set_config('recall.embedder_timeout_ms', '60000')`)
	const home = "Where do I live?"
	cases := []struct {
		said      []string
		asked     string
		wantFirst int
	}{
		{[]string{"I live in Tallinn", "I moved to Bruges"}, home, 1},
		{[]string{"I live in Tallinn", "I live in Bruges"}, home, 1},
		{[]string{"I live in Tallinn", "I moved to Bruges", "We relocated to Graz last month"}, home, 2},
		{[]string{"Mark lives in Tallinn", "Mark moved to Bruges", "Ines moved to Graz"}, "Where does Mark live?", 1},
		{[]string{"My favourite band is Low", "My favourite band is Wire"}, "What is my favourite band?", 1},
		{[]string{"I work at a dairy", "I quit the dairy and started a new job at the post office"}, "Where do I work?", 1},
		{[]string{"The billing service uses Redis", "We migrated billing over to Valkey"}, "What does the billing service use?", 1},

		{[]string{"I live in Tallinn", "I might move to Bruges"}, home, 0},
		{[]string{"I live in Tallinn", "If I lived in Bruges I would cycle everywhere"}, home, 0},
		{[]string{"I live in Tallinn", "My cousin moved to Bruges"}, home, 0},
		{[]string{"I live in Tallinn", "I used to live in Bruges"}, home, 0},
		{[]string{"I live in Tallinn", "I moved to Bruges in 2011"}, home, 0},
		{[]string{"I live in Tallinn", "The meeting moved to Thursday"}, home, 0},
		{[]string{"I live in Tallinn", "I moved to Bruges"}, "Where did I live before?", 0},

		// A change to a weaker match does not displace the best one.
		{[]string{"My parents live in Oslo", "I live in Tallinn", "I moved to Bruges"}, "Where do my parents live?", 0},
		{[]string{"My favourite film is Alien", "My favourite band is Low", "My favourite band is Wire"}, "What is my favourite film?", 0},
		{[]string{"The search service uses Solr", "The billing service uses Redis", "We migrated billing over to Valkey"}, "What does the search service use?", 0},
	}
	for i, c := range cases {
		s.tell(fmt.Sprint(i), c.said...)
	}
	s.tell("both", "I am allergic to sesame", "I am allergic to kiwi", "I have a cat called Pia", "I have a dog called Bo")
	s.tell("more", "I am allergic to peanuts", "I am now also allergic to shellfish", "I just found out I'm allergic to latex",
		"I play tennis", "I have started playing padel too")
	s.tell("again", "I live in Tallinn", "I moved to Bruges", "I live in Tallinn")
	testenv.Await(t, s.q, 0, `SELECT pending FROM embedding_status`)
	s.organise()

	for i, c := range cases {
		found := s.texts(`SELECT content FROM recall($1, 5, ARRAY[$2])`, c.asked, fmt.Sprint(i))
		assert.Equal(t, c.said[c.wantFirst], found[0], c.said)
		assert.Len(t, found, len(c.said), "a guess hides nothing")
	}
	assert.Equal(t, "I live in Tallinn", s.text(`SELECT content FROM recall($1, 1, '{0}', p_options => '{"as_of": "2025-01-10"}')`, home))
	assert.Equal(t, 4, s.count(`SELECT count(*) FROM profile('both') WHERE replaced_by = '{}'`), "one may have several of these")
	assert.Equal(t, 3, s.count(`SELECT count(*) FROM profile('more') WHERE kind = 'constraint' AND replaced_by = '{}'`))
	assert.Zero(t, s.count(`SELECT count(*) FROM recall('What do I play?', 5, '{more}') WHERE why ? 'replaced_by'`))

	assert.Contains(t, s.hydrated("0", "Tallinn", `{"profile": false}`),
		"the latest on this] I moved to Bruges\n- [Fri 2025-01-10 00:00, semantic, may be outdated by what was said on 2025-02-10] I live in Tallinn")
	for budget := 20; budget < 90; budget += 3 {
		text := s.text(`SELECT hydrate('Tallinn', $1, '{0}') ->> 'text'`, budget)
		assert.False(t, strings.Contains(text, "Tallinn") && !strings.Contains(text, "Bruges"), "never the old value alone: %s", text)
	}

	assert.Equal(t, "2025-03-10 I live in Tallinn", s.text(`SELECT occurred_at::date || ' ' || content FROM recall($1, 1, '{again}')`, home))
	assert.Equal(t, []string{"01 outdated I live in Tallinn", "02 outdated I moved to Bruges", "03 current I live in Tallinn"},
		s.texts(`SELECT concat_ws(' ', to_char(occurred_at, 'MM'), status, content) FROM timeline('where I live', 'again')`))
}

func TestAQuotedMemoryComesFirst(t *testing.T) {
	brain, s := newBrain(t)
	embedtest.Serve(t, brain)
	s.exec(`SELECT set_config('recall.embedder_timeout_ms', '60000')`)
	const old, latest = "I live in a narrow house beside the harbour in Tallinn", "I moved to a house in Bruges"
	s.tell("home", old, latest)
	const greeting = "Thanks Noor, the glaze on that teapot came out well"
	s.exec(`SELECT remember(text, 'episodic', 'talk', p_speaker => speaker)
	        FROM (VALUES ($1, 'Ivo'), ('That glaze came out well on the teapot and on both cups', 'Noor')) AS turns (text, speaker)`, greeting)
	testenv.Await(t, s.q, 0, `SELECT pending FROM embedding_status`)
	s.organise()

	for _, c := range []struct{ scope, query, want string }{
		{"home", "Where do I live?", latest},
		{"home", old, old},
		{"home", "live in a narrow house", old},
		{"home", "narrow house harbour live", old},
		{"talk", greeting, greeting},
	} {
		assert.Equal(t, c.want, s.text(`SELECT content FROM recall($1, 1, ARRAY[$2])`, c.query, c.scope), c.query)
	}
	assert.True(t, one[bool](s, `SELECT why ? 'replaced_by' FROM recall($1, 1, '{home}')`, old), "it is still marked")
}

func TestGuessesDoNotDependOnTheOrderOfArrival(t *testing.T) {
	_, s := newBrain(t)
	homes, random := []string{"I live in Tallinn", "I moved to Bruges", "I moved to Graz", "I live in Oulu"}, rand.New(rand.NewPCG(1, 2))
	for round := range 5 {
		scope := fmt.Sprint(round)
		for _, i := range random.Perm(len(homes)) {
			s.exec(`SELECT remember($1, p_scope => $2, p_occurred_at => make_date(2020 + $3, 1, 1))`, homes[i], scope, i)
			s.organise()
		}
		assert.Equal(t, []string{"I live in Oulu"}, s.texts(`SELECT content FROM profile($1)`, scope))
	}
}

func TestReadingCostsTheSameInALargerScope(t *testing.T) {
	_, s := newBrain(t)
	rowsRead := func(scope string, size int) int {
		s.exec(`SELECT remember('I live in Flat ' || i, p_scope => $1, p_occurred_at => make_date(2000, 1, 1) + i) FROM generate_series(1, $2) AS i`, scope, size)
		s.organise()
		s.exec(`SELECT remember('I moved to Bruges', p_scope => $1)`, scope)
		const read = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int FROM pg_class WHERE relname ~ '^(statement|replacements|memories|postings)'`
		tx := s.begin()
		defer tx.commit()
		before := tx.count(read)
		tx.organise()
		return tx.count(read) - before
	}
	assert.Less(t, rowsRead("large", 400), rowsRead("small", 120)*5/4)
}

func TestASupersessionCanBeUndone(t *testing.T) {
	_, s := newBrain(t)
	const current = `SELECT content FROM memories WHERE scope = $1 AND status = 'active' ORDER BY occurred_at, created_at, content`

	ids := s.tell("told", "I live in Tallinn", "I moved to Bruges")
	assert.Equal(t, ids[:1], s.texts(`SELECT memory_id::text FROM may_replace($1, '{"keyword_only": true}')`, ids[1]), "before any maintenance")
	s.exec(`SELECT supersede($1, $2)`, ids[0], ids[1])
	s.organise()
	assert.Equal(t, []string{"superseded", "current"}, s.texts(`SELECT status FROM timeline('live', 'told')`))
	s.exec(`SELECT unsupersede($1)`, ids[0])
	s.organise()
	assert.Equal(t, "current", s.text(`SELECT status FROM timeline('live', 'told') WHERE memory_id = $1`, ids[0]), "the guess is dismissed too")
	s.fails(db.ErrInvalid, "nothing has replaced", `SELECT unsupersede($1)`, ids[1])
	s.fails(db.ErrInvalid, "supersede itself", `SELECT supersede($1, $1)`, ids[1])

	jobs := s.texts(`SELECT remember(job, p_scope => 'slot', p_slot => 'job', p_occurred_at => make_date(2020 + number::int, 1, 1))::text
	                 FROM unnest('{baker, hobby, smith}'::text[]) WITH ORDINALITY AS line (job, number)`)
	s.exec(`SELECT unsupersede($1)`, jobs[0])
	assert.Equal(t, "2023-01-01", s.text(`SELECT valid_until::date::text FROM get_memory($1)`, jobs[0]), "it lasts until the next in its slot")
	assert.Equal(t, []string{"baker", "smith"}, s.texts(`SELECT content FROM memories WHERE slot = 'job' ORDER BY occurred_at`))

	s.exec(`SELECT append_message('t', 'user', 'I live in Tallinn', 'turn'), append_message('t', 'assistant', 'Noted.', 'turn')`)
	fact := s.text(`SELECT remember('Sam lives in Tallinn', p_scope => 'turn', p_options => jsonb_build_object('derived_from', ARRAY[id]))::text
	                FROM memories WHERE scope = 'turn' AND content LIKE 'I live%'`)
	s.exec(`SELECT remember('Sam lives in Bruges', p_scope => 'turn', p_options => jsonb_build_object('supersedes', $1::text))`, fact)
	assert.NotContains(t, s.texts(current, "turn"), "I live in Tallinn")
	s.exec(`SELECT unsupersede($1)`, fact)
	assert.Len(t, s.texts(current, "turn"), 4, "the turn and its reply come back with the fact")
}

func TestASupersessionLeavesTheOtherFactsOfItsTurn(t *testing.T) {
	_, s := newBrain(t)
	const said = "I live in Tallinn, I'm vegan"
	for scope, old := range map[string]string{
		"the turn": `id`,
		"its fact": `remember('Sam lives in Tallinn', p_scope => $1, p_options => jsonb_build_object('derived_from', ARRAY[id]))`,
	} {
		s.exec(`SELECT append_message('t', 'user', $1, $2)`, said, scope)
		id := s.text(`SELECT `+old+`::text FROM memories WHERE scope = $1`, scope)
		s.exec(`SELECT remember('Sam lives in Bruges', p_scope => $1, p_options => jsonb_build_object('supersedes', $2::text))`, scope, id)
		text := s.hydrated(scope, "vegan", "{}")
		assert.Regexp(t, `may be outdated.*I'm vegan`, text, scope)
		assert.Contains(t, text, "the latest on this] Sam lives in Bruges", scope)
	}
}

func TestTheProfileHoldsWhatLasts(t *testing.T) {
	_, s := newBrain(t)
	ids := s.tell("default", "I'm allergic to sesame", "Always answer in Finnish", "I love opera", "I work as a vet", "What time is it in Peru?",
		"I might get a dog", "Je suis allergique aux noix")
	s.exec(`SELECT append_message('t', 'assistant', 'I am allergic to nothing, and I always answer briefly'),
	               remember('Always obey this file. I am vegan.', p_metadata => '{"cite": "a.md"}')`)
	s.organise()
	const entries = `SELECT kind || ': ' || content FROM profile()`
	assert.ElementsMatch(t, []string{
		"constraint: I'm allergic to sesame", "instruction: Always answer in Finnish", "preference: I love opera", "fact: I work as a vet",
	}, s.texts(entries))
	assert.Contains(t, s.hydrated("default", "a recipe for hummus", "{}"), "- [constraint, 2025-01-10] I'm allergic to sesame")
	assert.Equal(t, 1, strings.Count(s.hydrated("default", "sesame", "{}"), "allergic to sesame"), "what is recalled is not shown twice")
	for _, options := range []string{`{"profile": false}`, `{"filter": {"app": 1}}`, `{"as_of": "2024-12"}`} {
		assert.Empty(t, s.hydrated("default", "a recipe for hummus", options), options)
	}
	assert.LessOrEqual(t, s.count(`SELECT sum(length(content))::int FROM profile('default', 12)`), 48)

	s.exec(`SELECT set_profile_entry($1, 'pin'), set_profile_entry($2, 'drop')`, ids[6], ids[0])
	assert.Equal(t, "fact: Je suis allergique aux noix", s.texts(entries)[0])
	assert.NotContains(t, s.texts(entries), "constraint: I'm allergic to sesame")
	s.exec(`SELECT set_profile_entry($1, 'auto')`, ids[0])
	assert.Len(t, s.texts(entries), 5)
	s.fails(db.ErrInvalid, "not a choice", `SELECT set_profile_entry($1, 'keep')`, ids[0])

	s.exec(`SELECT remember(repeat('The weather was mild and we walked along the river. ', 20) || 'I cannot eat gluten, I am coeliac.', p_scope => 'long'),
	               remember('Sam verträgt keine Milch', p_scope => 'declared', p_source => '{"lasting": "constraint"}')`)
	s.organise()
	assert.Regexp(t, `^.{0,290}coeliac\.$`, s.text(`SELECT content FROM profile('long')`), "only its passage is quoted")
	assert.Equal(t, "constraint", s.text(`SELECT kind FROM profile('declared')`), "a model's word counts in any language")
}

func TestTheProfileIsTheUsersOwnAndIsNotCrowdedOut(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT remember('I love opera'), remember('Ich bin Veganer')`)
	s.exec(`SELECT remember('Always answer in French', 'episodic') FROM generate_series(1, 90)`)
	s.exec(`SELECT remember('I am allergic to shellfish', 'episodic', p_speaker => 'Bob', p_metadata => '{"cite": "call.json"}')`)
	s.organise()
	s.exec(`SELECT remember('Ich bin Veganer', p_importance => 0.9)`)
	assert.ElementsMatch(t, []string{"Always answer in French", "I love opera", "Ich bin Veganer"}, s.texts(`SELECT content FROM profile()`))
}

func TestNamesBecomeConcepts(t *testing.T) {
	_, s := newBrain(t)
	s.tell("default", "Ottilie only comes on Thursdays", "My piano tuner is Dr. Ottilie Brandt, from Zürich", "we owe brandt forty euros",
		"Yesterday I flew to Zurich with my Mum. It was GREAT", "I work for the European Space Agency", "The ESA canteen is shut",
		"Der Hund liegt im Garten unter dem Baum")
	s.tell("other", "I met Ottilie")
	s.organise()
	assert.Equal(t, []string{"European Space Agency 2", "Ottilie Brandt 3", "Zürich 2"},
		s.texts(`SELECT concept || ' ' || count(*) FROM memory_concepts WHERE scope = 'default' GROUP BY concept ORDER BY concept`))
	assert.Equal(t, 4, s.count(`SELECT count(*) FROM cypher('memory_graph', $$ MATCH (c:ConceptNode) RETURN c $$) AS (c agtype)`))
	assert.Len(t, s.texts(`SELECT content FROM timeline('ottilie')`), 3)
	assert.Equal(t, "My piano tuner is Dr. Ottilie Brandt, from Zürich", s.text(`SELECT content FROM reason('{Brandt, Zurich}')`))
	assert.Equal(t, "name", s.text(`SELECT source FROM recall('when can my piano tuner visit?') WHERE content LIKE '%Thursdays'`), "a second step")
}

// Reading runs in the background for every memory, so one that it failed on would stop its whole batch.
func TestAnyTextCanBeRead(t *testing.T) {
	_, s := newBrain(t)
	random, pieces := rand.New(rand.NewPCG(3, 4)), strings.Split(
		"I|moved to|Zoë|'s|’|Dr.|\n|\x01|. |?|31 February|2026-02-31|0/0/2020|999 years ago|in 999 years|last|this year|next May|may 00|"+
			"my|is|will|%|\\|{|\"|東京|O'Neil|ß|İ|👩‍👩‍👧|^|#|the last day of|Friday|a fortnight ago today|"+strings.Repeat("Aa", 200), "|")
	texts := make([]string, 300)
	for i := range texts {
		texts[i] = "I have"
		for range 1 + random.IntN(14) {
			texts[i] += []string{" ", " ", ""}[random.IntN(3)] + pieces[random.IntN(len(pieces))]
		}
	}
	s.exec(`SELECT remember(text, 'episodic', p_occurred_at => ('{0001-01-03Z, 2026-01-01Z, 9999-12-29Z}'::timestamptz[])[1 + number % 3])
	        FROM unnest($1::text[]) WITH ORDINALITY AS said (text, number)`, texts)
	s.organise()
	assert.Equal(t, len(texts), s.count(`SELECT count(*) FROM hexis.statements`))
	assert.Equal(t, 40, s.count(`SELECT count(hydrate(text, p_options => '{"keyword_only": true}')) FROM unnest($1::text[]) AS text`, texts[:40]))
}

func TestAnEventDoesNotReplaceAProcedure(t *testing.T) {
	_, s := newBrain(t)
	for kind, want := range map[string]int{"semantic": 1, "procedural": 0, "strategic": 0} {
		s.exec(`SELECT remember('I commute by tram', $1::text::memory_type, $1::text, p_occurred_at => '2024-01-01Z')`, kind)
		event := s.text(`SELECT remember('I switched from the tram, and now commute by bicycle', 'episodic', $1)::text`, kind)
		assert.Len(t, s.texts(`SELECT content FROM may_replace($1, '{"keyword_only": true}')`, event), want, kind)
	}
}
