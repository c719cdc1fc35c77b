"""An audit log in a folder of its own, with the real commands and relays that work on it."""

import base64
import gzip
import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from relay.caller import Caller
from relay.evidence.audit.file import AuditFile
from relay.evidence.audit.kept import Kept
from relay.evidence.audit.log import new_record
from relay.evidence.audit.record import sha256
from relay.evidence.fence import Signer
from relay.settings import load
from tests.support.process import COMMAND, META, environment, run, started

KEY = base64.b64encode(bytes([1]) * 32).decode()
SIGNER = Signer(load({"FENCE_SIGNING_KEY": KEY}).fence)
PUBLIC = SIGNER.describe()["publicKey"]
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


@dataclass
class Audit:
    log: Path

    @property
    def archive(self):
        return self.log.with_name("audit.log.archive")

    @property
    def settings(self):
        return {"AUDIT_LOG_FILE": self.log, "FENCE_SIGNING_KEY": KEY}

    def arguments(self, action, *options):
        """With whatever a shell makes of audit.log*."""
        files = sorted(self.log.parent.glob("audit.log*"))
        return ["audit", action, *map(str, files), "--public-key", PUBLIC, *map(str, options)]

    def run(self, action, *options, status=0):
        done = run(*self.arguments(action, *options), FENCE_SIGNING_KEY=KEY)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr * bool(status)

    def warnings(self, action, *options):
        done = run(*self.arguments(action, *options), FENCE_SIGNING_KEY=KEY)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def show(self, name):
        command = [*COMMAND, *self.arguments("show", "--record", name)]
        return subprocess.run(command, env=environment(), capture_output=True, check=True).stdout

    def records(self, *options):
        return json.loads(self.run("report", "--json", *options))

    def everything(self):
        """The name and the inflated bytes of every file in the log's folder."""
        found = b""
        for path in self.log.parent.rglob("*"):
            data = path.read_bytes() if path.is_file() else b""
            found += str(path.relative_to(self.log.parent)).encode()
            found += gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        return found

    def add(self, *identities, time="", images=()):
        """One answered call for each, without a relay."""
        calls = []
        for name in identities:
            text = f"The reply to {name}."
            record = new_record(Caller(identity=name), "tool", "ok", arguments={"query": f"{name} asks"})
            record.reply_sha256, record.time = sha256(text.encode()), time or record.time
            calls.append((record, Kept(text, images)))
        return AuditFile(self.log, SIGNER).append([record for record, _ in calls], calls)

    def rotate(self, name):
        old = self.log.rename(self.log.with_name(name))
        if name.endswith(".gz"):
            old.write_bytes(gzip.compress(old.read_bytes()))
        return old

    @contextmanager
    def relay(self, origin, **settings):
        with started(**self.settings, FETCH_ALLOWED_HOSTS=origin.address, **settings) as served:
            yield served


def send(served, tool, **arguments):
    params = {"name": tool, "arguments": arguments, "_meta": META}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    served.process.stdin.write(json.dumps(request).encode() + b"\n")
    served.process.stdin.flush()


def call(served, tool, **arguments):
    """The result, over stdio."""
    send(served, tool, **arguments)
    return json.loads(served.process.stdout.readline())["result"]


def read(served, url, **arguments):
    return call(served, "searxng_read_url", url=url, **arguments)["content"][0]["text"]
