package db

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/jackc/pgx/v5"

	"hexis/internal/home/dsn"
)

// DefaultBrain is the brain that Hexis's own stacks create and use first.
const DefaultBrain = "hexis_memory"

const (
	templateName = "hexis_template"
	// maintenanceDatabase is where Hexis connects to create, rename and drop the others.
	maintenanceDatabase = "postgres"
	// brainComment marks a database as a brain, so that brains can be listed without connecting to each database.
	brainComment = "Hexis brain"
)

var brainName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,62}$`)

// BrainURL returns serverURL with its database changed to the named brain. An
// empty name leaves it as it is.
func BrainURL(serverURL, name string) (string, error) {
	if name == "" {
		return serverURL, nil
	}
	if !brainName.MatchString(name) {
		return "", Invalid("Use up to 63 letters, digits, underscores and hyphens.", "%q is not a valid name for a brain", name)
	}
	if _, err := PoolConfig(serverURL); err != nil {
		return "", err
	}
	if !dsn.IsURL(serverURL) {
		return serverURL + " dbname=" + name, nil // the last dbname counts
	}
	parsed, err := dsn.ParseURL(serverURL)
	if err != nil { // its message would quote the password
		return "", Invalid("Percent-encode any special characters in it.", "the database URL is not valid")
	}
	query := parsed.Query()
	if query.Has("dbname") {
		query.Del("dbname")
		parsed.RawQuery = query.Encode()
	}
	parsed.Path, parsed.RawPath = "/"+name, ""
	return parsed.String(), nil
}

// CreateBrain makes a database, from the template if the server has one, and
// migrates it. It returns ErrExists if the name is taken.
func CreateBrain(ctx context.Context, serverURL, name string) error {
	brainURL, err := namedBrainURL(serverURL, name)
	if err != nil {
		return err
	}
	if err := withServer(ctx, serverURL, func(conn *pgx.Conn, _ string) error {
		if err := createDatabase(ctx, conn, name); err != nil {
			return err
		}
		return Run(context.WithoutCancel(ctx), conn, markAsBrain(name))
	}); err != nil {
		return err
	}
	// hexisd may get to the new database first. Waiting for it is no slower than doing the work, and so is not reported.
	if _, err := Migrate(ctx, brainURL, OnWait(func(string) {})); err != nil {
		// Drop the half-made database, or its name would be taken at the next try.
		return errors.Join(err, DropBrain(context.WithoutCancel(ctx), serverURL, name))
	}
	return nil
}

func createDatabase(ctx context.Context, conn *pgx.Conn, name string) error {
	template, err := Value[string](ctx, conn, `SELECT coalesce((SELECT datname FROM pg_database WHERE datname = $1), 'template0')`, templateName)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, fmt.Sprintf(`CREATE DATABASE %s TEMPLATE %s ENCODING 'UTF8'`, quote(name), quote(template)))
	if sqlState(err) == "42501" { // insufficient_privilege
		return &Error{Code: CodeForbidden, Message: "this role may not create databases",
			Hint: fmt.Sprintf("Have an administrator create it, then run `hexis migrate --brain %s`.", name)}
	}
	return explainNameTaken(err, name)
}

func explainNameTaken(err error, name string) error {
	switch sqlState(err) {
	case "42P04", "23505": // duplicate_database; a racing creation fails on the catalogue's index instead
		return &Error{Code: CodeExists, Message: fmt.Sprintf("a database named %q exists already", name),
			Hint: fmt.Sprintf("Use it with `--brain %s`, or choose another name.", name)}
	}
	return err
}

func markAsBrain(name string) string {
	return fmt.Sprintf(`COMMENT ON DATABASE %s IS '%s'`, quote(name), brainComment)
}

// DropBrain deletes a brain that CreateBrain made, ending its connections.
func DropBrain(ctx context.Context, serverURL, name string) error {
	if _, err := namedBrainURL(serverURL, name); err != nil {
		return err
	}
	maintenanceURL, err := BrainURL(serverURL, maintenanceDatabase)
	if err != nil {
		return err
	}
	return WithConn(ctx, maintenanceURL, func(conn *pgx.Conn) error {
		if err := requireBrain(ctx, conn, name); err != nil {
			return err
		}
		return dropDatabase(ctx, conn, name)
	})
}

func requireBrain(ctx context.Context, q Querier, name string) error {
	var isBrain bool
	if err := q.QueryRow(ctx,
		`SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1 AND shobj_description(oid, 'pg_database') = $2)`,
		name, brainComment).Scan(&isBrain); err != nil || isBrain {
		return err
	}
	return NotFound("See the brains with `hexis brain list`.", "there is no brain named %q that Hexis created", name)
}

func namedBrainURL(serverURL, name string) (string, error) {
	if name == "" {
		return "", Invalid("Give it a name.", "the brain's name is empty")
	}
	return BrainURL(serverURL, name)
}

// withServer connects to serverURL's own database, whose name it passes on, or
// to the maintenance database while that one does not exist.
func withServer(ctx context.Context, serverURL string, use func(conn *pgx.Conn, own string) error) error {
	err := WithConn(ctx, serverURL, func(conn *pgx.Conn) error { return use(conn, conn.Config().Database) })
	if sqlState(err) != "3D000" { // invalid_catalog_name
		return err
	}
	maintenanceURL, err := BrainURL(serverURL, maintenanceDatabase)
	if err != nil {
		return err
	}
	return WithConn(ctx, maintenanceURL, func(conn *pgx.Conn) error { return use(conn, "") })
}

func quote(identifier string) string { return pgx.Identifier{identifier}.Sanitize() }
