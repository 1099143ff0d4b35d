"""The regulator's web port: the page, the public API for browsers, and the registry."""

from collections.abc import Callable, Iterable
from typing import Any

from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime.http import Listener
from blindfair_services.runtime.server import Daemon
from blindfair_services.site.calls import SealedCalls
from blindfair_services.site.introductions import Introductions
from blindfair_services.site.registry.entries import Source
from blindfair_services.site.registry.pages import RegistryPages
from blindfair_services.site.routes import Routes


def add_to(
    daemon: Daemon,
    service: Any,
    cohorts: Callable[[], Iterable[StoredCohort]],
    registry: Source,
) -> str | None:
    """Have the daemon serve the web port. Returns its URL, or None if there is no port for it.

    `service` answers the calls of PublicService and `modeler_of`. `cohorts` lists every modeler's.
    """
    identity = daemon.identity
    calls = SealedCalls(identity, daemon.database, cohorts, service)
    routes = Routes(
        daemon.settings,
        daemon.rate_limit,
        calls,
        Introductions(identity, calls.call_key, service.modeler_of),
        RegistryPages(registry),
        identity.roots["regulator"],
    )
    listener = Listener.bind(daemon.settings, daemon.public.number)
    if listener is None:
        return None
    daemon.alongside.append(listener.serving(routes.application()))
    return listener.url
