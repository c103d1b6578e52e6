package db_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"hexis/db"
	"hexis/memory"
)

// byKeyword lists what a scope has for a query, best first.
func (s session) byKeyword(query string, scopes ...string) []string {
	s.t.Helper()
	return s.texts(`SELECT content FROM recall($1, 10, $2, p_options => '{"keyword_only": true}')`, query, scopes)
}

func (s session) rememberIn(scope string, contents ...string) {
	s.t.Helper()
	s.exec(`SELECT remember(content, p_scope => $1) FROM unnest($2::text[]) AS content`, scope, contents)
}

func TestASpellingFindsTheOthers(t *testing.T) {
	_, s := newBrain(t)
	for content, queries := range map[string][]string{
		"أحمد يعمل مهندسا":       {"احمد", "أَحْمَد", "أحمــد", "\u200fاحمد\u200e"},
		"سافر مصطفى إلى المدرسة": {"مصطفي", "مدرسه", "بالمدرسة"},
		"او کتاب علی را خرید":    {"كتاب", "علي", "ﻛﺘﺎﺏ"},
		"שָׁלוֹם לכולם":          {"שלום"},
		"בראשית ברא":             {"בְּרֵאשִׁ֖ית"},
		"رقم الغرفة ٤٠٧":         {"407", "۴۰۷", "४०७"},
		"ห้อง๕๑๒อยู่ชั้นบน":      {"512", "৫১২", "ชั้นบน"},
		"У меня аллергия":        {"аллергию"},
		"Je bois du thé":         {"thé"},
		"Runs Python v3.12.1":    {"3.12.1", "3.12"},
		"Will is her brother":    {"who is Will?", "will", "who is will?", "Will's sister"},
		"Thanks, Don!":           {"Where is Don?"},
		"Scans go in as PDFs":    {"PDF", "pdfs"},
		"One GPU, API and URL":   {"GPUs", "APIs", "URLs"},
		"She works in IT":        {"IT"},
		"We saw The Who live":    {"when did we see The Who?"},
	} {
		s.rememberIn(content, content, "Will you come? It will rain, and who can say? Don't ask the time.")
		for _, query := range queries {
			assert.Equal(t, []string{content}, s.byKeyword(query, content), query)
		}
	}
	s.exec(`SELECT remember('I keep bees', p_scope => 'talk', p_speaker => 'Will')`)
	assert.Len(t, s.byKeyword("what about Will?", "talk"), 1)
	assert.Empty(t, s.byKeyword("Will it be done?", "talk"))
}

func TestACapitalThatOpensASentenceMakesNoName(t *testing.T) {
	_, s := newBrain(t)
	s.rememberIn("default", "We saw The Who and watched It twice")
	s.rememberIn("default", "got home late\nThe oven broke\r\nWho knows why")
	s.rememberIn("default", "ordered pizza lol It was fine so We ate")
	for _, query := range []string{"when did we see The Who?", "who is in It?"} {
		assert.Equal(t, []string{"We saw The Who and watched It twice"}, s.byKeyword(query, "default"), query)
	}
	assert.Empty(t, s.byKeyword("thanks We will\nThe end", "default"))
}

func TestPunctuationTellsNamesAndAddressesApart(t *testing.T) {
	_, s := newBrain(t)
	names := []string{
		"C", "C#", "C++", "F#", "F", ".NET", "net", "AB+", "AB", "192.168.4.17", "192.168.17.4", "1.2.10", "1.10.2", "10:30", "30:10",
		"fe80::1:a2", "fe80::a2:1", "ana@rui.org", "rui@ana.org", "db.test.example.com", "test.db.example.com", "555-0123", "0123-555",
	}
	for _, name := range names {
		s.rememberIn("default", "Noted "+name+" here.")
	}
	for _, name := range names {
		assert.Equal(t, []string{"Noted " + name + " here."}, s.texts(`SELECT content FROM recall($1, 1)`, name), name)
	}
	assert.Equal(t, []string{"Noted C++ here."}, s.byKeyword("c++20", "default"))
	assert.Equal(t, "Noted .NET here.", s.byKeyword("ASP.NET", "default")[0])
}

func TestFunctionWordsMatchNothing(t *testing.T) {
	_, s := newBrain(t)
	for _, c := range []struct{ unrelated, question, answer string }{
		{"Ich war mit dem Hund in der Stadt", "Wo war ich mit dem Fahrrad?", "Fahrrad im Keller"},
		{"Il mio gatto è sul tetto", "Qual è il mio lavoro?", "Lavoro in banca"},
		{"J'ai vu son chien car il est là", "Est-ce que j'ai son vélo ?", "Vélo rouge"},
		{"Mój pies jest w domu", "Gdzie jest mój rower?", "Rower stoi tam"},
		{"Mam dwa koty", "Jaki mam zawód?", "Zawód: stolarz"},
		{"Benim bir kedim var", "Benim bir bisikletim var mı?", "Bisikletim mavi"},
		{"Tôi cho bạn một cái bánh", "Tôi có một cái áo không?", "Áo màu xanh"},
		{"У меня есть кот", "Какая у меня есть машина?", "Машину продали"},
		{"मेरा घर दिल्ली में है", "मेरा काम क्या है?", "काम अच्छा चला"},
		{"أنا في البيت مع أمي", "هل أنا في النادي؟", "نادي السباحة"},
		{"我的猫是白的", "我的工作是什么？", "工作很忙"},
		{"私は猫を飼っています", "私はどこで働いていますか？", "銀行で働く"},
		{"저는 고양이를 키웁니다", "저는 무슨 운동을 합니까?", "운동은 수영"},
		{"ฉันมีแมวเป็นเพื่อน", "ฉันมีรถยนต์อะไร", "รถยนต์สีแดง"},
	} {
		s.rememberIn(c.question, c.answer, c.unrelated)
		assert.Equal(t, []string{c.answer}, s.byKeyword(c.question, c.question), c.question)
	}

	// Basque has no list, and its short words only count for less.
	s.rememberIn("eu", "Autoa garajean utzi nuen atzo goizean", "Nire ama da")
	assert.Equal(t, "Autoa garajean utzi nuen atzo goizean", s.byKeyword("Zein da nire autoa?", "eu")[0])
}

func TestEnglishWordsThatAreFunctionWordsElsewhereAreFound(t *testing.T) {
	_, s := newBrain(t)
	for query, words := range map[string][]string{
		"die": {"die"}, "son car war": {"son", "car", "war"}, "Did my son die in the war?": {"son", "die", "war"}, "ai safety": {"ai"},
		"my son's hat": {"son", "hat"}, "tour de france car?": {"car"}, "dan birthday": {"dan"}, "Wo ist mein Freund Dem?": {"dem"},
	} {
		for _, word := range words {
			scope := fmt.Sprint(query, word)
			s.rememberIn(scope, word)
			assert.Equal(t, []string{word}, s.byKeyword(query, scope), query)
		}
	}
}

func TestAModelThatFindsAllTalkAlikeScoresLower(t *testing.T) {
	_, s := newBrain(t)
	s.exec(`SELECT remember('Ich trinke Tee', p_source => '[1]')`)
	placeVectors(s)
	score := func() float64 {
		return one[float64](s, `SELECT score FROM recall('Wie heißt mein Arzt?', p_options => $1)`, pointing(0.32, 0.947))
	}
	assert.Greater(t, score(), 0.25)
	s.exec(`UPDATE hexis.spaces SET model = $1`, memory.MultilingualModel)
	assert.Less(t, score(), 0.25)
}

func TestAScopeHasItsOwnStemmer(t *testing.T) {
	_, s := newBrain(t)
	const sang, ran = "Ella cantaba canciones", "She was running"
	s.rememberIn("es", sang, "Compró tomates")
	s.rememberIn("en", ran)
	late := s.begin()
	late.rememberIn("es", "Ellos bailaban")
	s.exec(`SELECT set_scope_config('es', 'search.language', '"spanish"')`)
	late.commit()
	assert.Equal(t, []string{sang}, s.byKeyword("cantaba", "es"), "before it is indexed again")
	assert.Empty(t, s.byKeyword("cantar", "es"))

	s.organise()
	assert.Equal(t, []string{sang}, s.byKeyword("cantar", "es"))
	assert.Len(t, s.byKeyword("bailar", "es"), 1, "a write that overlapped the change")
	assert.ElementsMatch(t, []string{sang, ran}, s.byKeyword("cantar runs", "en", "es"))
	assert.Equal(t, []string{sang}, s.texts(`SELECT content FROM reason('{cantar}', p_scopes => '{en,es}', p_options => '{"keyword_only": true}')`))

	s.exec(`SELECT set_config('search.language', '"simple"')`)
	assert.Equal(t, []string{sang}, s.byKeyword("cantar", "es"), "the brain's language is not the scope's")
	s.exec(`SELECT set_scope_config('es', 'search.language', NULL)`)
	s.organise()
	assert.Empty(t, s.byKeyword("cantar", "es"))
	assert.Equal(t, []string{sang}, s.byKeyword("cantaba", "es"))
	s.fails(db.ErrInvalid, "no stemmer for", `SELECT set_scope_config('es', 'search.language', '"klingon"')`)
}
