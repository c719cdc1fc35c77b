"""The price, stock and rating that a shop declares for a page's product. Many show them only by script."""

import re
from typing import Any

# Declared data is not shown to visitors, so only numbers and words of our own are taken from it.
_AMOUNT = re.compile(r"\d{1,9}(?:[.,]\d{1,3}){0,3}")
_CURRENCY = re.compile(r"[A-Z]{3}")
_STOCK = {
    "instock": "in stock",
    "outofstock": "out of stock",
    "soldout": "sold out",
    "preorder": "on pre-order",
    "backorder": "on back order",
    "limitedavailability": "limited stock",
    "discontinued": "discontinued",
}
_MAX_OFFERS = 200


def declared_offer(entities: list[dict[str, Any]]) -> str:
    """Nothing unless the page declares one product, or the variants of one."""
    products = [each for each in entities if re.search(r"\bProduct(?:Group)?\b", str(each.get("@type")))]
    if len({str(each.get("name")) for each in products}) != 1:
        return ""
    variants = [variant for each in products for variant in _objects(each.get("hasVariant"))]
    offers = [offer for each in (*products, *variants) for offer in _objects(each.get("offers"))][
        :_MAX_OFFERS
    ]
    ratings = [rating for each in products for rating in _objects(each.get("aggregateRating"))]
    facts = [_price(offers), _stock(offers), *map(_rating, ratings[:1])]
    return f"Declared for search engines: {' · '.join(filter(None, facts))}" if any(facts) else ""


def _objects(value: object) -> list[dict[str, Any]]:
    return [
        each
        for each in (value if isinstance(value, list) else [value])[:_MAX_OFFERS]
        if isinstance(each, dict)
    ]


def _amount(value: object) -> str:
    text = str(round(value, 2) if isinstance(value, float) else value).strip().removesuffix(".0")
    return text if _AMOUNT.fullmatch(text) else ""


def _price(offers: list[dict[str, Any]]) -> str:
    currencies = {str(each.get("priceCurrency")) for each in offers if "priceCurrency" in each}
    amounts = {_amount(each.get(key)) for each in offers for key in ("price", "lowPrice", "highPrice")}
    amounts = {each for each in amounts if each.strip("0.,")}
    if not amounts or len(currencies) != 1 or not _CURRENCY.fullmatch(currency := currencies.pop()):
        return ""
    if len(amounts) == 1:
        return f"{amounts.pop()} {currency}"
    if any("," in each or each.count(".") > 1 for each in amounts):
        return ""
    low, high = min(amounts, key=float), max(amounts, key=float)
    return f"{low} {currency}" if float(low) == float(high) else f"{low} to {high} {currency}"


def _stock(offers: list[dict[str, Any]]) -> str:
    states = {_STOCK.get(str(each.get("availability")).rpartition("/")[2].lower()) for each in offers} - {
        None
    }
    if len(states) > 1:
        return "some variants in stock" if "in stock" in states else ""
    return next(iter(states), None) or ""


def _rating(rating: dict[str, Any]) -> str:
    value, best = _amount(rating.get("ratingValue")), _amount(rating.get("bestRating")) or "5"
    count = _amount(rating.get("ratingCount") or rating.get("reviewCount"))
    if not value.strip("0.,"):
        return ""
    return f"rated {value} of {best}" + (f" by {count}" if count else "")
