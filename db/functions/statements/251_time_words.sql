-- Words of time in other languages. They are put into English here, so that 252_dates.sql stays the one parser of dates.

-- A phrase has up to three words. It is kept in hexis.lexicon after "@", so that it is never taken for an English one, and
-- also without its accents if it is long enough to stay distinct. "none" hides the words of time inside a phrase, and
-- "filler" is a verb that asks about a time and names no subject.
DO $do$
DECLARE
    v_unspaced text;
BEGIN
    WITH phrases AS (
        SELECT meaning, hexis.unify(normalize(phrase, NFKC)) AS phrase
        FROM (VALUES
    ('day:yesterday', 'gestern, gisteren, gisteravond, igår, i går, eilen, hier, ayer, anoche, ontem, ieri, ahir, wczoraj, včera, jučer, juče,
        tegnap, dün, kemarin, semalam, kahapon, hôm qua, tối qua, вчера, вчора, учора, јуче, χθες, χτες, أمس, بالأمس, الأمس, البارحة, امبارح,
        دیروز, دیشب, אתמול, אמש, গতকাল, 昨天, 昨日, 昨晚, 昨夜, きのう, 어제, 어젯밤, เมื่อวาน, เมื่อวานนี้, เมื่อคืน'),
    ('day:today', 'heute, heute morgen, vandaag, vanochtend, vanavond, idag, i dag, tänään, aujourd hui, ce matin, ce soir, hoy, esta mañana,
        esta noche, esta tarde, hoje, oggi, stamattina, stasera, avui, astăzi, azi, dzisiaj, dziś, dnes, dneska, danas, bugün, hari ini, hôm nay,
        сегодня, сьогодні, днес, данас, σήμερα, اليوم, امروز, היום, आज, আজ, آج, 今天, 今日, 今晚, 今早, 今朝, 今夜, 오늘, วันนี้'),
    ('day:tomorrow', 'morgen, imorgon, i morgon, i morgen, huomenna, demain, mañana, amanhã, domani, demà, mâine, jutro, zítra, zajtra, holnap,
        yarın, besok, ngày mai, завтра, утре, αύριο, غدا, فردا, מחר, আগামীকাল, 明天, 明日, 明晚, あした, 내일, พรุ่งนี้'),
    ('day:day before yesterday', 'vorgestern, eergisteren, i förrgår, i forgårs, toissapäivänä, avant hier, anteayer, antes de ayer, antier,
        anteontem, altro ieri, alaltăieri, przedwczoraj, předevčírem, tegnapelőtt, evvelsi gün, kemarin lusa, hôm kia, позавчера, позавчора,
        προχθές, أول أمس, پریروز, שלשום, 前天, 一昨日, おととい, 그저께, 그제, เมื่อวานซืน'),
    ('day:day after tomorrow', 'übermorgen, overmorgen, après demain, apres demain, pasado mañana, depois de amanhã, dopodomani, pojutrze,
        послезавтра, післязавтра, بعد غد, מחרתיים, 后天, 後天, 明後日, あさって, 모레, มะรืนนี้'),
    ('day:last week', '上周, 上週, 上星期, 上个星期, 上個星期, 上礼拜, 上个礼拜, 先週'),
    ('day:this week', '这周, 這週, 本周, 本週, 这星期, 这个星期, 這個星期, 今週, השבוע'),
    ('day:next week', '下周, 下週, 下星期, 下个星期, 下個星期, 来週'),
    ('day:last weekend', '上周末, 上週末, 上个周末, 先週末'),
    ('day:last month', '上个月, 上個月, 上月, 先月'),
    ('day:this month', '这个月, 這個月, 本月, 今月, החודש'),
    ('day:next month', '下个月, 下個月, 来月'),
    ('day:last year', 'ifjol, i fjol, i fjor, loni, vloni, tavaly, năm ngoái, торік, πέρυσι, πέρσι, پارسال, 去年, 昨年, 작년, 지난해'),
    ('day:this year', 'i år, letos, idén, φέτος, امسال, השנה, 今年, 올해'),
    ('day:next year', '明年, 来年, 내년'),
    -- Yesterday or tomorrow, by the tense. A query is taken to ask about the past.
    ('asked:yesterday', 'कल, کل'),

    ('unit:day', 'tag, tage, tagen, dag, dagen, dagar, dage, dager, päivää, jour, jours, día, días, dia, dias, giorno, giorni, zile, dni, dny, gün,
        hari, ngày, день, дня, дней, дні, днів, μέρες, يوم, أيام, روز, ימים, दिन, 天, 日, 号, 일, วัน'),
    ('unit:week', 'woche, wochen, week, weken, vecka, veckan, veckor, uge, uger, uke, uker, viikolla, viikkoa, semaine, semaines, semana, semanas,
        settimana, settimane, setmana, săptămâna, săptămâni, tydzień, tygodniu, tygodnie, tygodni, týden, týdny, týždeň, héten, hafta, minggu,
        pekan, tuần, неделя, неделе, неделю, недели, недель, тиждень, тижня, тижні, εβδομάδα, أسبوع, الأسبوع, أسابيع, هفته, שבוע, בשבוע, שבועות,
        हफ्ते, हफ़्ते, सप्ताह, 周, 週, 星期, 个星期, 週間, 주, สัปดาห์, อาทิตย์'),
    ('unit:weekend', 'wochenende, weekend, helgen, week end, fin de semana, fim de semana, fine settimana, hafta sonu, akhir pekan, cuối tuần,
        выходных, выходные, 周末, 週末, 주말'),
    ('unit:month', 'monat, monate, monaten, monats, maand, maanden, månad, månaden, månader, måned, måneder, kuussa, mois, mes, mês, meses, mese,
        mesi, luna, luni, miesiąc, miesiącu, miesiące, miesięcy, měsíc, měsíci, hónapban, ay, bulan, tháng, месяц, месяце, месяца, месяцев,
        місяць, місяця, місяці, місяців, μήνα, شهر, الشهر, أشهر, ماه, חודש, בחודש, חודשים, महीने, 个月, 個月, ヶ月, か月, カ月, 달, 개월, เดือน'),
    ('unit:year', 'jahr, jahre, jahren, jahres, jaar, år, året, vuonna, vuotta, an, ans, année, années, año, años, ano, anos, anno, anni, anul, ani,
        rok, roku, roce, lata, lat, lety, évben, yıl, sene, tahun, năm, год, году, года, лет, рік, року, році, роки, років, χρόνια, عام, العام,
        سنة, السنة, سنوات, سال, שנה, בשנה, שנים, साल, वर्ष, 年, 년, ปี'),
    ('weekday:monday', 'montag, maandag, lundi, lunes, segunda feira, lunedì, poniedziałek, pazartesi, понедельник, الاثنين, 周一, 星期一, 月曜日, 월요일'),
    ('weekday:tuesday', 'dienstag, dinsdag, mardi, martes, terça feira, martedì, wtorek, salı, вторник, الثلاثاء, 周二, 星期二, 火曜日, 화요일'),
    ('weekday:wednesday', 'mittwoch, woensdag, mercredi, miércoles, quarta feira, mercoledì, środę, çarşamba, среду, الأربعاء, 周三, 星期三, 水曜日, 수요일'),
    ('weekday:thursday', 'donnerstag, donderdag, jeudi, jueves, quinta feira, giovedì, czwartek, perşembe, четверг, الخميس, 周四, 星期四, 木曜日, 목요일'),
    ('weekday:friday', 'freitag, vrijdag, vendredi, viernes, sexta feira, venerdì, piątek, cuma, пятницу, الجمعة, 周五, 星期五, 金曜日, 금요일'),
    ('weekday:saturday', 'samstag, zaterdag, samedi, sábado, sabato, sobotę, cumartesi, субботу, السبت, 周六, 星期六, 土曜日, 토요일'),
    ('weekday:sunday', 'sonntag, zondag, dimanche, domingo, domenica, niedzielę, воскресенье, الأحد, 周日, 星期天, 星期日, 日曜日, 일요일'),
    ('month:january', 'januar, januari, janvier, enero, janeiro, gennaio, stycznia, styczniu, января, январе, يناير, 1月, 一月, 1월'),
    ('month:february', 'februar, februari, février, febrero, fevereiro, febbraio, lutego, lutym, февраля, феврале, فبراير, 2月, 二月, 2월'),
    ('month:march', 'märz, maart, mars, marzo, março, marca, marcu, марта, марте, مارس, 3月, 三月, 3월'),
    ('month:april', 'april, avril, abril, aprile, kwietnia, kwietniu, апреля, апреле, أبريل, 4月, 四月, 4월'),
    ('month:may', 'mai, mei, maj, mayo, maio, maggio, maja, maju, мая, мае, مايو, 5月, 五月, 5월'),
    ('month:june', 'juni, juin, junio, junho, giugno, czerwca, czerwcu, июня, июне, يونيو, 6月, 六月, 6월'),
    ('month:july', 'juli, juillet, julio, julho, luglio, lipca, lipcu, июля, июле, يوليو, 7月, 七月, 7월'),
    ('month:august', 'august, augustus, augusti, août, agosto, sierpnia, sierpniu, августа, августе, أغسطس, 8月, 八月, 8월'),
    ('month:september', 'september, septembre, septiembre, setembro, settembre, września, wrześniu, сентября, сентябре, سبتمبر, 9月, 九月, 9월'),
    ('month:october', 'oktober, octobre, octubre, outubro, ottobre, października, październiku, октября, октябре, أكتوبر, 10月, 十月, 10월'),
    ('month:november', 'november, novembre, noviembre, novembro, listopada, listopadzie, ноября, ноябре, نوفمبر, 11月, 十一月, 11월'),
    ('month:december', 'dezember, décembre, diciembre, dezembro, dicembre, grudnia, grudniu, декабря, декабре, ديسمبر, 12月, 十二月, 12월'),

    ('before:last', 'letzte, letzten, letztes, letzter, letztem, vergangene, vergangenen, vergangenes, vorige, vorigen, voriges, vorig, afgelopen,
        förra, sidste, forrige, viime, pasado, pasada, últimos, últimas, scorso, scorsa, zeszłym, zeszły, zeszłą, ubiegłym, minulý, minulém,
        múlt, geçen, прошлой, прошлом, прошлый, прошлую, прошлое, прошлых, последние, минулого, минулому, περασμένη, περασμένο, पिछले, 지난, 저번'),
    ('after:last', 'dernier, dernière, passé, passée, pasado, pasada, passado, passada, scorso, scorsa, passat, trecută, trecut, lalu, yang lalu,
        kemarin, trước, الماضي, الماضية, گذشته, پیش, שעבר, שעברה, ที่แล้ว'),
    ('before:this', 'diese, diesen, dieses, dieser, diesem, deze, dit, denna, denne, tällä, tässä, tänä, cette, ce, esta, este, nesta, neste, questa,
        questo, quest, aquesta, tym, tento, bu, этой, этом, эту, этот, эти, цього, цьому, هذا, هذه, این, इस, 이번'),
    ('after:this', 'aceasta, acesta, ini, này, nay, นี้'),
    ('before:next', 'nächste, nächsten, nächstes, nächster, kommende, kommenden, volgende, volgend, nästa, næste, neste, ensi, próxima, próximo,
        prossima, prossimo, przyszłym, příští, jövő, gelecek, следующей, следующем, следующую, следующий, наступного, наступному, अगले, 다음'),
    ('after:next', 'prochain, prochaine, próxima, próximo, que viene, que vem, prossima, prossimo, viitoare, viitor, depan, sau, tới, القادم,
        القادمة, المقبل, آینده, הבא, הבאה, หน้า'),
    ('before:every', 'jeden, jede, jedes, elke, chaque, cada, todo, toda, ogni, każdy, her, каждый, каждую, каждое, 每, 毎週, 매주'),
    ('before:ago', 'vor, il y a, hace, há, acum, před, قبل, منذ, לפני, πριν'),
    ('after:ago', 'geleden, sedan, siden, sitten, fa, atrás, temu, önce, lalu, yang lalu, trước, назад, тому, پیش, पहले, 前, 以前, 之前, 전, ที่แล้ว, ก่อน'),
    ('before:in', 'im, en, em, nel, w, в, في, mois de'),
    ('number:1', 'einem, einer, een, un, une, una, um, uma, bir, 一, 한'),
    ('number:2', 'zwei, twee, två, deux, dos, dois, duas, due, dwa, iki, dua, hai, два, две, दो, 两, 兩, 二, 두'),
    ('number:3', 'drei, drie, tre, trois, tres, três, trzy, üç, tiga, три, ثلاثة, שלושה, तीन, 三, 세'),
    ('number:4', 'vier, quatre, cuatro, quatro, quattro, cztery, dört, четыре, أربعة, चार, 四'),
    ('number:5', 'fünf, vijf, cinq, cinco, cinque, pięć, beş, пять, خمسة, 五'),
    ('number:6', 'sechs, zes, six, seis, sei, sześć, altı, шесть, 六'),
    ('number:7', 'sieben, zeven, sept, siete, sete, sette, семь, 七'),
    ('number:8', 'acht, huit, ocho, oito, otto, восемь, 八'),
    ('number:9', 'neun, negen, neuf, nueve, nove, девять, 九'),
    ('number:10', 'zehn, tien, dix, diez, dez, dieci, десять, 十'),

    ('none:none', 'guten morgen, am morgen, jeden morgen, den morgen, god morgen, la mañana, cada mañana, una mañana, hoy en día, hoje em dia,
        目前, 然后, 然後, 以后, 以後, 最后, 最後, 之后, 之後, 马上, 晚上, 早上, 如今, 说明, 过去, 過去, 一下, 午前, 名前, 十一, 十二, 十三, 十四, 十五, 二十, 三十'),
    ('filler:filler', 'gemacht, getan, passiert, los, gesagt, erzählt, besprochen, gesprochen, geredet, abend, gedaan, gebeurd, gebeurde, deed,
        gjorde, gjort, hände, skete, lavede, tein, tapahtui, dit, parlé, soir, pasó, hecho, hicimos, dije, hablamos, ocurrió, aconteceu, fizemos,
        disse, falamos, successo, detto, parlato, fer, făcut, robiłem, robiłam, zrobiłem, stało, dělal, dělala, csináltam, történt, yaptım, oldu,
        lakukan, terjadi, làm, делал, делала, делали, сделал, сделала, случилось, произошло, говорили, говорил, робив, робила, έκανα, έγινε, فعلت,
        حدث, کار, עשיתי, קרה, हुआ, 干, 发生, 發生, 说, 聊, 事, 事情, 起き, あった, あり, 話し, 했, 했어, 있었, ทำ, เกิด, ขึ้น')
        ) AS listed (meaning, phrases), regexp_split_to_table(phrases, ',\s+') AS phrase
    ), stored AS (
        INSERT INTO hexis.lexicon (phrase_key, tag)
        SELECT DISTINCT hexis.phrase_key('@' || form), meaning
        FROM phrases, unnest(ARRAY[phrase, CASE WHEN length(phrase) > 3 THEN hexis.search_form(phrase) COLLATE "default" END]) AS form
        WHERE form IS NOT NULL
    )
    SELECT string_agg(DISTINCT phrase COLLATE "C", '|') INTO v_unspaced FROM phrases WHERE phrase COLLATE "C" ~ hexis.unspaced_run();

    -- The pattern that cuts these phrases out of a text with no spaces. It is a constant, so that Postgres compiles it once.
    EXECUTE format('CREATE OR REPLACE FUNCTION hexis.unspaced_time_words() RETURNS text LANGUAGE sql IMMUTABLE AS %L',
                   format('SELECT %L', v_unspaced || '|\d+'));
END $do$;

-- A text's words, each with what it can mean as a word of time. A phrase counts as one word, and the longest is taken.
CREATE OR REPLACE FUNCTION hexis.tag_time_words(p_text text, OUT words text[], OUT meanings jsonb[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_words  text[] := hexis.written_words(lower(p_text COLLATE pg_c_utf8));
    v_known  jsonb;
    v_at     int := 1;
    v_size   int;
    v_phrase text;
BEGIN
    IF p_text COLLATE "C" ~ hexis.unspaced_run() THEN
        v_words := array_remove(string_to_array(regexp_replace(array_to_string(v_words, ' ') COLLATE "C", hexis.unspaced_time_words(), ' \& ', 'g'), ' '), '');
    END IF;
    SELECT jsonb_object_agg(phrase, meaning) INTO v_known
    FROM (SELECT DISTINCT unnest(ARRAY[first, first || ' ' || second, first || ' ' || second || ' ' || third])
          FROM unnest(v_words, v_words[2:], v_words[3:]) AS three (first, second, third)) AS phrases (phrase),
         LATERAL (SELECT jsonb_object_agg(split_part(tag, ':', 1), split_part(tag, ':', 2)) || jsonb_object_agg(tag, true)
                  FROM hexis.lexicon WHERE phrase_key = hexis.phrase_key('@' || phrase)) AS found (meaning)
    WHERE meaning IS NOT NULL;
    WHILE v_known IS NOT NULL AND v_at <= cardinality(v_words) LOOP
        v_size := CASE WHEN v_known ? (v_words[v_at] || ' ' || v_words[v_at + 1] || ' ' || v_words[v_at + 2]) THEN 3
                       WHEN v_known ? (v_words[v_at] || ' ' || v_words[v_at + 1]) THEN 2 ELSE 1 END;
        v_phrase := concat_ws(' ', v_words[v_at], CASE WHEN v_size > 1 THEN v_words[v_at + 1] END, CASE WHEN v_size > 2 THEN v_words[v_at + 2] END);
        v_at := v_at + v_size;
        -- "3. Mai", "4 de octubre" and "先週の金曜日" are read without their joints.
        CONTINUE WHEN v_phrase IN ('de', 'del', 'の') OR v_phrase = '.' AND v_words[v_at - 2] < ':' COLLATE "C";
        words := array_append(words, v_phrase);
        meanings := array_append(meanings, CASE WHEN length(v_phrase) <= 4 AND translate(v_phrase, '0123456789', '') = ''
                                                THEN jsonb_build_object('number', v_phrase) ELSE coalesce(v_known -> v_phrase, '{}') END);
    END LOOP;
END $$;

-- "Hier" is yesterday in French, and here in German and Dutch.
CREATE OR REPLACE FUNCTION hexis.may_be_french(p_words text[]) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT cardinality(array_remove(p_words, '.')) = 1 OR count(DISTINCT word) FILTER (WHERE language = 'fr') > count(DISTINCT word) FILTER (WHERE language <> 'fr')
    FROM hexis.function_words WHERE word = ANY (p_words) AND language IN ('fr', 'de', 'nl')
$$;

-- The English for the time that the word at p_at is the heart of, or NULL. Without the tense, a weekday or a month by itself
-- could be past or future, so it is read only in a query.
CREATE OR REPLACE FUNCTION hexis.time_at(p_meanings jsonb[], p_at int, p_is_query boolean) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_own     jsonb := p_meanings[p_at];
    v_earlier jsonb := coalesce(p_meanings[p_at - 2], '{}');
    v_before  jsonb := coalesce(p_meanings[p_at - 1], '{}');
    v_after   jsonb := coalesce(p_meanings[p_at + 1], '{}');
    v_later   jsonb := coalesce(p_meanings[p_at + 2], '{}');
    v_count   text := v_before ->> 'number';
    v_which   text := CASE WHEN v_after ? 'after:last' OR v_before ? 'before:last' THEN 'last'
                           WHEN v_before ? 'before:this' OR v_after ? 'after:this' THEN 'this'
                           WHEN v_after ? 'after:next' OR v_before ? 'before:next' THEN 'next' END;
    v_year    text;
    v_day     text;
BEGIN
    IF v_own ? 'month' THEN
        v_year := CASE WHEN length(v_after ->> 'number') = 4 THEN v_after ->> 'number'
                       WHEN v_before ? 'unit:year' AND length(v_earlier ->> 'number') = 4 THEN v_earlier ->> 'number'
                       WHEN v_before ->> 'day' LIKE '% year' THEN v_before ->> 'day' END;
        v_day := CASE WHEN v_later ? 'unit:day' THEN v_after ->> 'number' WHEN length(v_count) <= 2 THEN v_count END;
        RETURN CASE WHEN v_year IS NOT NULL OR p_is_query AND (v_day IS NOT NULL OR v_before ? 'before:in' OR v_own ? 'numbered')
                    THEN concat_ws(' ', 'in', v_day, v_own ->> 'month', v_year) END;
    ELSIF v_own ? 'weekday' THEN
        RETURN CASE WHEN v_before ? 'before:every' THEN NULL
                    ELSE coalesce(v_which, CASE WHEN p_is_query THEN 'on' END) || ' ' || (v_own ->> 'weekday') END;
    ELSIF v_own ? 'unit' THEN
        RETURN CASE WHEN v_earlier ? 'before:ago' AND v_count IS NOT NULL OR v_after ? 'after:ago' AND v_count IS NOT NULL
                        THEN v_count || ' ' || (v_own ->> 'unit') || 's ago'
                    WHEN v_earlier ? 'before:last' AND v_count IS NOT NULL THEN 'past ' || v_count || ' ' || (v_own ->> 'unit') || 's'
                    WHEN v_own ? 'unit:day' THEN NULL
                    WHEN v_which IS NOT NULL THEN v_which || ' ' || (v_own ->> 'unit')
                    WHEN v_before ? 'before:ago' OR v_after ? 'after:ago' THEN 'a ' || (v_own ->> 'unit') || ' ago'
                    WHEN v_own ? 'unit:weekend' AND p_is_query AND NOT v_before ? 'before:every' THEN 'the weekend' END;
    END IF;
    RETURN CASE WHEN v_own ? 'after:last' AND v_before ? 'unit' THEN NULL
                ELSE coalesce(v_own ->> 'day', CASE WHEN p_is_query THEN v_own ->> 'asked' END) END;
END $$;

-- The times that a text names in a language other than English, in English, or NULL. `rest` is its other words.
CREATE OR REPLACE FUNCTION hexis.translate_times(p_text text, p_is_query boolean, OUT english text, OUT rest text[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_words    text[];
    v_meanings jsonb[];
BEGIN
    IF hexis.is_plain(p_text) AND p_text COLLATE "C" ~ '\m(?:[Tt]h(?:e|at|is)|and|[Yy]ou|[Ww]h(?:at|en|ich|o|ere)|with|did|[Hh]ow|[Ii]t|are|[Mm]y|I''[mvl])\M' THEN
        RETURN;
    END IF;
    SELECT * INTO v_words, v_meanings FROM hexis.tag_time_words(left(p_text, 2000));
    FOR i IN 1 .. coalesce(cardinality(v_words), 0) LOOP
        IF v_meanings[i] = '{}' THEN
            rest := array_append(rest, v_words[i]);
        ELSIF v_meanings[i] ?| '{day, asked, unit, weekday, month}' THEN
            CONTINUE WHEN v_words[i] = 'hier' AND NOT hexis.may_be_french(v_words);
            IF right(v_words[i], 1) IN ('月', '월') THEN  -- such a month is no other word
                v_meanings[i] := v_meanings[i] || '{"numbered": true}';
            END IF;
            english := nullif(concat_ws(', ', english, hexis.time_at(v_meanings, i, p_is_query)), '');
        END IF;
    END LOOP;
END $$;

-- Whether some words are all function words, in one language or another.
CREATE OR REPLACE FUNCTION hexis.name_no_subject(p_words text[]) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (
        SELECT FROM unnest(p_words) AS asked
        WHERE NOT EXISTS (SELECT FROM hexis.function_words WHERE word = asked COLLATE "C")
          AND btrim(hexis.spaced(translate(hexis.without_unspaced_function_words(asked), hexis.function_characters() || 'しい어요나지', ''))) <> '')
$$;
