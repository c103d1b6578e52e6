"""Reading what is given to `upload`."""

import os
from pathlib import Path
from typing import IO, TypeAlias

File: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes]

_MAX_BYTES = 512 << 20


def name_of(file: File) -> str:
    path = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    if not isinstance(path, str | os.PathLike):
        raise ValueError("the file has no name. Give it one, as in name='report.pdf'.")
    return Path(path).name


def content_of(file: File) -> bytes:
    """Holds the whole file, so that a retry can send it again."""
    if isinstance(file, str | os.PathLike):
        _check_size(Path(file).stat().st_size)
        with Path(file).open("rb") as opened:
            return content_of(opened)
    content = file if isinstance(file, bytes) else file.read(_MAX_BYTES + 1)
    if not isinstance(content, bytes):
        raise TypeError("the file is open as text. Open it with 'rb'.")
    _check_size(len(content))
    return content


def _check_size(size: int) -> None:
    if size > _MAX_BYTES:
        raise ValueError(f"the file is larger than the limit of {_MAX_BYTES >> 20} MiB. Split it.")
