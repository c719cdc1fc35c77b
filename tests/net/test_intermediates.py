"""A site that leaves out its intermediate certificate, and authorities that are not to be believed."""

import datetime
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID

from relay.errors import Refused, UpstreamError
from tests.net.conftest import PUBLIC, get
from tests.support.origin import Origin


class Certificate:
    def __init__(self, name, issuer=None, *, issuer_at="", host="", days=1, authority=True, issuer_name=""):
        self.key, self.name = ec.generate_private_key(ec.SECP256R1()), name
        issuer, now = issuer or self, datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string(f"CN={issuer_name or issuer.name}"),
            x509.Name.from_rfc4514_string(f"CN={name}"),
            self.key.public_key(),
            x509.random_serial_number(),
            now - datetime.timedelta(days=9),
            now + datetime.timedelta(days=days),
        ).add_extension(x509.BasicConstraints(authority and not host, None), critical=True)
        if host:
            builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        if issuer_at:
            where = x509.UniformResourceIdentifier(issuer_at)
            access = x509.AccessDescription(AuthorityInformationAccessOID.CA_ISSUERS, where)
            builder = builder.add_extension(x509.AuthorityInformationAccess([access]), critical=False)
        self.x509 = builder.sign(issuer.key, hashes.SHA256())
        self.der, self.pem = self.x509.public_bytes(Encoding.DER), self.x509.public_bytes(Encoding.PEM)


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = Certificate("Root")
    (tmp_path / "root.pem").write_bytes(root.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))
    return root


def tls_origin(folder, issuer, *, host="site.test", issuer_at="http://other.test/ca", also=b""):
    leaf = Certificate("leaf", issuer, issuer_at=issuer_at, host=host)
    key = leaf.key.private_bytes(
        Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "site.pem").write_bytes(key + leaf.pem + also)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "site.pem")
    return Origin(tls=context)


@pytest.fixture
def site(network, tmp_path):
    def serve(issuer, **options):
        server = tls_origin(tmp_path, issuer, **options)
        server.page("/", "secure", headers={"Connection": "close"})
        network.listeners[PUBLIC, 443] = server.port
        return server

    return serve


async def read(client, authorize=lambda url: None):
    return (await get(client, "https://site.test/", authorize_issuer=authorize)).body


@pytest.mark.parametrize("form", ["der", "pem", "pkcs7"])
async def test_the_missing_certificate_is_fetched_once(client, origin, site, root, form):
    middle = Certificate("Middle", root)
    bundle = pkcs7.serialize_certificates([root.x509, middle.x509], Encoding.DER)
    origin.page("/ca", getattr(middle, form, bundle))
    with site(middle):
        assert [await read(client), await read(client)] == [b"secure"] * 2
    assert origin.hits("/ca") == 1


@pytest.mark.parametrize("presents_the_lower", [False, True])
async def test_two_intermediates(client, origin, site, root, presents_the_lower):
    upper = Certificate("Upper", root)
    lower = Certificate("Lower", upper, issuer_at="http://other.test/upper")
    origin.page("/ca", lower.der)
    origin.page("/upper", upper.der)
    with site(lower, also=lower.pem if presents_the_lower else b""):
        assert await read(client) == b"secure"
    assert origin.hits("/ca") == (not presents_the_lower)


@pytest.mark.parametrize(
    "issuer",
    [
        lambda root: Certificate("Middle"),
        lambda root: Certificate("Middle", issuer_name="middle"),
        lambda root: Certificate("Middle", Certificate("Root")),
        lambda root: Certificate("Middle", Certificate("Unknown"), issuer_at="http://other.test/ca"),
        lambda root: Certificate("Middle", root, days=-1),
        lambda root: Certificate("Middle", root, authority=False),
    ],
    ids=["self-signed", "self-signed in another case", "forged", "unknown root", "expired", "no authority"],
)
async def test_what_is_fetched_is_not_trusted(client, origin, site, root, issuer):
    middle = issuer(root)
    origin.page("/ca", middle.der)
    with site(middle) as server:
        for _ in range(2):
            with pytest.raises(UpstreamError) as caught:
                await read(client)
            assert caught.value.code == "tls"
    assert origin.hits("/ca") and not server.requests


async def test_the_name_is_still_checked_and_rubbish_is_no_certificate(client, origin, site, root):
    middle = Certificate("Middle", root)
    for body, words in ((middle.der, "another name"), (b"<html>", "untrusted")):
        origin.page("/ca", body)
        with site(middle, host="elsewhere.test"), pytest.raises(UpstreamError, match=words):
            await read(client)


async def test_the_guard_and_the_policy_judge_the_download(client, network, origin, site, root):
    def refuse(url):
        raise Refused("policy", "No.")

    middle = Certificate("Middle", root)
    origin.page("/ca", middle.der)
    network.names["inside.test"] = ["10.0.0.7"]
    for issuer_at, authorize in (
        ("http://inside.test/ca", lambda url: None),
        ("http://other.test/ca", refuse),
    ):
        with site(middle, issuer_at=issuer_at), pytest.raises(UpstreamError) as caught:
            await read(client, authorize)
        assert caught.value.code == "tls_chain"
    assert set(network.dialled) == {(PUBLIC, 443)}
