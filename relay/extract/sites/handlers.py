"""The function behind each of this package's jobs."""

from collections.abc import Callable
from typing import Any

from relay.extract.jobs import Job
from relay.extract.sites import github, jobs, llms_txt, reddit, youtube

SITE_HANDLERS: dict[type[Job[Any]], Callable[[Any], Any]] = {
    jobs.GithubIsPublic: github.is_public,
    jobs.GithubFile: github.file_content,
    jobs.GithubThread: github.thread,
    jobs.HtmlSource: github.source,
    jobs.RenderedMarkdown: github.rendered,
    jobs.RedditThread: reddit.thread,
    jobs.FindCaptions: youtube.find_captions,
    jobs.VideoTranscript: youtube.transcript,
    jobs.SplitLlmsTxt: llms_txt.split,
}
