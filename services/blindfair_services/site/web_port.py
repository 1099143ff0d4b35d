"""The regulator's web port: the page, the public API for browsers, and the registry."""

from blindfair_services.runtime.http import Listener
from blindfair_services.runtime.server import Daemon
from blindfair_services.site.calls import SealedCalls
from blindfair_services.site.public_service import PublicService
from blindfair_services.site.registry import RegistryPages
from blindfair_services.site.routes import Routes


def add_to(daemon: Daemon, service: PublicService) -> str | None:
    """Have the daemon serve the web port. Returns its URL, or None if there is no port for it."""
    identity = daemon.identity
    routes = Routes(
        daemon.settings,
        daemon.rate_limit,
        SealedCalls(identity, daemon.database, service.cohorts, service),
        RegistryPages(identity.roots["regulator"], service.certificates),
    )
    listener = Listener.bind(daemon.settings, daemon.public.number)
    if listener is None:
        return None
    daemon.alongside.append(listener.serving(routes.application()))
    return listener.url
