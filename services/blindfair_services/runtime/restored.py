"""A mark on a home whose database has gone back in time, until its daemon has dealt with that.

It lies in the vault's folder, so a backup that is taken meanwhile has it too.
"""

from pathlib import Path

from blindfair_services.runtime import disk

_FILE = "restored"


def mark(vault_folder: Path) -> None:
    with disk.plain_errors():
        disk.make_folder(vault_folder)
        (vault_folder / _FILE).touch(0o600)
        disk.sync(vault_folder)


def is_marked(vault_folder: Path) -> bool:
    return (vault_folder / _FILE).exists()


def unmark(vault_folder: Path) -> None:
    with disk.plain_errors():
        (vault_folder / _FILE).unlink()
        disk.sync(vault_folder)
