"""A TLS channel to one daemon, whose failures come out as blindfair errors."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

from cryptography import x509

from blindfair import errors
from blindfair.crypto import identity
from blindfair.record import now

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # or its core repeats our errors on stderr

import grpc

PROTOCOL_VERSION = "3"
VERSION_HEADER = "blindfair-protocol"
ERROR_HEADER = "blindfair-error"
MAX_MESSAGE_BYTES = 32 << 20
CALL_SECONDS = 120

# Servers use these too: gRPC drops a long stream whose two ends disagree about pings.
CHANNEL_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),  # or a NAT forgets an idle connection unnoticed
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
]
_CLIENT_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
]
_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+):(\d{1,5})")
_LOOPBACK = ("localhost:", "127.", "[::1]")

Stub = TypeVar("Stub")


def check_address(address: str) -> str:
    match = _ADDRESS.fullmatch(address)
    if not match or int(match[2]) > 65535:
        raise errors.InputError(f"'{address}' is not an address. Write host:port.")
    return address


def proxy_variable(address: str, *, anonymous: bool) -> str | None:
    """The environment variable whose proxy a connection uses, if any.

    Hosts and containers often inherit http_proxy and https_proxy, which are meant for the web. So
    daemons and operators heed only grpc_proxy. People heed https_proxy too, as their browsers do,
    for a host with a full name.
    """
    if address.startswith(_LOOPBACK):
        return None
    names = ["grpc_proxy", "https_proxy"] if anonymous and "." in address else ["grpc_proxy"]
    first = next((name for name in names if name in os.environ), None)  # as gRPC chooses
    return first if first and os.environ[first] else None


class Connection:
    """Trusts one party's root alone. `credential` is our own key and certificate, as PEM."""

    def __init__(
        self,
        root: x509.Certificate,
        address: str,
        credential: bytes | None = None,
        options: list[tuple[str, Any]] | None = None,
    ) -> None:
        self.root, self.party = root, identity.party_of(root)
        self._credential, self._options = credential, options or []
        self.certificate = x509.load_pem_x509_certificate(credential) if credential else None
        self._open: tuple[grpc.Channel, dict[object, Any]] | None = None
        self._channels: WeakSet[grpc.Channel] = WeakSet()  # also earlier ones that are still in use
        self.redirect(address)

    def redirect(self, address: str, refusal: str | None = None) -> None:
        """From now on dial `address`, or refuse every call with `refusal`. Open calls go on."""
        self.address, self.refusal = check_address(address), refusal
        self._proxy = proxy_variable(address, anonymous=self._credential is None)
        self._open = None

    @contextmanager
    def call(self, service: Callable[[grpc.Channel], Stub]) -> Iterator[Stub]:
        """A stub for `service`. gRPC errors inside the block become blindfair errors."""
        if self.refusal:
            raise errors.RefusedError(self.refusal)
        channel, stubs = self._open = self._open or (self._dial(), {})
        if service not in stubs:
            stubs[service] = service(_WithDefaults(channel))  # type: ignore[arg-type]
        try:
            yield stubs[service]
        except grpc.RpcError as error:
            raise self.explain(error) from None

    def close(self) -> None:
        was_open, self._open = self._open, None
        if was_open:
            was_open[0].close()
        with suppress(KeyError):  # unlike a loop over the set, this lets another thread dial
            while True:
                self._channels.pop().close()

    def explain(self, error: grpc.RpcError) -> errors.BlindfairError:
        details = error.details() or ""
        trailers: Any = error.trailing_metadata() or ()
        if name := dict(trailers).get(ERROR_HEADER):
            return errors.named(name, details[:2000])
        # A new channel dials at once, where this one would wait out its back-off.
        self._open = None
        daemon = f"The {self.party} at {self.address}"
        if self._proxy:  # only its name: the value can hold a password
            daemon += f" (through the proxy in {self._proxy}, unless no_proxy lists it)"
        if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return errors.RefusedError(
                f"{daemon} is too busy, or the request is too large. Send less at a time."
            )
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            return errors.RefusedError(
                f"{daemon} does not offer this call. Check the port and the daemon's release."
            )
        if fault := self._certificate_fault(details):
            return errors.RefusedError(f"{daemon} {fault}")
        if "failed to connect" in details and re.search("closed|reset|Broken pipe", details):
            # TLS 1.3 gives a client no reason when the server turns its certificate down.
            return errors.UnavailableError(
                f"{daemon} closed the connection. It is stopping, or "
                + (
                    "our certificate is from an authority that it does not trust: "
                    "have its operator run `blindfair trust` on our root certificate, or the "
                    "regulator's `blindfair modeler add`."
                    if self.certificate
                    else "this is its private port, where a client certificate is missing."
                )
            )
        return errors.UnavailableError(
            f"{daemon} does not answer. Check that it is running and that the address is right."
        )

    def _dial(self) -> grpc.Channel:
        own = self._credential
        channel = grpc.secure_channel(
            f"dns:///{self.address}",
            grpc.ssl_channel_credentials(identity.to_pem(self.root), own, own),
            [
                *CHANNEL_OPTIONS,
                *_CLIENT_OPTIONS,
                *self._options,
                ("grpc.ssl_target_name_override", identity.tls_name(self.party)),
                ("grpc.enable_http_proxy", int(self._proxy is not None)),
            ],
        )
        self._channels.add(channel)
        return channel

    def _certificate_fault(self, details: str) -> str | None:
        if self.certificate and self.certificate.not_valid_after_utc < now():
            return "cannot accept our certificate, which has expired. Run `blindfair renew`."
        if "certificate has expired" in details:
            return "has an expired certificate. Its operator must run `blindfair renew`."
        if "not yet valid" in details:
            return "has a certificate that is not yet valid. Check the clocks of both hosts."
        if "CERTIFICATE_VERIFY_FAILED" in details:
            return (
                "has a certificate from another authority than the one that we trust. "
                f"Check the address and {self.party}.pem."
            )
        if "Hostname Verification" in details:
            return "has a certificate for the wrong role. Its operator must run `blindfair renew`."
        return None


class _WithDefaults:
    """Gives every call our protocol version, and every plain call a deadline."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._channel = channel

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        def method(*args: Any, **kwargs: Any) -> Any:
            return partial(
                getattr(self._channel, kind)(*args, **kwargs),
                metadata=((VERSION_HEADER, PROTOCOL_VERSION),),
                timeout=CALL_SECONDS if kind == "unary_unary" else None,
            )

        return method
