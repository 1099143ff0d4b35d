"""Where the API listens: with TLS, or else where only this host or its own proxy can reach it."""

from functools import partial

from blindfair.documents.page_host import is_loopback
from blindfair.errors import InputError
from blindfair_services.api.operations import Handlers
from blindfair_services.api.routes import Routes
from blindfair_services.runtime import access
from blindfair_services.runtime.http import Listener, TlsCertificate
from blindfair_services.runtime.server import Daemon
from blindfair_services.runtime.settings import Settings


def add_to(daemon: Daemon, handlers: Handlers) -> None:
    """Have the daemon serve the API, if its settings give an address."""
    if listener := bind(daemon.settings):
        identify = partial(access.token_holder, daemon.home)
        routes = Routes(handlers, identify, daemon.settings.api_proxy)
        daemon.alongside.append(listener.serving(routes.answer))


def bind(settings: Settings) -> Listener | None:
    address, chain, key = settings.api_listen, settings.api_certificate, settings.api_key
    if address and chain and key:
        return Listener.at("api", address, TlsCertificate(chain, key, "api").context)
    if chain or key:
        raise InputError("To serve the API over TLS, set api_certificate, api_key and api_listen.")
    if address and not (is_loopback(address.rpartition(":")[0]) or settings.api_proxy):
        raise InputError(
            "Without TLS, tokens and features could be read on their way to api_listen. Set "
            "api_certificate and api_key, or listen on 127.0.0.1."
        )
    return Listener.at("api", address, None) if address else None
