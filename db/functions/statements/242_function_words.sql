-- The function words of many languages: articles, pronouns, prepositions, auxiliaries and question words. recall/305_query_terms.sql
-- takes them out of queries. They are never applied to the index, so a list can change with no memory being indexed again.

DELETE FROM hexis.function_words;

-- Words after "|" are also English words, abbreviations or names. Each word is listed without its accents too, as people type
-- it so, but not in Vietnamese, where that would make another word.
INSERT INTO hexis.function_words (word, language, is_sure)
SELECT form, language, bool_or(part = 1 AND (form = hexis.unify(word) OR length(form) > 4))
FROM (VALUES
    ('en', 'the of and to in is are was were be been am do does did have has had i my me you your we our he his she her it its they
        their them this that these those what which who whom whose when where why how with for from about at on by or not can could
        should would will if there any an | a'),
    ('de', 'der das dem des ein eine einen einem einer eines ich mich mir mein meine meinen meinem meiner meines du dich dein deine
        deinen deinem deiner er ihn ihm sein seine seinen seinem seiner sie Sie ihr Ihr ihre Ihre ihren ihrem ihrer ihnen Ihnen es wir
        uns unser unsere unseren unserem unserer euch euer sich und oder aber dass ob wenn weil als wie wer wen wem wessen wo wann
        warum wieso weshalb woher wohin womit wovor wofür worauf woran worüber wovon welche welcher welches welchen welchem ist sind
        bist seid waren warst gewesen habe hast haben habt hatte hatten hätte wird werde werden wurde wurden würde kann kannst können
        konnte muss musst müssen soll sollte darf möchte nicht kein keine keinen im ins auf aus bei beim nach seit von vom zu zum zur
        für über unter vor durch gegen ohne um zwischen auch noch schon nur sehr viel viele etwas gerade eigentlich denn doch mal diese
        dieser dieses diesen diesem da dort hier gibt heißt | die den was war bin hat will man am an in so mit bis dir also'),
    ('nl', 'de het een ik mij mijn je jij jou jouw uw hij hem zijn zij ze haar wij ons onze jullie hun zich en maar dat omdat als wat
        wie waar wanneer waarom hoe hoeveel welk welke waren geweest heb hebt heeft hebben hadden wordt worden werd zal zou kan kun
        kunnen moet moeten wil niet geen op aan bij naar voor uit om tot te er hier daar deze dit ook nog wel al heel veel iets heet
        | is was ben bent had in of met van over door die dan me we u mag'),
    ('sv', 'jag mig mitt mina du ditt han hon honom hans hennes vi oss vår vårt våra ni de dem deras det detta denna en ett och eller
        att som när vad vem vilken vilket vilka hur varför är varit har hade blir blev ska skulle kan måste vill inte ingen på av för
        från om hos efter sig sitt här där också någon något några heter | i min din dig den men var vart till med under sin'),
    ('da', 'jeg meg mitt du deg ditt han hun hans hendes hennes vi os oss vores vår våre de dem deres det dette denne en ei og eller
        som når hvornår hvad hva hvem hvor hvilken hvilket hvilke hvordan hvorfor er har havde hadde været vært bliver blir blev ble skal
        kan må vil ikke ingen på af av fra til om hos ved efter etter sig seg også noget noe nogen noen hedder heter
        | i min mit mine mig din dig den et men at var for med her der'),
    ('fi', 'minä mä minun mun minulla mulla minua minut minulle sinä sinun sinulla hän hänen hänellä meidän meillä te heidän tämä tuo
        nämä ja tai mutta että jos kun kuin mikä mitä minkä missä mistä mihin millä mitkä kuka kenen milloin miksi miten kuinka
        millainen paljonko olen olet olemme ovat oli olin olla ollut onko olenko ei en eivät kanssa myös vain jo vielä | on me he se ne'),
    ('et', 'mind minu mul mulle sa sina sinu ta tema meie nad ja või aga et kui mis mida kes kus kuhu kust millal miks kuidas milline
        millist kas olen oled oli olin ei ka | on ma mu mina me see'),
    ('fr', 'le les un une des du de au aux je moi mon mes tu te toi ta tes il elle lui sa ses nous notre nos vous votre vos ils elles
        leur leurs se ce cet cette ces ça cela qu que qui quoi où quand pourquoi combien quel quelle quels quelles lequel laquelle et ou
        mais donc si ne pas est suis es sommes êtes sont était étais été être avons avez ont avait avais avoir eu fait fais faire peut
        peux dois doit vais va à en dans sur sous avec chez depuis vers entre très aussi déjà tout tous appelle
        | la l d j m t s n c y a ai as me ma ton son on car or pour par sans plus comment'),
    ('es', 'el los las un una unos unas lo del de yo mí mis conmigo tú te ti tu tus él le les su sus se nos nosotros nuestro nuestra
        nuestros ellos ellas usted este esta esto estos estas ese esa eso qué que quién quiénes cuál cuáles cuándo cuando dónde donde
        adónde cómo como cuánto cuánta cuántos cuántas porque pero si ni es eres somos fue fui ser sido estoy está estás están estaba
        estar ha hemos han había tengo tienes tiene tienen tenía hago hice hace hacer puedo puede debo en por para sobre desde hasta
        entre muy más ya también algo algún alguna alguno algunos algunas vez llama llamo | la al a y o e mi me he has hay no con sin
        son soy era ella'),
    ('pt', 'um uma uns umas de da dos das na nos nas ao aos à pelo pela num numa eu mim meu minha meus minhas comigo tu te teu tua você
        ele ela eles elas lhe seu sua seus suas nós nosso nossa se este esta isto esse essa isso que quê quem qual quais quando onde
        como quanto quanta quantos quantas porque ou mas não é sou és somos são foi fui ser estou está estão estava tenho tem têm
        tinha há faço fiz faz posso pode devo em por para pra sem sobre desde até muito mais já também algum alguma chama
        | o a os as e do no me com era'),
    ('it', 'il lo gli le un uno una di del dello della dei degli delle dell da dal dalla allo alla alle nel nello nella nei nelle sul
        sulla io mio miei mie tu ti tuo tua lui lei suo sua suoi noi nostro nostra voi loro si questo questa quello quella che chi cosa
        qual quale quali quando perché quanto quanta quanti quante ed ma se è sono sei siamo ero stato stata essere ho hai ha abbiamo
        hanno avevo faccio fatto fa posso può devo su tra fra molto più già anche qualche chiama chiamo
        | la l i a e o c d al ai in con per non mi me mia ci come dove era'),
    ('ca', 'el els les un una uns unes de del dels als jo em meu meva meus meves tu et teu teva ell seu seva nosaltres ens es què que
        qui quin quina quins quines quan com quant quants és soc sóc són tinc té ha vaig va hi en amb però molt més aquest aquesta diu
        | la l d m s a i o al on he no per ella'),
    ('ro', 'un unei unui eu mă îmi meu mea mei mele tu te îți tău ta el ea lui ei său sa noi nostru voi lor se ce cine unde când cum cât
        câte câți și sau dar că să dacă nu este sunt ești fost fi au avem pot trebuie în pe cu de din pentru despre fără mai foarte acest
        această cel cea vreun vreo | o a e al ale am ai are care la mi'),
    ('pl', 'ja mnie mną mój moja moje mojego mojej moim moją moich ty cię twój twoja twoje ona ono jego jej nas nasz nasza wy oni ich się
        ta tego tej tym czy czego czym kto kogo kim gdzie kiedy dlaczego jak jaki jaka jakie jakiego jakiej jakim jaką który która które
        którym której ile lub albo ale że bo jeśli nie jest jestem jesteś są był była było byłem byłam być masz mają mogę może muszę we
        ze na od po przy przez dla bez już też bardzo jakieś | i a o u w z do to on my mi ma mam ten co za'),
    ('cs', 'já mě mne mně můj moje má mé mého mém mou mým ty tě tvůj ona ono jeho její nás náš naše vy oni jejich se si ta čeho čím kdo
        koho kde kam kdy proč jak jaký jaká jaké jakou jakém jakého který která které kterém kolik nebo ale že když ne jsem jsi je jsme
        jsou byl byla bylo být mám máš mohu můžu musím ve ze na od po při pro bez už také jmenuje
        | a i o u v z s k do to on my mi ten co za'),
    ('sk', 'ja mňa mne môj moja moje môjho mojej mojom ty ona jeho jej náš naša oni sa si čo kto kde kam kedy prečo ako aký aká aké akú
        akom ktorý ktorá ktoré ktorom koľko alebo ale že keď nie som je sme sú bol bola bolo byť mám má môžem musím vo zo na od po pri
        bez už volá | a i o u v z s k do to on my mi ma ten pre za'),
    ('hr', 'ja jaz mene meni moj moja moje mog mojeg mojoj moju ti tvoj ona ono njegov njezin naš vi oni se si taj ovo što šta kaj tko ko
        kdo gdje gde kje kada kad kdaj zašto zakaj kako koji koja koje koju kojem kojim kakav kakva kateri katera katero koliko ili ali da
        li ne je smo su sem bila biti nisam nije imam ima mogu moram na sa od iz po za pri bez zove | i a u v s z o in do to on mi me sam bio'),
    ('sq', 'unë mua më im ime imja imi mia tim time ti ajo ne ju ata ky kjo një të së në nga për dhe ose por që se si ku kur pse sa kush
        çfarë cili cila cilin cilën është jam janë ishte kam ka nuk po shumë | a e i u me ai'),
    ('hu', 'az egy én engem nekem velem te neked ő neki ti ők ez ezt azt és vagy de hogy ha mert nem sem vagyok vannak lesz nincs mit
        milyen melyik hol hová honnan mikor miért hogyan hány mennyi ki kinek kivel mivel meg el fel már még csak nagyon hívják
        | a is mi van volt be'),
    ('lt', 'aš mane manęs tu tavo jis ji jo jos mes mūsų jūs jie tai šis ir ar kad jei ne kas ką kur kada kodėl kaip koks kokia kokį
        kokią kokiame kuris kiek yra esu buvo turiu turi į iš su apie nuo prie | man mano bet o'),
    ('lv', 'es mani mana manu tu tavs viņš viņa mēs mūsu jūs tas šis un vai ka ja ne kas ko kur kad kāpēc kā kāds kāda kādu kurš kurā
        cik ir esmu bija nav uz ar pie | man mans bet no par'),
    ('tr', 'benim bana beni bende sen senin sana onun ona onu biz bizim bize siz sizin onlar bu şu bunu bir ve veya ama ile için gibi
        kadar da de ki mı mu mü mıyım miyim muyum müyüm mıdır midir ne neyi neye neden nedir neydi neler nerede nereye nereden neresi
        nasıl niye hangi hangisi kaç kimin kimdir zaman yok değil çok daha en hiç şey adı | ben o mi kim var her'),
    ('id', 'saya aku ku kamu anda dia ia kami kita mereka nya ini itu yang atau tetapi tapi karena jika kalau bahwa apa apakah siapa mana
        dimana kapan bila mengapa kenapa bagaimana berapa adalah ialah punya mempunyai memiliki sudah telah sedang akan bisa boleh dapat
        harus tidak tak bukan belum di ke dari pada untuk dengan dalam oleh tentang sebagai juga saja sangat sebuah seorang | dan ada'),
    ('tl', 'ang ng mga sa si ni kay ako ko akin aking ikaw ka mo siya niya kami tayo namin natin sila nila ito iyan iyon ay na pa ba po
        ano anong sino saan kailan bakit paano ilan alin mayroon wala hindi kung pero para | at o may'),
    ('sw', 'mimi wewe yeye sisi wao wangu yangu langu changu zangu kwangu wako yako yake na ya wa za cha kwa katika ni si je nini nani
        wapi lini gani ngapi vipi nina hii huu hiyo kama lakini au sana | la wake'),
    ('vi', 'tôi mình tớ bạn chúng họ nó của là có không chưa đã đang sẽ được bị và hoặc nhưng thì mà nếu vì ở tại với cho từ đến về trong
        trên để gì nào đâu sao bao nhiêu mấy khi này đó những các một cái rất cũng phải vậy thế | ai con hay'),
    ('ru', 'я меня мне мной мой моя моё мои моего моей моему моём моим мою моих ты тебя тебе твой твоя твои он его ему им нём она её ей
        ней оно мы нас нам наш наша наше наши нашего нашей вы вас вам ваш они их них себя себе свой своя свою свои своей это этот эта эти
        этого этой этом тот та те то что чего чем чём чему кто кого кому кем где куда откуда когда почему зачем как какой какая какое
        какие какого каком каким какую каких каков какова который которая которые сколько чей и а но или если чтобы ли же бы не ни нет
        да есть был была было были быть будет буду могу может можно нельзя надо нужно должен в во на с со к ко у о об от до из за по под
        над при про для без через уже ещё очень только тоже также так там тут здесь всё все зовут'),
    ('uk', 'я мене мені мною мій моя моє мої мого моєї моєму мою моїх ти тебе тобі твій він його йому вона її їй воно ми нас нам наш наша
        ви вас вони їх себе свій це цей ця ці той що чого чим хто кого ким де куди звідки коли чому як який яка яке які якого якій якому
        яким яку скільки і й та а але або чи якщо щоб не ні є був була було були бути буде маю має можу в у на з із зі до від за по про
        для без вже ще дуже звати звуть'),
    ('bg', 'аз мен ме ми мой моя моят моята моето моите ти те той го му тя я ние ни вие се си това този тази какво какъв каква какви кой
        коя кое кои къде кога защо как колко и или но че да ли не съм е сме са беше бях имам има ще в във на с със от до за по при казва'),
    ('sr', 'ја мене ме ми мој моја моје мог мојој ти он она се шта ко где када зашто како који која које коју ком какав колико и или али
        да ли не сам је смо су био била имам има у на са од до из за по зове'),
    ('mk', 'јас мене ме ми мој моја мојот мојата моето моите ти тој таа ние се си ова што кој која кое каде кога зошто како каков каква
        колку и или но дека да ли дали не сум е беше имам има ќе во на со од до за по вика'),
    ('hy', 'ես ինձ իմ դու քո նա նրա մենք մեր այս այդ ինչ ինչպես ինչու ով որ որը որն որտեղ երբ քանի և ու կամ բայց թե չեմ չէ եմ է են էր ունեմ մի համար հետ'),
    ('ka', 'მე ჩემი ჩემს შენ შენი ის მისი ჩვენ ჩვენი ეს რა რას ვინ სად როდის რატომ როგორ რომელი რომელ რამდენი და ან მაგრამ რომ თუ არ არის ვარ იყო მაქვს მყავს'),
    ('el', 'ο η το οι τα του της των τον την τη τους τις ένας μια μία ένα εγώ μου με εμένα εσύ σου σε αυτός αυτή αυτό μας σας τι ποιος
        ποια ποιο ποιον ποιες πού που πότε πώς πως γιατί πόσο πόσα πόσων και ή αλλά ότι αν να θα δεν μην είμαι είσαι είναι ήταν έχω έχει
        είχα στο στη στην στον στα στις από για πολύ λένε'),
    ('ar', 'أنا أنت هو هي نحن هم لي لك له لها لنا لدي لديك لديه عندي عند معي هذا هذه ذلك تلك الذي التي الذين ما ماذا من أين متى لماذا كيف كم
        أي أية هل و أو لكن ثم أن إن إذا لا لم لن ليس قد كان كانت كنت يكون في إلى على عن مع منذ بين حتى بعد قبل كل بعض هناك به بها فيه فيها
        منه عليه مم بماذا بأي وما وهل شو إيش وين فين إيه اسم'),
    ('fa', 'من تو او ما شما آنها ایشان خود خودم این آن چه چی چیست کی کیست کجا کجاست چرا چطور چگونه کدام چند چقدر آیا و یا اما که اگر را
        به از در با برای تا بر روی است هست هستم هستی هستند نیست بود بودم شد شده دارم دارد داری کنم کند می میکنم میکند کردم کرد ام یک هم
        خیلی چیزی ها های اسم'),
    ('ur', 'میں مجھے میرا میری میرے ہم ہمارا ہماری تم آپ وہ یہ اس ان اپنا اپنی اپنے کیا کون کس کہاں کب کیوں کیسے کتنا کتنی کتنے سا سی اور یا
        لیکن کہ اگر کا کی کے کو سے پر نے لیے ہے ہیں ہوں تھا تھی تھے نہیں بھی ایک کوئی کرتا کرتی پاس'),
    ('he', 'אני אתה את הוא היא אנחנו הם הן לי לך לו לה לנו שלי שלך שלו שלה שלנו אותי אותו זה זאת זו אלה מה מי איפה היכן לאן מאיפה מתי למה מדוע
        איך כמה איזה איזו אילו באיזה באיזו לאיזה במה ממה למי האם או אבל כי אם לא כן יש אין היה הייתה הייתי של על עם אל מן כל גם רק מאוד קוראים'),
    ('hi', 'मैं मैंने मुझे मुझको मेरा मेरी मेरे हम हमें हमारा हमारी हमारे तुम आप आपका वह वो यह ये वे उस उसका उसकी इस अपना अपनी अपने क्या कौन किस किसे
        किससे कहाँ कहां कब क्यों कैसे कैसा कितना कितनी कितने सा सी और या लेकिन कि अगर का की के को से में पर ने तक लिए है हैं हूँ हूं हो था थी थे
        नहीं भी ही तो एक कोई कुछ करता करती करते किया रहा रही रहे पास'),
    ('bn', 'আমি আমার আমাকে আমরা আমাদের তুমি তোমার আপনি আপনার সে তার তিনি তারা এই এটা ওই কি কী কে কার কোন কোথায় কখন কবে কেন কীভাবে কত এবং ও বা কিন্তু
        যে যদি না নেই আছে ছিল হয় করি করে থেকে জন্য সাথে একটি একটা'),
    ('mr', 'मी मला माझा माझी माझे माझं माझ्या आम्ही तू तुम्ही तो ती ते हा ही हे काय कोण कोणता कोणती कोणते कुठे कधी का कसे किती आणि किंवा पण की आहे आहेत होता होती नाही एक'),
    ('gu', 'હું મને મારો મારી મારું મારા અમે તમે તે આ શું કોણ કયો કઈ કયું કયા ક્યાં ક્યારે કેમ કેટલા અને અથવા પણ કે છે છું હતો હતી નથી એક માટે પાસે'),
    ('ko', '나 나는 내 내가 나의 나를 나에게 난 저 저는 제 제가 저의 저를 저에게 우리 우리는 우리의 너 너는 당신 그 그는 그녀 이 이것 그것 것 것은 거 수
        뭐 뭘 뭐야 뭐지 뭐예요 뭔가요 무엇 무엇을 무엇인가요 무엇입니까 무슨 어떤 어느 어디 어디에 어디서 어디에서 어디야 어디예요 어디인가요 어디입니까
        언제 언제야 언제예요 언제인가요 언제입니까 누구 누가 누구야 누구예요 누구인가요 왜 어떻게 얼마 얼마나 얼마인가요 몇 그리고 또는 하지만 안 못
        있어 있어요 있나요 있습니까 있는 해 해요 하나요 합니까 하는 하고 했어 했어요 했나요 했지')
) AS lists (language, words),
     string_to_table(words, '|') WITH ORDINALITY AS parts (listed, part),
     regexp_split_to_table(btrim(listed, E' \n'), '\s+') AS word,
     unnest(ARRAY[hexis.unify(normalize(word, NFKC)), CASE WHEN language <> 'vi' THEN hexis.unify(hexis.unaccent(word)) END]) AS form
WHERE form IS NOT NULL
GROUP BY form, language;

-- Chinese characters and Japanese kana that are mostly grammar. They occur inside words too, so a pair that has one still counts a little.
CREATE OR REPLACE FUNCTION hexis.function_characters() RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT '我你您他她它们們的了吗嗎呢吧啊是在有和与與或也都就很不没沒这這那哪个個些什么麼谁誰几幾每把被给給对對从從会會能要做用去过過着著种種叫私僕俺何はがをにのでともへやかねよたてだ'
$$;

-- Takes out the longer function words of Chinese, Japanese and Thai, and the particles and endings of Korean words.
CREATE OR REPLACE FUNCTION hexis.without_unspaced_function_words(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT regexp_replace(p_text COLLATE "C",
        '[为為]?什[么麼]|怎[么麼][样樣]?|如何|多少|哪[里裡儿兒]|是否|有[没沒]有|可以|[应應][该該]|已[经經]|自己|一[个個下些]|因[为為]|所以|但是|如果|[还還]是'
        '|[てで]い(?:ます|ました|ません|る|た)か?|(?:し|され|あり|なり)?ま(?:す|した|せん)か?|で(?:す|した|しょう)か?|して|する|した|ある|いる|ない|わたし|あなた'
        '|ど(?:こ|れ|の|んな|ちら|うして|う)|いつ|いくら|だれ|なに|なぜ|[こそあ](?:の|れ)|こと|もの|について|から|まで|ください'
        '|(?:[ดผ]ิ)?ฉัน|ของผม|^ผม|คุณ|พวกเรา|เรา|ของ|อะไร|ที่ไหน|ไหน|เมื่อไห?ร่?|อย่างไร|ยังไง|ทำไม|เท่าไห?ร่?|ใคร|ไหม|หรือเปล่า|หรือ|และ|แต่(?!ง)|คือ|เป็น|อยู่'
        '|ที่(?!ยว)|ได้|ไม่|ให้|กับ(?!ข้าว)|จาก|แล้ว|ครับ|ค่ะ|บ้าง|นี้|นั้น|มี(?![ดน])'
        '|(?<=[\uac00-\ud7af])(?:[은는을를에의]|에서|에게|으로|입니까|인가요|이에요|예요|하?나요|합니까|습니까|습니다|합니다|입니다|[어아해]요)(?![\uac00-\ud7af])'
        '|(?<=[\uac00-\ud7af]{2})[이가](?![\uac00-\ud7af])', ' ', 'g')
$$;
