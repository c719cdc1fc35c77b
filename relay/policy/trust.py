"""Which certificates a TLS client accepts."""

import ssl


def as_browsers_do(context: ssl.SSLContext) -> ssl.SSLContext:
    """Python 3.13 alone refuses a CA without a key usage, which is what `openssl req -x509` makes.

    Signatures, names and dates are checked as before.
    """
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
