"""Checks fences, ours or those of any relay that writes the same format."""

import base64
import re
from collections.abc import Iterator

from msgspec import Struct
from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey

from relay.evidence.fence import NAMESPACE, PREAMBLE_SOURCE, escape, key_id, signed_bytes

_OPENING = re.compile(r'<sec:fence((?:\s++[\w:]++="[^"<>]*+")++)\s*+>\n')
_ATTRIBUTE = re.compile(r'([\w:]+)="([^"]*)"')
_CDATA_START, _CDATA_END = "<![CDATA[", "]]>"
_CLOSING = "\n</sec:fence>"
_REQUIRED = ("xmlns:sec", "signature", "kid", "nonce", "rating", "timestamp", "type", "version")


class BadFence(Exception):
    """Says which fence failed which check."""


class Fence(Struct):
    attributes: dict[str, str]
    """As on the wire, so still escaped."""
    content: str
    before: str
    """The text between the previous fence and this one."""


def parse_public_key(text: str) -> bytes:
    """Base64 as `/fence/public-key` gives it, that endpoint's whole JSON, or a PEM public key."""
    found = re.search(r'"publicKey"\s*:\s*"([^"]*)"|-----BEGIN PUBLIC KEY-----([^-]*)-----END', text)
    try:
        data = base64.b64decode(
            "".join((found[1] or found[2] or "" if found else text).split()), validate=True
        )
    except ValueError:
        data = b""
    # RFC 8410 section 4: what precedes the key in a SubjectPublicKeyInfo.
    data = data.removeprefix(bytes.fromhex("302a300506032b6570032100"))
    if len(data) != 32:
        raise ValueError(
            "expected an Ed25519 public key: the base64 from the banner or /fence/public-key, or PEM"
        )
    return data


def signature_holds(public_key: bytes, message: bytes, signature: str) -> bool:
    try:
        raw = base64.b64decode(signature, validate=True)
        VerifyKey(public_key).verify(message, raw)
    except (CryptoError, ValueError):
        return False
    # Base64 has spare bits, which would let a changed signature pass for the same one.
    return base64.b64encode(raw).decode() == signature


def verify(text: str, public_keys: list[bytes]) -> list[Fence]:
    """Return the fences in `text`, or raise BadFence. For each fence, in this order:

    1. It has every required attribute, in our namespace.
    2. Its `kid` names one of the keys.
    3. Its signature holds under that key.
    4. In format 1.1, only white space stands around it.
    5. If it is a preamble, it names the next fence's nonce and shares its key and time.
    """
    keys = {key_id(key): key for key in public_keys}
    *fences, end = _parse(text)
    if not fences:
        raise BadFence("no fence found: pass the text of a tool's reply")
    for number, (fence, following) in enumerate(zip(fences, [*fences[1:], end], strict=True), 1):
        signed = dict(fence.attributes)
        if missing := [name for name in _REQUIRED if name not in signed]:
            raise BadFence(f"fence {number} lacks {', '.join(missing)}")
        if signed.pop("xmlns:sec") != NAMESPACE:
            raise BadFence(f"fence {number} is not in the namespace {NAMESPACE}")
        if signed["kid"] not in keys:
            raise BadFence(f"fence {number} names key {signed['kid'][:32]!r}, not {' or '.join(keys)}")
        signature = signed.pop("signature")
        if not signature_holds(keys[signed["kid"]], signed_bytes(fence.content, signed), signature):
            raise BadFence(f"fence {number} was altered: its signature does not hold")
        if signed["version"] != "1.0" and (fence.before + following.before).strip():
            raise BadFence(f"fence {number} has unsigned text beside it, which format 1.1 forbids")
        if signed.get("source") == PREAMBLE_SOURCE and not _introduces(fence, following):
            raise BadFence(f"fence {number} is a preamble, but not that of the fence after it")
    return fences


def _introduces(preamble: Fence, fence: Fence) -> bool:
    return f'nonce="{fence.attributes.get("nonce")}"' in preamble.content and all(
        preamble.attributes[name] == fence.attributes.get(name) for name in ("kid", "timestamp")
    )


def _parse(text: str) -> Iterator[Fence]:
    """Every fence, then an empty one that holds the trailing text."""
    position = 0
    while (start := text.find("<sec:fence", position)) >= 0:
        opening = _OPENING.match(text, start)
        pairs = _ATTRIBUTE.findall(opening[1]) if opening else []
        attributes = dict(pairs)
        if opening is None or len(attributes) != len(pairs):
            raise BadFence(f"the opening tag at character {start} is malformed")
        read = _cdata if attributes.get("encoding") == "cdata" else _escaped
        content, stop = read(text, opening.end())
        if stop < 0 or not text.startswith(_CLOSING, stop):
            raise BadFence(f"the fence at character {start} has a malformed body or no closing tag")
        yield Fence(attributes, content, text[position:start])
        position = stop + len(_CLOSING)
    yield Fence({}, "", text[position:])


def _cdata(text: str, position: int) -> tuple[str, int]:
    sections = []
    while text.startswith(_CDATA_START, position):
        stop = text.find(_CDATA_END, position)
        if stop < 0:
            return "", -1
        sections.append(text[position + len(_CDATA_START) : stop])
        position = stop + len(_CDATA_END)
    return "".join(sections), position


def _escaped(text: str, position: int) -> tuple[str, int]:
    stop = text.find(_CLOSING, position)
    body = text[position:stop]
    content = body.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    # An entity turned back into its character would keep the signature but change what a model reads.
    return content, stop if escape(content) == body else -1
