"""What the audit archive costs: `python -m bench.audit [reads] [commands]`. The first needs RELAY_CORPUS."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from bench.peers.upstream import sample_pages
from relay.caller import Caller
from relay.evidence.audit.file import AuditFile
from relay.evidence.audit.kept import Kept
from relay.evidence.audit.log import new_record
from relay.evidence.audit.record import AuditedSource, sha256
from tests.support.audit import KEY, PUBLIC, SIGNER, Audit, read
from tests.support.origin import Origin
from tests.support.process import COMMAND, environment, started

ROUNDS = 6
RECORDS = int(os.environ.get("RECORDS", "1000000"))
IDENTITIES = 100


def _cpu_seconds(pid: int) -> float:
    """Of the relay's own threads, to the nanosecond. Its workers do the same work in every mode."""
    return time.clock_gettime(~pid << 3 | 2)


def reads(folder: Path) -> None:
    """The relays take turns at each page, so that a busy machine slows them all alike."""
    modes = ("no log", "off", "replies", "originals")
    with Origin() as origin, ExitStack() as stack:
        urls = [origin.page(f"/{number}", page.body) for number, page in enumerate(sample_pages(2))]
        relays = {}
        for mode in modes:
            (folder / mode).mkdir()
            audit = Audit(folder / mode / "audit.log").settings | {"AUDIT_CONTENT": mode}
            settings = {"FETCH_ALLOWED_HOSTS": origin.address, **({} if mode == "no log" else audit)}
            relays[mode] = stack.enter_context(started(**settings))
            read(relays[mode], urls[0])
        cpu = {(mode, fresh): 0.0 for mode in modes for fresh in (True, False)}
        kept, sent = {}, 0
        for turn in range(ROUNDS):
            for url in urls:
                for mode, relay in relays.items():
                    before = _cpu_seconds(relay.process.pid)
                    reply = read(relay, url, force_refresh=not turn)
                    cpu[mode, not turn] += _cpu_seconds(relay.process.pid) - before
                sent += len(reply.encode())
            if not turn:
                kept = {mode: [path.stat() for path in (folder / mode).rglob("*")] for mode in modes}
    count = len(urls)
    print(f"{count} pages; a reply has {sent / count / ROUNDS:,.0f} bytes on average\n")
    print("| Mode | CPU, ms: fresh | Cached | Bytes kept | On disk |\n|---|---|---|---|---|")
    for mode in modes:
        size = sum(status.st_size for status in kept[mode] if status.st_mode & 0o100000)
        blocks = sum(status.st_blocks * 512 for status in kept[mode])
        fresh, cached = cpu[mode, True] / count, cpu[mode, False] / count / (ROUNDS - 1)
        print(
            f"| {mode} | {fresh * 1000:.2f} | {cached * 1000:.2f} |",
            f"{size / count:,.0f} | {blocks / count:,.0f} |",
        )


def fill(log: Path, count: int) -> None:
    """Reads by IDENTITIES callers in turn. Every tenth has its reply, of 1 KB, to spare the disk."""
    file = AuditFile(log, SIGNER)
    for start in range(0, count, 1000):
        records, kept = [], []
        for number in range(start, min(count, start + 1000)):
            url, text = f"https://site{number % 997}.example/{number}", f"Page {number}. " * 80
            digest = sha256(text.encode())
            caller = Caller(identity=f"user{number % IDENTITIES}", request_id=f"{number:032x}")
            record = new_record(caller, "searxng_read_url", "ok", arguments={"url": url}, url=url)
            record.sources = [AuditedSource(url=url, gave="text", sha256=digest, ranges=[(0, len(text))])]
            record.reply_sha256, record.nonce = digest, digest[:32]
            records.append(record)
            if not number % 10:
                kept.append((record, Kept(text)))
        with mock.patch("os.fsync", lambda _: None):
            file.append(records, kept)


def commands(folder: Path) -> None:
    log, bundle = folder / "audit.log", folder / "calls.zip"
    fill(log, RECORDS)
    print(f"\n{RECORDS:,} records, {log.stat().st_size / 1e6:,.0f} MB\n")
    print("| Command | CPU, s | Peak memory, MB |\n|---|---|---|")
    one, chosen = ("--identity", "user0"), f"{RECORDS // IDENTITIES:,} calls"
    for name, words in {
        "`show`": ("show", log, "--record", f"{RECORDS // 2:032x}"),
        f"`export` of {chosen}": ("export", log, *one, "--output", bundle),
        "`verify` of that bundle": ("verify", bundle),
        f"`erase` of {chosen}": ("erase", log, *one),
        "`erase` of all the rest": ("erase", log, "--until", "2999-01-01"),
    }.items():
        command = [*COMMAND, "audit", *map(str, words), "--public-key", PUBLIC]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        process = subprocess.Popen(command, env=environment(FENCE_SIGNING_KEY=KEY), **quiet)
        peak = 0
        # The peak that `wait` reports would include this process's own, from before the exec.
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(status.split("VmHWM:")[1].split()[0]) if "VmHWM" in status else peak
            time.sleep(0.05)
        process.returncode, seconds = ended[1], ended[2].ru_utime + ended[2].ru_stime
        assert not process.returncode, name
        print(f"| {name} | {seconds:.1f} | {peak / 1000:.0f} |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("reads", "commands"):
        with tempfile.TemporaryDirectory() as scratch:
            {"reads": reads, "commands": commands}[part](Path(scratch))
