"""The URLs of an indexed folder's documents. RFC 6761 keeps `.invalid` out of DNS, and none is dialled."""

import re
import unicodedata
from urllib.parse import quote, unquote_to_bytes

from relay.policy.urls import Url

DOMAIN = "local-index.invalid"


def is_folder_host(host: str) -> bool:
    return f".{host}".endswith(f".{DOMAIN}")


def label(name: str) -> str:
    """A folder's name as part of a host name."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters))[:50].rstrip("-") or "folder"


def folder_url(name: str) -> str:
    return f"https://{name}.{DOMAIN}/"


def document_url(folder: str, relative: bytes) -> str:
    return folder + quote(relative)


def as_indexed(url: Url) -> str:
    """The spelling under which the index would hold `url`."""
    if not is_folder_host(url.host):
        return str(url)
    return document_url(f"https://{url.authority}/", unquote_to_bytes(url.path[1:]))
