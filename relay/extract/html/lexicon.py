"""What the model is told rather than left to learn: kinds of element, by the words in their markup."""

KINDS = {
    "navigation": "nav navbar navigation navi menu menubar megamenu submenu dropdown breadcrumb breadcrumbs "
    "pagination pager toolbar topbar",
    "header": "header masthead banner",
    "footer": "footer contentinfo colophon copyright foot",
    "aside": "aside sidebar complementary rail side",
    "related": "related recommended recommendations similar popular trending teaser recent latest outbrain "
    "taboola upsell upsells next prev previous yarpp",
    "comments": "comment comments commentlist respond disqus kommentar kommentare commentaires comentarios",
    "promotion": "share sharing social sharedaddy shariff newsletter subscribe signup cta promo ad ads "
    "advertisement sponsored",
    "overlay": "cookie cookies consent modal popup dialog overlay drawer offcanvas onetrust cmplz",
    "unseen": "hidden hide sr invisible noscript",
    "form": "form fieldset search login filter filters facet facets",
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
