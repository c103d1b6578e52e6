//go:build ui

package ui

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hexis/internal/home"
	"hexis/internal/home/process"
	"hexis/internal/llm/llmtest"
	"hexis/internal/stack"
	"hexis/internal/testenv"
)

func newUserOfOwnStack(t *testing.T) user {
	t.Parallel()
	return newUserOf(t, testenv.RunningStack(t).OnNewBrain(t))
}

func TestWhilePostgresIsDown(t *testing.T) {
	u := newUserOfOwnStack(t)
	u.sql(`SELECT concat(remember('Only for A', p_scope => 'a'), remember('Only for B', p_scope => 'b'))`)
	overview, late := u.inNewTab(u.page.Browser()), u.inNewTab(u.page.Browser())
	overview.open("overview")
	overview.see(".health li:has(.good)", "Postgres")
	u.openIn("a", "memories")
	u.choose("#scope", "b")
	u.see(".memory", "Only for B")

	u.Postgres().Stop(t)
	u.back()
	u.see(".empty", "could not be loaded")
	u.click(".empty button", "Try again")
	u.holds("#scope", "a")
	late.openIn("b", "memories")
	late.holds("#scope", "b")
	overview.see(".health li:has(.error)", "Postgres")
	overview.see(".banner", "Postgres is not answering")
	overview.count(".banner .notice", 1)

	u.Postgres().Start(t)
	u.see(".memory", "Only for A")
	u.holds("#scope", "a")
	late.see("#scope option[value=a]", "")
	late.see(".memory", "Only for B")
	overview.see(".health li:has(.good)", "Postgres")
	overview.lose(".banner .notice")

	u.click("button", "Remember")
	u.write("dialog textarea", "Also for A")
	u.click("dialog button", "Remember")
	u.see(".detail", "Also for A")
	assert.Equal(t, "a", u.sql(`SELECT scope FROM memories WHERE content = 'Also for A'`))
}

func TestHealthNamesAnotherServerThatIsDown(t *testing.T) {
	t.Parallel()
	west := testenv.NewServer(t)
	own := testenv.RunningStack(t).OnNewBrain(t).WithEnv("HEXIS_SERVERS=west="+west.URL, "HEXIS_REPLICA_URL="+west.URL)
	west.Stop(t)
	own.MustRun("down")
	own.MustRun("up")

	u := newUserOf(t, own)
	u.open("overview")
	u.see(".banner", "The Postgres server west is not answering")
	u.see(".health li:has(.error)", "west")
	u.see(".health li:has(.warning)", "Replica")
	u.see(".health li:has(.good)", "Holds every memory")
}

func TestWhileHexisdIsPausedOrStopped(t *testing.T) {
	u := newUserOfOwnStack(t)
	model := u.withModel()
	u.open("chat")
	daemon, err := process.Load(home.ProcessFile(u.Home, stack.DaemonService))
	require.NoError(t, err)
	require.NoError(t, daemon.Signal(syscall.SIGSTOP))
	resume := func() { require.NoError(t, daemon.Signal(syscall.SIGCONT)) }
	func() {
		defer resume()
		u.see(".banner", "hexisd is not answering")
	}()
	u.lose(".banner .notice")

	model.Script(llmtest.Reply{Text: "The first half", Hang: true})
	u.say("Tell me a story")
	u.see(".speech.assistant", "The first half")
	u.MustRun("down")
	u.see(".turn .error", "hexisd was stopped")
	u.MustRun("up")
	u.reload()
	u.see(".speech.assistant", "The first half")
	u.see(".turn .notice", "cut short")
}
