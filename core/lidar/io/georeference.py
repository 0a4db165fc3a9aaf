"""The CRS and the vertical unit that a LAS header declares."""

import struct
import uuid
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ...errors import StandwiseError
from ...geo import crs as crs_tools
from ...geo.gdal import gdal, quiet

_WKT, _KEYS, _DOUBLES, _TEXTS = 2112, 34735, 34736, 34737
_VERTICAL_CRS_KEY, _VERTICAL_UNIT_KEY = 4096, 4099
_UNITS = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}


@dataclass(frozen=True)
class Georeference:
    crs: str = ""  # the horizontal part
    z_unit: float | None = None  # in metres; None if not declared

    @classmethod
    def of_crs(cls, crs: str) -> "Georeference":
        if not crs:
            return cls()
        system = crs_tools.reference(crs)
        if not (system.IsProjected() or system.IsGeographic()):
            return cls()
        z_unit = system.GetTargetLinearUnits("VERT_CS") if system.IsCompound() else None
        return cls(crs_tools.horizontal(crs), z_unit)


def read_georeference(header: Any) -> Georeference:
    records = {
        record.record_id: bytes(record.record_data_bytes())
        for record in [*header.vlrs, *(header.evlrs or [])]
        if record.user_id == "LASF_Projection"
    }
    from_wkt = _from_wkt(records.get(_WKT, b""))
    from_keys = _from_keys(*(records.get(number, b"") for number in (_KEYS, _DOUBLES, _TEXTS)))
    first, second = (from_wkt, from_keys) if header.global_encoding.wkt else (from_keys, from_wkt)
    return Georeference(first.crs or second.crs, first.z_unit or second.z_unit)


@lru_cache(maxsize=64)
def _from_wkt(record: bytes) -> Georeference:
    text = record.decode(errors="replace").strip("\0 ")
    try:
        with quiet():
            return Georeference.of_crs(text if "[" in text else "")
    except (StandwiseError, RuntimeError):
        return Georeference()


@lru_cache(maxsize=64)
def _from_keys(directory: bytes, doubles: bytes, texts: bytes) -> Georeference:
    entries = list(struct.iter_unpack("<4H", directory[: len(directory) // 8 * 8]))[1:]
    entries = [entry for entry in entries if entry[0]]  # Some writers pad with empty keys.
    if not entries:
        return Georeference()
    values = {key: value for key, location, _, value in entries if location == 0}
    keys = b"".join(struct.pack("<4H", *entry) for entry in [(1, 1, 0, len(entries)), *entries])
    path = f"/vsimem/standwise-{uuid.uuid4().hex}.tif"
    gdal.FileFromMemBuffer(path, _tiff_with(keys, doubles, texts))
    try:
        with quiet():
            crs = Georeference.of_crs(gdal.Open(path).GetProjection()).crs
    except (StandwiseError, RuntimeError):
        crs = ""
    finally:
        gdal.Unlink(path)
    z_unit = _UNITS.get(values.get(_VERTICAL_UNIT_KEY, 0))
    return Georeference(crs, z_unit or _unit_of_vertical_crs(values.get(_VERTICAL_CRS_KEY)))


def _unit_of_vertical_crs(code: int | None) -> float | None:
    try:
        with quiet():
            system = crs_tools.reference(f"EPSG:{code}")
    except StandwiseError:
        return None
    return float(system.GetTargetLinearUnits("VERT_CS")) if system.IsVertical() else None


def _tiff_with(keys: bytes, doubles: bytes, texts: bytes) -> bytes:
    """A one-pixel TIFF with these GeoTIFF keys.

    GDAL reads any keys, but only from a TIFF. laspy reads just EPSG codes, and overlooks a
    key that changes the unit to feet.
    """
    short, double, text = 3, 12, 2
    image = {256: 1, 257: 1, 258: 8, 259: 1, 262: 1, 273: 0, 277: 1, 278: 1, 279: 1}
    tags = [struct.pack("<HHII", tag, short, 1, value) for tag, value in image.items()]
    extras = [(_KEYS, short, 2, keys), (_DOUBLES, double, 8, doubles)]
    extras.append((_TEXTS, text, 1, texts.replace(b"\0", b"|") + b"\0" * 5))
    body = b""
    for tag, kind, size, content in extras:
        if len(content) >= size:
            tags.append(struct.pack("<HHII", tag, kind, len(content) // size, 8 + len(body)))
            body += content + b"\0" * (len(content) % 2)
    directory = struct.pack("<H", len(tags)) + b"".join(tags) + b"\0" * 4
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory
