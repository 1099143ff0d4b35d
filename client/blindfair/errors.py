"""One family of errors. A message names the cause and the cure, and never holds a secret."""


class BlindfairError(Exception):
    """The base of every error that blindfair raises on purpose."""

    exit_code = 5


class VerificationError(BlindfairError):
    """A signature, a proof or a date does not check out."""

    exit_code = 1


class InputError(BlindfairError, ValueError):
    """A file, a table or an argument cannot be used as it is."""

    exit_code = 2


class RefusedError(BlindfairError):
    """A party declined: a bad token, a wrong role, a spent budget or a limit."""

    exit_code = 3


class UnavailableError(BlindfairError):
    """A daemon cannot be reached, or cannot store anything just now."""

    exit_code = 4


class JobError(BlindfairError):
    """A job began and did not finish."""


class CheckFailedError(JobError):
    """The other party sent something that an honest party never sends.

    `check` is a fixed word, such as "link" or "share", that is safe to log and to send.
    """

    def __init__(self, check: str) -> None:
        super().__init__(
            f"The {check} check failed: the other party did not follow the protocol. "
            "Make sure that both run the same unaltered release."
        )
        self.check = check


_FAMILIES = (VerificationError, InputError, RefusedError, UnavailableError)


def family(error: BlindfairError) -> type[BlindfairError]:
    """The public class by which an error travels from a daemon to the SDK."""
    return next((kind for kind in _FAMILIES if isinstance(error, kind)), JobError)


def named(name: str, message: str) -> BlindfairError:
    return {kind.__name__: kind for kind in _FAMILIES}.get(name, JobError)(message)
