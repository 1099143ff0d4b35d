"""Whose budget has a part that only monitoring can spend: that of everyone whom it will count."""

from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from blindfair_services.certification.certificates import Certificates
from blindfair_services.cohorts import first_answers
from blindfair_services.cohorts.accounts import Mask
from blindfair_services.cohorts.shares import Bytes
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.monitoring.periods import beginning
from blindfair_services.runtime.database import Database


@dataclass(frozen=True)
class SetAside:
    database: Database
    certificates: Certificates

    def __call__(self, db: sa.Connection, cohort: StoredCohort, listed: Bytes) -> Mask:
        """Which of the `listed` people first answered once any of the monitoring had begun."""
        begun = [beginning(db, self.certificates, one) for one in cohort.terms.monitored]
        since = min((at for at in begun if at is not None), default=None)
        if since is None:
            return np.zeros(len(listed), np.bool_)
        return first_answers.are_since(self.database, db, cohort.id, listed, since)
