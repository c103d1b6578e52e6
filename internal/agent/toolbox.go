package agent

import (
	"slices"

	"hexis/internal/tools"
)

// roomyWindow is the smallest window that can spare the tokens for all of the context tools.
const roomyWindow = 16000

// readingTools are the context tools that search and read what the prompt leaves out.
var readingTools = []string{"lcm_search", "lcm_expand", "rlm_peek", "rlm_grep", "rlm_query"}

// essentials are listed first, because a small window keeps only the first tools.
var essentials = slices.Concat([]string{"recall", "remember", "forget", "revise", "set_reminder"}, readingTools, []string{"create_goal"})

// chooseTools does not look at the thread. Providers cache the tools ahead of the messages, so a tool that appeared at a
// compaction would cost the cache of the system message too.
func (t *turn) chooseTools(window int) {
	t.loop.Tools = t.loop.Tools.Only(func(tool *tools.Tool) bool {
		switch tool.Toolset {
		case tools.ContextToolset:
			return window >= roomyWindow || slices.Contains(readingTools, tool.Name)
		case tools.CodeToolset:
			return t.IsProject
		default:
			return true
		}
	}).First(essentials...)
}
