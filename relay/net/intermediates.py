"""Completes the certificate chain of a site that leaves out an intermediate certificate.

Browsers download the missing one from the address in the site's certificate (RFC 5280, section 4.2.2.1),
so such sites never notice. We do the same. But Python can only hand OpenSSL a certificate by adding it to
the trusted ones, and whoever answers that download is not trusted. So the downloaded certificates go into
a context of their own, used for that one host, and a handshake on it counts only if the chain that OpenSSL
verified ends at a certificate that was not downloaded: a root that we trusted before.

This module is imported only when a chain is incomplete, since `cryptography` is slow to load.
"""

import ssl
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID

from relay.errors import BadArgument
from relay.policy.urls import Url, parse_url

_MALFORMED = (
    ValueError,
    TypeError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
    x509.ExtensionNotFound,
    x509.UnsupportedGeneralNameType,
)


class CompletedTrust:
    def __init__(self, context: ssl.SSLContext) -> None:
        """`context` must be a new one, since it is changed."""
        # Otherwise a chain may end at any certificate of the context, and not only at a self-signed one.
        context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
        self.context = context
        self._downloaded: list[x509.Certificate] = []

    def missing(self, presented: list[bytes]) -> Url | None:
        """Where to get the first issuer above the site's own certificate that we do not have."""
        with suppress(*_MALFORMED, BadArgument, IndexError):
            known = [*map(x509.load_der_x509_certificate, presented), *self._downloaded]
            child = known.pop(0)
            while issuer := next((each for each in known if each.subject == child.issuer), None):
                known.remove(child := issuer)
            for access in child.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value:
                where = access.access_location.value
                is_issuer = access.access_method == AuthorityInformationAccessOID.CA_ISSUERS
                if is_issuer and isinstance(where, str) and where.startswith(("http://", "https://")):
                    return parse_url(where)
        return None

    def add(self, download: bytes) -> bool:
        """False if it held no new intermediate certificate."""
        before = len(self._downloaded)
        with suppress(*_MALFORMED, ssl.SSLError):
            for each in _certificates(download):
                if each.subject != each.issuer and each not in self._downloaded:
                    self._downloaded.append(each)
                    self.context.load_verify_locations(cadata=each.public_bytes(Encoding.DER))
        return len(self._downloaded) > before

    def accepts(self, verified_chain: list[bytes]) -> bool:
        # OpenSSL compares names loosely, so it may take for a root what `add` took for an intermediate.
        with suppress(*_MALFORMED):
            root = x509.load_der_x509_certificate(verified_chain[-1])
            return all(each.signature != root.signature for each in self._downloaded)
        return False


def _certificates(download: bytes) -> list[x509.Certificate]:
    """The standard allows one certificate or a PKCS #7 bundle, both in DER. Some authorities serve PEM."""
    if b"-----BEGIN CERTIFICATE-----" in download:
        return x509.load_pem_x509_certificates(download)
    try:
        return [x509.load_der_x509_certificate(download)]
    except ValueError:
        return pkcs7.load_der_pkcs7_certificates(download)
