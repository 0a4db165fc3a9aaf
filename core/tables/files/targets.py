"""Where a table is saved: as a file of its own, or as one layer of a database."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...basics.filenames import DATABASE_ENDINGS, WORKBOOK_ENDINGS, split_layer_name
from ...errors import StandwiseError, listing
from ...geo.databases import require_layer_name
from ...runtime.outputs import Outputs, refuse_to_replace
from ...runtime.publishing import takes_layers
from .reading import layer_names
from .writing import driver_for


def refuse_to_delete_sheets(path: Path, ours: Sequence[str] = ()) -> None:
    """A workbook may be replaced if it has one sheet, or is plainly one of `ours`."""
    sheets = layer_names(path) if path.is_file() else []
    is_ours = {*ours[:1], *ours[-1:]} <= set(sheets)
    lost = [name for name in sheets if not (is_ours and name in ours)]
    if lost and len(sheets) > 1:
        raise StandwiseError(
            f"Writing {path} would delete its sheets {listing(lost)}. Choose another name."
        )


@dataclass(frozen=True)
class TableTarget:
    path: Path
    chosen_layer: str = ""

    @classmethod
    def of(cls, destination: object) -> "TableTarget":
        """From a path, which for a database may end in |layername=NAME."""
        target = cls(*split_layer_name(destination))
        driver_for(target.path)
        if target.chosen_layer and not target.is_database:
            raise StandwiseError(
                f"{target.path.name} holds only one table, so it takes no layer name. Save as "
                "GeoPackage (.gpkg) instead."
            )
        return target

    @property
    def is_database(self) -> bool:
        return self.path.suffix.lower() in DATABASE_ENDINGS

    @property
    def layer(self) -> str:
        return self.chosen_layer or self.path.resolve().stem

    def other_layers(self) -> list[str]:
        names = layer_names(self.path) if self.path.is_file() else []
        return [name for name in names if name.casefold() != self.layer.casefold()]

    def staged_in(self, outputs: Outputs) -> Path:
        staged = outputs.file(self.path, self.layer if self.is_database else "")
        if takes_layers(self.path):
            require_layer_name(self.path, self.layer)
        elif self.path.suffix.lower() in WORKBOOK_ENDINGS and self.path.is_file():
            refuse_to_delete_sheets(self.path)
        return staged

    def refuse_to_replace(self, parameter: str, inputs: Sequence[Path], layer: str = "") -> None:
        """An input's database may get another layer. An unnamed input could be any of its own."""
        if takes_layers(self.path):
            existing = [name.casefold() for name in layer_names(self.path)]
            is_taken = self.layer.casefold() in ([layer.casefold()] if layer else existing)
            # The name of an input's file alone, given twice, is more likely a slip than a wish.
            if not is_taken and (self.chosen_layer or len(existing) > 1):
                return
        refuse_to_replace(parameter, [self.path], inputs)
