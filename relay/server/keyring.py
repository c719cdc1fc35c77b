"""The static tokens in force at this moment."""

from collections.abc import Mapping

from relay.events import Emit
from relay.events.calls import FileReloaded
from relay.events.serving import TokensDropped
from relay.settings import tokens
from relay.settings.http import HttpSettings
from relay.settings.watched import stamp


class Keyring:
    """Other files keep their last good content. This one must not, or a typo would undo a revocation.

    So a token counts only while it can be read in the file, on a line that makes sense.
    """

    def __init__(self, settings: HttpSettings, emit: Emit) -> None:
        self._settings = settings
        self._emit = emit
        self._seen = settings.token_file.stamp if settings.token_file else ()
        self._unreadable = False
        self._known = settings.identity_by_digest
        self._sole = (
            settings.identities if len(settings.identities) == 1 and not settings.oauth_issuer else None
        )

    def current(self) -> Mapping[bytes, str]:
        """Identities by their tokens' digests. Costs one stat."""
        file = self._settings.token_file
        if file and ((now := stamp(file.path)) != self._seen or self._unreadable):
            problems = self._reload(file)
            if not problems:
                self._emit(FileReloaded(str(file.path)), None)
            elif now != self._seen:
                self._emit(TokensDropped(str(file.path), "; ".join(problems[:5]), len(self._known)), None)
            self._seen = now
        return self._known

    def is_admin(self, identity: str) -> bool:
        if identity in self._settings.admin_identities or not self._settings.guarded:
            return True
        # Sole at the start too, so that revoking one identity never promotes another.
        return self._sole is not None and self._sole == {identity} == set(self._known.values())

    def _reload(self, file: tokens.TokenFile) -> list[str]:
        settings = self._settings
        try:
            table, problems = tokens.read(file.path)
            self._unreadable = False
        except ValueError as error:
            table, problems = (), [str(error)]
            self._unreadable = True
        fixed = dict(settings.token + settings.token_pairs)
        known = dict(table) | fixed
        unclear = {digest for digest, identity in table if known[digest] != identity}
        unclear |= known.keys() & {settings.health_token or b"", settings.metrics_token or b""}
        if unclear:
            problems.append("a token is given to two identities, or also guards /health or /metrics")
        self._known = {
            digest: identity for digest, identity in known.items() if digest not in unclear
        } | fixed
        return problems
