package llm

import (
	"strings"
	"unicode"
)

// Some servers leave a model's thinking at the start of its reply, between these tags.
const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"
)

type thinkPlace int

const (
	beforeThinking thinkPlace = iota // nothing but white space has come
	inThinking
	afterThinking // nothing but white space has come since
	inSpeech
)

// thinkTags separates the thinking from a reply that arrives in pieces, which may break within a tag.
type thinkTags struct {
	place thinkPlace
	held  string // what may be the start of a tag
}

func (t *thinkTags) split(piece string) (speech, thought string) {
	text := t.held + piece
	t.held = ""
	if t.place == beforeThinking {
		start := strings.TrimLeftFunc(text, unicode.IsSpace)
		switch inside, opened := strings.CutPrefix(start, thinkOpen); {
		case opened:
			t.place, text = inThinking, inside
		case strings.HasPrefix(thinkOpen, start):
			t.held = text
			return "", ""
		default:
			t.place = inSpeech
		}
	}
	if t.place == inThinking {
		var closed bool
		if thought, text, closed = strings.Cut(text, thinkClose); !closed {
			if i := strings.LastIndexByte(thought, '<'); i >= 0 && strings.HasPrefix(thinkClose, thought[i:]) {
				thought, t.held = thought[:i], thought[i:]
			}
			return "", thought
		}
		t.place = afterThinking
	}
	if t.place == afterThinking {
		if text = strings.TrimLeftFunc(text, unicode.IsSpace); text != "" {
			t.place = inSpeech
		}
	}
	return text, thought
}

// rest returns what is held when the reply has ended.
func (t *thinkTags) rest() (speech, thought string) {
	held := t.held
	if t.held = ""; t.place == inThinking {
		return "", held
	}
	return held, ""
}

// splitUnopened is for chat templates that open the thinking in the prompt, so that the reply has only the closing tag,
// on a line of its own. A stream cannot know that in time, but what is stored can.
func splitUnopened(reply string) (speech, thought string) {
	thought, speech, closed := strings.Cut(reply, "\n"+thinkClose+"\n")
	if !closed || strings.Contains(thought, thinkOpen) {
		return reply, ""
	}
	return strings.TrimLeftFunc(speech, unicode.IsSpace), thought
}

// WithoutThinking drops the thinking from the start of a whole reply.
func WithoutThinking(reply string) string {
	var tags thinkTags
	speech, _ := tags.split(reply)
	rest, _ := tags.rest()
	return speech + rest
}
