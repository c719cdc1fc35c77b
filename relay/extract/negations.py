"""Words that turn a statement round, which a quote may not leave out.

The language of a page is not known, so every list applies to every page. A word is left off if it is a
common word of another meaning in a larger language.
"""

import re
import unicodedata

_WORDS = {
    "English": "not no never none nor neither nobody nothing nowhere non cannot without hardly barely "
    "scarcely dont doesnt didnt isnt wasnt arent cant wont",
    "German": "nicht nichts nie niemals niemand nirgends nirgendwo nein kein keine keinem keinen keiner "
    "keines keins keinerlei keineswegs keinesfalls weder ohne kaum",
    "Dutch": "niet niets geen nooit nergens zonder",
    "French": "ne pas jamais aucun aucune rien ni sans nul nulle nullement guère",
    "Spanish, Catalan": "nunca jamás nada nadie ningún ninguno ninguna tampoco sin ningú tampoc",
    "Portuguese": "não nao nem nenhum nenhuma ninguém sem tampouco",
    "Italian": "mai né nessun nessuno nessuna niente nulla senza neanche nemmeno neppure",
    "Romanian": "nu nici niciun nicio niciodată nimic nimeni fără",
    "Scandinavian": "inte icke ej ikke ikkje ekki aldrig aldri aldrei ingen inget inga intet utan uden uten",
    "Finnish, Estonian": "ei eivät emme ette eikä älä ilman koskaan mitte ilma",
    "Hungarian": "nincs nincsenek sincs soha sosem semmi senki nélkül",
    "Slavic": "nigdy żaden żadna żadne żadnych nikt nic bez brez ani není nejsou nelze nikdy žádný žádná "
    "žádné nije nisu nisam nema neće nikad nikada",
    "Baltic": "nav nekad nėra niekada",
    "Cyrillic": "не нет ни ні без нельзя никогда никто ничего ничто никак никакой никаких нигде "
    "невозможно немає нема ніколи ніхто нічого жоден жодних няма никога није нису",
    "Greek": "δεν δε μην μη όχι ούτε ποτέ χωρίς κανένας κανένα κανείς καμία τίποτα",
    "Turkish": "değil değildir değildi yok yoktur yoktu hiç hiçbir asla hayır",
    "Indonesian, Tagalog, Swahili": "tidak tak bukan belum jangan tanpa tiada hindi wala walang sio hakuna",
    "Vietnamese": "không chưa chẳng đừng",
    "Arabic": "لا لم لن ليس ليست ما غير دون بدون بلا عدم ولا ولم ولن وليس فلا فلم",
    "Persian, Urdu": "نه نیست نیستند نبود نشد نکرد ندارد هرگز هیچ نہیں نہ بغیر",
    "Hebrew": "לא אין אינו אינה אינם בלי ללא ולא שלא ואין",
    "Indic": "नहीं नही न मत बिना नाही না নয় নেই নি இல்லை அல்ல లేదు కాదు",
    "Korean": "안",
}
_LISTED = frozenset(unicodedata.normalize("NFKC", " ".join(_WORDS.values())).casefold().split())
_IMPLIED = re.compile(
    r"\b(?:unless|except|rarely|seldom|unable|unlikely|untrue|impossible|false(?:ly)?|wrongly"
    r"|(?:fail|lack)(?:s|ed|ing)?|refus(?:e[sd]?|ing)|den(?:y|ie[sd]|ying))\b",
    re.IGNORECASE,
)

# Negations that are part of a word, or in a script without spaces.
_WITHIN = re.compile(
    r"""n't\b | \bn'\w | [≠¬]
    | \bne(?:byl|bol|bud|má|maj|můž|môž|moh|smí)\w*
    | \bne(?!utral|onatal)(?:\w{2,}(?:[iae]l[aoy]|ují|uje|í)|\w{3,}[ia]l)\b
    | \w{2}(?:m[ae](?:d[ıi](?:[mnk]|l[ae]r)?|mış\w*|miş\w*|y[ae]c[ae][kğ]\w*)|m[ıiuü]yor\w*|maz|mez)\b
    | 不(?![过過仅僅断斷]) | [没沒無无勿否莫] | 未(?![来來]) | 非(?![常洲]) | 别(?=[再去做说让])
    | ない | なかっ | なく | ません | [せらわかれえ]ず | [않못없] | 아[니닌닙님] | ไม่ | \bنمی""",
    re.VERBOSE,
)
_BETWEEN_WORDS = re.compile(r"[\s!-/:-@\[-`{-~¡¿«»\u060c\u061f\u0964\u2010-\u2027\u3000-\u303f]+")


def holds_negation(text: str) -> bool:
    text = unicodedata.normalize("NFKC", re.sub("[’‘ʼ´]", "'", text)).casefold()
    return not _LISTED.isdisjoint(_BETWEEN_WORDS.split(text)) or bool(_WITHIN.search(text))


def implies_negation(text: str) -> bool:
    """Also by an English word whose meaning is negative, such as `failed`."""
    return holds_negation(text) or bool(_IMPLIED.search(text))
