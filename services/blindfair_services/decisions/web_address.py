"""The regulator's web address, which the modeler keeps so that links need no regulator."""

from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa
from grpc import ServicerContext as Context

from blindfair.documents.outside import OutsideReceipt
from blindfair.documents.page_host import check_page_url
from blindfair.errors import BlindfairError
from blindfair.receipt import Receipt
from blindfair.receipt.link import make_link
from blindfair.rpc.connection import Connection
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.peer_pb2 import LocatePageRequest, LocatePageResponse
from blindfair.v1.peer_pb2_grpc import RegulatorPeerServiceStub
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import metadata

_ASK_SECONDS = 2

web_address = sa.Table(
    "web_address",
    metadata,
    sa.Column("url", sa.Text, primary_key=True),  # one row; empty if the regulator serves no page
)


class _OnEachStart(BackgroundTask):
    """The regulator's daemon hurries our tasks as it starts, and only then can its URL change."""

    def hurry(self) -> None:
        super().hurry()
        self.wake()


class WebAddress:
    def __init__(self, database: Database, regulator: Connection) -> None:
        self._database, self._regulator = database, regulator
        with database.read() as db:
            self._stored: str | None = db.scalar(sa.select(web_address.c.url))
        self._may_wait = self._stored is None
        self.background: BackgroundTask = _OnEachStart("web address", self._ask)

    @property
    def url(self) -> str | None:
        """None if the regulator serves no page, or has never been reached."""
        if self._may_wait and self._stored is None:  # a first decision may come before the task
            with suppress(BlindfairError):
                self._ask()
            self._may_wait = False
        return self._stored or None

    def link(self, receipt: Receipt | OutsideReceipt) -> str | None:
        url = self.url
        return make_link(url, receipt.written()) if url else None

    def GetWebAddress(
        self, request: pb.GetWebAddressRequest, context: Context
    ) -> pb.GetWebAddressResponse:
        return pb.GetWebAddressResponse(url=self.url or "")

    def _ask(self) -> None:
        with self._regulator.call(RegulatorPeerServiceStub) as regulator:
            told = regulator.LocatePage(LocatePageRequest(), timeout=_ASK_SECONDS).url
        url = told and check_page_url(told)  # it goes into letters, so it may hold nothing else
        if url != self._stored:
            with self._database.write() as db:
                db.execute(sa.delete(web_address))
                db.execute(sa.insert(web_address).values(url=url))
            self._stored = url


@dataclass
class PageLocator:
    """The regulator's end."""

    url: str | None

    def LocatePage(self, request: LocatePageRequest, context: Context) -> LocatePageResponse:
        return LocatePageResponse(url=self.url or "")
