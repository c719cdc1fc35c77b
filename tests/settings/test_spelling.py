import fnmatch

import pytest

from relay import settings
from relay.settings import BadSettings, load
from tests.support.process import run

ORDINARY = """
PATH HOME USER HOST HOSTNAME PORT LANG TERM TMPDIR _ HTTP_PROXY https_proxy FTP_PROXY NO_PROXY SSL_CERT_FILE
GCP_AUTH_TOKEN GCP_HOST SCP_HOST TCP_PORT SMTP_HOST NPM_AUTH_TOKEN NODE_AUTH_TOKEN AUTH_TOKEN OAUTH_PASSWORD
GH_TOKEN GITLAB_TOKEN GITHUB_PATH GITHUB_ENV LOG_FILE LOG_DIR POLICY POLICY_ARN POLICY_NAME DOMAIN
AUDIT AUDIT_LOG_SIZE CACHE_DIR REDIS_HOST OLLAMA_HOST SEARXNG_SECRET SEARXNG_BASE_URL SEARXNG_PORT
DOMAINS TLS_CERT VALKEY_PASSWORD
MCP_TIMEOUT MCP_TOOL_TIMEOUT MCP_TOKEN MCP_OAUTH_CALLBACK_PORT RELAY_UNPACK_DIR RELAY_DOMAIN
OTEL_BLRP_SCHEDULE_DELAY OTEL_EXPORTER_OTLP_LOGS_ENDPOINT OTEL_METRIC_EXPORT_TIMEOUT ÄÖÜ
"""


def problems(environ):
    with pytest.raises(BadSettings) as caught:
        load(environ)
    return str(caught.value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(
            (typed, "AUDIT_LOG_FILE")
            for typed in [
                "AUDIT_LOG_FLIE",
                "AUDIT_LOGFILE",
                "audit_log_file",
                "AUDIT-LOG-FILE",
                "UDIT_LOG_FILE",
                "AUDIT_LOGS_FILE",
                "AUDIT_LOG",
                "AUDIT_FILE",
                "AUDIT_LOG_PATH",
                "RELAY_AUDIT_LOG_FILE",
                "MCP_AUDIT_LOG",
                "AUDIT_LOGFILE_PATH",
            ]
        ),
        ("AUDIT_LOG_FILE ", "AUDIT_LOG_FILE"),
        ("export POLICY_FILE", "POLICY_FILE"),
        ("FETCH_PROXY_URL", "FETCH_PROXY"),
        ("MPC_AUTH_TOKEN", "MCP_AUTH_TOKEN"),
        ("MCP_AUTH_TOKENS_FILE", "MCP_AUTH_TOKEN_FILE"),
        ("MCP_HEALTH_TOKEN_FILE", "MCP_HEALTH_TOKEN"),
        ("MCP_TLS_CRET", "MCP_TLS_CERT"),
        ("FETCH_URL_PROVINENCE", "FETCH_URL_PROVENANCE"),
        ("FETCH_PORXY", "FETCH_PROXY"),
    ],
)
def test_a_near_miss_of_a_protecting_setting_stops_the_start(typed, meant):
    said = problems({typed: "hunter2"})
    assert typed in said and f"Did you mean {meant}?" in said and "hunter2" not in said


def test_every_swap_of_two_letters_is_noticed():
    known = settings.names()
    for name in known:
        for at in range(len(name) - 1):
            typed = name[:at] + name[at + 1] + name[at] + name[at + 2 :]
            if typed not in known:
                assert list(settings.near_misses({typed: "x"}, [name], http=False)), typed


def test_a_byte_order_mark_is_named(tmp_path):
    done = run(**{"\ufeffAUDIT_LOG_FILE": tmp_path / "audit.log"})
    assert done.returncode == 2
    assert r"'\ufeffAUDIT_LOG_FILE': no such setting. Did you mean AUDIT_LOG_FILE?" in done.stderr
    assert "byte-order mark" in done.stderr


@pytest.mark.parametrize("command", [(), ("read", __file__)])
def test_other_near_misses_warn(command):
    done = run(*command, CACHE_TTL_SECOND="5")
    assert done.returncode == 0
    assert done.stderr.count("CACHE_TTL_SECOND: no such setting. Did you mean CACHE_TTL_SECONDS?") == 1


def test_a_misspelt_override_stops_the_start_but_a_copy_or_a_source_does_not():
    assert "Did you mean" in problems({"FETCH_URL_PROVENANCE": "log", "FETCH_URL_PROVENENCE": "strict"})
    load({"EXTRACT_SANDBOX": "required", "extract_sandbox": "required", "AUDIT_LOG_FLIE": " "})
    load({"MCP_HEALTH_TOKEN": "t" * 32, "MCP_HEALTH_TOKEN_FILE": "/run/secrets/health"})


def test_other_programs_variables_pass_in_silence():
    environ = dict.fromkeys(ORDINARY.split(), "x")
    load(environ)
    assert settings.misspelt(environ) == []


@pytest.mark.parametrize("service", ["KUBERNETES", "SEARXNG", "NATS", "MCPS", "MCP_TLS", "MCP_OAUTH_PROXY"])
def test_kubernetes_service_variables_pass_in_silence(service):
    endings = "SERVICE_HOST SERVICE_PORT SERVICE_PORT_HTTP PORT PORT_80_TCP PORT_80_TCP_ADDR PORT_80_TCP_PORT"
    environ = {f"{service}_{ending}": "x" for ending in endings.split()}
    environ |= {"MCP_PORT": "80", "MCP_HOST": "127.0.0.1"}
    load(environ)
    assert settings.misspelt(environ) == []


def test_each_protecting_pattern_names_a_setting():
    assert [one for one in settings.spelling.PROTECTING if not fnmatch.filter(settings.names(), one)] == []


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("LOCAL_INDEX", "docs.db  # the manuals", "comment on a line of its own"),
        ("AUDIT_LOG_FILE", '"audit.log"', "without quotes"),
        ("MCP_TLS_ACME_CACHE_DIR", "'cache'", "without quotes"),
        ("AUTH_USERNAME", "ann\rAUDIT_LOG_FILE=audit.log\r", "LF or CRLF"),
    ],
)
def test_what_an_env_file_leaves_in_a_value_is_named(name, value, words):
    said = problems({name: value})
    assert name in said and words in said


def test_a_path_may_hold_a_hash_or_an_apostrophe():
    assert load({"LOCAL_INDEX": "/ann's/C# notes #2.db"}).index.file.name == "C# notes #2.db"


@pytest.mark.parametrize("service", ["MCP", "SEARXNG_MCP"])
def test_a_kubernetes_service_may_be_named_like_the_relay(service):
    link = {f"{service}_PORT": "tcp://192.0.2.1:3001"}
    assert run(**link, **{f"{service}_SERVICE_HOST": "192.0.2.1"}).returncode == 0
    assert f"{service}_PORT: expected a whole number" in run(**link).stderr
