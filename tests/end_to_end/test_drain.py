import json
import signal
import threading

from tests.support.origin import Exchange
from tests.support.process import META, started, wait_until


def read_then_terminate(served, origin):
    params = {"name": "searxng_read_url", "arguments": {"url": f"{origin.url}/slow"}, "_meta": META}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    served.process.stdin.write(json.dumps(request).encode() + b"\n")
    served.process.stdin.flush()
    wait_until(lambda: origin.hits("/slow"))
    served.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "msg=draining" in served.log)


def test_a_call_in_flight_is_answered_before_a_clean_exit(origin):
    release = threading.Event()
    origin.route("/slow", lambda exchange: release.wait(60) and exchange.send("<p>Late but whole.</p>"))
    with started(FETCH_ALLOWED_HOSTS=origin.address) as served:
        read_then_terminate(served, origin)
        release.set()
        assert b"Late but whole." in served.process.stdout.readline()
        assert served.process.wait(60) == 0


def test_calls_that_remain_make_the_exit_a_failure(origin):
    origin.route("/slow", Exchange.hang)
    with started(FETCH_ALLOWED_HOSTS=origin.address) as served:
        read_then_terminate(served, origin)
        served.process.send_signal(signal.SIGINT)
        assert served.process.wait(60) == 1
        assert "drain window expired" in served.log
