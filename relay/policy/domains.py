"""What the operator has said about domains: DOMAINS_FILE, over a few built-in entries."""

from dataclasses import dataclass

from relay.document import TIERS
from relay.errors import BadValue
from relay.events import Emit
from relay.policy.urls import Url
from relay.settings.domains import DomainList, DomainsFile, Profile
from relay.settings.ranking import RankingSettings

_LLMS_TXT = (
    "docs.anthropic.com docs.openai.com docs.stripe.com docs.crawl4ai.com docs.firecrawl.dev docs.cursor.com"
)
_BOOSTS = {
    "homelab": (
        "wiki.archlinux.org wiki.debian.org help.ubuntu.com docs.kernel.org man7.org docs.docker.com "
        "docs.podman.io docs.linuxserver.io pve.proxmox.com forum.proxmox.com truenas.com openwrt.org "
        "home-assistant.io serverfault.com unix.stackexchange.com reddit.com/r/selfhosted "
        "reddit.com/r/homelab"
    ),
    "dev": (
        "stackoverflow.com developer.mozilla.org github.com docs.python.org nodejs.org "
        "typescriptlang.org go.dev doc.rust-lang.org docs.rs readthedocs.io"
    ),
}


@dataclass(frozen=True)
class DomainRules:
    """The boosts and blocks in force at one moment, for judging many URLs."""

    boosts: tuple[DomainList, ...]
    blocks: tuple[DomainList, ...]

    def blocked(self, url: Url) -> bool:
        return any(domains.covers(url) for domains in self.blocks)

    def boosted(self, url: Url) -> bool:
        return any(domains.surely_covers(url) for domains in self.boosts)


class Domains:
    """Every answer follows the file as it is at that moment. A profile adds to the file's own lists."""

    def __init__(self, settings: RankingSettings, emit: Emit) -> None:
        self._watched = settings.domains_file
        self._emit = emit
        self._built_in = DomainsFile(
            profiles={name: Profile(boost=DomainList(hosts.split())) for name, hosts in _BOOSTS.items()},
            llms_txt=DomainList(_LLMS_TXT.split()),
        )

    def rules(self, profile: str = "") -> DomainRules:
        """Raises BadArgument if there is no such profile, since its blocks would be missed."""
        file = self._file()
        applying = [file.always]
        if profile:
            known = {**self._built_in.profiles, **file.profiles}
            if profile.lower() not in known:
                names = ", ".join(sorted(known))
                raise BadValue("domain_profile", f"must be one of: {names}. Or leave it out")
            applying.append(known[profile.lower()])
        return DomainRules(
            tuple(each.boost for each in applying if each.boost),
            tuple(each.block for each in applying if each.block),
        )

    def blocked(self, url: Url, profile: str = "") -> bool:
        return self.rules(profile).blocked(url)

    def uses_llms_txt(self, url: Url) -> bool:
        return self._built_in.llms_txt.covers(url) or self._file().llms_txt.covers(url)

    def skipped_sources(self, url: Url) -> frozenset[str]:
        """Those that `tier_skip` names for this URL."""
        tiers = [tier for tier, domains in self._file().tier_skip.items() if domains.covers(url)]
        return frozenset(source for source, tier in TIERS.items() if tier in tiers)

    def _file(self) -> DomainsFile:
        return self._watched.current(self._emit) if self._watched else self._built_in
