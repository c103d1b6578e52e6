package db_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/testenv"
)

var topicWords = []string{"baking", "sailing", "violins", "gardens", "telescopes", "marathons", "pottery", "invoices"}

// organise runs maintenance until it has nothing more to do.
func (s session) organise() {
	s.t.Helper()
	for range 1000 {
		if !one[bool](s, `SELECT (run_subconscious_maintenance() -> 'more')::boolean`) {
			return
		}
	}
	s.t.Fatal("maintenance never finishes")
}

// place stores a memory and gives it a vector, as the embedder would.
func (s session) place(scope, content, vector string) string {
	s.t.Helper()
	id := s.text(`SELECT remember($1, 'episodic', $2)::text`, content, scope)
	s.embedAs(id, vector)
	return id
}

func (s session) embedAs(id, vector string) {
	s.t.Helper()
	s.exec(`INSERT INTO hexis.vectors SELECT key, (hexis.active_space()).id, 0, l2_normalize($2::text::halfvec)
		FROM hexis.memories WHERE id = $1 FOR KEY SHARE`, id, vector)
	s.exec(`DELETE FROM hexis.jobs WHERE memory_key = (SELECT key FROM hexis.memories WHERE id = $1)`, id)
}

// aroundTopic is a vector along a topic's axis, with noise.
func aroundTopic(random *rand.Rand, topic int) string {
	numbers := make([]float64, 40)
	for i := range numbers {
		numbers[i] = random.NormFloat64() * 0.08
	}
	numbers[topic]++
	return direction(numbers...)
}

// placeByTopic stores count memories, taking the first few topics in turn.
func (s session) placeByTopic(random *rand.Rand, scope string, topics, count int) (ids []string) {
	s.t.Helper()
	for i := range count {
		content := fmt.Sprintf("Another note about %s, number %d", topicWords[i%topics], random.Int())
		ids = append(ids, s.place(scope, content, aroundTopic(random, i%topics)))
	}
	return ids
}

// requireOrganised checks all that must hold once maintenance has caught up.
func (s session) requireOrganised() {
	s.t.Helper()
	for fault, sql := range map[string]string{
		"changes left": `SELECT FROM hexis.changes`,
		"memories in no leaf, or wrongly in one": `SELECT FROM memories m FULL JOIN memory_clusters c ON c.memory_id = m.id
			WHERE (m.status = 'active' AND m.embedding IS NOT NULL) IS DISTINCT FROM (c.memory_id IS NOT NULL)`,
		"members of a branch or another scope": `SELECT FROM memory_clusters m JOIN clusters c ON c.id = m.cluster_id
			WHERE NOT c.is_leaf OR c.scope <> m.scope`,
		"wrong sizes or centroids": `SELECT FROM hexis.clusters c, LATERAL (SELECT sum(size) size, sum(total) total FROM hexis.cluster_parts(c.key)) p
			WHERE (c.size = p.size AND c.total <-> p.total < 0.01) IS NOT TRUE`,
		"clusters out of bounds": `SELECT FROM hexis.clusters c, LATERAL (SELECT count(*) parts FROM hexis.cluster_parts(c.key)) p
			WHERE parts > 30 OR (parent_key IS NOT NULL AND parts < CASE height WHEN 0 THEN 5 ELSE 2 END)`,
		"uneven depth":       `SELECT FROM hexis.clusters c JOIN hexis.clusters p ON p.key = c.parent_key WHERE p.height <> c.height + 1`,
		"unlabelled":         `SELECT FROM clusters WHERE name = '(unlabelled)'`,
		"stale neighborhood": `SELECT FROM memory_clusters LEFT JOIN memory_neighborhoods USING (memory_id) WHERE is_stale IS NOT FALSE`,
		"foreign neighbors": `SELECT FROM memory_neighborhoods n, jsonb_object_keys(neighbors) other JOIN memories m ON m.id = other::uuid
			WHERE m.scope <> n.scope`,
		"events in no episode": `SELECT FROM hexis.memories m LEFT JOIN hexis.episode_members ON memory_key = key
			WHERE (type = 'episodic' AND hexis.is_organisable(m)) <> (memory_key IS NOT NULL)`,
		"empty episodes": `SELECT FROM hexis.episodes WHERE id NOT IN (SELECT id FROM episode_summary)`,
	} {
		require.Zero(s.t, s.count(`SELECT count(*) FROM (`+sql+`) AS faults`), fault)
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, seed)) }

func TestTreeSortsTopicsAndKeepsItsIDs(t *testing.T) {
	testenv.Slow(t)
	_, s := newBrain(t)
	random := seeded(1)
	s.placeByTopic(random, "default", 8, 8)
	s.organise()
	root := s.text(`SELECT id::text FROM clusters`)
	for range 6 {
		s.placeByTopic(random, "default", 8, 72)
		s.organise()
		s.requireOrganised()
	}
	assert.Equal(t, root, s.text(`SELECT id::text FROM clusters WHERE parent_id IS NULL`))
	assert.GreaterOrEqual(t, s.count(`SELECT max(height) FROM hexis.clusters`), 2)
	assert.Empty(t, s.texts(`SELECT c.name || ' holds ' || m.content FROM memory_clusters JOIN clusters c ON c.id = cluster_id
		JOIN memories m ON m.id = memory_id WHERE strpos(m.content, split_part(c.name, ',', 1)) = 0`), "a leaf is named for its topic")
	assert.ElementsMatch(t, topicWords, s.texts(`SELECT DISTINCT split_part(name, ',', 1) FROM cluster_insights`), "in words, not stems")

	before := s.texts(`SELECT id::text FROM clusters`)
	s.placeByTopic(random, "default", 8, 8)
	s.organise()
	assert.Subset(t, s.texts(`SELECT id::text FROM clusters`), before)
	assert.JSONEq(t, `{"changes": 0, "clustered": 0, "neighborhoods": 0, "episodic": 0, "labels": 0, "expired": 0, "promoted": 0, "reindexed": 0,
		"statements": 0, "cache_pruned": 0, "jobs_pruned": 0, "more": false}`, s.text(`SELECT run_subconscious_maintenance()::text`))

	purge := s.begin()
	const rewrites = `SELECT pg_stat_get_xact_tuples_updated('hexis.clusters'::regclass)`
	earlier, levels := purge.count(rewrites), purge.count(`SELECT max(height) + 1 FROM hexis.clusters`)
	erased := purge.count(`SELECT count(forget(id, true)) FROM (SELECT id FROM memories ORDER BY created_at OFFSET 7) AS rest`)
	assert.Less(t, purge.count(rewrites)-earlier, 2*levels*erased, "an erasure repairs its own branch, not those of all before it")
	purge.commit()
	s.organise()
	s.requireOrganised()
	assert.Equal(t, root, s.text(`SELECT id::text FROM clusters`), "the tree shrinks back to its root")
}

func TestCloseSiblingsMerge(t *testing.T) {
	_, s := newBrain(t)
	for i := range 20 {
		s.place("default", fmt.Sprint("The same thing again ", i), direction(1))
	}
	s.organise()
	s.requireOrganised()
	require.Equal(t, []int{10, 10}, testenv.Column[int](s.t, s.q, `SELECT memory_count FROM cluster_insights`))

	s.exec(`SELECT forget(memory_id) FROM (SELECT memory_id, row_number() OVER (PARTITION BY cluster_id) AS n FROM memory_clusters) m WHERE n > 5`)
	s.organise()
	assert.Equal(t, []int{10}, testenv.Column[int](s.t, s.q, `SELECT memory_count FROM cluster_insights`))
}

func TestNeighborhoodsLearnOfNewerMemories(t *testing.T) {
	_, s := newBrain(t)
	s.placeByTopic(seeded(2), "default", 3, 45)
	old := s.place("default", "An old thought", direction(1, 1, 1))
	s.place("other", "A stranger's thought", direction(1, 1, 1))
	s.organise()
	twin := s.place("default", "A newer thought", direction(1, 1, 0.9))
	s.organise()
	const nearest = `SELECT key FROM memory_neighborhoods, jsonb_each(neighbors) WHERE memory_id = $1 ORDER BY value DESC`
	assert.Equal(t, twin, s.texts(nearest, old)[0])

	s.exec(`SELECT forget($1)`, twin)
	assert.NotContains(t, s.texts(nearest, old), twin)
	assert.True(t, one[bool](s, `SELECT is_stale FROM memory_neighborhoods WHERE memory_id = $1`, old))
	s.organise()
	s.requireOrganised()
	assert.Len(t, s.texts(nearest, old), 10)

	s.exec(`SELECT unforget($1)`, twin)
	s.organise()
	assert.Equal(t, twin, s.texts(nearest, old)[0])
}

func TestEpisodesFollowEventTimeWithNoEmbedder(t *testing.T) {
	_, s := newBrain(t)
	say := func(thread string, minute int) string {
		id := s.text(`SELECT remember('Hello', 'episodic', p_thread => $1, p_occurred_at => '2024-01-01Z'::timestamptz + $2 * interval '1 min')::text`,
			thread, minute)
		s.organise()
		return id
	}
	const sizes = `SELECT memory_count FROM episode_summary WHERE thread = 'chat' ORDER BY started_at`
	say("chat", 50)
	first := s.text(`SELECT id::text FROM episode_summary`)
	say("chat", 0)
	say("chat", 80)
	say("elsewhere", 25)
	assert.Equal(t, []int{1, 1, 1}, testenv.Column[int](s.t, s.q, sizes), "exactly 30 minutes is a gap")

	bridge := say("chat", 25)
	assert.Equal(t, []int{3, 1}, testenv.Column[int](s.t, s.q, sizes))
	assert.Equal(t, first, s.text(`SELECT id::text FROM episode_summary WHERE memory_count = 3`))

	s.exec(`SELECT forget($1, true)`, bridge)
	s.organise()
	s.requireOrganised()
	assert.Equal(t, []int{1, 1, 1}, testenv.Column[int](s.t, s.q, sizes))
}

func TestNoRemovedWordStaysInALabel(t *testing.T) {
	for name, remove := range map[string]string{
		"erase":       `SELECT forget(id, true) FROM memories WHERE content LIKE '%sailing%'`,
		"archive":     `SELECT forget(id) FROM memories WHERE content LIKE '%sailing%'`,
		"revise":      `SELECT revise(id, 'Withdrawn') FROM memories WHERE content LIKE '%sailing%'`,
		"erase scope": `SELECT erase_scope('default')`,
	} {
		t.Run(name, func(t *testing.T) {
			_, s := newBrain(t)
			s.placeByTopic(seeded(3), "default", 2, 24)
			const labelled = `SELECT count(*) FROM hexis.label_words WHERE word = 'sailing'`

			// The removal arrives while a pass that quotes the word has yet to commit.
			pass := s.begin()
			pass.organise()
			require.NotZero(t, pass.count(labelled))
			removed := s.inBackground(remove)
			pass.commit()
			_, err := removed()
			require.NoError(t, err)

			assert.Zero(t, s.count(labelled))
			if name == "erase scope" {
				assert.Zero(t, s.count(`SELECT count(*) FROM (SELECT scope FROM hexis.clusters UNION SELECT scope FROM hexis.episodes
					UNION SELECT scope FROM hexis.changes) AS traces`))
			}
			s.organise()
			s.requireOrganised()
			assert.Zero(t, s.count(labelled))
		})
	}
}

func TestMaintenanceAndItsUsersDoNotWaitForEachOther(t *testing.T) {
	_, s := newBrain(t)
	ids := s.placeByTopic(seeded(4), "default", 2, 20)
	pass := s.begin()
	pass.organise()

	user := s.begin()
	user.exec(`SET LOCAL lock_timeout = '1s'`)
	user.exec(`SELECT remember('A newer note', 'episodic', p_options => jsonb_build_object('supersedes', $1::text))`, ids[0])
	user.exec(`SELECT touch_memories($1), (SELECT count(*) FROM recall('baking'))`, ids)
	user.placeByTopic(seeded(5), "other", 1, 3)
	assert.Equal(t, 3, user.count(`SELECT (run_subconscious_maintenance() -> 'clustered')::int`), "a second pass takes the other scope")
	user.commit()
	pass.commit()

	eraser := s.begin()
	eraser.exec(`SELECT forget($1, true)`, ids[1])
	s.placeByTopic(seeded(6), "default", 1, 1)
	assert.False(t, one[bool](s, `SELECT (run_subconscious_maintenance() -> 'more')::boolean`), "it passes over a scope that is in use")
	eraser.commit()
	s.organise()
	assert.Equal(t, 20, s.count(`SELECT organised FROM organisation_status()`))
}

// Whoever revises or erases a memory locks it and then waits for the pass, so a pass that waited for it would deadlock.
func TestAPassMovesLockedMemoriesWithoutWaiting(t *testing.T) {
	testenv.Slow(t)
	_, s := newBrain(t)
	s.placeByTopic(seeded(4), "default", 8, 24)
	s.organise()
	user := s.begin()
	user.exec(`SELECT FROM hexis.memories FOR UPDATE`)

	s.placeByTopic(seeded(5), "default", 8, 160) // enough to split a leaf, and then its halves
	pass := s.begin()
	pass.exec(`SET LOCAL lock_timeout = '1s'`)
	pass.organise()
	pass.commit()
	user.commit()
	assert.Equal(t, 184, s.count(`SELECT organised FROM organisation_status()`))
}

// The user holds something that the pass needs for its names, and may then wait for the pass.
func TestAPassGivesWayOverAName(t *testing.T) {
	for name, holds := range map[string]string{
		"a writer adds the concept":    `SELECT remember('A note', p_options => '{"concepts": ["Trondheim"]}'), $1::uuid`,
		"a writer uses the short name": `SELECT remember('A note', p_options => '{"concepts": ["Anneke"]}'), $1::uuid`,
		"an erasure":                   `SELECT forget($1, true)`,
		"a revision":                   `SELECT revise($1, 'I had tea with Anneke')`,
	} {
		t.Run(name, func(t *testing.T) {
			_, s := newBrain(t)
			lunch, spare := s.text(`SELECT remember('I had lunch with Anneke')::text`), s.text(`SELECT remember('I live in Berlin')::text`)
			s.organise()
			move := s.text(`SELECT remember('I moved to Trondheim with Anneke Smit')::text`)

			user, pass := s.begin(), s.begin()
			user.exec(holds, lunch)
			pass.exec(`SET LOCAL statement_timeout = '60s'`) // the user never lets go first, so a pass that waits fails
			pass.organise()
			assert.Empty(t, pass.texts(`SELECT concept FROM memory_concepts WHERE memory_id = $1`, move))
			if strings.HasPrefix(name, "a writer") {
				erased := make(chan error, 1)
				go func() { erased <- db.Run(t.Context(), user.q, `SELECT forget($1, true)`, spare) }()
				testenv.AwaitLockWait(t, s.q)
				pass.commit()
				require.NoError(t, <-erased)
			} else {
				pass.commit()
			}
			user.commit()

			s.organise()
			assert.ElementsMatch(t, []string{"Anneke Smit", "Trondheim"}, s.texts(`SELECT concept FROM memory_concepts WHERE memory_id = $1`, move))
		})
	}
}

func TestOrganisationSurvivesConcurrentPassesAndChanges(t *testing.T) {
	testenv.Slow(t)
	_, s := newBrain(t)
	var writers, passes sync.WaitGroup
	done := make(chan struct{})
	// Each goroutine is a subtest, because only a test's own goroutine may fail it.
	start := func(group *sync.WaitGroup, name string, work func(session)) {
		group.Go(func() { t.Run(name, func(t *testing.T) { work(session{t, s.q}) }) })
	}
	for range 2 {
		start(&passes, "passes", func(s session) {
			for {
				select {
				case <-done:
					return
				case <-time.After(5 * time.Millisecond):
					s.exec(`SELECT run_subconscious_maintenance('{"batch_size": 15}')`)
				}
			}
		})
	}
	for seed := range uint64(3) {
		start(&writers, "writer", func(s session) {
			random := seeded(seed)
			for range 12 {
				for _, id := range s.placeByTopic(random, fmt.Sprint("scope-", random.IntN(2)), 4, 10) {
					switch random.IntN(10) {
					case 0, 1:
						s.exec(`SELECT forget($1, $2)`, id, random.IntN(2) == 0)
					case 2:
						s.embedAs(s.text(`SELECT revise($1, 'Corrected to invoices')::text`, id), aroundTopic(random, 7))
					case 3:
						s.exec(`SELECT forget($1), unforget($1)`, id)
					}
				}
			}
		})
	}
	writers.Wait()
	close(done)
	passes.Wait()
	s.organise()
	s.requireOrganised()
}

func TestANewEmbeddingSpaceGetsANewTree(t *testing.T) {
	_, s := newBrain(t)
	s.placeByTopic(seeded(7), "default", 2, 30)
	s.organise()
	s.exec(`INSERT INTO hexis.spaces (id, state, provider, model, dimension) VALUES (2, 'filling', 'local', 'tiny', 2)`)
	s.exec(`INSERT INTO hexis.vectors SELECT key, 2, 0, ARRAY[key % 2, 1 - key % 2]::int[]::halfvec FROM hexis.memories`)
	s.exec(`SELECT hexis.activate_space(2)`)

	const search = `SELECT count(*) FROM mindmap_search('baking', 5, p_options => '{"query_vector": [1, 0]}') WHERE content LIKE '%baking%'`
	assert.Zero(t, s.count(`SELECT count(*) FROM clusters`))
	assert.Equal(t, 5, s.count(search), "search works meanwhile")
	s.organise()
	s.requireOrganised()
	assert.Equal(t, []int{2}, testenv.Column[int](s.t, s.q, `SELECT DISTINCT vector_dims(centroid_embedding) FROM clusters`))
	assert.Equal(t, 5, s.count(search))
}

func TestMaintenanceExpiresPromotesAndPrunes(t *testing.T) {
	brain, s := newBrain(t)
	const period = `SELECT hexis.maintenance_period()::text`
	s.exec(`SELECT add_to_working_memory('Passing'), add_to_working_memory('Still needed', '30 days')`)
	kept := s.text(`SELECT add_to_working_memory('Worth keeping', p_promote_to_long_term => true)::text`)
	s.embedAs(kept, direction(1))
	s.exec(`SELECT hexis.cache_embedding(1, 'query', 'old', $1::text::halfvec)`, direction(1))
	s.exec(`SELECT hexis.enqueue_job('finished')`)
	s.exec(`UPDATE hexis.jobs SET state = 'done', finished_at = hexis.now() WHERE kind = 'finished'`)
	assert.Equal(t, "00:10:00", s.text(period))

	brain.SetClock(t, time.Now().Add(8*24*time.Hour))
	s.exec(`SELECT hexis.cache_embedding(1, 'query', 'new', $1::text::halfvec)`, direction(1))
	assert.Equal(t, "00:00:01", s.text(period))
	var did map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(s.text(`SELECT run_subconscious_maintenance()::text`)), &did))
	for _, name := range []string{"expired", "promoted", "cache_pruned", "jobs_pruned"} {
		assert.Equal(t, "1", string(did[name]), name)
	}
	s.organise()
	s.requireOrganised()
	assert.Equal(t, []string{"Still needed"}, s.texts(`SELECT content FROM working_memory`))
	assert.Equal(t, kept, s.text(`SELECT memory_id::text FROM memory_clusters`))
	assert.Equal(t, "episodic 1", s.text(`SELECT type || ' ' || total_memories FROM memory_health`))
}

func TestAPassIsBoundedAndOnlyTheOwners(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT remember('Event ' || n, 'episodic', 'scope-' || n % 4) FROM generate_series(1, 20) AS n`)
	assert.Equal(t, "7 true", s.text(`SELECT (did ->> 'episodic') || ' ' || (did ->> 'more') FROM run_subconscious_maintenance('{"batch_size": 7}') did`))
	s.fails(db.ErrInvalid, "unknown key", `SELECT run_subconscious_maintenance('{"size": 7}')`)
	s.fails(db.ErrForbidden, "maintenance", `SELECT run_subconscious_maintenance() FROM confine_to_scopes('{scope-1}')`)
}

func TestABulkLoadGetsItsVectorsBeforeItIsOrganised(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT remember('Note ' || n, p_scope => 'bulk') FROM generate_series(1, 60) AS n`)
	s.exec(`SELECT remember('A single note', p_scope => 'other')`)
	const pass = `SELECT (run_subconscious_maintenance('{"vectors_first": true}') -> 'changes')::int`
	s.exec(`UPDATE hexis.jobs SET state = 'done', finished_at = hexis.now() WHERE id = (SELECT min(id) FROM hexis.jobs WHERE kind = 'embed')`)
	assert.Equal(t, 1, s.count(pass), "only the other scope")

	s.exec(`UPDATE hexis.jobs SET finished_at = finished_at - interval '1 minute'`)
	assert.Equal(t, 60, s.count(pass), "an embedder that has stalled holds nothing up")
}

func TestABulkLoadWaitsOnlyBrieflyForAnotherScopesVectors(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT remember('Note ' || n, p_scope => scope) FROM generate_series(1, 60) AS n, unnest('{done, waiting}'::text[]) AS scope`)
	s.exec(`UPDATE hexis.jobs SET state = 'done', finished_at = hexis.now() + interval '1 hour' WHERE kind = 'embed' AND scope = 'done'`)
	const pass = `SELECT (run_subconscious_maintenance('{"vectors_first": true}') -> 'changes')::int`
	assert.Equal(t, 0, s.count(pass))

	s.exec(`UPDATE hexis.memories SET created_at = created_at - interval '1 minute'`)
	assert.Equal(t, 60, s.count(pass))
}
