"""The ways of declining to answer, as regular expressions over lower-case text with straight quotes."""

SOURCE = (
    r"(?:documents?|documentation|docs|passages?|contexts?|texts?|reports?|pdfs?|files?|sources?|excerpts?"
    r"|information|data|materials?|filings?|statements?|snippets?|articles?|manual|handbook|paper|slides?"
    r"|results|knowledge base|content|evidence|extracts?|records|tables?|charts?|figures?|pages?)"
)
_INFORMATION = (
    r"(?:information|info|data|details?|context|mention|answer|knowledge|specifics|figures|records?)"
)
_ADVERB = r"(?:\w+ly |also |still )?"
_FINDING_OUT = r"(?:answer|determine|find|locate|calculate|compute|say|tell|confirm|identify|assess|ascertain|conclude|infer)"
# "I cannot offer that" declines, but "we cannot offer refunds" is a shop's answer.
_HELPING = (
    r"(?:provide|give|verify|access|help|assist|see|extract|offer|share|comment|retrieve|respond|make a)"
)
_CANNOT = r"(?:cannot|can't|can not|could(?: not|n't)|unable to|(?:was|wo|will)(?: not|n't) (?:be )?able to|not able to)"
_ANSWERED = r"(?:answered|determined|calculated|computed|inferred|derived|confirmed|identified|assessed)"
_STATED = (
    r"(?:provided|mentioned|specified|stated|found|given|available|disclosed|listed|included|covered|present"
    r"|addressed|detailed|shown|discussed|described|contained|reported|indicated|documented)"
)
_STATES = (
    r"(?:contain|provide|mention|specify|state|include|say|give|offer|disclose|list|cover|address|detail"
    r"|indicate|discuss|describe|answer|have|show)"
)
_NOT = r"(?: not|n't)"

# These decline the question itself, wherever in a reply they stand.
CONCLUSIVE = (
    r"\bnot answerable\b|\bunanswerable\b",
    rf"(?:(?:\bi|\bwe|^) ?(?:cannot|can't|can not)|\b(?:unable|not able|not possible|impossible) to) {_ADVERB}"
    r"(?:answer|(?:provide|give) (?:you )?(?:an?|the) (?:\w+ )?answer)\b(?! (?:the )?(?:rest|second|other))",
    r"\bquestion (?:cannot|can't|can not) be answered\b",
    rf"\b(?:therefore|thus|hence), (?:i cannot|i can't|it(?:'s| is) (?:not |im)possible to) {_ADVERB}{_FINDING_OUT}",
)

ENGLISH = (
    *CONCLUSIVE,
    rf"\b(?:i|we) (?:really |simply )?(?:do|did){_NOT} {_ADVERB}(?:know|see|find)\b",
    r"\bi(?: am|'m) (?:not sure|unsure|not certain|not aware)\b|\bi have no (?:idea|way)\b",
    rf"\b(?:i|we) (?:do{_NOT} {_ADVERB}have|have no|lack|found no|(?:can|could) find no|see no) (?:[\w'-]+ ){{0,4}}?"
    rf"(?:{_INFORMATION}|access|ability|capability|real-time|enough|that\b)",
    r"\bi (?:found|(?:can|could) find|have) nothing\b|\bi (?:must|have to) decline\b",
    rf"(?:\b(?:i|we)(?:'m|'re| am| are| was| were)? {_ADVERB}|^|sorry,? ){_CANNOT} {_ADVERB}(?:seem to )?{_FINDING_OUT}\b",
    rf"\bi(?:'m| am| was)? {_ADVERB}{_CANNOT} {_ADVERB}{_HELPING}\b",
    rf"\b(?:cannot|can't|can not|could{_NOT}) be {_ADVERB}{_ANSWERED}\b",
    rf"(?:^|\b(?:{_INFORMATION}|it|this|that)\b[^,;]{{0,80}} )(?:cannot|can't|could{_NOT}) be found\b",
    rf"(?:be found|\bunclear|\bnot clear) (?:in|from) (?:the|this|these) (?:\w+ ){{0,2}}?{SOURCE}\b",
    rf"\b(?:not possible|impossible|no way) (?:for me )?to {_ADVERB}"
    r"(?:answer|determine|calculate|compute|say|tell|know|assess|provide|give|identify)\b",
    rf"\b{SOURCE}(?: (?:provided|given|above|available|shared|supplied|retrieved|here|you|i|that|in|from|for|of|on)"
    rf"(?: [\w'&-]+){{0,5}}?)? (?:does|do|did){_NOT} {_ADVERB}(?:(?:seem|appear) to )?{_STATES}\b",
    rf"\b(?:does|do){_NOT} {_ADVERB}(?:contain|provide|include|give|offer) (?:\w+ ){{0,3}}?(?:information|details|figures)\b",
    rf"^(?:but |however,? )?(?:it|they|this) (?:(?:does|do){_NOT} {_ADVERB}(?:say|mention|specify|state)|says? nothing)\b",
    rf"\b{SOURCE}(?: \w+)? (?:(?:contains?|provides?|has|have|gives?|makes?|includes?|offers?) no (?:\w+ ){{0,2}}?"
    rf"(?:{_INFORMATION}|reference)|says? nothing|(?:is|are) silent|lacks?)\b",
    rf"\b(?:nothing in|none of) (?:the|these|your|my) (?:\w+ )?{SOURCE}\b",
    rf"(?:\bthere(?:'s| is| are| was)(?: no|n't any|n't enough)|^no) (?:\w+ ){{0,2}}?{_INFORMATION}"
    rf"(?=\W*$| (?:about|on|of|in|regarding|concerning|for|to|that|related|indicating|(?:is |was )?{_STATED})\b)",
    rf"^no (?:\w+ ){{0,2}}?{SOURCE} (?:was |were )?(?:found|available|provided)\b",
    r"\b(?:insufficient|not enough|not sufficient) (?:\w+ )?(?:information|data|context|details?)\b",
    rf"\b{_INFORMATION}\b(?: \w+)? (?:is|are) (?:insufficient|unavailable|missing)\b",
    rf"\b(?:is|are|was|were){_NOT} {_ADVERB}(?:mentioned|specified|stated|disclosed)\b",
    rf"(?:\bnot|n't) {_ADVERB}(?:{_STATED} )?(?:anywhere )?(?:in|within|by|from) (?:any of )?(?:the|this|these|my|your) "
    rf"(?:[\w'-]+ ){{0,3}}?{SOURCE}\b",
    rf"\b{_INFORMATION}\b[^,;]{{0,120}}? (?:is|are|was){_NOT} {_ADVERB}(?:provided|available|given)\b",
    r"\b(?:outside|beyond) (?:of )?(?:my|the) (?:scope|knowledge)\b",
)

# Only when they are the whole answer. "None" and "no" are answers.
WHOLE_ANSWER = (
    rf"n/a|n\.a|unknown|unclear|not known|not sure|no idea|not applicable|no[ _]answer|empty response|(?:do{_NOT}) know",
    rf"not {_STATED}(?: (?:in|by) .*)?|k\.a|unbekannt|inconnu|desconocido|sconosciuto|неизвестно|未知|不详|不明",
)

GAP = " … "  # in a phrase below, it stands for a space with up to seven more words

# By language.
OTHER_LANGUAGES = {
    "de": r"wei(?:ß|ss) ich (?:leider )?nicht|ich wei(?:ß|ss)(?: es| das)?(?: leider)? nicht|keine ahnung"
    r"|keine(?:rlei)? … (?:informationen?|angaben?|hinweise?|auskunft|antwort)\b(?! an )"
    r"|\b(?:kann|konnte|lässt sich) … nichts? … (?:beantwort|finden|sagen|ermitteln|entnehmen|feststellen)"
    r"|nicht (?:zu )?beantwort|nicht (?:angegeben|erwähnt)\b|geht … nicht hervor|nichts … gefunden"
    r"|nicht (?:genug|genügend|ausreichende?) informationen|steht nicht i[mn] … (?:dokument|text|kontext|unterlagen)",
    "fr": r"\bne (?:le )?sais pas|\bje l'ignore|\baucune (?:information|mention|donnée|réponse|idée)"
    r"\b(?!s? n[e'] ?(?!est (?:disponible|fournie|donnée|faite|mention)|figure))|information n'est pas disponible"
    r"|\bpas (?:assez |suffisamment )?d'informations?|\b(?:peux|puis|pas en mesure de|impossible de) (?:pas )?"
    r"(?:vous |y )?(?:répondre|déterminer|trouver)|\bn'ai (?:pas|rien) (?:pu )?trouv|\bje ne trouve (?:pas|rien)"
    r"|\bje ne dispose pas|\bje n'ai pas (?:cette|ces|l'|la) ?(?:information|réponse)"
    r"|\bne (?:le )?(?:mentionne|précise|spécifie)(?:nt)? pas|\bpas (?:mentionné|précisé|indiqué)"
    r"|(?:documents?|contexte|texte|sources) … ne? ?'?(?:contien|fourni|indique|di|perme)\w* (?:pas|rien)",
    "es": r"\bno (?:lo )?sé\b|^no lo se\b|\bno (?:puedo|es posible|se puede|pude|he podido) "
    r"(?:responder|contestar|determinar|encontrar)|\bno (?:tengo|hay|dispongo de|cuento con) … (?:información|datos)"
    r"|\bno (?:encuentro|encontré|he encontrado|se encontró)\b|\bno se (?:menciona|especifica|indica)"
    r"|(?:documentos?|contexto|texto) … no (?:contiene|menciona|proporciona|especifica|incluye|indica|dice)",
    "pt": r"\bnão sei\b|\bnão (?:posso|consigo|consegui|é possível|foi possível) (?:responder|determinar|encontrar)"
    r"|\bnão (?:tenho|há|possuo) … (?:informaç|dados)|\bnão encontrei\b|\bnão (?:é|foi) (?:mencionad|especificad)"
    r"|(?:documentos?|contexto|texto) … não (?:cont[éê]m|menciona|fornece|especifica|informa)",
    "it": r"\bnon (?:lo )?so\b|\bnon (?:posso|sono in grado di|è possibile|riesco a) (?:rispondere|determinare|trovare)"
    r"|\bnon (?:ho|ci sono|dispongo di) … informazion|\bnon (?:ho trovato|trovo)\b|\bnon (?:è|viene) (?:menzionat|specificat)"
    r"|(?:document[oi]|contesto|testo) … non (?:cont[ie]|menziona|fornisc|specifica|indica)",
    "nl": r"\bweet ik niet|\bik weet (?:het |dat )?niet|\bgeen … informatie\b|\bgeen idee\b"
    r"|\bkan … (?:niet|niets) … (?:beantwoord|vinden)|\bniet (?:vermeld|genoemd)\b|\bstaat niet in … document",
    "sv, da, no": r"\b(?:jag|jeg) (?:vet|ved) (?:det )?(?:inte|ikke)|\b(?:vet|ved) (?:jag|jeg) (?:inte|ikke)"
    r"|\bingen informa(?:tion|sjon)\b|\b(?:jag|jeg) (?:kan|kunde|kunne) (?:inte|ikke) (?:be)?(?:svar|hitta|fin)",
    "fi": r"\ben tiedä\b|\ben (?:voi|osaa) (?:vastata|sanoa)|\ben löy(?:dä|tänyt)\b|\bei ole tietoa\b|\bei mainita\b",
    "pl": r"\bnie wiem\b|\bnie (?:mogę|potrafię|jestem w stanie) (?:odpowiedzieć|znaleźć|ustalić)"
    r"|\b(?:brak|nie mam?|nie zawiera\w*|nie znalazł\w+) … informacji",
    "cs": r"\bnevím\b|\b(?:nemohu|nemůžu|nelze) (?:odpovědět|najít|určit)|\b(?:nemám|neobsahuje|nenaš\w+) … informac",
    "ro": r"\bnu [șş]tiu\b|\bnu pot (?:să )?(?:răspund|găs)|\bnu (?:am|există|con[țţ]ine) … informa[țţ]i",
    "hu": r"\bnem tudom\b|\bnem tudok válaszolni|\bnincs … információ|\bnem találtam\b",
    "tr": r"\bbilmiyorum\b|\bbilgi\w* (?:yok|bulunm|bulamad|yer alm|içerm|sahip değil)"
    r"|\b(?:cevaplayam|yanıtlayam|cevap verem|yanıt verem|bulamadım|belirtilmem)",
    "id": r"\btidak tahu\b|\btidak (?:dapat|bisa) (?:menjawab|menemukan)|\btidak disebutkan\b"
    r"|\btidak (?:ada|memiliki|menemukan|terdapat|memuat) … (?:informasi|maklumat)",
    "vi": r"\bkhông biết\b|\bkhông (?:thể )?(?:trả lời|tìm thấy|xác định được)|\bkhông thể xác định"
    r"|\bkhông (?:có|đủ|chứa|cung cấp) … thông tin|\bkhông (?:được )?đề cập",
    "ru, uk": r"\bне знаю\b|\bне (?:могу|можу|удалось|вдалося) (?:ответить|найти|определить|відповісти|знайти)"
    r"|\b(?:нет|немає|недостаточно|не содерж\w+|не містить) … (?:информаци|інформаці|данных|сведений|ответа)"
    r"|\b(?:информаци|інформаці|данн|сведени)\w+ … (?:нет|немає|отсутству\w+)\b|\bне наш(?:ел|ёл|ла)\b"
    r"|\bне (?:указан[оаы]?|упомина\w+|вказано)\b|\bневозможно (?:ответить|определить)",
    "el": r"δεν (?:το )?(?:ξέρω|γνωρίζω|μπορώ να απαντήσω|αναφέρεται|βρήκα)|δεν (?:υπάρχ\w+|έχω|περιέχει) … πληροφορ",
    "ar": r"لا [أا](?:عرف|علم|دري)|لا (?:[أا]ستطيع|يمكن\w*) (?:الإجابة|الاجابة|تحديد|العثور)|لم (?:[أا]جد|[أا]تمكن|يذكر|يتم ذكر)"
    r"|(?:لا توجد|لا تتوفر|ليس لدي|لا [يت]حتوي|لا [أا]ملك) … (?:ال)?معلومات",
    "fa, ur": r"نمی ?دانم|نمی ?توانم … پاسخ|اطلاعاتی … (?:ندار|نیست|نشد)|(?:معلوم|پتہ|علم) نہیں|نہیں (?:معلوم|جانت)",
    "he": r"(?:לא|איני|אינני) יודע|אין … מידע|לא מצאתי",
    "hi": r"नहीं (?:पता|मालूम|जानत)|(?:पता|मालूम) नहीं|(?:जानकारी|उल्लेख) … नहीं|(?:उत्तर|जवाब) नहीं (?:दे|मिल)",
    "bn": r"জানি না|জানা নেই|তথ্য … (?:নেই|পাইনি)|উল্লেখ নেই",
    "th": r"ไม่ทราบ|ไม่รู้|ไม่(?:มี|พบ)ข้อมูล|ไม่สามารถ(?:ตอบ|หา|ระบุ)|ไม่ได้(?:ระบุ|กล่าวถึง)",
    "zh": r"不知道|不清楚|(?:无法|無法|不能|未能)[^,。]{0,12}?(?:回答|确定|確定|找到|得知|判断|判斷)|找不到"
    r"|(?:没有|沒有|未)(?:明确|明確)?(?:找到|提及|提到|说明|說明)|(?:信息|資訊|资料)不足"
    r"|(?:没有|沒有|未提供|不包含|未包含|缺少)[^,。]{0,25}(?:信息|資訊|资料|資料)",
    "ja": r"(?:わ|分|判)かりません|(?:わ|分)からない|知りません|存じません"
    r"|(?:答え|回答)(?:することが|は)?(?:でき|られ)(?:ません|ない|かね)"
    r"|(?:情報|記載|記述|言及)[はがも](?:ありません|ございません|ない|含まれていません)"
    r"|見(?:つかり|当たり)ません|記載されて(?:いません|おりません)|不明です",
    "ko": r"모르겠|모릅니다|몰라요|(?:알|찾을|답변할|답할|확인할|답변드릴) 수 없"
    r"|(?:정보|내용|언급)[가는이은] (?:\S+ ){0,2}?(?:없|않)"
    r"|(?:언급|명시)되(?:어 있)?지 않",
}

# Each phrase of a group holds one of its cues, so a text with none need not be searched; a test checks that.
# A language that is not listed has its own script, and is searched for in any text that is not ASCII.
CUES = {
    "conclusive": "answer|therefore,|thus,|hence,",
    "en": "n't|not|no |none|unable|unanswerable|unsure|unclear|unavailable|impossible|insufficient|missing|lack"
    "|decline|silent|be found|outside|beyond",
    "de": "nicht|keine",
    "fr": " pas|pas |rien|aucune|ignore|peux|puis|impossible de",
    "es": "no ",
    "pt": "não",
    "it": "non ",
    "nl": "niet|geen",
    "sv, da, no": " inte|ikke|ingen",
    "fi": "tiedä|en voi|en osaa|en löy|ei ",
    "pl": "nie |brak",
    "cs": "nevím|nemohu|nemůžu|nelze|nemám|neobsahuje|nenaš",
    "ro": "nu ",
    "hu": "nem |nincs",
    "tr": "bilmiyorum|bilgi|cevap|yanıt|bulamadım|belirtilmem",
    "id": "tidak",
    "vi": "không",
}
