package format

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWhatsAppInEachDress(t *testing.T) {
	t.Parallel()
	for _, stamp := range []string{
		"14/02/2024, 18:05 - ", "2/14/24, 6:05\u202fPM - ", "[14/02/2024, 18:05:00] ", "\u200e[2/14/24, 6:05:00\u202fPM] ", "14.02.24, 18:05 - ",
		"14/2/2024, 6:05 p.\u00a0m. - ", "14-02-2024 18:05 - ", "2024-02-14, 6:05 p.m. - ", "14.2.2024 klo 18.05 - ", "[2024/2/14 下午6:05:00] ",
		"2024. 2. 14. 오후 6:05 - ", "١٤\u200f/٢\u200f/٢٠٢٤، ٦:٠٥ م - ", "[14.02.24, 18:05:00] ~\u202f",
	} {
		chat := stamp + "Zoë B: Bring: bread\nand milk\n"
		for _, data := range savedVariously(t, chat) {
			assert.Equal(t, []string{"[Zoë B 2024-02-14 18:05:00] Bring: bread\nand milk"}, read(t, "_chat.txt", data).shown(), stamp)
		}
	}

	found := read(t, "a.txt", `14/02/2024, 18:00 - Messages and calls are end-to-end encrypted.
14/02/2024, 18:01 - Ada changed the subject to "Trip: Rome"
14/02/2024, 18:01 - Ada hat den Betreff zu „Reise: Rom“ geändert.
14/02/2024, 18:01 - Ada a remplacé le sujet par « Voyage : Rome »
14/02/2024, 18:02 - Ada: <Media omitted>
14/02/2024, 18:03 - Ada: IMG-20240214-WA0001.jpg (file attached)
The hotel
14/02/2024, 18:04 - Ada: This message was deleted
14/02/2024, 18:05 - +44 7700 900123: See plan.pdf (the new one) <This message was edited>
`)
	assert.Equal(t, []string{"[Ada 2024-02-14 18:03:00] The hotel", "[+44 7700 900123 2024-02-14 18:05:00] See plan.pdf (the new one)"}, found.shown())
	assert.Equal(t, []string{"these were left out: attached files"}, found.notes)

	assert.Equal(t, []string{"[Ada 2024-02-14 18:05:00] Yes", "[Bo 2024-02-14 18:06:00] No"},
		read(t, "a.txt", "14/02/2024, 18:05 - Ada:\u00a0Yes\n14/02/2024, 18:06 - Bo:\nNo\n").shown())

	for _, log := range []string{"[2024-02-14 18:05:33] server: started\n", "14/02/2024 18:05 - ERROR: no disk\n", "Diary\n14/02/2024, 18:05 - Lunch: soup\n"} {
		assert.Equal(t, "text", read(t, "a.txt", log).documents[0].Format, log)
	}
}

func TestAnAmbiguousOrderOfDatesIsNoted(t *testing.T) {
	t.Parallel()
	for chat, want := range map[string]string{
		"03/09/2024, 07:40 - Bo: a\n":                            "2024-09-03",
		"3/9/24, 7:40 AM - Bo: a\n":                              "2024-03-09",
		"01/12/2024, 07:40 - Bo: a\n02/01/2024, 07:40 - Bo: b\n": "2024-01-12",
	} {
		found := read(t, "a.txt", chat)
		assert.Contains(t, found.shown()[0], want)
		assert.Contains(t, found.notes[0], "--date-order")
	}
	assert.Empty(t, read(t, "a.txt", "03.09.24, 07:40 - Bo: a\n").notes)
	assert.Empty(t, read(t, "a.txt", "03/09/24, 07:40 - Bo: a\n03/19/24, 07:40 - Bo: b\n").notes)
}

var exportSamples = map[string]struct {
	data string
	want []string
}{
	"claude.json": {`[{"uuid": "c", "name": "Tea", "chat_messages": [
		{"sender": "human", "created_at": "2025-04-02T10:00:00+02:00", "text": "Sum up", "attachments": [{"file_name": "a.txt", "extracted_content": "Thé"}]},
		{"sender": "assistant", "created_at": "2025-04-02T08:00:09Z", "text": "Hmm. It is tea.",
		 "content": [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "It is tea."}]}]}]`,
		[]string{"[user 2025-04-02 08:00:00] Sum up", "[user 2025-04-02 08:00:00] Attached: a.txt\n\nThé", "[assistant 2025-04-02 08:00:09] It is tea."}},
	"chatgpt.json": {`[{"create_time": 1, "mapping": {"a": {"message": {"author": {"role": "assistant"}, "content": {"parts": [
		"See \ue200url\ue202the café\ue202https://example.org\ue201\ue200filecite\ue202turn0file1\ue201."]}}}}}]`,
		[]string{"[assistant 1970-01-01 00:00:01] See the café."}},
	"result.json": {`{"about": "Telegram data", "contacts": {"list": [{"name": 1}]}, "chats": {"list": [{"id": 7, "messages": [
		{"id": 1, "type": "service", "actor": "Zoë", "text": ""},
		{"id": 2, "type": "message", "date": "2024-02-14T19:05:00", "date_unixtime": "1707933900", "from": "Zoë",
		 "text": ["At ", {"type": "strikethrough", "text": "six"}, " ", {"type": "text_link", "text": "seven", "href": "https://example.org"}]},
		{"id": 3, "type": "message", "date": "2024-02-14T19:06:00", "from": null, "forwarded_from": "Bo", "text": "Yes"},
		{"id": 4, "type": "message", "date": "2024-02-14T19:07:00", "from": null, "from_id": "user9", "text": "No"}], "name": "Club"}]}}`,
		[]string{
			"[Zoë 2024-02-14 18:05:00] At ~~six~~ seven (https://example.org)", "[Club 2024-02-14 19:06:00] Forwarded from Bo: Yes",
			"[Deleted Account 2024-02-14 19:07:00] No",
		}},
	"messages.html": {`<div class="history"><div class="message service"><div class="body details">14 February</div></div>
		<div class="message default clearfix"><div class="body"><div class="pull_right date details" title="14.02.2024 19:05:00 UTC+01:00">19:05</div>
		<div class="from_name">Zoë</div><div class="text">One<br>two</div></div></div>
		<div class="message default clearfix joined"><div class="body"><div class="pull_right date details" title="14.02.2024 19:06:00 UTC+01:00">19:06</div>
		<div class="forwarded body"><div class="from_name">Bo <span class="date details" title="01.01.2020 10:00:00">1 January</span></div>
		<div class="text">Yes</div></div></div></div></div>`,
		[]string{"[Zoë 2024-02-14 18:05:00] One\ntwo", "[Zoë 2024-02-14 18:06:00] Forwarded from Bo: Yes"}},
	"2024-02-14.json": {`[{"type": "message", "subtype": "channel_join", "user": "U1", "ts": "1707933800.000100", "text": "<@U1> has joined"},
		{"type": "message", "user": "U1", "user_profile": {"real_name": "Zoë"}, "ts": "1707933900.000100",
		 "text": "<!here> R&amp;D is in <#C2|lab>, see <https://example.org/a|the plan>"}]`,
		[]string{"[Zoë 2024-02-14 18:05:00] @here R&D is in #lab, see the plan (https://example.org/a)"}},
	"rollout.jsonl": {`{"timestamp": "2026-01-05T10:00:00Z", "type": "session_meta", "payload": {"id": "s1", "cwd": "/srv/shop"}}
{"timestamp": "2026-01-05T10:00:00Z", "type": "response_item", "payload": {"type": "message", "role": "developer", "content": [{"text": "Rules"}]}}
{"timestamp": "2026-01-05T10:00:00Z", "type": "response_item", "payload": {"type": "message", "role": "user", "content": [{"text": "<environment_context>\n</environment_context>"}]}}
{"timestamp": "2026-01-05T10:00:01Z", "type": "response_item", "payload": {"type": "message", "role": "user", "content": [{"text": "Fix the café"}]}}
{"timestamp": "2026-01-05T10:00:01Z", "type": "event_msg", "payload": {"type": "user_message", "message": "Fix the café"}}
`, []string{"[user 2026-01-05 10:00:01] Fix the café"}},
	"mail.mbox": {`From zoe@example.org Tue Mar  4 09:00:00 2025
From: =?iso-8859-1?q?Zo=EB?= <zoe@example.org>
Date: Tue, 4 Mar 2025 09:00:00 EST
Content-Type: text/plain; charset=iso-8859-1; format=flowed

The café is` + " \n" + `shut.

From now on, go to
>From Here.

From - Wed Mar  5 09:00:00 2025
From: bo@example.org
Date: 5 Mar 2025 09:00 +0000
Content-Type: multipart/mixed; boundary=a

--a
Content-Type: multipart/alternative; boundary=b

--b

It is 40 55
--b
Content-Type: text/html

<p>It is <s>40</s> 55<blockquote>Shut</blockquote>
--b--
--a
Content-Type: text/csv; name=list.csv
Content-Transfer-Encoding: base64

Y3JvcCxraWxvcwpyeWUsMwo=
--a--
`, []string{
		"[Zoë 2025-03-04 14:00:00] From: Zoë <zoe@example.org>\n\nThe café is shut.\n\nFrom now on, go to\nFrom Here.",
		"[bo@example.org 2025-03-05 09:00:00] From: bo@example.org\n\nIt is ~~40~~ 55\n\n> Shut", "[list.csv, row 1] crop: rye; kilos: 3",
	}},
}

func TestExportsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for name, sample := range exportSamples {
		for variant, data := range savedVariously(t, sample.data) {
			assert.Equal(t, sample.want, read(t, name, data).shown(), "%s, %s", name, variant)
		}
		assert.Equal(t, sample.want, read(t, "a.zip", archive(t, "inner.zip", archive(t, "export/"+name, sample.data))).shown(), name)
	}
}

func TestASubjectInAnUnknownCharsetIsDecoded(t *testing.T) {
	t.Parallel()
	assertReads(t, "a.eml", func(subject string) string { return "Subject: " + subject + "\n\n" }, map[string]string{
		"=?eucgb2312_cn?b?1L+z1w==?=": "Subject: 钥匙", "=?koi8-r?b?68zA3g==?=": "Subject: Ключ", "=?unknown-8bit?q?caf=C3=A9?=": "Subject: café",
	})
}

func TestSlackNamesComeFromItsLists(t *testing.T) {
	t.Parallel()
	found := read(t, "a.zip", archive(t,
		"team/users.json", `[{"id": "U1", "name": "ada", "profile": {"real_name": "Ada Marsh"}}, {"id": "U2", "name": "bo"}]`,
		"team/channels.json", `[{"id": "C1", "name": "général"}]`,
		"team/général/2024-02-14.json", `[{"type": "message", "user": "U1", "ts": "1707933900.000100", "text": "<@U2>, use <#C1>"},
			{"type": "message", "bot_id": "B7", "ts": "1707933960.000100", "text": "Built"}]`))
	assert.Equal(t, []string{"[Ada Marsh 2024-02-14 18:05:00] @bo, use #général", "[bot B7 2024-02-14 18:06:00] Built"}, found.shown())
	assert.Empty(t, found.notes)
	require.Len(t, found.documents, 1)
	assert.Equal(t, "slack/C1/2024-02-14", found.documents[0].Name)
}

func TestADamagedExportSaysWhere(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]string{"claude.json": "conversation 1 cannot be read: it is cut off", "result.json": "it is cut off"} {
		data := exportSamples[name].data
		_, err := try(t, source(name, data[:len(data)-40]))
		require.ErrorContains(t, err, cause)
	}
	mailbox := exportSamples["mail.mbox"].data
	found := read(t, "a.mbox", strings.Replace(mailbox, "From: =?iso", "no header\nFrom: =?iso", 1))
	assert.Contains(t, found.text(), "crop: rye")
	assert.Contains(t, found.notes[len(found.notes)-1], "message 1 could not be read")
	assert.Equal(t, exportSamples["mail.mbox"].want, read(t, "a.mbox", strings.Replace(mailbox, "--a\n", "--a\r\n", 1)).shown())
	cut, _, _ := strings.Cut(mailbox, "--b--")
	assert.Contains(t, read(t, "a.mbox", cut).notes[0], "cut off")
}
