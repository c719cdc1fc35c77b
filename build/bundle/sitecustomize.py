"""Runs first in the bundled Python."""

import ctypes

# The host's nsswitch.conf may name modules that were built for the host's C library. These are built in.
_configure = ctypes.CDLL(None)["__nss_configure_lookup"]
_configure(b"hosts", b"files dns")
for _database in (b"passwd", b"group", b"services", b"protocols"):
    _configure(_database, b"files")
