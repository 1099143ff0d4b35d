"""What a model family gives to a certification: every row's score on wires, and its evidence."""

from typing import Protocol

from blindfair_services.engine.wires import Wires


class Scores(Protocol):
    """One party's side. Chunks of rows are begun early, so that nobody waits for a reply."""

    chunk_rows: int  # the most that it takes at once
    rows_ahead: int  # a chunk is begun once the one being taken starts within so many rows of it

    def begin(self, rows: slice) -> None: ...

    def take(self, rows: slice) -> Wires:
        """The next rows' scores in two's complement, of shape (score bits, rows).

        A score of 0 or more is favourable.
        """

    def evidence(self) -> bytes:
        """A digest that is equal at both parties if, and only if, the checks pass.

        Take it after the last chunk. It goes into the private equality test. The modeler must send
        nothing else that depends on a label, for the garbler chooses what a label means.
        """
