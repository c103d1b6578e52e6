//go:build ui

package ui

import (
	"syscall"
	"testing"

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
