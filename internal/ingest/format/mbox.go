package format

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
)

// A line of a message may begin with "From " too, but has no time after an address.
var mboxMark = regexp.MustCompile(`^From \S+ +\S.* \d{1,2}:\d\d|^From (?:-|MAILER-DAEMON) *\r?\n`)

// readMbox reads a mailbox as one document, in which each message is a turn.
func readMbox(f *file) error {
	raw, release, err := f.bytes()
	if err != nil {
		return err
	}
	defer release()
	var unread tally
	var cause error
	number := 0
	err = eachMessage(f.watch(raw), func(start, size int64) {
		number++
		if err := f.readMessage(io.NewSectionReader(raw, start, size), true); err != nil {
			if unread.add(number); cause == nil {
				cause = err
			}
		}
	})
	switch {
	case err != nil:
		return err
	case unread.count == number:
		return cause
	case unread.count > 0:
		f.note("%s could not be read: %v", unread.of("message"), cause)
	}
	return nil
}

// eachMessage visits the bytes between one From line and the next, and any before the first.
func eachMessage(mailbox io.Reader, visit func(start, size int64)) error {
	lines := bufio.NewReaderSize(mailbox, headBytes)
	start, at, hasText := int64(0), int64(0), false
	for isLineStart := true; ; {
		line, err := lines.ReadSlice('\n')
		if isLineStart && bytes.HasPrefix(line, []byte("From ")) && mboxMark.Match(line) {
			if hasText {
				visit(start, at-start)
			}
			start, hasText = at+int64(len(line)), false
		} else if !hasText {
			hasText = len(bytes.TrimSpace(line)) > 0
		}
		at, isLineStart = at+int64(len(line)), err == nil
		if errors.Is(err, io.EOF) {
			if hasText {
				visit(start, at-start)
			}
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
