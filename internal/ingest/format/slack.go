package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	slackTime   = regexp.MustCompile(`"ts"\s*:\s*"\d{9,11}\.\d+"`)
	slackSender = regexp.MustCompile(`"(?:user|bot_id|subtype|username)"\s*:`)
	slackDay    = regexp.MustCompile(`(?i)^(\d{4}-\d\d-\d\d)\.json$`)
	// A mention or a link, with the words that are shown for it.
	slackLink    = regexp.MustCompile(`<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>`)
	slackNotice  = regexp.MustCompile(`_(?:join|leave|archive|unarchive|changed|deleted|add|remove)$|^tombstone$`)
	slackEscapes = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

func isSlackExport(start []byte) bool {
	return bytes.HasPrefix(start, []byte("[")) && slackTime.Match(start) && slackSender.Match(start) && bytes.Contains(start, []byte(`"text"`))
}

// slackTeam has the names that an export gives once, above its folders of days.
type slackTeam struct {
	folder   string
	names    map[string]string // of people and channels, by id
	channels map[string]string // ids, by name
}

type slackProfile struct {
	RealName    string `json:"real_name"`
	DisplayName string `json:"display_name"`
	Name        string `json:"name"`
}

func (p slackProfile) name() string { return cmp.Or(p.RealName, p.DisplayName, p.Name) }

type slackMessage struct {
	Subtype     string       `json:"subtype"`
	Time        scalar       `json:"ts"`
	Text        string       `json:"text"`
	User        string       `json:"user"`
	BotID       string       `json:"bot_id"`
	Username    string       `json:"username"`
	Profile     slackProfile `json:"user_profile"`
	Bot         slackProfile `json:"bot_profile"`
	Files       []struct{}   `json:"files"`
	Attachments []struct {
		Fallback string `json:"fallback"`
		Text     string `json:"text"`
	} `json:"attachments"`
}

// readSlack reads one day of one channel, which is how the export is divided. So exports that overlap add nothing twice.
func readSlack(f *file) error {
	folder, name := path.Split(filepath.ToSlash(f.Name))
	if err := f.loadTeam(path.Dir(path.Dir(folder))); err != nil {
		return err
	}
	document, channel := Document{Format: "slack"}, path.Base(folder)
	if day, id := slackDay.FindStringSubmatch(name), f.slack.channels[channel]; day != nil && id != "" {
		document.Name, document.Label = "slack/"+id+"/"+day[1], "Slack: #"+shorten(channel)+", "+day[1]
	}
	f.begin(document)
	text, err := f.text()
	if err != nil {
		return err
	}
	return eachElement(f, newJSONStream(text), "message", "Slack", func(m slackMessage) bool {
		if !slackNotice.MatchString(m.Subtype) {
			f.writeSlack(m)
		}
		return true
	})
}

func (f *file) writeSlack(m slackMessage) {
	var attachments strings.Builder
	for _, attached := range m.Attachments {
		attachments.WriteString(cmp.Or(attached.Text, attached.Fallback) + "\n\n")
	}
	words := cmp.Or(m.Text, attachments.String()) // beside words of its own, attachments only preview a link
	if len(m.Files) > 0 {
		f.leftOut("attached files")
	}
	speaker := cmp.Or(f.slack.names[m.User], m.Profile.name(), m.Username, m.Bot.Name)
	if speaker == "" && m.User == "" && m.BotID != "" { // no list has its name
		speaker = "bot " + m.BotID
	} else if speaker == "" && !isBlank(words) {
		f.note("a speaker is known only by Slack's id: ingest the whole export, which has their names in users.json")
	}
	at, err := f.timeOrNote(string(m.Time))
	f.fail(err)
	f.turn(cmp.Or(speaker, m.User), at, slackEscapes.Replace(slackLink.ReplaceAllStringFunc(words, f.slack.show)))
}

func (t *slackTeam) show(link string) string {
	parts := slackLink.FindStringSubmatch(link)
	switch sign, target, shown := parts[1], parts[2], parts[3]; {
	case sign == "!":
		return cmp.Or(shown, "@"+target)
	case sign != "":
		return sign + cmp.Or(t.names[target], shown, target)
	case !strings.Contains(target, ":"):
		return link
	case shown == "" || strings.HasSuffix(target, shown):
		return cmp.Or(shown, target)
	default:
		return shown + " (" + target + ")"
	}
}

// loadTeam keeps the last export's names, as each of its thousands of days needs them.
func (f *file) loadTeam(folder string) error {
	if f.slack.names != nil && f.slack.folder == folder {
		return nil
	}
	team := slackTeam{folder: folder, names: map[string]string{}, channels: map[string]string{}}
	for _, list := range []string{"org_users.json", "users.json", "channels.json", "groups.json", "mpims.json", "dms.json"} {
		if err := f.loadNames(&team, list); err != nil && !errors.Is(err, fs.ErrNotExist) {
			f.note("the names in %s could not be read: %v", list, err)
		}
	}
	*f.slack = team
	return f.ctx.Err()
}

func (f *file) loadNames(team *slackTeam, list string) error {
	if f.Open == nil {
		return fs.ErrNotExist
	}
	data, err := f.Open("../" + list)
	if err != nil {
		return err
	}
	defer data.Close()
	text, err := decode(f.watch(data), "", f.sink.Note)
	if err != nil {
		return err
	}
	type entry struct {
		slackProfile

		ID      string       `json:"id"`
		Profile slackProfile `json:"profile"`
	}
	return eachElement(f, newJSONStream(text), "name", "Slack", func(e entry) bool {
		if len(team.names) > maxRecordParts {
			f.fail(fmt.Errorf("its export names more people and channels than the limit of %d", maxRecordParts))
		}
		id, name := shorten(clean(e.ID)), shorten(clean(cmp.Or(e.RealName, e.Profile.name(), e.Name)))
		if team.names[id] = name; !strings.HasSuffix(list, "users.json") {
			team.channels[cmp.Or(name, id)] = id
		}
		return true
	})
}
