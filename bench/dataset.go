package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// conversation is one scope's turns, and the questions that are asked of them.
type conversation struct {
	scope     string
	dataSet   string // its file's name
	turns     []turn
	questions []question
}

type turn struct {
	id, speaker, text string
	at                time.Time
}

type question struct {
	text     string
	category string
	evidence []string // ids of turns
}

// published is an entry of LoCoMo's file.
type published struct {
	Conversation map[string]json.RawMessage `json:"conversation"`
	QA           []struct {
		Question string   `json:"question"`
		Evidence []string `json:"evidence"`
		Category int      `json:"category"`
		Kind     string   `json:"kind"` // BEAM's own category
	} `json:"qa"`
}

// Category 5, the adversarial questions, has no evidence to find.
var categories = map[int]string{1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}

// The published ids include "D8:6; D9:17", "D:11:26" and "D30:05".
var turnID = regexp.MustCompile(`D:?0*(\d+):0*(\d+)`)

// readDataSets numbers the conversations of several files as one.
func readDataSets(paths []string) (all []conversation, err error) {
	for _, path := range paths {
		data, err := readDataSet(path)
		if err != nil {
			return nil, err
		}
		for _, c := range data {
			c.scope = scopeOf(len(all))
			all = append(all, c)
		}
	}
	return all, nil
}

func scopeOf(index int) string { return fmt.Sprint("conversation-", index+1) }

func readDataSet(path string) ([]conversation, error) {
	if path == "" {
		return nil, errors.New("name a data set: make bench DATA=path")
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(transform.NewReader(bytes.NewReader(saved), unicode.BOMOverride(transform.Nop)))
	if err != nil || !utf8.Valid(text) {
		return nil, fmt.Errorf("%s is not UTF-8 or UTF-16 text: save it as UTF-8", path)
	}
	var entries []published
	if err := json.Unmarshal(text, &entries); err != nil {
		return nil, fmt.Errorf("%s is not in LoCoMo's format: %w", path, err)
	}

	var (
		data      []conversation
		questions int
	)
	for i, entry := range entries {
		turns, err := entry.turns()
		if err != nil {
			return nil, fmt.Errorf("%s, conversation %d: %w", path, i+1, err)
		}
		data = append(data, conversation{scopeOf(i), filepath.Base(path), turns, entry.questions(turns)})
		questions += len(data[i].questions)
	}
	if questions == 0 {
		return nil, fmt.Errorf("%s has no question whose evidence names one of its turns", path)
	}
	return data, nil
}

func (p published) turns() ([]turn, error) {
	var sessions []int
	for key := range p.Conversation {
		var number int
		if _, err := fmt.Sscanf(key, "session_%d", &number); err == nil && key == fmt.Sprintf("session_%d", number) {
			sessions = append(sessions, number)
		}
	}
	slices.Sort(sessions)

	var turns []turn
	for _, number := range sessions {
		var (
			key  = fmt.Sprintf("session_%d", number)
			date string
			said []struct {
				Speaker string `json:"speaker"`
				ID      string `json:"dia_id"`
				Text    string `json:"text"`
				Caption string `json:"blip_caption"`
			}
		)
		if err := cmp.Or(json.Unmarshal(p.Conversation[key], &said), json.Unmarshal(p.Conversation[key+"_date_time"], &date)); err != nil {
			return nil, fmt.Errorf("%s or its date: %w", key, err)
		}
		at, err := time.Parse("3:04 pm on 2 January, 2006", date)
		if err != nil {
			return nil, fmt.Errorf("%s_date_time: %w", key, err)
		}
		for _, s := range said {
			if text := strings.TrimSpace(s.Text + " " + s.Caption); text != "" {
				turns = append(turns, turn{turnID.ReplaceAllString(s.ID, "D$1:$2"), s.Speaker, text, at})
			}
		}
	}
	return turns, nil
}

// questions drops evidence that names no turn, and questions that are left with none.
func (p published) questions(turns []turn) []question {
	var questions []question
	for _, qa := range p.QA {
		var evidence []string
		for _, match := range turnID.FindAllStringSubmatch(strings.Join(qa.Evidence, " "), -1) {
			id := "D" + match[1] + ":" + match[2]
			if !slices.Contains(evidence, id) && slices.ContainsFunc(turns, func(t turn) bool { return t.id == id }) {
				evidence = append(evidence, id)
			}
		}
		if category, counted := categories[qa.Category]; counted && evidence != nil {
			questions = append(questions, question{qa.Question, cmp.Or(qa.Kind, category), evidence})
		}
	}
	return questions
}
