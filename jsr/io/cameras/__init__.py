"""Thermal cameras' own files: one small reader for each maker, chosen by content."""

from collections.abc import Sequence
from typing import Protocol

from jsr.io.cameras import dji, flir, hikvision, hti, infiray, infratec, testo, topdon, uni_t
from jsr.io.cameras.conditions import Overrides
from jsr.io.cameras.files import CameraFile
from jsr.io.raster import Raster

SUFFIXES = (".fff", ".seq", ".csq", ".irg", ".irb", ".bmt", ".raw")


class Reader(Protocol):
    def recognises(self, file: CameraFile) -> bool: ...

    def read(self, file: CameraFile, overrides: Overrides) -> Sequence[Raster]: ...


_READERS: tuple[Reader, ...] = (flir, dji, infiray, infratec, testo, hikvision, hti, uni_t, topdon)


def announces(head: bytes) -> bool:
    """Whether a file under any name is worth a look. Only the longer magic numbers count."""
    return head.startswith((*flir.MAGIC, infratec.MAGIC))


def reader_for(file: CameraFile) -> Reader | None:
    return next((reader for reader in _READERS if reader.recognises(file)), None)
