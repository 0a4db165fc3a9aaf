"""The model file: a ZIP of model.json and plain .npy arrays. Opening one runs no code from it."""

import io
import json
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..errors import StandwiseError
from ..recipe import Recipe
from .forms import FORMS, Form
from .model import Fitted, Model
from .plots import Observed, Plots, Predictor

FORMAT = 1
MAX_BYTES = 4 * 2**30
_INDEX = "model.json"
_TYPES = FORMS | {
    kind.__name__: kind for kind in (Model, Fitted, Plots, Observed, Predictor, Recipe)
}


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
                parts = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
                return {"type": type(value).__name__, **parts}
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
        return np.ascontiguousarray(stored)
    if "entries" in value:
        return dict(value["entries"])
    kind = _TYPES[value.pop("type")]
    return kind(**{name: _decode(part, archive) for name, part in value.items()})


def _check(model: Model) -> None:
    """Prove that the model predicts, before any kernel trusts its indices."""
    plots, count = model.plots, len(model.plots)
    by_plot = [plots.groups, plots.weights, plots.is_open, *(fit.held_out for fit in model.fits)]
    by_plot += [response.values for response in model.responses]
    names = [model.method, plots.crs, *plots.labels]
    names += [part.name for part in (*plots.predictors, *model.responses)]  # type: ignore[attr-defined]
    sound = (
        all(array.shape == (count,) for array in by_plot)
        and all(isinstance(name, str) for name in names)
        and plots.x.shape == (len(plots.labels), len(plots.predictors))
        and plots.xy.shape == (count, 2)
        and plots.is_open.dtype == bool
        and plots.groups.dtype.kind == "i"
        and np.isfinite(plots.x).all()
        and all(isinstance(fit.form, Form) for fit in model.fits)
        and all(p.recipe is None or isinstance(p.recipe, Recipe) for p in plots.predictors)
    )
    if not sound or not model.fits:
        raise ValueError("its tables do not fit together")
    for fit, response in zip(model.fits, model.responses, strict=True):
        fit.form.check(plots.encode(plots.x[:1]).shape[1])
        rows = plots.rows_for(response)
        if len(rows) < 2 or not np.isfinite(fit.held_out[rows]).all():
            raise ValueError("it lacks held-out predictions")
    with np.errstate(all="ignore"):
        if not np.isfinite(model.predict(plots.x[:50])).all():
            raise ValueError("it does not predict numbers")
