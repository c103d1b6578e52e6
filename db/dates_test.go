package db_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/db"
)

func TestDatesInQueries(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT hexis.set_clock('2024-03-13 12:00Z')`) // a Wednesday
	for query, want := range map[string]string{
		"on 8 May, 2023": "2023-05-08 2023-05-09", "Sept. 3rd 2021": "2021-09-03 2021-09-04", "the 1st of june": "2023-06-01 2023-06-02",
		"2023-05-08T10:00": "2023-05-08 2023-05-09", "IN FEBRUARY": "2024-02-01 2024-03-01", "in May": "2023-05-01 2023-06-01",
		"during 2021": "2021-01-01 2022-01-01", "last week": "2024-03-04 2024-03-11", "this month": "2024-03-01 2024-04-01",
		"last Wednesday": "2024-03-06 2024-03-07", "on monday": "2024-03-11 2024-03-12", "last weekend": "2024-03-09 2024-03-11",
		"three days ago": "2024-03-10 2024-03-11", "the past 2 weeks": "2024-02-28 2024-03-14", "last night": "2024-03-12 2024-03-13",
		"yesterday, about the 2027 budget": "2024-03-12 2024-03-13", "in February last year": "2023-02-01 2023-03-01",
		"25/07/2022": "2022-07-25 2022-07-26", "7/25/2022": "2022-07-25 2022-07-26", "2022/07/25": "2022-07-25 2022-07-26",
		"03/04/2022": "2022-01-01 2023-01-01", "this Friday": "2024-03-15 2024-03-16", "this Monday": "2024-03-11 2024-03-12",
		"next Wednesday": "2024-03-20 2024-03-21", "twice a day until 3 days ago": "2024-03-10 2024-03-11",
		"Was war letzte Woche?": "2024-03-04 2024-03-11", "la semana pasada": "2024-03-04 2024-03-11", "le mois dernier": "2024-02-01 2024-03-01",
		"в прошлом году": "2023-01-01 2024-01-01", "上个月我买了什么": "2024-02-01 2024-03-01", "지난주에 뭐 했어?": "2024-03-04 2024-03-11",
		"vor drei Tagen": "2024-03-10 2024-03-11", "il y a 3 jours": "2024-03-10 2024-03-11", "3日前に": "2024-03-10 2024-03-11",
		"قبل ٣ أيام": "2024-03-10 2024-03-11", "2 tahun lalu": "2022-01-01 2023-01-01", "avant-hier": "2024-03-11 2024-03-12",
		"am 8. Mai 2023": "2023-05-08 2023-05-09", "el 8 de mayo de 2023": "2023-05-08 2023-05-09", "2023年5月8日": "2023-05-08 2023-05-09",
		"em fevereiro": "2024-02-01 2024-03-01", "lunedì scorso": "2024-03-11 2024-03-12", "เดือนที่แล้ว": "2024-02-01 2024-03-01",
		"heute Morgen": "2024-03-13 2024-03-14", "¿Qué hago mañana?": "2024-03-14 2024-03-15", "٢٠٢٣-٠٥-٠٨": "2023-05-08 2023-05-09",
		"Wer wohnt hier?": "", "¿Qué bebo por la mañana?": "", "目前天气": "", "jeden Montag": "", "non ho mai fumato": "", "a Mars bar": "",
		"may I march?": "", "twice a day": "", "port 20233": "", "may 00": "", "every Friday": "", "31 February 2020": "",
	} {
		assert.Equal(t, want, s.text(`SELECT concat_ws(' ', lower(span)::date, upper(span)::date) FROM hexis.named_time($1, hexis.make_filter('{default}'))`, query), query)
	}
}

func TestAMemoryIsDatedByWhatItTellsOf(t *testing.T) {
	_, s := newBrain(t)
	told := map[string]string{ // on Wednesday 13 March 2024
		"I ran a marathon yesterday": "Tue 2024-03-12", "I ran a marathon two weeks ago": "Wed 2024-02-28", "I ran on Saturday": "Sat 2024-03-09",
		"I will run on Saturday": "Sat 2024-03-16", "I ran last month": "2024-02", "I ran last week": "2024-03-04 to 2024-03-10",
		"I ran in 2019": "2019", "I will run on 2 January": "Thu 2025-01-02", "I ran today": "", "I run every Saturday": "",
		"Gestern war ich im Kino": "Tue 2024-03-12", "我去年搬家了": "2023", "Je cours le samedi": "", "我昨天跑了吗？": "",
		"I ran it in two weeks": "", "I run a 2012 Fiesta": "", "Did I run yesterday?": "",
	}
	for text := range told {
		s.exec(`SELECT remember($1, p_scope => $1, p_occurred_at => '2024-03-13 23:30Z')`, text)
	}
	s.organise()
	const happened = `SELECT coalesce(happened, '') FROM timeline($1, $1, '{"keyword_only": true}')`
	for text, want := range told {
		assert.Equal(t, want, s.text(happened, text), text)
	}

	const scope = "I ran a marathon yesterday"
	s.exec(`SELECT set_scope_config($1, 'user.time_zone', '"Asia/Tokyo"')`, scope)
	s.organise()
	assert.Contains(t, s.hydrated(scope, "marathon", "{}"), "[Thu 2024-03-14 08:30, semantic, happened Wed 2024-03-13]")
	assert.Equal(t, `"UTC"`, s.text(`SELECT get_scope_config('other', 'user.time_zone')::text`))
	s.fails(db.ErrInvalid, "not a time zone", `SELECT set_scope_config('a', 'user.time_zone', '"Tokyo"')`)
	s.fails(db.ErrInvalid, "the whole brain", `SELECT set_scope_config('a', 'embedding.model', '"other"')`)
}

func TestYesterdayInOtherLanguages(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT hexis.set_clock('2024-03-13 12:00Z');
		SELECT remember('Note ' || day, 'episodic', p_occurred_at => make_timestamptz(2024, 3, day, 9, 0, 0, 'UTC')) FROM generate_series(9, 13) AS day`)
	for _, query := range []string{
		"Was habe ich gestern gemacht?", "¿Qué pasó ayer?", "Qu'ai-je fait hier ?", "Cosa ho fatto ieri?", "O que fiz ontem?", "Co robiłem wczoraj?",
		"Dün ne yaptım?", "Что было вчера?", "ماذا فعلت أمس؟", "मैंने कल क्या किया?", "昨天发生了什么？", "昨日は何をしましたか？", "어제 뭐 했어?",
		"เมื่อวานฉันทำอะไร", "Hôm qua tôi đã làm gì?",
	} {
		assert.Equal(t, []string{"Note 12"}, s.texts(`SELECT content FROM recall($1, 1) WHERE score > 0.9`, query), query)
	}
}

func TestRecallByTime(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT hexis.set_clock('2024-12-01Z'), set_scope_config('default', 'user.time_zone', '"America/Chicago"');
		SELECT remember(text, 'episodic', p_occurred_at => at::timestamptz) FROM (VALUES
		('What happened to the trip plans', '2024-05-30 12:00-05'), ('A trip to the lake', '2024-06-01 00:00-05'), ('A trip by train', '2024-06-30 23:00-05'),
		('A trip to town', '2024-07-01 00:00-05'), ('I sprained my ankle five weeks ago', '2024-07-20 12:00-05')) AS said (text, at)`)
	s.organise()
	assert.ElementsMatch(t, []string{"A trip to the lake", "A trip by train", "I sprained my ankle five weeks ago"},
		s.texts(`SELECT content FROM recall('What happened in June?', 3)`))
	assert.Equal(t, "I sprained my ankle five weeks ago", s.text(`SELECT content FROM recall('What did I do on 15 June?', 1)`))

	const found = `SELECT content FROM recall('trip', 2, p_options => $1) ORDER BY occurred_at`
	assert.Equal(t, []string{"A trip to the lake", "A trip by train"}, s.texts(found, `{"since": "2024-06", "until": "2024-07-01"}`))
	assert.Equal(t, []string{"A trip by train"}, s.texts(found, `{"since": "2024-06-02", "as_of": "2024-06-30"}`), "as-of means the end of its day")
	assert.NotContains(t, s.hydrated("default", "trip", `{"until": "2024-06-02", "min_score": 0, "profile": false}`), "train")
	s.fails(db.ErrInvalid, "later than until", found, `{"since": "2024-07", "until": "2024-06"}`)
	s.fails(db.ErrInvalid, "not a valid time", found, `{"since": "soon"}`)
}
