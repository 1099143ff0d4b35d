"""Loading tables of features, and reading the schema of the regulator's."""

from collections.abc import Mapping, Sequence

from blindfair import tables
from blindfair.documents.loaded_columns import LoadedColumns
from blindfair.encoding import CategoryColumn, Declared, NumberColumn, fit, profiling
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError
from blindfair.operators.common import Operator
from blindfair.operators.views import Loaded
from blindfair.table_source import TableSource
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.schema_pb2 import GetSchemaRequest
from blindfair.v1.schema_pb2_grpc import SchemaServiceStub

MissingCodes = Mapping[str, Sequence[float | str]]


class LoadedTraining(Loaded):
    left_out: tuple[str, ...] = ()  # constants, dates and identifiers, which training cannot use
    codes: dict[
        str, tuple[float | str, ...]
    ]  # by column, the declared codes, which are read as blank
    extremes: dict[str, tuple[float, ...]]  # by column, suspected codes, which get their own level


class LoadedCertification(Loaded):
    table_schema: Schema  # what the modeler can read, and certificates carry
    complete: bool  # whether collection counts as ended, so that the modeler may certify
    warnings: tuple[str, ...]


class SchemaReader(Operator):
    def schema(self, cohort: str) -> Schema:
        """What is published about the table that the cohort's models are certified on."""
        with self.connection.call(SchemaServiceStub) as service:
            return Schema.from_json(service.GetSchema(GetSchemaRequest(cohort=cohort)).schema_json)


class ModelerFeatures(SchemaReader):
    def load_training(
        self,
        cohort: str,
        table: TableSource,
        *,
        id: str,
        label: str,
        positive: object,
        ignore: Sequence[str] = (),
        keep: Sequence[str] = (),
        categorical: Sequence[str] = (),
        missing: MissingCodes | None = None,
        name: str = "training",
    ) -> LoadedTraining:
        """`positive` is the label that is favourable to the person. Other columns are features.

        Those in `categorical` are never numbers. `missing` gives, by column, the codes that stand
        for an unknown value. Those in `keep` are sent even if they seem to hold an attribute.
        """
        upload = self._upload(cohort, table, id)
        upload.labels = tables.labels(upload.table, label, positive)
        upload.declared = Declared.of(categorical, missing)
        features = upload.take_features(ignore, label, keep=keep)
        fitted = fit.outlook(features, upload.declared)
        # Stored with the table, or training would judge anew from those who happened to answer.
        upload.declared = upload.declared.with_categorical(
            [name for name, column in fitted.items() if isinstance(column, CategoryColumn)]
        )
        upload.about_json = LoadedColumns(
            label=tables.column(upload.table, label).name,
            favourable=str(positive),
            withheld=upload.withheld,
            kept=sorted({tables.column(upload.table, one).name for one in keep}),
            ignored=sorted({tables.column(upload.table, one).name for one in ignore}),
        ).model_dump_json()
        loaded = upload.send(self.connection, pb.TABLE_KIND_TRAINING, name)
        numbers = {name: one for name, one in fitted.items() if isinstance(one, NumberColumn)}
        return LoadedTraining(
            **dict(loaded),
            left_out=[name for name, column in fitted.items() if column is None],
            codes={name: one.missing for name, one in numbers.items() if one.missing},
            extremes={name: one.extremes for name, one in numbers.items() if one.extremes},
        )


class RegulatorFeatures(SchemaReader):
    def load(
        self,
        cohort: str,
        table: TableSource,
        *,
        id: str,
        label: str | None = None,
        positive: object = None,
        ignore: Sequence[str] = (),
        keep: Sequence[str] = (),
        categorical: Sequence[str] = (),
        missing: MissingCodes | None = None,
        complete: bool = False,
        preview: bool = False,
    ) -> LoadedCertification:
        """The features that models are certified on. The modeler sees only their schema.

        Columns in `ignore` stay out of it, and those in `keep` stay in even if they seem to hold
        an attribute. With `preview`, nothing is stored or published.
        Equal opportunity needs a `label`, the true outcome, which may be blank; `positive` is its
        favourable value. Collection counts as ended if more than half of these people have
        answered, or if `complete`. Until then, certification waits for all of them.
        """
        if label is None and positive is not None:
            raise InputError("Name the column of labels too, or leave out the favourable value.")
        if preview and complete:
            raise InputError("A preview stores nothing, so it cannot be complete. Choose one.")
        upload = self._upload(cohort, table, id)
        if label is None and upload.cohort.terms.policy.needs_labels:
            raise InputError(
                "This cohort's rule compares people by their true outcomes. Name the column that "
                "holds them with --label and --positive (label= and positive=)."
            )
        if label is not None:
            upload.take_labels(label, positive)
        upload.declared = Declared.of(categorical, missing)
        features = upload.take_features(ignore, *([] if label is None else [label]), keep=keep)
        if preview:
            sample = features[profiling.sample_places(*features.shape)]
            schema = profiling.schema_of(sample, upload.declared, {})
            loaded = Loaded(
                rows=0, unmatched=0, features=features.columns, withheld=upload.withheld
            )
        else:
            loaded = upload.send(self.connection, pb.TABLE_KIND_CERTIFICATION, "", complete)
            schema = self.schema(cohort)
        people = loaded.rows - loaded.unmatched if upload.complete else features.height
        terms, labelled = upload.cohort.terms, upload.label_counts()
        warnings = terms.size_warnings(people, *labelled)
        if terms.policy.needs_labels and (blank := features.height - sum(labelled)):
            warnings.append(
                f"The label is blank in {blank:,} of {features.height:,} rows, and the test "
                "assumes the worst for each. A pass needs the outcomes of refused people too."
            )
        return LoadedCertification(
            **dict(loaded), table_schema=schema, complete=upload.complete, warnings=warnings
        )
