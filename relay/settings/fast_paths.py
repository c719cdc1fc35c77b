"""Settings of the sources that serve particular sites."""

from dataclasses import dataclass

from relay.settings import parse
from relay.settings.table import Group, setting


@dataclass(frozen=True)
class FastPathSettings(Group):
    """Fast paths"""

    github_token: str = setting(
        "GITHUB_TOKEN",
        parse.header_value,
        "",
        "Raises GitHub's rate limit. Private repositories that it can see are shown to admins only.",
        secret=True,
    )
    kiwix_url: str = setting(
        "KIWIX_URL", parse.http_url, "", "A kiwix-serve with Wikipedia, Stack Overflow or the Arch Wiki."
    )
    hister_url: str = setting("HISTER_URL", parse.http_url, "", "A Hister index of pages, for admins only.")
    hister_token: str = setting("HISTER_TOKEN", parse.header_value, "", "Its access token.", secret=True)
    youtube: bool = setting(
        "YOUTUBE_TRANSCRIPT_ENABLED", parse.boolean, "true", "Read a YouTube video as its captions."
    )
    youtube_ignore_robots: bool = setting(
        "YOUTUBE_IGNORE_ROBOTS", parse.boolean, "false", "Fetch captions although robots.txt disallows them."
    )
    reddit: bool = setting(
        "REDDIT_FASTPATH_ENABLED", parse.boolean, "true", "Read a Reddit thread from its JSON or its feed."
    )
    reddit_ignore_robots: bool = setting(
        "REDDIT_IGNORE_ROBOTS", parse.boolean, "false", "Fetch those although robots.txt disallows them."
    )
