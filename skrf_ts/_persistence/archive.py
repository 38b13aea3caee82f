"""The file: an uncompressed zip of header.json, model.json and the arrays' bytes."""

import json
import os
import shutil
import sys
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_STORED, ZipFile

import numpy as np

from .. import __version__
from .graph import Encoder, decode

FORMAT = "skrf_ts model"
FORMAT_VERSION = 3
_CHUNK = 1 << 18  # Stays in the cache between being read, summed and copied.


def save(model: Any, path: str | os.PathLike[str], name: str | None = None) -> None:
    """Write a model to one file. If that fails, a file already there is left whole.

    Parameters
    ----------
    model : estimator
        Any estimator or splitter of this package, fitted or not, or a Pipeline. It may hold
        scikit-learn's scalers, encoders, linear models and composers.
    path : str or path
    name : str, optional
        Kept in the file's header.

    Raises
    ------
    TypeError
        If the model holds something that could not be loaded safely. Use pickle for that.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skrf_ts import RFRegressor, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "forest.skrf")
    ...     save(RFRegressor().fit([[0], [1]], [5, 5]), path, name="five")
    ...     load(path).predict([[0]])
    array([5.])
    """
    if not hasattr(model, "get_params") or isinstance(model, type):
        raise TypeError(f"save(model, path) takes an estimator, got {type(model).__name__}.")
    if not isinstance(name, str | None):
        raise TypeError(f"name must be text, got {name!r}.")
    target = Path(path).resolve()
    encoder = Encoder()
    encoder.encode(model)
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "name": name,
        "libraries": {library: sys.modules[library].__version__ for library in encoder.libraries},
    }
    with _replacing(target) as file, ZipFile(file, "w") as archive:
        archive.writestr("header.json", json.dumps(header, indent=2))
        archive.writestr("model.json", json.dumps(encoder.entries, allow_nan=False))
        for number, data in enumerate(encoder.buffers):
            with archive.open(f"arrays/{number}", "w", force_zip64=len(data) > 2**30) as member:
                member.write(data.data)


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    """Write beside the target, and take its place only when all is written."""
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(target.parent)!r} does not exist.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            yield file
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote. No code is run from the file.

    Parameters
    ----------
    path : str or path

    Raises
    ------
    ValueError
        If the file is truncated, damaged, of another kind, or in a newer format.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skrf_ts import LagFeatures, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(LagFeatures(lags=3), pathlib.Path(folder, "lags.skrf"))
    ...     load(pathlib.Path(folder, "lags.skrf"))
    LagFeatures(lags=3)
    """
    where = repr(os.fspath(path))
    with open(path, "rb") as file:
        with _blaming(f"{where} is not a model file written by skrf_ts.save, or is truncated"):
            archive = ZipFile(file)
            room = os.fstat(file.fileno()).st_size
            # So no file can ask for more memory than its own size.
            members = archive.infolist()
            plain = all(member.compress_type == ZIP_STORED for member in members)
            if not plain or sum(member.file_size for member in members) > room:
                raise ValueError("its contents are compressed, or larger than the file")
            header = json.loads(archive.read("header.json"))
            if header["format"] != FORMAT or type(header["format_version"]) is not int:
                raise ValueError("its header names another format")
        if header["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"{where} has format version {header['format_version']}, from the newer skrf_ts "
                f"{header.get('package_version')}. This one, {__version__}, reads up to version "
                f"{FORMAT_VERSION}. Upgrade skrf_ts."
            )
        with _blaming(f"{where} is damaged, so restore it or fit the model again"):
            entries = json.loads(archive.read("model.json"))
            model, libraries = decode(
                entries, partial(_read_buffer, archive), header["format_version"]
            )
            versions = {library: header["libraries"][library] for library in libraries}
    for library, version in versions.items():
        if version != (installed := sys.modules[library].__version__):
            warnings.warn(
                f"{where} holds objects of {library} {version}, but {installed} is installed. "
                "Check the predictions, or fit the model again.",
                stacklevel=2,
            )
    return model


@contextmanager
def _blaming(verdict: str) -> Iterator[None]:
    """Bad bytes can make zipfile, json, numpy or pandas raise almost anything."""
    try:
        yield
    except MemoryError, ImportError, Warning:  # These are not the file's fault.
        raise
    except Exception as error:
        raise ValueError(f"{verdict} ({type(error).__name__}: {error}).") from error


def _read_buffer(archive: ZipFile, number: int) -> np.ndarray:
    member = archive.getinfo(f"arrays/{number}")
    data = np.empty(member.file_size, np.uint8)
    with archive.open(member) as stream:  # It checks the CRC at the end.
        filled = sum(stream.readinto(data[i : i + _CHUNK]) for i in range(0, len(data), _CHUNK))  # type: ignore[attr-defined]
    if filled != len(data):
        raise ValueError(f"array {number} is cut short")
    return data
