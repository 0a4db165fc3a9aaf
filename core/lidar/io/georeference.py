"""The CRS and the vertical unit in a LAS header: reading them, and writing them anew."""

import json
import struct
import uuid
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ...errors import StandwiseError
from ...geo import crs as crs_tools
from ...geo.gdal import gdal, quiet

_WKT, _KEYS, _DOUBLES, _TEXTS = 2112, 34735, 34736, 34737
_UNIT_KEY, _VERTICAL_CRS_KEY, _VERTICAL_UNIT_KEY = 3076, 4096, 4099
_UNITS = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}


@dataclass(frozen=True)
class Georeference:
    crs: str = ""  # the horizontal part; a local CRS if only a unit other than metres is known
    z_unit: float | None = None  # in metres; None if not declared

    @classmethod
    def of_crs(cls, crs: str) -> "Georeference":
        if not crs:
            return cls()
        flat = crs_tools.horizontal(crs)
        system, z_unit = crs_tools.reference(flat), _vertical_unit(crs_tools.reference(crs))
        if system.IsProjected() or system.IsGeographic():
            return cls(flat, z_unit)
        return cls(_local(system.GetLinearUnits()) if system.IsLocal() else "", z_unit)

    def completed_by(self, other: "Georeference") -> "Georeference":
        """What this one leaves open comes from the other."""
        is_better = crs_tools.is_on_earth(other.crs) and not crs_tools.is_on_earth(self.crs)
        crs = other.crs if is_better else self.crs or other.crs
        return Georeference(crs, self.z_unit or other.z_unit)


def _local(unit: float | None) -> str:
    return "" if unit in (None, 1.0) else crs_tools.unit_only(float(unit or 1))


def _vertical_unit(system: Any) -> float | None:
    if system.IsCompound():
        return float(system.GetTargetLinearUnits("VERT_CS"))
    described = json.loads(system.ExportToPROJJSON())
    axes = described.get("source_crs", described).get("coordinate_system", {}).get("axis", [])
    if len(axes) < 3:
        return None
    return 1.0 if axes[2]["unit"] == "metre" else float(axes[2]["unit"]["conversion_factor"])


def read_georeference(header: Any) -> Georeference:
    records = {
        record.record_id: bytes(record.record_data_bytes())
        for record in [*header.vlrs, *(header.evlrs or [])]
        if record.user_id == "LASF_Projection"
    }
    by_wkt = from_wkt(records.get(_WKT, b""))
    from_keys = _from_keys(*(records.get(number, b"") for number in (_KEYS, _DOUBLES, _TEXTS)))
    first, second = (by_wkt, from_keys) if header.global_encoding.wkt else (from_keys, by_wkt)
    return first.completed_by(second)


@lru_cache(maxsize=64)
def from_wkt(record: bytes) -> Georeference:
    text = record.lstrip(b"\0").partition(b"\0")[0].decode(errors="replace").strip()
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
    path = f"/vsimem/standwise-{uuid.uuid4().hex}.tif"
    gdal.FileFromMemBuffer(path, _tiff_with(_key_directory(entries), doubles, texts))
    try:
        with quiet():
            crs = Georeference.of_crs(gdal.Open(path).GetProjection()).crs
    except (StandwiseError, RuntimeError):
        crs = ""
    finally:
        gdal.Unlink(path)
    crs = crs or _local(_UNITS.get(values.get(_UNIT_KEY, 0)))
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


def projection_records(georeference: Georeference, as_wkt: bool) -> dict[int, bytes]:
    """The contents of the records that declare it, by their ids. LAS before 1.4 takes keys."""
    crs, z_unit = georeference.crs or crs_tools.unit_only(1.0), georeference.z_unit
    if as_wkt:
        wkt = crs_tools.reference(crs).ExportToWkt()
        if z_unit:
            unit = f'UNIT["{crs_tools.unit_name(z_unit)}",{z_unit!r}]'
            vertical = f'VERT_CS["unknown",VERT_DATUM["unknown",2005],{unit},AXIS["Up",UP]]'
            wkt = f'COMPD_CS["{crs_tools.reference(crs).GetName()}",{wkt},{vertical}]'
        return {_WKT: wkt.encode() + b"\0"}
    records = _tags_of_tiff_in(crs)
    entries = list(struct.iter_unpack("<4H", records[_KEYS]))[1:]
    codes = [code for code, unit in _UNITS.items() if abs(unit - (z_unit or 0)) < 1e-9]
    entries += [(_VERTICAL_UNIT_KEY, 0, 1, code) for code in codes]
    return records | {_KEYS: _key_directory(entries)}


def _key_directory(entries: list[tuple[int, ...]]) -> bytes:
    return b"".join(struct.pack("<4H", *entry) for entry in [(1, 1, 0, len(entries)), *entries])


def _tags_of_tiff_in(crs: str) -> dict[int, bytes]:
    """GDAL writes keys for any CRS, but only into a TIFF."""
    path = f"/vsimem/standwise-{uuid.uuid4().hex}.tif"
    raster = gdal.GetDriverByName("GTiff").Create(path, 1, 1, options=["ENDIANNESS=LITTLE"])
    raster.SetProjection(crs)
    del raster
    tiff = bytes(gdal.VSIGetMemFileBuffer_unsafe(path))
    gdal.Unlink(path)
    start, sizes = struct.unpack_from("<I", tiff, 4)[0], {_KEYS: 2, _DOUBLES: 8, _TEXTS: 1}
    directory = tiff[start + 2 :][: 12 * struct.unpack_from("<H", tiff, start)[0]]
    return {
        tag: tiff[position:][: count * sizes[tag]]
        for tag, _, count, position in struct.iter_unpack("<HHII", directory)
        if tag in sizes
    }
