package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"hexis/db"
)

// A Target is a database that may be restored into or reset. It need not exist.
type Target struct {
	Name string
	URL  string
	// HoldsBrain means that Hexis is installed there, so that there is something to lose.
	HoldsBrain bool
	// InPlace means that the user made the database, so that it is emptied of Hexis and never dropped.
	InPlace bool

	exists    bool
	moved     bool // it takes over from the original
	serverURL string
}

// Inspect looks at the named database of a server, or with no name at the one that serverURL names.
func Inspect(ctx context.Context, serverURL, name string) (Target, error) {
	url, err := db.BrainURL(serverURL, name)
	if err != nil {
		return Target{}, err
	}
	config, err := db.PoolConfig(url)
	if err != nil {
		return Target{}, err
	}
	target := Target{Name: config.ConnConfig.Database, URL: url, serverURL: serverURL}
	// If the server cannot be listed, connecting says why, or succeeds for a role that may enter only this database.
	if listing, err := (db.Server{URL: serverURL}).List(ctx); err == nil && !listing.Has(target.Name) {
		return target, nil
	}
	err = db.WithConn(ctx, url, func(conn *pgx.Conn) error {
		target.exists = true
		return conn.QueryRow(ctx, `
			SELECT datname::text, to_regclass('hexis.function_set') IS NOT NULL, shobj_description(oid, 'pg_database') IS DISTINCT FROM 'Hexis brain'
			FROM pg_database WHERE datname = current_database()`).Scan(&target.Name, &target.HoldsBrain, &target.InPlace)
	})
	if !target.exists && errors.Is(err, db.ErrNotFound) {
		return target, nil
	}
	return target, err
}

// Vacancy finds a place for a new brain: the main server's own database if that has none yet, or else a name like the
// given one that is free on every server.
func Vacancy(ctx context.Context, servers db.Servers, like string) (Target, error) {
	serverURL := servers[0].URL
	own, err := Inspect(ctx, serverURL, "")
	if err != nil || own.InPlace && !own.HoldsBrain {
		return own, err
	}
	if _, err := db.BrainURL(serverURL, like); err != nil || like == "" {
		like = "brain" // the user's own database may be named in any way
	}
	for tries, name := 1, like; ; tries++ {
		target, err := Inspect(ctx, serverURL, name)
		if err != nil && !errors.Is(err, db.ErrForbidden) {
			return target, err
		}
		if err == nil && !target.exists {
			if holder, err := servers.Find(ctx, name); errors.Is(err, db.ErrNotFound) || holder.Name == db.MainServer {
				return target, nil
			} else if err != nil {
				return target, err
			}
		}
		if name = fmt.Sprintf("%.48s_restored", like); tries > 1 {
			name += fmt.Sprintf("_%d", tries)
		}
	}
}

// CheckIdle refuses a database that would change under a running hexisd, which notices only when one is dropped.
func (t Target) CheckIdle(ctx context.Context) error {
	if !t.InPlace || !t.HoldsBrain {
		return nil
	}
	return db.WithConn(ctx, t.URL, func(conn *pgx.Conn) error {
		if served, err := isServed(ctx, conn); err != nil || !served {
			return err
		}
		return &db.Error{
			Code:    db.CodeRefused,
			Message: fmt.Sprintf("a hexisd is serving %s, a database of your own, which Hexis can only empty in place", t.Name),
			Hint:    "Stop every hexisd first (`hexis down`), and start it again afterwards (`hexis up`).",
		}
	})
}

// isServed looks for a hexisd's session. A pooler's session keeps the name of its last client, so there it waits to see
// one being used, as a hexisd lists the brains every second.
func isServed(ctx context.Context, conn *pgx.Conn) (bool, error) {
	const sessions = `SELECT EXISTS (
		SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'hexisd' AND pid <> pg_backend_pid()`
	if !db.ThroughPooler(conn) {
		return db.Value[bool](ctx, conn, sessions+`)`)
	}
	return db.Value[bool](ctx, conn, sessions+` AND state_change > waited.since) FROM (SELECT now(), pg_sleep(2.5) OFFSET 0) AS waited (since)`)
}

// Reset puts an empty brain in the target's place.
func (t Target) Reset(ctx context.Context) error {
	install := func(ctx context.Context, url string) error {
		_, err := db.Migrate(ctx, url, db.OnWait(func(string) {})) // as in db.CreateBrain
		return err
	}
	if !t.InPlace {
		return db.StageBrain(ctx, t.serverURL, db.Stage{Name: t.Name, Replace: true, Fill: install})
	}
	if err := db.WithConn(ctx, t.URL, func(conn *pgx.Conn) error { return db.Run(ctx, conn, `SELECT hexis.uninstall()`) }); err != nil {
		return err
	}
	return install(context.WithoutCancel(ctx), t.URL)
}
