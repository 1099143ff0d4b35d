"""Serving the schema of the regulator's table, at both parties."""

from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.rpc.connection import Connection
from blindfair.v1.schema_pb2 import GetSchemaRequest, GetSchemaResponse
from blindfair.v1.schema_pb2_grpc import SchemaServiceServicer, SchemaServiceStub
from blindfair_services.cohorts import tables
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database

_PATIENCE_SECONDS = 60


@dataclass
class RegulatorSchemas(SchemaServiceServicer):
    database: Database
    cohorts: Cohorts

    def GetSchema(self, request: GetSchemaRequest, context: Context) -> GetSchemaResponse:
        cohort = self.cohorts.named(request.cohort)
        rows = tables.sizes(self.database, cohort.id).get(tables.CERTIFICATION)
        if rows is None:
            raise Refusal(
                "table",
                f"The regulator has no table for cohort {cohort.terms.name}, and so no schema. "
                "Its operator loads one with `blindfair load`.",
            )
        with tables.opened(self.database, cohort, tables.CERTIFICATION, "certification") as table:
            return GetSchemaResponse(schema_json=table.schema.model_dump_json(), rows=rows)


@dataclass
class ModelerSchemas(SchemaServiceServicer):
    regulator: Connection

    def GetSchema(self, request: GetSchemaRequest, context: Context) -> GetSchemaResponse:
        with self.regulator.call(SchemaServiceStub) as regulator:
            return regulator.GetSchema(request, timeout=_PATIENCE_SECONDS)
