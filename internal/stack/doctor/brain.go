package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"hexis/db"
	"hexis/internal/backup"
	"hexis/internal/home"
	"hexis/memory"
	"hexis/worker"
)

const (
	brainTimeout = 30 * time.Second
	// A job that has waited this long is stuck, or the workers are far behind.
	slowBacklog = 10 * time.Minute
)

type extension struct {
	name, debian string
	without      State
	loss         string
}

var extensions = []extension{
	{"vector", "postgresql-17-pgvector", Failed, "Hexis cannot run"},
	{"age", "postgresql-17-age", Warning, "there is no Cypher"},
	{"http", "postgresql-17-http", Warning, "recall from plain SQL is by keyword only"},
}

func (e *examination) checkBrain(ctx context.Context, name string, modelReady bool) {
	ctx, cancel := context.WithTimeout(ctx, brainTimeout)
	defer cancel()
	url, err := e.findBrain(ctx, name)
	if err != nil {
		e.failure("postgres", err, "")
		return
	}
	pool, err := db.Connect(ctx, url)
	if err != nil {
		e.failure("postgres", err, "")
		return
	}
	defer pool.Close()

	var server string
	var installed map[string]string
	if err := pool.QueryRow(ctx, `
		SELECT format('%s, brain %s', split_part(current_setting('server_version'), ' ', 1), current_database()),
		       (SELECT jsonb_object_agg(extname, extversion) FROM pg_extension)`).Scan(&server, &installed); err != nil {
		e.failure("postgres", err, "")
		return
	}
	e.add("postgres", OK, "version "+server, "")
	e.checkExtensions(installed)
	if installed["age"] != "" {
		e.checkGuard(ctx, pool)
	}
	if installed["vector"] == "" || !e.checkSchema(ctx, pool) {
		return
	}
	e.checkDisk(ctx, pool)
	e.checkConnections(ctx, pool)
	e.checkLocks(ctx, pool)
	if modelReady && installed["http"] != "" {
		e.checkEmbedding(ctx, pool)
	}
	e.checkLanguages(ctx, pool, name)
	e.checkPrefixes(ctx, pool)
	e.checkGrants(ctx, pool)
	e.checkTools(ctx, pool)
	e.checkJobs(ctx, pool)
	e.checkBackups(ctx, pool)
	if e.endpoints.ReplicaURL != "" {
		e.checkReplica(ctx, pool)
	}
}

// checkTools says nothing unless the agent's model has been found to call no tools.
func (e *examination) checkTools(ctx context.Context, q db.Querier) {
	names, err := db.Value[string](ctx, q, `
		SELECT coalesce(string_agg(DISTINCT m.model, ' and '), '')
		FROM unnest('{chat,heartbeat}'::text[]) AS purpose, hexis.model_for(purpose) AS m WHERE NOT m.supports_tools`)
	if err != nil {
		e.failure("tools", err, "")
	} else if names != "" {
		e.add("tools", Warning, names+" cannot call tools, which the agent needs to search its memory and for the heartbeat",
			"Run `hexis init`, which tries it again and says why, or choose another model there.")
	}
}

func (e *examination) checkBackups(ctx context.Context, q db.Querier) {
	switch daily, err := backup.ReadDailyState(ctx, q); {
	case err != nil:
		e.failure("backups", err, "")
	case !daily.IsOn:
	case daily.Fault != "":
		e.add("backups", Warning, "the daily backup is failing: "+daily.Fault, "Fix the cause. Meanwhile, `hexis backup --output FOLDER` makes one.")
	default:
		e.add("backups", OK, "made daily", "")
	}
}

func (e *examination) checkReplica(ctx context.Context, primary db.Querier) {
	replica, err := db.OpenReplica(e.endpoints.ReplicaURL)
	if err != nil {
		e.failure("replica", err, "")
		return
	}
	defer replica.Close()
	err = replica.Check(ctx, primary)
	if known, ok := errors.AsType[*db.Error](err); ok {
		e.add("replica", Warning, known.Message, known.Hint+" Until then, the primary answers.")
	} else if err != nil {
		e.failure("replica", err, "")
	} else {
		e.add("replica", OK, "serves recall, at "+home.WithoutPassword(e.endpoints.ReplicaURL), "")
	}
}

func (e *examination) checkExtensions(installed map[string]string) {
	for _, wanted := range extensions {
		if version := installed[wanted.name]; version != "" {
			e.add(wanted.name, OK, "version "+version, "")
			continue
		}
		fix := fmt.Sprintf("Run %s, which installs it in every brain.", e.startCommand())
		if e.endpoints.Kind == home.Own {
			fix = fmt.Sprintf("Install it on the server (Debian: %s), have a superuser run `CREATE EXTENSION %s;` here, "+
				"then run `hexis migrate`. docs/running.md has the rest.", wanted.debian, wanted.name)
		}
		e.add(wanted.name, wanted.without, "without this extension, "+wanted.loss, fix)
	}
}

// checkGuard looks for the guard, and never tries the crash. No version is excused: 1.8 mends coalesce, but not nullif.
func (e *examination) checkGuard(ctx context.Context, q db.Querier) {
	guarded, err := db.Value[bool](ctx, q, `SELECT EXISTS (SELECT FROM pg_settings WHERE name = 'hexis_guard.active')`)
	if err != nil {
		e.failure("guard", err, "")
		return
	}
	if guarded {
		e.add("guard", OK, "keeps AGE from crashing the server on plain SQL", "")
		return
	}
	fix := fmt.Sprintf("Run %s. If you have overridden both shared_preload_libraries and session_preload_libraries, reset one.", e.startCommand())
	if e.endpoints.Kind == home.Own {
		fix = `Give the server Hexis's guard, as "The guard for AGE" in docs/running.md shows, or do without AGE and Cypher.`
	}
	e.add("guard", Warning, "the server is exposed: in any session that has loaded AGE, plain SQL such as nullif() in FROM crashes all of Postgres", fix)
}

func (e *examination) checkSchema(ctx context.Context, q db.Querier) bool {
	if err := db.CheckSchema(ctx, q); err != nil {
		e.failure("schema", err, "Run `hexis migrate`.")
		return false
	}
	e.add("schema", OK, "up to date", "")
	return true
}

// checkPrefixes finds a well-known model that an earlier release began to use without its prefixes.
func (e *examination) checkPrefixes(ctx context.Context, q db.Querier) {
	var model, query, document string
	err := q.QueryRow(ctx, `
		SELECT model, known ->> 'query_prefix', coalesce(known ->> 'document_prefix', '')
		FROM hexis.wanted_space(), hexis.model_preset(provider, model) AS known
		WHERE provider <> 'off' AND query_prefix || document_prefix = '' AND known ? 'query_prefix' AND NOT preset ? 'query_prefix'`,
	).Scan(&model, &query, &document)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
	case err != nil:
		e.failure("prefixes", err, "")
	default:
		e.add("prefixes", Warning, model+" is used without the prefixes that it was trained with, so it finds less",
			fmt.Sprintf("Run `hexis embedding use` for it again, adding --query-prefix %q --document-prefix %q. That embeds every memory again.", query, document))
	}
}

// checkEmbedding takes the same path as a query, from SQL to hexisd and back. The text is new, so no cache can answer, and
// the rollback keeps it out of the cache.
func (e *examination) checkEmbedding(ctx context.Context, q db.Querier) {
	var dimensions int
	tx, err := q.Begin(ctx)
	if err == nil {
		err = tx.QueryRow(ctx, `SELECT vector_dims((get_embedding(ARRAY[$1::text]))[1])`, rand.Text()).Scan(&dimensions)
		err = errors.Join(err, tx.Rollback(ctx))
	}
	if err != nil {
		e.add("embedding", Warning, "SQL gets no vectors from hexisd: "+db.Translate(err).Error(),
			fmt.Sprintf("Run %s. %s shows hexisd's side.", e.startCommand(), e.logsCommand("hexisd")))
		return
	}
	e.add("embedding", OK, fmt.Sprintf("SQL gets vectors of %d dimensions", dimensions), "")
}

func (e *examination) checkLanguages(ctx context.Context, q db.Querier, brain string) {
	found, err := memory.New(q).CheckLanguages(ctx)
	if err != nil {
		e.failure("languages", err, "")
	} else if problem := found.Problem(); problem != "" {
		command := "hexis embedding use " + memory.MultilingualModel
		if brain != "" {
			command += " --brain " + brain
		}
		e.add("languages", Warning, problem, "Run `"+command+"`. Until then, little is found by meaning in them.")
	}
}

func (e *examination) checkJobs(ctx context.Context, q db.Querier) {
	kinds, err := worker.NewClient(q).Backlog(ctx)
	if err != nil {
		e.failure("jobs", err, "")
		return
	}
	troubled := slices.DeleteFunc(kinds, func(b worker.Backlog) bool { return b.Parked == 0 && b.OldestAge() <= slowBacklog })
	if len(troubled) == 0 {
		e.add("jobs", OK, "none is parked or overdue", "")
	}
	for _, b := range troubled {
		e.add("jobs", Warning,
			fmt.Sprintf("%s: %d parked, %d queued for up to %s: %s", b.Kind, b.Parked, b.Queued, b.OldestAge().Round(time.Second),
				cmp.Or(b.Cause, "no worker has taken them")),
			"Fix the cause. `hexis jobs` explains and retries them.")
	}
}
