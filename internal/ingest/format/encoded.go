package format

import (
	"regexp"
	"strings"
)

const (
	// A run of base64's characters is looked at from leastRun of them. From surelyEncoded, no word or token is that long.
	leastRun, surelyEncoded = 40, 4000
	dataMark                = "[data left out]"
)

var (
	dataURL   = regexp.MustCompile(`data:[\w.+-]+/[\w.+-]+(?:;[\w=.+-]+)*;base64,$`)
	inlineSVG = regexp.MustCompile(`(?i)data:image/svg\+xml(?:;[\w=-]+)*,(?:[^)"]*?(?:</svg>|%3C(?:/|%2F)svg%3E))`)
	// How PNG, JPEG, GIF, WebP, PDF and zip begin in base64.
	encodedStarts = []string{"iVBORw0KGgo", "/9j/4", "/9j/2", "R0lGOD", "UklGR", "JVBERi0", "UEsDB"}
)

// encodedData takes pictures and other files out of text that has them in base64. It is shown the text line by line,
// and a very long line in parts.
type encodedData struct {
	isOpen    bool // the last part ended within such a file
	isWrapped bool // at the end of a line
}

func isBase64(b byte) bool {
	return b >= 'A' && b <= 'Z' || b >= 'a' && b <= 'z' || b >= '0' && b <= '9' || b == '+' || b == '/' || b == '='
}

func runAt(text string, start int) (end int) {
	for end = start; end < len(text) && isBase64(text[end]); {
		end++
	}
	return end
}

func (e *encodedData) strip(line string) (kept string, hadData bool) {
	if strings.Contains(line, "data:image/svg") {
		stripped := inlineSVG.ReplaceAllString(line, dataMark)
		line, hadData = stripped, stripped != line
	}
	var out strings.Builder
	copied := 0
	// A file that is wrapped goes on in lines that hold nothing else, but for a closing quote or bracket.
	if end := runAt(line, 0); e.isOpen && end > 0 && (!e.isWrapped || end >= leastRun || line[end-1] == '=' || strings.ContainsAny(line[end:min(len(line), end+1)], `"')>`)) {
		copied = e.drop(line, 0, end)
	} else {
		e.isOpen = false
	}
	for start := copied; start < len(line); start++ {
		end := runAt(line, start)
		if end-start >= leastRun {
			from := max(copied, start-2*maxTitle)
			if url := dataURL.FindStringIndex(line[from:start]); url != nil {
				out.WriteString(line[copied:from+url[0]] + dataMark)
				copied = e.drop(line, start, end)
			} else if isEncodedFile(line[start:end]) {
				out.WriteString(line[copied:start] + dataMark)
				copied = e.drop(line, start, end)
			}
		}
		start = max(end, copied)
	}
	if copied == 0 {
		return line, hadData
	}
	return out.String() + line[copied:], true
}

// drop returns where the text goes on after a run.
func (e *encodedData) drop(line string, start, end int) int {
	// In a string of JSON or code, as in a notebook, the ends of its lines are written as \n.
	for line[end-1] != '=' && strings.HasPrefix(line[end:], `\n`) {
		next := runAt(line, end+2)
		if isLast := next > end+2 && (line[next-1] == '=' || strings.HasPrefix(line[next:], `"`) || strings.HasPrefix(line[next:], `\n"`)); next-end < leastRun && !isLast {
			break
		}
		end = next
	}
	e.isWrapped = line[end:] == "\n" && end-start >= leastRun && end-start < 2*maxTitle
	e.isOpen = line[end-1] != '=' && (e.isWrapped || end == len(line))
	if e.isOpen && start == 0 {
		return len(line)
	}
	return end
}

func isEncodedFile(run string) bool {
	for _, start := range encodedStarts {
		if strings.HasPrefix(run, start) {
			return true
		}
	}
	return len(run) >= surelyEncoded && strings.ContainsAny(run, "+/") && strings.ContainsAny(run, "0123456789") && strings.ToLower(run) != run
}
