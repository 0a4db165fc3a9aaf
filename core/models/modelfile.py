"""The model file: a ZIP of model.json and plain .npy arrays. Opening one runs no code from it."""

import io
import json
import math
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import numpy as np

from .. import __version__
from ..errors import StandwiseError
from ..geo.arrays import Array
from ..rasters.flags import FLIGHT_BANDS
from .kernels.trees import NODE
from .model import Model
from .modelrecords import RECORD_NAMES, RECORDS
from .plots import PART

FORMAT = 4
MAX_BYTES = 4 * 2**30
_LARGEST = 1e60  # so that fourth powers stay finite
_INDEX = "model.json"
_ARRAY_TYPES = (np.float64, np.int64, np.int32, np.bool_, NODE)


def save_model(model: Model, path: str | Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, content: bytes) -> None:
            # A fixed date: the same plots and seed give the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)

        def encode(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                name, content = f"arrays/{len(archive.filelist)}.npy", io.BytesIO()
                np.save(content, np.ascontiguousarray(value), allow_pickle=False)
                add(name, content.getvalue())
                return {"array": name}
            if is_dataclass(value):
                record = RECORD_NAMES[type(value)]
                attributes = RECORDS[record].attributes.items()
                return {"type": record} | {key: encode(getattr(value, a)) for key, a in attributes}
            if isinstance(value, dict):
                return {"entries": value}
            if isinstance(value, tuple):
                return [encode(part) for part in value]
            return value.item() if isinstance(value, np.generic) else value

        scores = [
            {name: value if np.isfinite(value) else None for name, value in row._asdict().items()}
            for row in model.scores()
        ]
        index = {
            "format": FORMAT,
            "written_by": __version__,
            "scores": scores,
            "model": encode(model),
        }
        add(_INDEX, json.dumps(index, indent=1).encode())


def load_model(path: str | Path) -> Model:
    if not Path(path).is_file():
        raise StandwiseError(f"The model file {path} does not exist.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES // 2**30} GB")
            index = json.loads(archive.read(_INDEX))
            if index["format"] > FORMAT:
                raise StandwiseError(
                    f"{path} has format {index['format']}, from a newer Standwise; this one reads "
                    f"up to format {FORMAT}. Update the plugin."
                )
            model: Model = _decode(index["model"], archive)
        _check(model)
    except StandwiseError:
        raise
    except Exception as error:  # A damaged file can fail in any way.
        raise StandwiseError(f"{path} is damaged, or is not a Standwise model: {error}.") from error
    return model


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(_decode(part, archive) for part in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        stored = np.load(io.BytesIO(archive.read(value["array"])), allow_pickle=False)
        if stored.dtype not in _ARRAY_TYPES:
            raise ValueError(f"it holds an array of {stored.dtype}")
        return np.ascontiguousarray(stored)
    if "entries" in value:
        return dict(value["entries"])
    stored_as = RECORDS[value.pop("type")]
    parts = {stored_as.attributes[name]: _decode(part, archive) for name, part in value.items()}
    record = stored_as.kind(**parts)
    for field in fields(record):
        if not _is_of(getattr(record, field.name), field.type):
            raise ValueError(f"its {field.name} is of the wrong kind")
    return record


def _is_of(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is UnionType:
        return any(_is_of(value, option) for option in arguments)
    if origin is float and isinstance(value, int):
        return abs(value) < 2**53  # numpy 1 takes a larger one for an object.
    if origin is float:
        return isinstance(value, float) and math.isfinite(value)
    if origin is str:  # JSON can spell half a character, which GDAL cannot take.
        return isinstance(value, str) and value.encode(errors="replace").decode() == value
    if origin is tuple:
        return isinstance(value, tuple) and all(_is_of(part, arguments[0]) for part in value)
    if annotation == Array:
        origin = np.ndarray
    return isinstance(value, origin)


def _check(model: Model) -> None:
    """Prove that the model predicts, before any kernel trusts its indices."""
    plots = model.plots
    if not (model.fits and _is_sound(model)):
        raise ValueError("its tables do not fit together")
    for fit, response in zip(model.fits, model.responses, strict=True):
        for function in filter(None, (fit.function, fit.with_blunders)):
            function.check(plots.encode(plots.x[:1]).shape[1])
        rows = plots.rows_for(response)
        if len(rows) < 2 or not np.isfinite(fit.held_out[rows]).all():
            raise ValueError("it lacks held-out predictions")
    model.relations.check(len(model.fits))
    _check_trees(model)
    with np.errstate(all="ignore"):
        for x in (plots.x[:50], plots.x[:1], plots.x[:0]):
            predicted = [each.predict(x) for each in (model, model.with_blunders or model)]
            if not (np.abs(predicted) < _LARGEST).all():
                raise ValueError("it does not predict numbers")


def _check_trees(model: Model) -> None:
    plots, trees, likeness = model.plots, model.plots.trees, model.likeness
    totals = [r.of_trees for r in model.responses if r.of_trees not in ("", PART)]
    if trees is not None and likeness is not None:
        trees.check(len(plots))
        likeness.check(plots.encode(plots.x[:1]).shape[1])
        is_sound = len(likeness) == len(plots) and likeness.plots.dtype == float
        is_sound &= len(totals) > 1 and set(totals) <= set(trees.quantities)
        is_sound &= isinstance(model.settings["seed"], int) and model.settings["seed"] >= 0
        if is_sound and all((r.values >= 0).all() for r in model.responses if r.of_trees == PART):
            return
    elif trees is None and likeness is None and not any(r.of_trees for r in model.responses):
        return
    raise ValueError("its trees do not fit its responses")


def _is_sound(model: Model) -> bool:
    plots, count = model.plots, len(model.plots)
    amounts = [plots.weights, *(fit.held_out for fit in model.fits)]
    amounts += [fit.held_out_alone for fit in model.fits if fit.held_out_alone is not None]
    amounts += [response.values for response in model.responses]
    tables = [plots.x, plots.xy, plots.flight, *amounts]
    classes = [(v, len(p.classes)) for p, v in zip(plots.predictors, plots.x.T, strict=True)]
    return bool(
        isinstance(model.settings["name"], str)
        and not any(r.is_added for r in model.responses[: len(plots.asked) or 1])
        and all(array.shape == (count,) for array in (plots.groups, plots.is_open, *amounts))
        and all(a.dtype == float and not (np.abs(a) > _LARGEST).any() for a in tables)
        and plots.x.shape == (len(plots.labels), len(plots.predictors))
        and plots.xy.shape == (count, 2)
        and plots.flight.shape in ((0, len(FLIGHT_BANDS)), (count, len(FLIGHT_BANDS)))
        and plots.is_open.dtype == bool
        and plots.groups.dtype.kind == "i"
        and 0 <= plots.groups.min() <= plots.groups.max() < count
        and np.isfinite(plots.x).all()
        and (plots.weights > 0).all()
        and all(np.isin(values, range(known)).all() for values, known in classes if known)
    )
