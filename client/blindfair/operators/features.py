"""Loading tables of features."""

from collections.abc import Sequence

from blindfair.errors import InputError
from blindfair.operators.common import Operator, Table
from blindfair.operators.views import Loaded
from blindfair.v1 import operator_pb2 as pb


class ModelerFeatures(Operator):
    def load_training(
        self,
        cohort: str,
        table: Table,
        *,
        id: str,
        label: str,
        positive: object,
        ignore: Sequence[str] = (),
        name: str = "training",
    ) -> Loaded:
        """`positive` is the label that is favourable to the person. Other columns are features."""
        from blindfair import tables

        upload = self._upload(cohort, table, id)
        upload.labels = tables.labels(upload.table, label, positive)
        upload.take_features(ignore, label)
        return upload.send(self.connection, pb.TABLE_KIND_TRAINING, name)


class RegulatorFeatures(Operator):
    def load(
        self,
        cohort: str,
        table: Table,
        *,
        id: str,
        label: str | None = None,
        positive: object = None,
        ignore: Sequence[str] = (),
        complete: bool = False,
    ) -> Loaded:
        """The features that models are certified on. The modeler never sees them.

        Certification opens once half of these people have submitted, or at once if `complete`.
        Equal opportunity needs a `label`, the true outcome, which may be blank; `positive` is its
        favourable value.
        """
        if label is None and positive is not None:
            raise InputError("Name the column of labels too, or leave out the favourable value.")
        upload = self._upload(cohort, table, id)
        if label is None and upload.cohort.terms.policy.needs_labels:
            raise InputError(
                "This cohort's rule compares people by their true outcomes. Name the column that "
                "holds them with --label and --positive (label= and positive=)."
            )
        if label is None:
            upload.take_features(ignore)
        else:
            upload.take_labels(label, positive)
            upload.take_features(ignore, label)
        return upload.send(self.connection, pb.TABLE_KIND_CERTIFICATION, "", complete)
