// Command hexis runs a Hexis and talks to it. It is thin: each command reads its flags, calls a Go client or
// hexisd, and prints the answer. root.go lists the commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"hexis/db"
	"hexis/internal/home"
	"hexis/internal/stack"
)

const (
	exitFailure     = 1
	exitInvalid     = 2
	exitUnreachable = 3
	exitNotFound    = 4
	exitInterrupted = 130
)

var exitCodes = fmt.Sprintf("A command exits with 0 if it succeeds, even with a warning; %d for a wrong command line or bad input;\n"+
	"%d if Hexis is not running; %d if what it names does not exist; %d if it is interrupted; and %d for any other failure.",
	exitInvalid, exitUnreachable, exitNotFound, exitInterrupted, exitFailure)

// exitError ends a command that has already said what went wrong.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to stop; a second ends the program.
	context.AfterFunc(ctx, stop)

	a := &app{console: newConsole()}
	err := a.rootCommand().ExecuteContext(ctx)
	a.close()
	os.Exit(a.report(errors.Join(err, a.writeErr)))
}

// report explains a failure on standard error, and returns the exit code.
func (a *app) report(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitError](err); ok {
		return int(code)
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}

	failure := &db.Error{Code: "failed", Message: err.Error()}
	if errors.Is(err, home.ErrNotRunning) {
		failure.Code, failure.Message = db.CodeUnreachable, stack.BlameFullDisk(err).Error()
	} else if known, ok := errors.AsType[*db.Error](db.Translate(err)); ok {
		failure = known
	} else if !a.started {
		failure.Code, failure.Hint = db.CodeInvalid, "See `hexis help`."
	}
	shown := *failure
	shown.Hint = a.withBrainFlag(failure.Hint)
	a.printError(&shown)

	switch failure.Code {
	case db.CodeInvalid:
		return exitInvalid
	case db.CodeUnreachable:
		return exitUnreachable
	case db.CodeNotFound:
		return exitNotFound
	default:
		return exitFailure
	}
}
