package format

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// repeated fills a pattern so many times. Its verbs are a number and a sentence.
func repeated(records int, before, pattern, after string) string {
	var text strings.Builder
	text.WriteString(before)
	for i := range records {
		fmt.Fprintf(&text, pattern, i+1, fmt.Sprintf("The parcel with the number %d went to the north depot, and was signed for at the gate.", i))
	}
	return text.String() + after
}

// largeFiles make a file of each format, of so many records.
var largeFiles = map[string]func(b *testing.B, n int) string{
	"a.xlsx": func(b *testing.B, n int) string {
		b.Helper()
		return archive(b, workbookPart, `<sheet name="A" r:id="1"/>`, "xl/_rels/workbook.xml.rels", `<Relationship Id="1" Target="a.xml"/>`,
			"xl/sharedStrings.xml", repeated(n, "<sst><si/>", "<si><t>%[2]s</t></si>", "</sst>"),
			"xl/a.xml", repeated(n, "<s>", `<row r="%[1]d"><c r="A%[1]d"><v>%[1]d</v></c><c r="B%[1]d" t="s"><v>%[1]d</v></c></row>`, "</s>"))
	},
	"a.pptx": func(b *testing.B, n int) string {
		b.Helper()
		const lines = 20
		pairs := []string{presentationPart, repeated(n/lines, "", `<sldId r:id="%[1]d"/>`, ""),
			"ppt/_rels/presentation.xml.rels", repeated(n/lines, "", `<Relationship Id="%[1]d" Target="%[1]d.xml"/>`, "")}
		for i := range n / lines {
			pairs = append(pairs, fmt.Sprintf("ppt/%d.xml", i+1), repeated(lines, "<txBody>", "<p><r><t>%[2]s</t></r></p>", "</txBody>"))
		}
		return archive(b, pairs...)
	},
	"a.docx": func(b *testing.B, n int) string {
		b.Helper()
		return archive(b, "word/document.xml", repeated(n, "<d>", "<p><r><t>%[2]s</t></r></p>", "</d>"))
	},
	"a.epub": func(b *testing.B, n int) string {
		b.Helper()
		return archive(b, containerPart, `<rootfile full-path="p"/>`, "p", `<item id="a" href="a"/><itemref idref="a"/>`, "a", repeated(n, "", "<p>%[2]s</p>", ""))
	},
	"a.zip": func(b *testing.B, n int) string {
		b.Helper()
		var pairs []string
		for i := range n / 100 {
			pairs = append(pairs, fmt.Sprint(i, ".md"), repeated(100, "", "%[2]s\n\n", ""))
		}
		return archive(b, "inner.zip", archive(b, pairs...))
	},
	"a.rtf":  largeText(`{\rtf1 `, `{\b %d} %s\par `, "}"),
	"a.eml":  largeText("From: a@example.org\nContent-Type: text/plain; name=a.txt\n\n", "%[2]s\n\n", ""),
	"a.mbox": largeText("", "From - \nFrom: a@example.org\nDate: 5 Mar 2025 09:00 +0000\nSubject: %d\n\n%s\n\n", ""),
	"claude.json": largeText("[", `{"uuid": "%d", "chat_messages": [{"sender": "human", "created_at": "2025-04-02T08:00:00Z", "text": "%s"}]},`,
		`{"chat_messages": []}]`),
	"whatsapp.txt":  largeText("", "14/02/2024, 18:05 - Ada: %[2]s\n", ""),
	"telegram.json": largeText(`{"messages": [`, `{"id": %d, "date_unixtime": "1707933900", "from": "Ada", "text": "%s"},`, `{"type": "service"}]}`),
	"slack.json":    largeText("[", `{"type": "message", "username": "Ada", "ts": "1707933900.%d", "text": "%s"},`, `{"subtype": "tombstone"}]`),
	"codex.jsonl": largeText("", `{"timestamp": "2026-01-05T10:00:01Z", "type": "response_item", "payload": {"type": "message", "role": "user", `+
		`"content": [{"text": "%[2]s"}]}}`+"\n", ""),
}

func largeText(before, pattern, after string) func(*testing.B, int) string {
	return func(_ *testing.B, n int) string { return repeated(n, before, pattern, after) }
}

// heapWatcher is a Sink that measures the live heap now and then, and keeps the time that this takes apart.
type heapWatcher struct {
	discard

	bytes, next, step int
	peak              uint64
	paused            time.Duration
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools are emptied by the second
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func (h *heapWatcher) Add(chunk Chunk) error {
	if h.bytes += len(chunk.Content); h.bytes > h.next {
		started := time.Now()
		h.peak, h.next = max(h.peak, liveHeap()), h.bytes+h.step
		h.paused += time.Since(started)
	}
	return nil
}

// BenchmarkTenTimesTheInput reads about 2 MB and 20 MB of text in each format.
func BenchmarkTenTimesTheInput(b *testing.B) {
	const records = 23_000
	for name, build := range largeFiles {
		b.Run(name, func(b *testing.B) {
			measure := func(n int) (seconds, megabytes float64) {
				file, watcher := source(name, build(b, n)), heapWatcher{step: 10 * n}
				before, started := liveHeap(), time.Now()
				require.NoError(b, new(Reader).Read(b.Context(), file, &watcher))
				require.Greater(b, watcher.bytes, 80*n)
				defer runtime.KeepAlive(file)
				return (time.Since(started) - watcher.paused).Seconds(), float64(max(watcher.peak, before)-before) / 1e6
			}
			for b.Loop() {
				smallTime, smallHeap := measure(records)
				largeTime, largeHeap := measure(10 * records)
				b.ReportMetric(largeTime/smallTime, "times")
				b.ReportMetric(largeTime, "large-s")
				b.ReportMetric(smallHeap, "small-MB")
				b.ReportMetric(largeHeap, "large-MB")
			}
		})
	}
}
