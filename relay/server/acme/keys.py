"""The keys, signatures and certificates that ACME asks for."""

import base64
import hashlib
from datetime import UTC, datetime, timedelta

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

Key = ec.EllipticCurvePrivateKey

_ACME_IDENTIFIER = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.31")
_MAX_COMMON_NAME = 64


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def to_pem(key: Key) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def from_pem(data: bytes) -> Key:
    try:
        key = serialization.load_pem_private_key(data, None)
    except (TypeError, ValueError):
        key = None
    if not isinstance(key, Key) or not isinstance(key.curve, ec.SECP256R1):
        raise ValueError("not a P-256 key in PEM")
    return key


def jwk(key: Key) -> dict[str, str]:
    """In the order that a thumbprint needs: RFC 7638, 3.2."""
    point = key.public_key().public_numbers()
    x, y = (base64url(number.to_bytes(32)) for number in (point.x, point.y))
    return {"crv": "P-256", "kty": "EC", "x": x, "y": y}


def sign(key: Key, header: dict[str, object], payload: object) -> dict[str, str]:
    """A flattened JWS. A payload of None makes it a POST-as-GET: RFC 8555, 6.3."""
    protected = base64url(msgspec.json.encode({"alg": "ES256", **header}))
    body = "" if payload is None else base64url(msgspec.json.encode(payload))
    r, s = decode_dss_signature(key.sign(f"{protected}.{body}".encode(), ec.ECDSA(hashes.SHA256())))
    return {"protected": protected, "payload": body, "signature": base64url(r.to_bytes(32) + s.to_bytes(32))}


def signing_request(key: Key, host: str) -> str:
    subject = [x509.NameAttribute(x509.NameOID.COMMON_NAME, host)] if len(host) <= _MAX_COMMON_NAME else []
    request = (
        x509.CertificateSigningRequestBuilder(x509.Name(subject))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=not subject)
        .sign(key, hashes.SHA256())
    )
    return base64url(request.public_bytes(serialization.Encoding.DER))


def proof(account: Key, host: str, token: str) -> bytes:
    """The key and certificate that answer a TLS-ALPN-01 challenge: RFC 8737, section 3."""
    thumbprint = base64url(hashlib.sha256(msgspec.json.encode(jwk(account))).digest())
    octet_string = b"\x04\x20" + hashlib.sha256(f"{token}.{thumbprint}".encode()).digest()
    key, now, day = new_key(), datetime.now(UTC), timedelta(days=1)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "ACME challenge")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - day)
        .not_valid_after(now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .add_extension(x509.UnrecognizedExtension(_ACME_IDENTIFIER, octet_string), critical=True)
        .sign(key, hashes.SHA256())
    )
    return to_pem(key) + certificate.public_bytes(serialization.Encoding.PEM)
