"""The `relay` command. Each subcommand's module is imported only when it runs."""

import argparse
import gc
import importlib
import os
import sys
from typing import Any

from relay import __version__

_ABOUT = """\
Web search and reading for AI agents, through your own SearXNG.
With no command it serves MCP: on stdio, or over HTTP when MCP_PORT is set.
Settings come from environment variables; `relay doctor` checks them."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "relay", description=_ABOUT, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--version", action="version", version=f"searxng-relay {__version__}")
    parser.add_argument(
        "--healthcheck", action="store_true", help="exit 0 if the relay on this host is healthy"
    )
    parser.set_defaults(run="serve:serve")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, run: str, text: str, under: Any = commands) -> argparse.ArgumentParser:
        added: argparse.ArgumentParser = under.add_parser(name, help=text, description=text)
        added.set_defaults(run=run)
        return added

    search = command("search", "calls:search", "search the web")
    search.add_argument("query", nargs="+")
    search.add_argument("-n", "--num-results", metavar="N")
    for option in ("pageno", "categories", "engines", "language", "time-range", "safesearch"):
        search.add_argument(f"--{option}")
    search.add_argument("--site", action="append", metavar="DOMAIN", help="may be repeated")
    search.add_argument("--domain-profile", metavar="NAME")
    search.add_argument("--expand", action=argparse.BooleanOptionalAction, help="also search rewordings")

    read = command("read", "calls:read", "print a page or a document as Markdown")
    read.add_argument("url", metavar="URL-or-FILE")
    for option in (
        "query",
        "section",
        "pages",
        "start-index",
        "max-chars",
        "target-selector",
        "wait-for-selector",
    ):
        read.add_argument(f"--{option}")
    for option in ("outline", "force-refresh"):
        read.add_argument(f"--{option}", action="store_true")

    crawl = command("crawl", "calls:crawl", "list a site's pages")
    crawl.add_argument("url", metavar="URL")
    crawl.add_argument("-n", "--max-pages", metavar="N")
    for option in ("query", "include-path", "exclude-path"):
        crawl.add_argument(f"--{option}")
    crawl.add_argument("--bfs", action=argparse.BooleanOptionalAction, help="follow links")
    crawl.add_argument("--same-domain-only", action=argparse.BooleanOptionalAction, help="the default")

    for tool in (search, read, crawl):
        tool.add_argument("--json", action="store_true", help="print JSON")

    index = command("index", "index:index", "build or refresh the offline index at LOCAL_INDEX")
    index.add_argument("roots", nargs="*", metavar="URL-or-FOLDER", help="with none, list what it holds")
    index.add_argument("-n", "--max-pages", type=int, default=10_000, metavar="N", help="a site; 10000")
    index.add_argument("--name", help="the folder's name in URLs; also follows a folder that has moved")
    index.add_argument("--hidden", action="store_true", help="also index hidden files and folders")
    index.add_argument("--remove", action="store_true", help="take these out of the index")

    domains = commands.add_parser("domains", help="show, save or restore the domain records in Valkey")
    actions = domains.add_subparsers(title="actions", metavar="ACTION", required=True)
    for name, text in (
        ("show", "print what is known of a host"),
        ("snapshot", "save every record in DOMAIN_DB_SNAPSHOT_DIR"),
        ("restore", "bring back the records that are missing or older"),
    ):
        command(name, f"domains:{name}", text, actions)
    actions.choices["show"].add_argument("host", metavar="HOST")
    actions.choices["restore"].add_argument("file", nargs="?", metavar="FILE", help="default: the newest")

    command("doctor", "doctor:doctor", "check the settings, the sandbox and each service")

    verify = command("verify", "verify:verify", "check the signatures of fenced replies")
    verify.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: standard input")

    audit = commands.add_parser("audit", help="check or read the audit log")
    actions = audit.add_subparsers(title="actions", metavar="ACTION", required=True)
    check = command(
        "verify", "audit:verify", "check that no record is altered, missing or reordered", actions
    )
    check.add_argument("--head", action="append", metavar="SEQ:HASH", help="a record that must be there")
    report = command("report", "audit:report", "show who searched and read what", actions)
    for option in ("identity", "domain"):
        report.add_argument(f"--{option}")
    for option in ("since", "until"):
        report.add_argument(f"--{option}", metavar="TIME", help="2027-01-31 or 2027-01-31T09:00, in UTC")
    report.add_argument("--format", choices=("text", "json", "html"), default="text")
    for form in ("json", "html"):
        report.add_argument(
            f"--{form}", dest="format", action="store_const", const=form, help=f"--format {form}"
        )
    for reader in (check, report):
        reader.add_argument("files", nargs="+", metavar="FILE", help="the log and its rotated files")
    for checker in (verify, check, report):
        text = "base64, or a file; may be repeated"
        checker.add_argument(
            "--public-key", action="append", required=checker is not report, metavar="KEY", help=text
        )
    return parser


def main() -> int:
    """Exits with 0 on success, 1 on failure, and 2 for a wrong command line or setting."""
    options = _parser().parse_args()
    if options.healthcheck:
        from relay.cli import healthcheck

        return healthcheck.main(os.environ)
    from relay.errors import RelayError
    from relay.settings import BadSettings

    module, function = options.run.split(":")
    # Imports make many objects and no garbage. `app.serve` turns the collector on again.
    if module == "serve":
        gc.disable()
    try:
        status: int = getattr(importlib.import_module(f"relay.cli.{module}"), function)(options, os.environ)
        sys.stdout.flush()
    except* BadSettings as group:
        problems = "".join(f"\n  {line}" for line in str(_first(group)).splitlines())
        print(f"relay: correct these settings:{problems}", file=sys.stderr)
        status = 2
    except* RelayError as group:
        print(f"relay: {_first(group)}", file=sys.stderr)
        status = 1
    except* KeyboardInterrupt:
        status = 130
    except* BrokenPipeError:
        # The reader, such as `head`, has left. Python's last flush must not complain of it.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    return status


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
