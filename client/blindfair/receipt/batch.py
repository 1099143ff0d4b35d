"""Checking a file that has one receipt on each line, as `blindfair decide --table` writes it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cryptography import x509

from blindfair import files
from blindfair.documents.certificate import Certificate
from blindfair.documents.outside import OutsideReceipt, is_outside
from blindfair.errors import InputError, VerificationError
from blindfair.files import MAX_DOCUMENT_BYTES
from blindfair.receipt.outcome import Outcome
from blindfair.receipt.remarks import remarks_on
from blindfair.receipt.statement import Receipt, UnprovenError
from blindfair.receipt.verification import verify_under

MAX_FAULTS = 100_000
NEEDS_CERTIFICATE = "A receipt is checked against its --certificate. Give that too."


@dataclass
class BatchCheck:
    receipts: int = 0
    proved: int = 0
    unproven: int = 0  # in order, but waiting for the outcome of a challenge
    faults: dict[int, str] = field(default_factory=dict)  # by line, from 1
    remarks: Counter[str] = field(default_factory=Counter)  # receipts, by feature

    @property
    def valid(self) -> bool:
        return self.proved == self.receipts

    def add_fault(self, line: int, error: Exception) -> None:
        self.faults[line] = str(error)
        if len(self.faults) > MAX_FAULTS:
            raise VerificationError(f"Over {MAX_FAULTS:,} lines fail. {error}") from None


def verify_lines(
    path: files.PathLike,
    certificate: Certificate,
    regulator_root: x509.Certificate,
    outcomes: Sequence[Outcome] = (),
) -> BatchCheck:
    """`verify_receipt` for each line, with the latest of `outcomes` that is about it."""
    certificate.verify(regulator_root)
    found, unused = BatchCheck(), set(range(len(outcomes)))
    by_subject = defaultdict(list)
    for index, one in enumerate(outcomes):
        by_subject[one.subject].append(index)
    for number, line in _lines(path):
        found.receipts += 1
        try:
            receipt = Receipt.from_json(line)
            about = [
                at for at in by_subject.get(receipt.subject, ()) if outcomes[at].is_about(receipt)
            ]
            unused -= set(about)
            latest = max((outcomes[at] for at in about), key=lambda one: one.issued, default=None)
            verify_under(receipt, certificate, regulator_root, latest)
            found.proved += 1
        except UnprovenError:
            found.unproven += 1
        except (InputError, VerificationError) as error:
            found.add_fault(number, error)
            continue
        found.remarks.update(remarks_on(certificate, receipt.features).keys())
    if not found.receipts:
        raise InputError(f"{path} holds no receipt. Check the path.")
    if unused and not found.faults:
        raise InputError(f"Outcome {min(unused) + 1} is about no receipt in {path}. Leave it out.")
    return found


def verify_outside_lines(path: files.PathLike, modeler_root: x509.Certificate) -> BatchCheck:
    """Check the receipts that `blindfair sign` writes, which have only a signature."""
    found = BatchCheck()
    for number, line in _lines(path):
        if not found.receipts and not is_outside(line):
            raise InputError(NEEDS_CERTIFICATE)
        found.receipts += 1
        try:
            OutsideReceipt.from_json(line).verify(modeler_root)
            found.proved += 1
        except (InputError, VerificationError) as error:
            found.add_fault(number, error)
    if not found.receipts:
        raise InputError(f"{path} holds no receipt. Check the path.")
    return found


def signed_receipt(
    document: str | bytes, modeler_root: x509.Certificate
) -> Receipt | OutsideReceipt:
    """A receipt of either kind, if this modeler signed it."""
    receipt = (OutsideReceipt if is_outside(document) else Receipt).from_json(document)
    receipt.check_signature(modeler_root, "modeler")
    return receipt


def signed_receipts(
    path: files.PathLike, modeler_root: x509.Certificate
) -> Iterator[Receipt | OutsideReceipt]:
    """The signed receipts in a .jsonl file, or the one receipt in any other file.

    An error names the file and the line.
    """
    many = Path(path).suffix.lower() == ".jsonl"
    for number, document in _lines(path) if many else [(1, files.read(path))]:
        try:
            yield signed_receipt(document, modeler_root)
        except (InputError, VerificationError) as error:
            place = f"Line {number:,} of {path}" if many else path
            raise InputError(f"{place}: {error}") from None


def _lines(path: files.PathLike) -> Iterator[tuple[int, bytes]]:
    try:
        with Path(path).open("rb") as file:
            lines = iter(lambda: file.readline(MAX_DOCUMENT_BYTES + 1), b"")
            for number, line in enumerate(lines, 1):
                if len(line) > MAX_DOCUMENT_BYTES:
                    raise InputError(f"Line {number:,} of {path} is too long for a receipt.")
                if line.strip():
                    yield number, line
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
