"""What GitHub's REST API sends."""

import base64
import re

from msgspec import Raw, Struct

from relay.errors import Unreadable
from relay.extract.jobs import Extract
from relay.extract.markdown import code_block
from relay.extract.plain import read_plain
from relay.extract.sites.decode import from_json, unexpected
from relay.extract.sites.jobs import (
    Composed,
    GithubFile,
    GithubIsPublic,
    GithubThread,
    HtmlSource,
    RenderedMarkdown,
)
from relay.extract.sites.thread import ThreadPost, line, write_thread

_VERDICTS = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes requested",
    "DISMISSED": "review dismissed",
}
_IN_PARAGRAPH = r"(?:(?!\n[ \r]*+(?:\n|<!--)).)"
_UNRENDERED = re.compile(
    rf"""
    # Code is matched first, so that a comment inside it is passed over: a block, one in a list, a span.
      ^[ ]{{0,3}}(?P<fence>`{{3,}}+(?=[^`\n]*+$)|~{{3,}}+).*?(?:\n[ ]{{0,3}}(?P=fence)[`~]*+[ \r]*+$|\Z)
    | ^[ ]++(?:```|~~~)[^\n]*+(?:\n(?![ ]*+(?:```|~~~))(?:[ ]{{2}}[^\n]*+|\r?$))*+(?:\n[ ]++[`~]++)?
    | \\. | (?<!`)(?P<ticks>`{{1,2}}+)[^`\n]++(?P=ticks)(?!`)
    | (?P<hidden>
          <!---?>
        | ^[ ]{{0,3}}<!--(?!-?>).*?(?:-->|\Z)
        | <!--{_IN_PARAGRAPH}*?-->
        | ^[ ]{{0,3}}\[[^\]\n]*+\]:[ ]*+(?:\#|<>)[ ][^\n]*+
      )
    | <!--{_IN_PARAGRAPH}*+
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


class _Repository(Struct):
    private: bool
    visibility: str = "public"


class _User(Struct):
    login: str


class _Comment(Struct):
    """Also a review, which has `submitted_at` and a `state`."""

    created_at: str = ""
    submitted_at: str | None = None
    state: str = ""
    body: str | None = None
    user: _User | None = None
    path: str = ""
    line: int | None = None

    @property
    def date(self) -> str:
        return self.submitted_at or self.created_at


class _Pull(Struct):
    merged_at: str | None = None


class _Issue(_Comment, kw_only=True):
    title: str
    number: int
    state_reason: str | None = None
    draft: bool | None = None
    pull_request: _Pull | None = None


class _File(Struct):
    encoding: str = ""
    content: str = ""


def is_public(job: GithubIsPublic) -> bool:
    repository = from_json(job.body, _Repository, "GitHub")
    return not repository.private and repository.visibility == "public"


def file_content(job: GithubFile) -> bytes | None:
    from_json(job.body, Raw, "GitHub")
    try:
        file = from_json(job.body, _File, "GitHub")
    except Unreadable:
        return None
    try:
        return base64.b64decode(file.content) if file.encoding == "base64" and file.content else None
    except ValueError:
        raise unexpected("GitHub") from None


def rendered(job: RenderedMarkdown) -> Composed:
    text, hidden = _without_comments(read_plain(Extract(body=job.body, cut=job.cut)).text)
    return Composed(text, hidden, job.cut)


def source(job: HtmlSource) -> Composed:
    return Composed(code_block(read_plain(Extract(body=job.body, cut=job.cut)).text, "html"), cut=job.cut)


def thread(job: GithubThread) -> Composed:
    issue = from_json(job.body, _Issue, "GitHub")
    comments = [each for page in job.comments for each in from_json(page, list[_Comment], "GitHub")]
    # A pending review is a draft that only the token's owner sees. An empty one only holds line comments.
    comments = [
        each for each in comments if each.state != "PENDING" and (each.body or each.state != "COMMENTED")
    ]
    posts = []
    hidden = 0
    for comment in [issue, *sorted(comments, key=lambda each: each.date)]:
        body, removed = (comment.body or "", 0) if job.keep_hidden else _without_comments(comment.body or "")
        hidden += removed
        # Whoever opens a pull request chooses its file names, so one cannot be part of a heading.
        if comment.path:
            body = f"On {line(comment.path)}{f', line {comment.line}' if comment.line else ''}:\n\n{body}"
        facts = (comment.date[:10], _VERDICTS.get(comment.state, ""))
        posts.append(ThreadPost(comment.user.login if comment.user else "", body, facts))
    about = f"{'Pull request' if issue.pull_request else 'Issue'} #{issue.number}, {_state(issue)}."
    return Composed(write_thread(issue.title, about, posts), hidden)


def _state(issue: _Issue) -> str:
    if issue.pull_request and issue.pull_request.merged_at:
        return "merged"
    if issue.pull_request and issue.state == "closed":
        return "closed without merging"
    if issue.state == "closed" and issue.state_reason:
        return f"closed as {line(issue.state_reason.replace('_', ' '))}"
    return line(issue.state) + (", a draft" if issue.draft else "")


def _without_comments(markdown: str) -> tuple[str, int]:
    """`markdown` less the comments that GitHub does not show, and their number."""
    removed = 0

    def replace(match: re.Match[str]) -> str:
        nonlocal removed
        removed += bool(match["hidden"])
        return "" if match["hidden"] else match[0]

    return _UNRENDERED.sub(replace, markdown), removed
