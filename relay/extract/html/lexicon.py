"""What the model is told rather than left to learn: kinds of element, and kinds of word."""

from functools import cache

from relay.extract.html.words import key

KINDS = {
    "navigation": "nav navbar navigation navi menu menubar megamenu submenu dropdown breadcrumb breadcrumbs "
    "pagination pager toolbar topbar",
    "header": "header masthead banner",
    "footer": "footer contentinfo colophon copyright foot",
    "aside": "aside sidebar complementary rail side",
    "related": "related recommended recommendations similar popular trending teaser recent latest outbrain "
    "taboola upsell upsells next prev previous yarpp",
    "comments": "comment comments commentlist respond disqus kommentar kommentare commentaires comentarios "
    "komentarz komentarze commenti reacties pinglun",
    "promotion": "share sharing social sharedaddy shariff newsletter subscribe signup ad ads "
    "advertisement sponsored",
    "pitch": "cta promo",
    "consent": "cookie cookies consent onetrust cmplz cookiebot usercentrics",
    "overlay": "modal popup dialog overlay drawer offcanvas",
    "unseen": "hidden hide sr invisible noscript",
    "form": "form fieldset search login",
    "filter": "filter filters facet facets refinement refinements sort sorting sortby",
    "byline": "author byline meta bio tags date",
    "caption": "figure figcaption caption credit credits",
    "main": "main",
    "article": "article",
    "body": "entry prose richtext rte wysiwyg markdown description",
    "post": "post message reply answer thread topic postbody",
    "product": "product products price",
    "review": "review reviews testimonial testimonials rating",
    "card": "card tile carousel slider swiper",
    "panel": "faq faqs accordion details tabpanel",
    "list": "li dl",
    "table": "table",
    "code": "pre",
    "quote": "blockquote",
}

# The training pages are English. What they teach about these kinds of word holds for their translations.
CUES = {
    "share": "share sharing tweet facebook twitter whatsapp instagram linkedin pinterest follow "
    "teilen teile folgen partager partagez suivez compartir comparte síguenos condividi "
    "compartilhe delen udostępnij поделиться シェア 分享 공유",
    "related": "related recommended trending popular ähnliche verwandte empfohlene interessieren "
    "interessant weitere meistgelesen beliebte similaires aimerez relacionados interesar "
    "correlati gerelateerd podobne polecamy похожие relaterte relaterade σχετικά "
    "ilgili 관련기사 関連記事 おすすめ 相关文章 相关阅读",
    "read on": "read more also lesen gelesen weiterlesen mehr auch thema lire aussi leer lee también "
    "leggi anche leia também lees czytaj zobacz także читайте также подробнее "
    "les läs læs også också διαβάστε lue baca",
    "subscribe": "subscribe subscription newsletter sign signup login register abonnieren abo abonnement "
    "anmelden registrieren einloggen abonnez inscrivez suscríbete regístrate iscriviti "
    "abbonati assine zapisz подписаться",
    "comment": "comment comments reply replies kommentar kommentieren antworten antwort commentaire "
    "répondre comentarios responder commenti reacties komentarze комментарии コメント 评论 댓글",
    "credit": "photo photograph credit credits image getty reuters afp dpa foto fotos bild bildquelle "
    "crédit imagen fot фото 写真",
    "advert": "advertisement sponsored affiliate anzeige werbung publicité publicidad pubblicità "
    "publicidade advertentie reklama реклама 広告 广告",
    "legal": "copyright cookie cookies privacy terms impressum datenschutz agb confidentialité "
    "légales privacidad prywatności",
    "filed": "posted published updated tags tagged filed category categories veröffentlicht "
    "aktualisiert aktualisierung schlagwörter kategorie themen publié catégorie publicado "
    "actualizado etiquetas pubblicato opublikowano tagi теги",
    "move": "previous next back skip home zurück nächster nächste vorheriger startseite précédent "
    "suivant retour accueil anterior siguiente volver inicio precedente successivo "
    "poprzedni następny назад",
    "ask": "click please donate contact download klicken klicke bitte jetzt spenden unterstütze "
    "kontakt herunterladen cliquez soutenez clic contacto clicca kliknij",
}


def bits(groups: dict[str, str]) -> dict[int, int]:
    """For each word's key, a bit that says which of `groups` it is in."""
    return {key(word): 1 << bit for bit, words in enumerate(groups.values()) for word in words.split()}


@cache
def mask(*kinds: str) -> int:
    return sum(1 << list(KINDS).index(kind) for kind in kinds)


@cache
def cue_mask(*cues: str) -> int:
    return sum(1 << list(CUES).index(cue) for cue in cues)
