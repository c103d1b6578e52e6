package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"
	"golang.org/x/term"

	"hexis/heartbeat"
	"hexis/internal/retry"
)

const (
	chatPrompt = "> "
	mailPoll   = time.Second
)

// chatInput is where the user types.
type chatInput struct {
	read func() (string, error)
	// showMail has the waiting messages shown while read is under way. Another goroutine calls it.
	showMail func()
}

// awaitLine reads a line, and meanwhile shows reminders and the agent's messages as they come.
func (c *conversation) awaitLine(ctx context.Context, input chatInput) (string, error) {
	if c.json {
		return input.read()
	}
	_, err := c.deliverMessages(ctx, c.agent, c.thread.Scope, "chat")
	c.report(err)

	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() {
		for retry.Sleep(watching, mailPoll) {
			// A failure is not shown each second. The messages stay, and the next prompt reports it if it lasts.
			if waiting, err := c.heartbeat().Waiting(watching, c.thread.Scope); err == nil && len(waiting) > 0 {
				input.showMail()
			}
		}
	})
	return input.read()
}

// interject delivers the waiting messages through write. If that fails they stay, for the next prompt.
func (c *conversation) interject(ctx context.Context, write func(text string) (int, error)) {
	_ = c.heartbeat().Deliver(ctx, c.thread.Scope, "chat", func(messages []heartbeat.Message) (err error) {
		if len(messages) > 0 {
			_, err = write(c.describeMessages(c.agent, messages))
		}
		return err
	})
}

// openInput returns a line editor, or plain reading where the terminal cannot show one.
func (c *conversation) openInput(ctx context.Context) (chatInput, error) {
	if c.json || !isTerminal(os.Stdout) || os.Getenv("TERM") == "dumb" {
		return chatInput{
			read: func() (string, error) { return c.readLine(ctx, chatPrompt) },
			showMail: func() {
				c.interject(ctx, func(text string) (int, error) {
					defer fmt.Fprint(os.Stderr, chatPrompt)
					return os.Stdout.WriteString("\n" + text)
				})
			},
		}, nil
	}
	editor, err := c.newEditor(ctx)
	showMail, unbound := c.showMailIn(ctx, editor)
	input := int(os.Stdin.Fd())
	cooked, failed := term.GetState(input)

	return chatInput{showMail: showMail, read: func() (string, error) {
		line, err := interruptible(ctx, editor.Readline)
		if ctx.Err() != nil { // the editor was abandoned, so it cannot restore the terminal itself
			c.printf("\x1b[?2004l\r\n")
			err = errors.Join(err, term.Restore(input, cooked))
		}
		return strings.ReplaceAll(line, "\\\n", "\n"), err
	}}, errors.Join(err, unbound, failed)
}

func (c *conversation) newEditor(ctx context.Context) (*readline.Shell, error) {
	// The brain is the only history, so that what is forgotten there is gone from here too.
	const maxLength, limit = 2000, 200
	earlier, err := c.client.UserHistory(ctx, c.thread.Scope, maxLength, limit)
	history := readline.NewInMemoryHistory()
	for _, line := range slices.Backward(earlier) {
		_, failed := history.Write(printable(line))
		err = errors.Join(err, failed)
	}

	editor := readline.NewShell(inputrc.WithApp("hexis"))
	editor.History.Add("history", history)
	editor.AcceptMultiline = func(line []rune) bool { return !strings.HasSuffix(string(line), `\`) }
	editor.PasteTransformer = printable
	// The editor's probe for the cursor drops any key that arrives with the terminal's answer, so it is off. The editor then
	// cannot tell that it is on the last row, where it would draw wrongly. Going down two rows and back keeps it off that row.
	const keepRowsFree = "\x1bD\x1bD\x1b[2A"
	editor.SyntaxHighlighter = func(line []rune) string { return string(line) + keepRowsFree }
	for name, on := range map[string]bool{
		"enable-bracketed-paste": true,
		"cursor-position-probe":  false,
		// Otherwise what is typed outside ASCII is read as Alt keys.
		"convert-meta": false, "input-meta": true, "output-meta": true,
	} {
		err = errors.Join(err, editor.Config.Set(name, on))
	}
	return editor, err
}

// showMailIn returns a function that has the editor print the waiting messages above what is being typed. Only the
// editor's own goroutine may draw, so the function asks for a repaint, and the prompt's callback then presses a key.
func (c *conversation) showMailIn(ctx context.Context, editor *readline.Shell) (showMail func(), err error) {
	const command, key = "show-messages", '\x1c'
	editor.Keymap.Register(map[string]func(){command: func() {
		c.interject(ctx, func(text string) (int, error) {
			// The editor's own PrintTransientf draws a line of several rows over the end of the text.
			editor.Display.CursorToLineStart()
			defer editor.Display.PrintPrimaryPrompt()
			return os.Stdout.WriteString("\r\x1b[J" + strings.ReplaceAll(text, "\n", "\r\n"))
		})
	}})
	for _, keymap := range []string{"emacs", "vi-insert", "vi-command"} {
		err = errors.Join(err, editor.Config.Bind(keymap, string(key), command, false))
	}
	var wanted atomic.Bool
	editor.Prompt.Primary(func() string {
		if wanted.Swap(false) && editor.Keymap.Local() == "" && editor.Keys.Empty() { // not in a search, nor amid other keys
			editor.Keys.Feed(false, key)
		}
		return c.bold(chatPrompt)
	})
	return func() {
		wanted.Store(true)
		editor.Keys.RequestRefresh()
	}, err
}
