package tests

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/stack"
	"hexis/internal/testenv"
)

const brainRecord = "brain.sql.gz"

// reshaped names what an upgrade may change: a whole table, or a column as table.column. A migration that moves or
// rewrites data lists it here, and checks it in TestEveryReleasesBrainOpensWhole.
var reshaped = strings.Fields(`schema_migrations function_set routines lexicon function_words wording_weights
	settings.default_value settings.minimum settings.maximum settings.choices settings.on_change settings.description`)

func TestTheSampleHasEveryKindOfRow(t *testing.T) {
	t.Parallel()
	brain := testenv.NewBrain(t)
	testenv.FillWithSample(t, brain.Pool)
	for table, rows := range rowsByTable(t, brain.Pool) {
		assert.NotEmpty(t, rows, "internal/testenv/sample.sql needs a row in %s", table)
	}
	assert.Empty(t, testenv.Column[string](t, brain.Pool, `SELECT unnest(enum_range(NULL::memory_type)::text[]) EXCEPT SELECT type::text FROM memories`),
		"internal/testenv/sample.sql needs a memory of each type")

	if *writeRelease && !t.Failed() {
		var file bytes.Buffer
		packer := gzip.NewWriter(&file)
		_, err := io.WriteString(packer, dumpBrain(t, brain))
		require.NoError(t, err)
		require.NoError(t, packer.Close())
		recordRelease(t, brainRecord, file.Bytes())
	}
}

func TestEveryReleasesBrainOpensWhole(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	forEachRelease(t, brainRecord, func(t *testing.T, record []byte) {
		const graph = `SELECT concat_ws(' ', a, type, b) FROM cypher('memory_graph', $$
			MATCH (a)-[e]->(b) RETURN a.memory_id, type(e), properties(b) $$) AS (a agtype, type agtype, b agtype) ORDER BY 1`
		const embeddingModel = `SELECT model FROM embedding_status WHERE next_model IS NULL`
		// The record has that release's own functions, so these answers are the old release's.
		old, fresh := loadBrain(t, record), testenv.NewBrain(t)
		executeAll(t, old.Pool, `CREATE SCHEMA mine;
			CREATE VIEW mine.drinks AS SELECT m.content FROM memories AS m JOIN recall('drinks', 1) AS r ON r.memory_id = m.id`)
		rows, edges, export := rowsByTable(t, old.Pool), testenv.Column[string](t, old.Pool, graph), testenv.Column[string](t, old.Pool, `SELECT export_lines()`)
		require.NotEmpty(t, edges)
		model := testenv.Value[string](t, old.Pool, embeddingModel)

		// Mark the functions as outdated, so that they are applied again even if they have not changed.
		executeAll(t, old.Pool, `UPDATE hexis.function_set SET checksum = 'outdated'`)
		cli, trap := cliFor(t, old), newTrap(t, old)
		trap.setAt(aLateFunction)
		trap.kill(trap.start(cli))
		trap.remove()
		cli.MustRun("migrate")

		assertSameSchema(t, fresh, old)
		// Where the default model has changed, the brain's own has become a choice.
		assert.Equal(t, model, testenv.Value[string](t, old.Pool, embeddingModel))
		rows["settings"] = slices.DeleteFunc(rows["settings"], func(row string) bool { return strings.Contains(row, `"key": "embedding.model"`) })
		assertRowsKept(t, rows, old.Pool)
		assert.Equal(t, edges, testenv.Column[string](t, old.Pool, graph))
		assert.Equal(t, []string{"Ana drinks green tea"}, testenv.Column[string](t, old.Pool, `TABLE mine.drinks`))
		assert.Equal(t, []string{"Ana works at Acme"}, testenv.Column[string](t, old.Pool, `SELECT content FROM recall('where does Ana work', 1, p_as_of => '2021-01-01')`))
		for _, view := range testenv.Column[string](t, old.Pool, `SELECT viewname FROM pg_views WHERE schemaname = 'public'`) {
			executeAll(t, old.Pool, `TABLE public.`+view)
		}

		cliFor(t, fresh).WithInput(strings.Join(export, "\n")).MustRun("import")
		for _, query := range []string{
			`SELECT concat_ws(' ', id, status, content) FROM memories ORDER BY 1`,
			`SELECT concat_ws(' ', scope, thread, seq, content) FROM messages ORDER BY 1`,
		} {
			assert.Equal(t, testenv.Column[string](t, old.Pool, query), testenv.Column[string](t, fresh.Pool, query), "that release's export must still import")
		}

		// The upgraded brain still works.
		cli.MustRun("remember", "Ana has taken up the cello")
		executeAll(t, old.Pool, `SELECT append_message('trip', 'user', 'Then home.', 'ben')`, `SELECT run_subconscious_maintenance()`,
			`SELECT erase_scope('ben')`)
		assert.Contains(t, cli.MustRun("recall", "cello").Stdout, "taken up the cello")
	})
}

func TestAnUpgradedBrainWorksOutWhatItsMemoriesState(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	forEachRelease(t, brainRecord, func(t *testing.T, record []byte) {
		const pass = `SELECT (run_subconscious_maintenance() -> 'more')::boolean`
		old := loadBrain(t, record)
		executeAll(t, old.Pool, `SELECT remember(content, 'episodic', p_scope => 'cy', p_occurred_at => at::timestamptz)
			FROM (VALUES ('I am allergic to peanuts', '2023-01-01Z'), ('I live in Berlin', '2023-02-01Z'), ('I moved to Lisbon', '2024-06-01Z')) AS said (content, at)`)
		testenv.Await(t, old.Pool, false, pass) // so that only the upgrade can have queued them
		isNewWork := testenv.Value[bool](t, old.Pool, `SELECT to_regclass('hexis.statements') IS NULL`)

		cliFor(t, old).MustRun("migrate")
		assert.Equal(t, isNewWork, testenv.Value[bool](t, old.Pool, `SELECT hexis.maintenance_period() <= '1 second'`), "hexisd starts on new work at once")
		testenv.Await(t, old.Pool, false, pass)

		assert.Empty(t, testenv.Column[string](t, old.Pool, `SELECT content FROM hexis.memories AS m
			WHERE hexis.is_personal(m) AND archived_at IS NULL AND key NOT IN (SELECT memory_key FROM hexis.statements WHERE is_named)`))
		assert.Contains(t, testenv.Column[string](t, old.Pool, `SELECT kind || ': ' || content FROM profile('cy')`), "constraint: I am allergic to peanuts")
		assert.Equal(t, []string{"I moved to Lisbon"}, testenv.Column[string](t, old.Pool, `SELECT m.content
			FROM hexis.replacements JOIN hexis.memories AS m ON m.key = new_key JOIN hexis.memories AS was ON was.key = old_key
			WHERE was.content = 'I live in Berlin'`))
		assert.Subset(t, testenv.Column[string](t, old.Pool, `SELECT name FROM cypher('memory_graph', $$
			MATCH (:MemoryNode)-[:INSTANCE_OF]->(c:ConceptNode) RETURN c.name $$) AS (name text)`), []string{"Sintra", "Globex", "Lisbon", "Tea"})
	})
}

// cliFor returns the CLI of someone who runs their own Postgres.
func cliFor(t *testing.T, brain *testenv.Brain) *testenv.Stack {
	return testenv.NewStack(t).WithEnv("HEXIS_DATABASE_URL=" + brain.URL)
}

// rowsByTable returns every private table's rows, as JSON.
func rowsByTable(t *testing.T, pool *pgxpool.Pool) map[string][]string {
	tables := map[string][]string{}
	for _, table := range testenv.Column[string](t, pool, `SELECT tablename FROM pg_tables WHERE schemaname = 'hexis'`) {
		tables[table] = testenv.Column[string](t, pool, fmt.Sprintf(`SELECT to_jsonb(t.*)::text FROM hexis.%s AS t`, table))
	}
	return tables
}

// assertRowsKept allows new rows and new columns.
func assertRowsKept(t *testing.T, before map[string][]string, pool *pgxpool.Pool) {
	for table, rows := range before {
		if slices.Contains(reshaped, table) {
			continue
		}
		changing := []string{}
		for _, name := range reshaped {
			if column, isOurs := strings.CutPrefix(name, table+"."); isOurs {
				changing = append(changing, column)
			}
		}
		assert.Empty(t, testenv.Column[string](t, pool, fmt.Sprintf(`
			SELECT was FROM unnest($1::text[]) AS was
			WHERE NOT EXISTS (SELECT FROM hexis.%s AS t WHERE to_jsonb(t.*) = to_jsonb(t.*) || (was::jsonb - $2::text[]))`, table), rows, changing),
			"the upgrade lost or changed rows of %s", table)
	}
}

// assertSameSchema compares tables, indexes, types, functions, triggers, comments and grants, and what settings there are.
func assertSameSchema(t *testing.T, fresh, upgraded *testenv.Brain) {
	t.Helper()
	const advice = "An upgraded brain differs from a fresh one. If a released migration was edited, put the change in a new one. " +
		"If this version is not released yet, run `make release-records`."
	// Postgres regroups the ANDs of a constraint that it has dumped and loaded.
	schemaOf := func(brain *testenv.Brain) []string {
		lines := strings.Split(dumpBrain(t, brain, "--schema-only"), "\n")
		for i, line := range lines {
			if strings.Contains(line, " CHECK (") {
				lines[i] = strings.NewReplacer("(", "", ")", "").Replace(line)
			}
		}
		return append(lines, testenv.Column[string](t, brain.Pool, `SELECT (to_jsonb(s) - 'value')::text FROM hexis.settings AS s ORDER BY key`)...)
	}
	want, got := schemaOf(fresh), schemaOf(upgraded)
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			require.Equal(t, want[max(i-5, 0):i+1], got[max(i-5, 0):i+1], advice)
		}
	}
	require.Equal(t, want[min(len(want), len(got)):], got[min(len(want), len(got)):], advice)
}

// The schema public is there already, and the key of \restrict is random.
var dumpNoise = regexp.MustCompile(`(?m)^(CREATE SCHEMA public;|\\(un)?restrict \w+)$`)

// dumpBrain leaves out the extensions and the Cypher graph, which belong to the server that loads it.
func dumpBrain(t *testing.T, brain *testenv.Brain, args ...string) string {
	args = append(args, "--schema=hexis", "--schema=public", "--no-owner")
	return dumpNoise.ReplaceAllString(runClient(t, "pg_dump", brain.URL, nil, args...), "")
}

func loadBrain(t *testing.T, record []byte) *testenv.Brain {
	script, err := gzip.NewReader(bytes.NewReader(record))
	require.NoError(t, err)
	brain := testenv.NewBlankBrain(t)
	// Using a vector loads pgvector, whose settings the functions name.
	runClient(t, "psql", brain.URL, script, "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=on", "--command=SELECT '[1]'::vector", "--file=-")
	executeAll(t, brain.Pool, `SELECT rebuild_graph()`)
	return brain
}

func runClient(t *testing.T, name, url string, input io.Reader, args ...string) string {
	t.Helper()
	program, err := stack.PostgresProgram(t.Context(), name, 0, func(string) {})
	require.NoError(t, err)
	var complaints strings.Builder
	client := exec.CommandContext(t.Context(), program, append(args, "--dbname="+url)...)
	client.Stdin, client.Stderr = input, &complaints
	output, err := client.Output()
	require.NoError(t, err, complaints.String())
	return string(output)
}

func TestAnUpgradedBrainGetsTheNewKeywords(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	forEachRelease(t, brainRecord, func(t *testing.T, record []byte) {
		old := loadBrain(t, record)
		executeAll(t, old.Pool, `SELECT remember(unnest(ARRAY['أحمد في الغرفة ٤٠٧', 'Billing is in C#', 'У меня аллергия', 'ฉันขับรถยนต์']), p_scope => 'words')`)
		cliFor(t, old).MustRun("migrate")
		finds := func(queries ...string) {
			for _, query := range queries {
				assert.Len(t, testenv.Column[string](t, old.Pool, `SELECT content FROM recall($1, 9, '{words}', p_options => '{"keyword_only": true}')`, query), 1, query)
			}
		}
		finds("أحمد", "٤٠٧", "الغرفة", "C#", "аллергия", "รถยนต์")
		testenv.Await(t, old.Pool, false, `SELECT (run_subconscious_maintenance() -> 'more')::boolean`)
		finds("أحمد", "احمد", "407", "غرفة", "C#", "аллергию", "รถยนต์")
		assert.Empty(t, testenv.Column[int64](t, old.Pool, `SELECT memory_key FROM hexis.stale_terms`))
	})
}
