"""A caller of the API that uses only the standard library, and daemons that serve it."""

import json
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage

import blindfair as bf
from blindfair_services.local import free_ports
from tests.system.world import World, holding


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    json: dict

    @property
    def receipt(self):
        assert self.status == 200, self.json
        return bf.Receipt.from_json(json.dumps(self.json["receipt"]))

    def problem(self, status, name):
        """The pointers of a problem of this status and type."""
        assert (self.status, self.json["status"]) == (status, status), self.json
        assert self.json["type"] == f"urn:blindfair:problem:{name}"
        assert self.headers["Content-Type"] == "application/problem+json"
        return [fault["pointer"] for fault in self.json["errors"]]


@dataclass
class Api:
    address: str
    token: str

    def call(self, path, body=None, *, method=None, key=None, headers=(), connection=None):
        """A dict is sent as JSON, and anything else as it is. A header of None is left out."""
        sent = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        sent |= {"Idempotency-Key": key, **dict(headers)}
        with closing(connection or HTTPConnection(self.address, timeout=120)) as http:
            http.request(
                method or ("GET" if body is None else "POST"),
                path,
                json.dumps(body) if isinstance(body, dict) else body,
                {name: value for name, value in sent.items() if value is not None},
            )
            response = http.getresponse()
            return Reply(response.status, response.headers, json.loads(response.read()))

    def decide(self, kind, features, subject="A-1", **options):
        body = {"kind": kind, "subject": subject, "features": features}
        return self.call("/v1/decisions", body, **options)


@contextmanager
def serving(folder):
    """A world whose modeler has `api` and `metrics_url`, and a lender a free `site_address`."""
    api, metrics, site = addresses = [f"127.0.0.1:{port}" for port in free_ports(3)]
    settings = {"api_listen": api, "metrics_listen": metrics, "log_level": "debug"}
    with holding(addresses), World(folder, modeler=settings) as world:
        world.api = Api(api, bf.Credentials(world.home("modeler")).add_token("loan-system"))
        world.metrics_url = f"http://{metrics}/metrics"
        world.site_address = site
        yield world
