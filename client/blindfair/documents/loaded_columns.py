"""What `load` did with a training table's columns. It is stored with the table."""

from blindfair.record import Record


class LoadedColumns(Record):
    label: str  # the column of outcomes
    favourable: str  # its value that is good for the person
    withheld: tuple[str, ...] = ()  # never sent to the daemon, as they seem to hold an attribute
    kept: tuple[str, ...] = ()  # sent at the modeler's request, whatever they seem to hold
    ignored: tuple[str, ...] = ()  # never sent, at the modeler's request
