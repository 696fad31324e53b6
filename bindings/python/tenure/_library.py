"""Loads libtenure before the extension does, so that the process has one registry."""

import ctypes
import os

FOLDER = os.path.dirname(__file__)
_SONAME = "libtenure.so.1"
_ABI_LEVEL = 2
_OWN_COPY = os.path.join(FOLDER, "lib", _SONAME)


def _already_loaded() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(_SONAME, os.RTLD_NOLOAD)
    except OSError:
        return None


def _path_of(function: object) -> str:
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which starts with the file's name
    ctypes.CDLL(None).dladdr(function, found)
    return os.fsdecode(found[0] or b"?")


def _load() -> None:
    library = _already_loaded()
    advice = "Upgrade the program or library that loaded it, or let it use the other copy."
    if library is None:
        chosen = os.environ.get("TENURE_LIBRARY")
        advice = f"Set TENURE_LIBRARY to a current {_SONAME}, or unset it." if chosen else "Install tenure again."
        try:
            library = ctypes.CDLL(chosen or _OWN_COPY)
        except OSError as error:
            raise ImportError(f"tenure cannot load its native library: {error}. {advice}") from None
    if not hasattr(library, "tenure_abi_level") or _already_loaded() is None:
        raise ImportError(f"{library._name} is not a {_SONAME}. {advice}")
    if (level := library.tenure_abi_level()) < _ABI_LEVEL:
        raise ImportError(
            f"{_path_of(library.tenure_abi_level)} is too old: it has ABI level {level}, and this package needs level "
            f"{_ABI_LEVEL}, as in {_OWN_COPY}. A process can have only one copy. {advice}"
        )


_load()
