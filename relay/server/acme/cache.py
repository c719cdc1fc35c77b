"""The folder that keeps the account key and the certificates."""

import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from relay.errors import Unavailable
from relay.server.acme import keys
from relay.settings.certificates import Pair, load_pair

FORMAT = "v1"

_DESCRIPTORS = Path("/proc/self/fd")


class CertificateFolder:
    """Each CA has a folder of its own, so that a staging certificate is never served in production.

    A host's key and chain share one file, which is replaced whole.
    """

    def __init__(self, root: Path, directory: str) -> None:
        self.folder = root / f"{FORMAT}-{hashlib.sha256(directory.encode()).hexdigest()[:16]}"
        try:
            root.mkdir(0o700, parents=True, exist_ok=True)
            self.folder.mkdir(0o700, exist_ok=True)
            status = self.folder.lstat()
            if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
                raise ValueError(f"{self.folder} is a link, or belongs to another user")
            # Kubernetes opens a volume to its group at each mount.
            self.folder.chmod(0o700)
            self.account = self._account()
        except (OSError, ValueError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise Unavailable(
                "tls",
                f"MCP_TLS_ACME_CACHE_DIR: cannot keep certificates in {root}: {reason}."
                f" Name a folder, or mount a volume, that user {os.geteuid()} may write to.",
            ) from None

    def load(self, host: str) -> Pair | None:
        try:
            return _pair_for(host, self.folder / f"{host}.pem")
        except ValueError:
            return None

    def check(self, host: str, pem: bytes) -> Pair:
        """Raises ValueError if the certificate cannot serve `host`."""
        with self.as_file(pem) as path:
            return _pair_for(host, path)

    def store(self, host: str, pem: bytes) -> None:
        """Raises OSError, and then leaves the old certificate in place."""
        with self._scratch(pem) as path:
            path.replace(self.folder / f"{host}.pem")

    @contextmanager
    def as_file(self, pem: bytes) -> Iterator[Path]:
        """`ssl` takes a key only from a file, and renewals must go on when the folder is unwritable."""
        with ExitStack() as stack:
            try:
                path = stack.enter_context(self._scratch(pem))
            except OSError:
                path = stack.enter_context(_file_elsewhere(pem))
            yield path

    @contextmanager
    def _scratch(self, data: bytes) -> Iterator[Path]:
        descriptor, name = tempfile.mkstemp(dir=self.folder, prefix=".")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            yield Path(name)
        finally:
            Path(name).unlink(missing_ok=True)

    def _account(self) -> keys.Key:
        path = self.folder / "account.key"
        # Written at every start, which also shows that a renewal could be.
        with self._scratch(keys.to_pem(keys.new_key())) as fresh:
            if not path.exists():
                fresh.replace(path)
        try:
            return keys.from_pem(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is {error}; restore it, or delete it for a new account") from None


@contextmanager
def _file_elsewhere(data: bytes) -> Iterator[Path]:
    """In memory where that can be, since the image has no /tmp."""
    if sys.platform == "linux" and _DESCRIPTORS.is_dir():
        with os.fdopen(os.memfd_create("key"), "wb") as memory:
            memory.write(data)
            memory.flush()
            yield _DESCRIPTORS / str(memory.fileno())
    else:
        with tempfile.NamedTemporaryFile() as file:
            file.write(data)
            file.flush()
            yield Path(file.name)


def _pair_for(host: str, path: Path) -> Pair:
    pair = load_pair(path, path)
    if host not in pair.names:
        raise ValueError("the certificate is for another host")
    if pair.expired:
        raise ValueError("the certificate has expired; check this machine's clock")
    return pair
