package character

import (
	"fmt"
	"regexp"

	"hexis/internal/text"
)

// A sample is in every prompt, so there are few, and they are short.
const maxExamples, sampleTokens = 3, 200

var exampleStart = regexp.MustCompile(`(?i)<start>`)

// voice makes samples of a card's greeting and example messages, and names what it has no room for.
func voice(greeting, examples string) (samples, unused []string) {
	isCut := false
	add := func(label, sample string) {
		kept := text.ClipWith(sample, sampleTokens, "…")
		samples, isCut = append(samples, label+kept), isCut || kept != sample
	}
	if greeting = tidy(greeting); greeting != "" {
		add("A sample of how I greet: ", greeting)
	}
	count := 0
	for _, example := range exampleStart.Split(examples, -1) {
		if example = tidy(example); example == "" {
			continue
		}
		if count++; count <= maxExamples {
			add("A sample of how I talk:\n", example)
		}
	}
	if isCut {
		unused = append(unused, "the end of a long greeting or example")
	}
	if count > maxExamples {
		unused = append(unused, fmt.Sprintf("the example messages after the first %d", maxExamples))
	}
	return samples, unused
}
