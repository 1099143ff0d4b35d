"""The registry's addresses. They are relative, as a proxy may serve it under any path."""

from dataclasses import dataclass
from urllib.parse import urlencode

from blindfair_services.site.registry.entries import Subject


@dataclass(frozen=True)
class Links:
    root: str  # the way from the present page up to the site's root

    def to(self, path: str, **query: str) -> str:
        given = {name: value for name, value in query.items() if value}
        return f"{self.root}{path}{'?' if given else ''}{urlencode(given)}" or "./"

    def index(self, modeler: str = "", search: str = "", suffix: str = "") -> str:
        return self.to(f"registry{suffix}", modeler=modeler, q=search)

    def certificate(self, id: str, suffix: str = "") -> str:
        return self.to(f"registry/{id}{suffix}")

    def kind(self, subject: Subject, suffix: str = "") -> str:
        return self.to(f"registry/kind{suffix}", **_named(subject))

    def history(self, subject: Subject) -> str:
        return self.to("registry/history.json", **_named(subject))

    def check(self, subject: Subject, id: str, suffix: str = "") -> str:
        return self.to(f"registry/check{suffix}", **_named(subject), id=id)

    def audit(self, modeler: str, id: str, suffix: str = "") -> str:
        return self.to(f"registry/audit{suffix}", modeler=modeler, id=id)


def _named(subject: Subject) -> dict[str, str]:
    return {"modeler": subject.modeler, "system" if subject.is_system else "decision": subject.name}
