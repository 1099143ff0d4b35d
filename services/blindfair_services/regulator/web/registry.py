"""The registry of certificates, as pages that anyone can read."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from cryptography import x509
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from blindfair.cells import printable
from blindfair.crypto import identity
from blindfair.documents.certificate import Certificate
from blindfair.record import now
from blindfair_services.store.certificates import Certificates

# No script runs here. A certificate's page carries its own style.
POLICY = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)

_parse = lru_cache(maxsize=1024)(Certificate.from_json)


@dataclass
class RegistryPages:
    root: x509.Certificate
    certificates: Certificates

    def index(self) -> str:
        """The latest first."""
        html = self._template.render(
            regulator=identity.name_of(self.root),
            fingerprint=identity.fingerprint(self.root),
            certificates=[_parse(text) for text in reversed(self.certificates.documents())],
            now=now(),
        )
        return printable(html)

    def page(self, id: str) -> str:
        from blindfair import pages  # few daemons ever need it, and it is slow to import

        return pages.to_html(self.document(id))

    def document(self, id: str) -> Certificate:
        return self.certificates.get(id)

    @cached_property
    def _template(self) -> Template:
        loader = PackageLoader(__package__, ".")
        environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        return environment.get_template("registry.html")
