"""Loading tables of features, and reading the schema of the regulator's."""

from collections.abc import Sequence

from blindfair.documents.loaded_columns import LoadedColumns
from blindfair.encoding import CategoryColumn, Declared, MissingCodes, NumberColumn
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError
from blindfair.operators.common import Operator
from blindfair.operators.views import Loaded
from blindfair.table_source import TableSource
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.schema_pb2 import GetSchemaRequest
from blindfair.v1.schema_pb2_grpc import SchemaServiceStub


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
        """Read what is published about the table that the cohort's models are certified on.

        Args:
            cohort: The cohort's name.

        Returns:
            A profile of each column.
        """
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
        """Store a table to train or validate on. All columns but the id and label are features.

        Args:
            cohort: The cohort's name.
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
            id: The column of the ids by which people were invited.
            label: The column of true outcomes.
            positive: The label that is favourable to the person.
            ignore: Columns that are not features.
            keep: Columns to send even though they seem to hold an attribute.
            categorical: Columns to read as categories, even if they hold numbers.
            missing: By column, the codes that stand for an unknown value.
            name: The name to store it under.

        Returns:
            How many rows match no submission, and which columns are used, withheld or left out.
        """
        from blindfair import tables  # noqa: PLC0415
        from blindfair.encoding import fit  # noqa: PLC0415

        upload = self._upload(cohort, table, id)
        upload.labels = tables.labels(upload.table, label, positive)
        upload.declared = Declared.of(categorical, missing)
        features = upload.take_features(ignore, label, keep=keep)
        fitted = fit.preview_columns(features, upload.declared)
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
        """Store the features that models are certified on. The modeler sees only their schema.

        Args:
            cohort: The cohort's name.
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
            id: The column of the ids by which people were invited.
            label: The column of true outcomes, which may have blanks. Equal opportunity needs it.
            positive: The label that is favourable to the person.
            ignore: Columns that are not features.
            keep: Columns to send even though they seem to hold an attribute.
            categorical: Columns to read as categories, even if they hold numbers.
            missing: By column, the codes that stand for an unknown value.
            complete: Whether collection has ended. It also counts as ended if more than half of
                these people have answered. Until then, certification waits for all of them.
            preview: Whether only to show the schema, and to store and publish nothing.

        Returns:
            The schema, how many rows match no submission, and any warnings.
        """
        from blindfair.encoding import profiling  # noqa: PLC0415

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
