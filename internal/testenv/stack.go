package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"hexis/db"
	"hexis/internal/home"
	"hexis/internal/stack"
)

// Generous, because a first `hexis up` downloads.
const commandTimeout = 10 * time.Minute

// Stack drives the built CLI against a home and ports of its own.
type Stack struct {
	Home  string
	Ports home.Ports
	Brain string // passed as --brain, unless empty

	t      testing.TB
	server *Server // nil unless start made it
	env    []string
	input  string
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

var buildOnce = sync.OnceValue(func() error {
	bin := filepath.Join(root, "bin")
	return fillOnce("bin", bin, func() error {
		// Linking is much faster without debug information, and stack traces do not need it.
		build := []string{"build", "-ldflags=-s -w", "-o", bin + "/"}
		if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			// The race detector would slow each of the CLI's many starts, so only the daemon gets it.
			return errors.Join(runProgram("go", append(build, "hexis/cmd/hexis")...), runProgram("go", append(build, "-race", "hexis/cmd/hexisd")...))
		}
		return runProgram("go", append(build, "hexis/cmd/hexis", "hexis/cmd/hexisd")...)
	})
})

var sharedStack = sync.OnceValues(func() (Stack, error) {
	s, err := newStack()
	if err == nil {
		err = s.start()
	}
	return s, err
})

// SharedStack returns the package's running stack, on a new brain. A test that stops or starts things needs its own.
func SharedStack(t testing.TB) *Stack {
	t.Helper()
	Slow(t)
	s, err := sharedStack()
	require.NoError(t, err)
	own := s.OnNewBrain(t)
	// Other tests keep the one embedder busy, which must not degrade this one's recall.
	require.NoError(t, execute(s.server.postgres.AdminURL(own.Brain), `SELECT public.set_config('recall.embedder_timeout_ms', '60000'::jsonb)`))
	return own
}

// OnNewBrain returns the same stack, which must come from RunningStack, on a brain that lasts as long as the test.
func (s Stack) OnNewBrain(t testing.TB) *Stack {
	t.Helper()
	brain := s.server.NewBrain(t)
	s.t, s.Brain = t, brain.Name
	// hexisd serves the databases that have this comment.
	Exec(t, s.server.admin, "COMMENT ON DATABASE "+brain.Name+" IS 'Hexis brain'")
	return &s
}

// RunningStack returns a running stack for this test alone. It starts much faster than a first `hexis up`.
func RunningStack(t testing.TB) *Stack {
	t.Helper()
	s := NewStack(t)
	require.NoError(t, s.start())
	return s
}

// start gives `hexis up` a Postgres that is already running, migrated, and set for speed rather than durability.
func (s *Stack) start() (err error) {
	if s.server, err = startServerIn(s.Home, s.Ports); err != nil {
		return err
	}
	embedder := stack.EmbedderURL("http://" + home.Loopback(s.Ports.HTTP))
	if err := execute(s.server.postgres.AdminURL(migratedTemplate), setEmbedderURL, embedder); err != nil {
		return err
	}
	// With the default of 20, the brains of parallel tests would keep closing each other's connections.
	s.env = append(s.env, "HEXIS_MAX_CONNECTIONS=100")
	if output, err := s.command(context.Background(), "up").CombinedOutput(); err != nil {
		return fmt.Errorf("hexis up: %w\n%s", err, output)
	}
	return nil
}

// Postgres returns the server of a stack that came from RunningStack, for a test to stop and start.
func (s Stack) Postgres() *Server { return s.server }

// NewStack returns an empty home for this test alone. Nothing runs in it until the test runs `up`.
func NewStack(t testing.TB) *Stack {
	t.Helper()
	Slow(t)
	s, err := newStack()
	require.NoError(t, err)
	s.t = t
	t.Cleanup(func() {
		output, err := s.command(context.Background(), "down").CombinedOutput()
		require.NoError(t, err, "%s", output)
		if log, err := os.ReadFile(stack.LogFile(s.Home, stack.DaemonService)); err == nil && t.Failed() {
			t.Logf("hexisd's log:\n%s", log)
		}
		require.NoError(t, os.RemoveAll(s.Home))
	})
	return &s
}

// Binary returns the path of the built "hexis" or "hexisd".
func Binary(t testing.TB, name string) string {
	t.Helper()
	Slow(t)
	require.NotEmpty(t, root, "call testenv.Main from this package's TestMain")
	require.NoError(t, buildOnce())
	return filepath.Join(root, "bin", name)
}

// newStack puts a space in every home's path, so that every test checks that too.
func newStack() (Stack, error) {
	dir, ports, err := newHome("stack-with space")
	if err != nil {
		return Stack{}, err
	}
	return Stack{Home: dir, Ports: ports, env: []string{
		"HEXIS_HOME=" + dir,
		"HEXIS_PG_PORT=" + strconv.Itoa(ports.Postgres),
		"HEXIS_HTTP_PORT=" + strconv.Itoa(ports.HTTP),
		"HEXIS_AMQP_PORT=" + strconv.Itoa(ports.AMQP),
	}}, buildOnce()
}

// For returns the same stack for use in a subtest, to which its failures and skips then belong.
func (s Stack) For(t testing.TB) *Stack {
	t.Helper()
	s.t = t
	return &s
}

// WithEnv returns the same stack, whose commands also get these NAME=value variables.
func (s Stack) WithEnv(variables ...string) *Stack {
	s.env = slices.Concat(s.env, variables)
	return &s
}

// WithInput returns the same stack, whose commands read text from their standard input.
func (s Stack) WithInput(text string) *Stack {
	s.input = text
	return &s
}

// Command returns a `hexis` command that has not been started, for tests that talk to it or interrupt it.
func (s Stack) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.t.Context(), commandTimeout)
	s.t.Cleanup(cancel)
	return s.command(ctx, args...)
}

// Run runs `hexis` to its end.
func (s Stack) Run(args ...string) Result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(s.input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(s.t, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// MustRun is Run for a command that must succeed.
func (s Stack) MustRun(args ...string) Result {
	s.t.Helper()
	result := s.Run(args...)
	require.Zero(s.t, result.Code, "hexis %q:\n%s%s", args, result.Stdout, result.Stderr)
	return result
}

// RunJSON runs a command that must succeed with --json, and decodes its output into target.
func (s Stack) RunJSON(target any, args ...string) {
	s.t.Helper()
	output := s.MustRun(append([]string{"--json"}, args...)...).Stdout
	require.NoError(s.t, json.Unmarshal([]byte(output), target), output)
}

// Endpoints returns the addresses of the stack, which must have been up. DatabaseURL names the default brain.
func (s Stack) Endpoints() home.Endpoints {
	s.t.Helper()
	settings, err := home.LoadSettings(s.Home)
	require.NoError(s.t, err)
	return settings.Endpoints()
}

// Connect opens a pool on the stack's brain, until the test ends.
func (s Stack) Connect() *pgxpool.Pool {
	s.t.Helper()
	url, err := db.BrainURL(s.Endpoints().DatabaseURL, s.Brain)
	require.NoError(s.t, err)
	return Connect(s.t, url)
}

// RequireModel calls [NoModel] unless the stack's embedding model is ready.
func (s Stack) RequireModel() {
	s.t.Helper()
	health, err := stack.CheckDaemon(s.t.Context(), s.Endpoints().HTTPURL)
	require.NoError(s.t, err)
	if health.Embedder.State != stack.EmbedderReady {
		NoModel(s.t, health.Embedder.State+": "+health.Embedder.Error)
	}
}

// NoModel skips a test that lacks the embedding model, or fails it if HEXIS_TEST_REQUIRE_MODEL is set.
func NoModel(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("HEXIS_TEST_REQUIRE_MODEL") != "" {
		t.Fatal("the embedding model is required, but is not available:", reason)
	}
	t.Skip("the embedding model is not available:", reason)
}

func (s Stack) command(ctx context.Context, args ...string) *exec.Cmd {
	if s.Brain != "" {
		args = append([]string{"--brain", s.Brain}, args...)
	}
	cmd := exec.CommandContext(ctx, filepath.Join(root, "bin", "hexis"), args...)
	cmd.Env = append(os.Environ(), s.env...)
	return cmd
}
