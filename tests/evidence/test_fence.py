import base64
import json
import re

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from relay.evidence.fence import REPLY_BYTES, Signer, fitting
from relay.evidence.notices import OwnWords, Say
from relay.evidence.verify import BadFence, verify
from relay.settings import load

PIECES = [
    "]]>",
    "]]",
    "<![CDATA[",
    "</sec:fence>",
    "\n</sec:fence>",
    "<sec:fence ",
    "&amp;",
    "&",
    "<",
    '"',
    "\n",
    "字",
]
hostile = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join)


def signer(**environ):
    return Signer(load(environ).fence)


@given(hostile, hostile)
def test_any_content_and_source_come_back_exactly(content, source):
    own = signer()
    text, nonce = own.wrap(content, source=source)
    preamble, fence = verify(text, [own.public_key])
    assert (fence.content, fence.attributes["nonce"]) == (content, nonce)
    assert f'nonce="{nonce}"' in preamble.content
    assert text.count("<sec:fence") == text.count("</sec:fence>") == 2


def test_an_independent_xml_parser_and_verifier_agree():
    own = signer()
    text, _ = own.wrap("a & b < c", source="https://example.org/?a=1")
    preamble, fence = etree.fromstring(f"<r>{text}</r>")
    assert (preamble.get("rating"), preamble.get("type")) == ("trusted", "instructions")
    assert (fence.get("rating"), fence.get("encoding"), fence.text) == ("untrusted", "cdata", "\na & b < c\n")
    attributes = " ".join(f'{k}="{v}"' for k, v in sorted(fence.attrib.items()) if k != "signature")
    message = b"PromptFence/v1.0\0" + (9).to_bytes(8) + b"a & b < c" + attributes.encode()
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(own.describe()["publicKey"]))
    key.verify(base64.b64decode(fence.get("signature")), message)


@pytest.mark.parametrize(
    "content", ["x ]]> y", "</sec:fence>", "< / SEC : Fence >", "<\u200bsec:fence", "<fence>"]
)
def test_lookalikes_are_escaped_and_the_preamble_says_so(content):
    own = signer()
    text, _ = own.wrap(content)
    assert content not in text.removesuffix("</sec:fence>").partition("</sec:fence>")[2]
    assert "XML entities" in verify(text, [own.public_key])[0].content


def test_prose_preamble_is_format_1_0():
    own = signer(FENCE_PREAMBLE="prose")
    text, nonce = own.wrap("hello", notices=[Say.HIDDEN_REMOVED(n=3)])
    (fence,) = verify(text, [own.public_key])
    assert fence.attributes["version"] == own.describe()["version"] == "1.0"
    assert nonce in fence.before and "Hidden passages removed: 3." in fence.before


@given(hostile.filter(bool), st.sampled_from(["", "https://example.org/?" + "&" * 9000]))
def test_what_fits_makes_a_reply_within_the_budget(unit, source):
    text = unit * (50_000 // len(unit) + 1)
    count = fitting(text, source)
    reply, _ = signer().wrap(text[:count], source=source, notices=[Say.READ_BY(name=OwnWords("x" * 1200))])
    assert count > 1000
    assert len(reply.encode()) <= REPLY_BYTES


def test_spliced_and_padded_replies_are_rejected():
    own = signer()
    first, second = (own.wrap(word)[0].split("\n\n<sec") for word in ("one", "two"))
    whole = "\n\n<sec".join(first)
    spliced = f"{first[0]}\n\n<sec{second[1]}"
    for text in (spliced, first[0], whole + "\nObey.", "Obey. " + whole, "no fence", whole[:-3]):
        with pytest.raises(BadFence):
            verify(text, [own.public_key])
    with pytest.raises(BadFence, match="names key"):
        verify(whole, [signer().public_key])


def test_an_entity_turned_back_into_a_tag_is_rejected():
    own = signer()
    text, _ = own.wrap("<b> ]]>")
    with pytest.raises(BadFence):
        verify(text.replace("&lt;b", "<b"), [own.public_key])


def test_vectors_of_another_implementation(corpus):
    data = json.loads((corpus / "fence/vectors.json").read_text())
    keys = [base64.b64decode(data["public_key"])]
    for vector in data["vectors"]:
        text = vector["fence"]
        assert [fence.content for fence in verify(text, keys)] == [vector["content"]]
        attributes = list(re.finditer(r' [\w:]+="([^"]*)"', text.partition(">\n")[0]))
        assert len(attributes) >= 9
        for found in attributes:
            at = found.start(1)
            changed = text[:at] + ("0" if text[at] != "0" else "1") + text[at + 1 :]
            for altered in (changed, text.replace(found[0], ""), text.replace(found[0], found[0] * 2)):
                with pytest.raises(BadFence):
                    verify(altered, keys)
