"""The registry of certificates, as pages that anyone can read."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from cryptography import x509
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from blindfair import pages
from blindfair.cells import printable
from blindfair.crypto import identity
from blindfair.documents.certificate import Certificate, Ended, Holder, Period
from blindfair.record import Record, now
from blindfair_services.certification.certificates import Certificates, holder_of, issued
from blindfair_services.runtime.database import Database

# No script runs here. A certificate's page carries its own style.
POLICY = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)


class _Listed(Record, extra="ignore"):
    """What the index shows of a stored certificate. Its model would be far slower to read."""

    id: str
    decision: str
    modeler: Holder
    people: int
    valid_from: datetime
    valid_until: datetime
    ended: Ended | None = None

    def why_not_in_force(self, at: datetime) -> str | None:
        return Period(self.valid_from, self.valid_until, self.ended).why_not_in_force(at)


@dataclass
class RegistryPages:
    root: x509.Certificate
    database: Database

    def index(self, modeler: str) -> str:
        """The latest first: those of the modeler with this key, or all."""
        html = self._template.render(
            regulator=identity.name_of(self.root),
            fingerprint=identity.fingerprint(self.root),
            certificates=(
                (key, removed, _Listed.model_validate_json(document))
                for key, removed, document in issued(self.database, modeler)
            ),
            only=modeler,
            now=now(),
        )
        return printable(html)

    def page(self, id: str) -> str:
        return pages.to_html(self.document(id))

    def document(self, id: str) -> Certificate:
        return Certificates(self.database, holder_of(self.database, id) or "").get(id)

    @cached_property
    def _template(self) -> Template:
        loader = PackageLoader(__package__, ".")
        environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        return environment.get_template("registry.html")
