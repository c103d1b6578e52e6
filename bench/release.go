package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"hexis/db"
	"hexis/memory"
)

// A release is a build of Hexis, with a stack of its own in a temporary home.
type release struct {
	name, program string
	home, url     string
	env           []string
}

func (r *release) run(ctx context.Context, args ...string) (string, error) {
	var complaints strings.Builder
	command := exec.CommandContext(ctx, r.program, args...)
	command.Env, command.Stderr = r.env, &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", r.program, strings.Join(args, " "), err, complaints.String())
	}
	return strings.TrimSpace(string(output)), nil
}

func freePort(ctx context.Context) (int, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

func (r *release) start(ctx context.Context) error {
	postgresPort, err := freePort(ctx)
	if err != nil {
		return err
	}
	httpPort, err := freePort(ctx)
	if err != nil {
		return err
	}
	if r.home, err = os.MkdirTemp("", "hexis-bench"); err != nil {
		return err
	}
	r.url = fmt.Sprint("http://127.0.0.1:", httpPort)
	// Any other variable of Hexis's could lead to the user's own stack.
	r.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HEXIS_") && !strings.HasPrefix(v, "HEXIS_CACHE=") })
	r.env = append(r.env, "HEXIS_HOME="+r.home, fmt.Sprint("HEXIS_PG_PORT=", postgresPort), fmt.Sprint("HEXIS_HTTP_PORT=", httpPort))
	if _, err := r.run(ctx, "up"); err != nil {
		return err
	}
	_, err = r.run(ctx, "embedding", "--wait")
	return err
}

func (r *release) stop(ctx context.Context) error {
	if r.home == "" {
		return nil
	}
	if _, err := r.run(ctx, "down"); err != nil {
		return err
	}
	return os.RemoveAll(r.home)
}

// newBrain returns once hexisd has noticed the brain, which its first memory waits for.
func (r *release) newBrain(ctx context.Context, name string) (*brain, error) {
	if _, err := r.run(ctx, "brain", "create", name); err != nil {
		return nil, err
	}
	url, err := r.run(ctx, "--brain", name, "dsn")
	if err != nil {
		return nil, err
	}
	pool, err := db.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	made := &brain{Client: memory.New(pool), pool: pool, name: name}
	if _, err := made.Remember(ctx, memory.Item{Content: "The brain is ready"}); err != nil {
		return nil, err
	}
	return made, made.awaitVectors(ctx)
}

func (r *release) drop(ctx context.Context, made *brain) error {
	made.pool.Close()
	_, err := r.run(ctx, "brain", "drop", made.name, "--yes")
	return err
}
