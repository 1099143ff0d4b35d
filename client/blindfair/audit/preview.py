"""What an audit would count, spend and hide. It is worked out from no answer, so it is free."""

from blindfair.record import Record


class TableNoise(Record):
    job_category: str | None  # None: overall
    grouping: str
    noise: float  # the standard deviation of the noise on one group's number selected
    hidden_below: int  # a group whose noisy size is under this gets no figures


class AuditPreview(Record):
    cohort: str
    people: int  # who would be counted
    over_budget: int  # who would be left out, as they have too little privacy budget left
    not_listed: int  # others who have answered for audits
    budget: float | None  # the fraction of each counted person's privacy budget; None: exact
    tables: tuple[TableNoise, ...]  # none for an exact audit
