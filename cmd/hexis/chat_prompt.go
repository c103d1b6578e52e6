package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"

	"github.com/reeflective/readline"

	"hexis/internal/agent"
	"hexis/internal/agent/setup"
)

// slashCommand matches only a whole line, so that "/etc/hosts is wrong" is a message.
var slashCommand = regexp.MustCompile(`^/[a-z?]+$`)

const chatHelp = `/why     the memories behind the last answer
/retry   try again after a reply failed or was stopped
/new     begin a new conversation
/quit    leave; so do Ctrl+C and Ctrl+D

Ctrl+C stops a reply. Up and Ctrl+R find earlier messages.
A paste is one message, and a line that ends in \ goes on to the next.`

// converse reads and answers messages until the user leaves.
func (c *conversation) converse(ctx context.Context) error {
	if err := c.greet(ctx); err != nil {
		return err
	}
	input, err := c.openInput(ctx)
	if err != nil {
		return err
	}
	signal.Reset(os.Interrupt) // from here on, Ctrl+C ends a reply and leaves ctx alone
	for {
		line, err := c.awaitLine(ctx, input)
		line = strings.TrimSpace(line)
		if errors.Is(err, io.EOF) || errors.Is(err, readline.ErrInterrupt) || line == "/quit" || line == "/exit" {
			if c.last.Message != "" {
				c.note("To go on later: %s", c.resumeCommand())
			}
			return nil
		}
		if err != nil {
			return err
		}
		if line != "" {
			c.respond(ctx, line)
		}
	}
}

// greet fails if the agent cannot answer, before the user has typed anything.
func (c *conversation) greet(ctx context.Context) error {
	status, err := setup.ReadStatus(ctx, c.pool)
	if err != nil {
		return err
	}
	if status.Obstacle != nil {
		return status.Obstacle
	}
	c.agent = status.Name
	c.note("Chatting with %s (%s). /help lists the commands.\n", status.Name, status.Model)

	const recap = 4
	earlier, err := c.client.LastSaid(ctx, c.thread, recap)
	for _, said := range slices.Backward(earlier) {
		fmt.Fprintln(os.Stderr, c.dim(oneLine(said.Speaker+": "+shorten(said.Content, previewLength))))
	}
	return err
}

// respond acts on one line. A failure is shown, and the conversation goes on.
func (c *conversation) respond(ctx context.Context, line string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	var err error
	switch {
	case line == "/help" || line == "/?":
		c.note("%s", chatHelp)
	case line == "/why":
		err = c.explain(ctx)
	case line == "/new":
		c.thread.Name, c.last = agent.NewThreadName(), agent.Request{}
		c.note("This is a new conversation.")
	case line == "/retry" && c.last.Message == "":
		c.note("Nothing has been sent yet.")
	case line == "/retry":
		c.ask(ctx, c.last)
	case slashCommand.MatchString(line):
		c.note("There is no command %s. /help lists them.", line)
	default:
		c.ask(ctx, c.newRequest(line))
	}
	c.report(err)
	c.note("")
}

func (c *conversation) ask(ctx context.Context, request agent.Request) {
	c.last = request
	got, err := c.send(ctx, request)
	c.report(err)
	switch {
	case ctx.Err() != nil:
		c.note("Stopped.")
	case err != nil && got.stored:
		c.note("Your message is stored. /retry asks again.")
	case err != nil:
		c.note("/retry sends it again.")
	}
}

func (c *conversation) explain(ctx context.Context) error {
	shown, err := c.client.ExplainTurn(ctx, c.thread)
	if err != nil {
		return err
	}
	return c.emit(shown, func() {
		if len(shown) == 0 {
			c.note("No memories lay behind that answer.")
		}
		for _, found := range shown {
			found.Content = shorten(oneLine(found.Content), previewLength/3) // a turn can draw on dozens
			if found.Score > 0 {
				c.printHit(found, nil, true)
			} else {
				c.printf("   -  %s %s\n", found.Content, c.dim("(in the prompt without being recalled)"))
			}
		}
	})
}
