"""The files in deploy/audit, with the real programs, beside a running relay."""

import json
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from relay.evidence.audit.record import unseal
from tests.deploy.support import DEPLOY, program, run
from tests.support.audit import Audit, read
from tests.support.process import wait_until


@pytest.fixture
def audit(tmp_path):
    (tmp_path / "logs").mkdir()
    return Audit(tmp_path / "logs/audit.log")


def recipe(name, audit):
    return (DEPLOY / "audit" / name).read_text().replace("/var/lib/relay", str(audit.log.parent))


@pytest.mark.parametrize("template", ["relay-record", "relay-seal"])
def test_rsyslog_ships_each_record_once_across_an_erasure_and_a_rotation(audit, origin, tmp_path, template):
    url = origin.page("/a", "Words.", "text/plain")
    with socket.create_server(("127.0.0.1", 0)) as siem, audit.relay(origin) as relay:
        config = recipe("rsyslog.conf", audit).replace("siem.example.com", "127.0.0.1")
        config = config.replace("5140", str(siem.getsockname()[1]))
        config = config.replace('template="relay-record"', f'template="{template}"')
        (tmp_path / "conf").write_text(f'global(workDirectory="{tmp_path}")\n{config}')
        read(relay, url, query="é" * 900 + '"}\n', extra={"kid": "0" * 16, "pad": "x" * 15_000})
        written = audit.log.read_bytes().splitlines()
        command = [program("rsyslogd"), "-n", "-f", tmp_path / "conf", "-i", tmp_path / "pid"]
        with subprocess.Popen(command) as shipper:
            try:
                siem.settimeout(60)
                connection, _ = siem.accept()
                connection.settimeout(60)
                with connection, connection.makefile("rb") as stream:
                    received = [stream.readline()]
                    audit.run("erase", "--identity", "local")
                    received.append(stream.readline())
                    written += audit.rotate("audit.log.1").read_bytes().splitlines()[1:]
                    read(relay, url)
                    received.append(stream.readline())
            finally:
                shipper.kill()
    written += audit.log.read_bytes().splitlines()
    expected = written if template == "relay-record" else [unseal(line).bare for line in written]
    assert received == [line + b"\n" for line in expected]
    assert [json.loads(line)["seq"] for line in received] == [1, 2, 3]


def test_logrotate_leaves_files_that_verify_and_can_be_erased(audit, origin, tmp_path):
    # Two rotations within a second need names that differ.
    config = (
        recipe("logrotate.conf", audit).replace("dateext\n", "start 1\n").replace("rotate -1", "rotate 9")
    )
    (tmp_path / "conf").write_text(config)
    (tmp_path / "dated").write_text(recipe("logrotate.conf", audit))
    with audit.relay(origin) as relay:
        for name in ("conf", "conf", "dated"):
            read(relay, origin.page("/a", "Words.", "text/plain"))
            run("logrotate", "--force", "--state", tmp_path / "state", tmp_path / name)
    assert audit.log.with_name("audit.log.2.gz").exists() and list(audit.log.parent.glob("audit.log-2*"))
    with audit.relay(origin, AUDIT_RETENTION_DAYS=0.00001):
        wait_until(lambda: audit.log.exists() and "3 calls erased" in audit.run("verify"))
    assert b"Words." not in audit.everything()


def test_a_backup_of_a_busy_relay_verifies(audit, origin, tmp_path):
    program("flock")
    stop, url = threading.Event(), origin.page("/a", "Words.", "text/plain")

    def keep_reading():
        while not stop.is_set():
            read(relay, url)

    with audit.relay(origin, AUDIT_CONTENT="originals") as relay, ThreadPoolExecutor() as pool:
        first = read(relay, url)
        audit.rotate("audit.log.1")
        read(relay, url)
        pool.submit(keep_reading)
        try:
            run("sh", "audit/backup", audit.log, tmp_path / "copy")
        finally:
            stop.set()
    copy = Audit(tmp_path / "copy/audit.log")
    verdict = copy.run("verify")
    assert "the archive matches" in verdict and "unproven" not in verdict
    assert copy.show(1) == first.encode()
