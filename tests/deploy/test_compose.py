import json
import shutil
import stat

import pytest

from tests.deploy.support import DEPLOY, accepted, documents, run

[COMPOSE] = documents("compose.yaml")
SERVICES = COMPOSE["services"]
PROFILES = sorted({profile for service in SERVICES.values() for profile in service.get("profiles", ())})


@pytest.fixture
def folder(tmp_path):
    ignore = shutil.ignore_patterns(".env", "relay.env", "kiwix")
    return shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=ignore)


def up(folder, *profiles):
    """With `echo` for the engine, which shows what it was asked."""
    assert "compose up --detach" in run("sh", "up", *profiles, cwd=folder, ENGINE="echo")
    return [
        dict(line.split("=", 1) for line in (folder / name).read_text().splitlines())
        for name in (".env", "relay.env")
    ]


def test_secrets_are_made_once_and_kept_private(folder):
    shared, relay = up(folder)
    secrets = [*shared.values(), *(value for name, value in relay.items() if name != "AUDIT_LOG_FILE")]
    assert len(set(secrets)) == len(secrets) == 7
    assert min(map(len, secrets)) > 40
    with (folder / "relay.env").open("a") as file:
        file.write("OLLAMA_URL=http://mine:1")
    up(folder, "ollama", "kiwix")
    assert up(folder, "kiwix") == [
        shared | {"COMPOSE_PROFILES": "kiwix,ollama"},
        relay | {"OLLAMA_URL": "http://mine:1", "KIWIX_URL": "http://kiwix:8080"},
    ]
    assert {stat.S_IMODE((folder / name).stat().st_mode) for name in (".env", "relay.env")} == {0o600}
    with pytest.raises(AssertionError, match="No profile 'olama'"):
        up(folder, "olama")


def test_the_audit_log_is_on_a_volume_unless_the_operator_chose_otherwise(folder):
    log = accepted(up(folder)[1]).evidence.audit_file
    assert f"audit:{log.parent}" in SERVICES["relay"]["volumes"] and "audit" in COMPOSE["volumes"]
    for own, expected in (("FENCE_SIGNING_KEY_FILE=/key\nAUDIT_LOG_FILE=/mine\n", "/mine"), ("A=b\n", None)):
        (folder / "relay.env").write_text(own)
        assert up(folder)[1].get("AUDIT_LOG_FILE") == expected


def test_the_relay_knows_its_settings_and_can_reach_each_service(folder):
    environ = up(folder, *PROFILES)[1] | SERVICES["relay"]["environment"]
    environ["CACHE_URL"] = "redis://" + environ["CACHE_URL"].partition("@")[2]
    accepted(environ)
    hosts = [
        value.split("/")[2].partition(":")[0] for name, value in environ.items() if name.endswith("_URL")
    ]
    assert set(hosts) == {*PROFILES, "searxng", "valkey", "proxy"}
    for host in hosts:
        assert set(SERVICES[host]["networks"]) & set(SERVICES["relay"]["networks"])


@pytest.mark.parametrize("profile", ["firecrawl", "crawl4ai"])
def test_renderers_meet_only_their_own_parts_the_proxy_and_the_relay(profile):
    parts = {name for name in SERVICES if name.startswith(profile)}
    networks = {network for name in parts for network in SERVICES[name]["networks"]}
    assert all(COMPOSE["networks"][network]["internal"] for network in networks)
    met = {name for name, service in SERVICES.items() if networks & set(service["networks"])}
    assert met == parts | {"proxy", "relay"}
    behind = set(SERVICES["valkey"]["networks"] + SERVICES["searxng"]["networks"])
    assert not behind & set(SERVICES["proxy"]["networks"])


def test_compose_accepts_the_file_only_with_secrets(folder):
    (folder / "relay.env").touch()
    with pytest.raises(AssertionError, match="run deploy/up"):
        run("docker-compose", "config", cwd=folder)
    (folder / "relay.env").unlink()
    for profiles, expected in (([], {"relay", "searxng", "valkey"}), (PROFILES, set(SERVICES))):
        up(folder, *profiles)
        services = json.loads(run("docker-compose", "config", "--format", "json", cwd=folder))["services"]
        assert set(services) == expected
        assert accepted(services["relay"]["environment"]).fence.key
    assert {port["host_ip"] for item in services.values() for port in item.get("ports", ())} == {"127.0.0.1"}


def test_the_probe_is_the_image_s():
    probe = json.dumps(SERVICES["relay"]["healthcheck"]["test"][1:])
    assert f"CMD {probe}" in (DEPLOY.parent / "Containerfile").read_text()
