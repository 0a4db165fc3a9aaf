"""What the user has chosen: as the jobs of two algorithms, and as the project keeps it."""

import json
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProject

from ...core.basics.filenames import split_layer_name
from ...core.tables.quantities import CARBON_QUANTITIES

COMPILE, INVENTORY = "compileplots", "inventory"
_ENTRY = ("Standwise", "guided_inventory")
_OTHER_DESIGNS = ("NESTED", "BAF", "EXPANSION", "AREA_FIELD")  # than one circle for all trees
_COMPILED = {
    "OUTPUT": "compiled_plots.gpkg|layername=plots",
    "TREE_TABLE": "compiled_plots.gpkg|layername=trees",
    "REPORT": "compiled_plots.html",
}
_RESULTS = {
    "PLOT_METRICS": "inventory.gpkg|layername=plots",
    "OUTPUT": "inventory.gpkg|layername=stands",
    "MAP": "inventory.tif",
    "TOTALS": "inventory.gpkg|layername=totals",
    "STOCK": "inventory.gpkg|layername=stock",
    "MODEL": "inventory.swm",
    "REPORT": "inventory.html",
    "WORKBOOK": "inventory.xlsx",
    "ATLAS": "inventory.pdf",
}


def definitions(algorithm: str) -> dict[str, Any]:
    """Of its inputs."""
    found = QgsApplication.processingRegistry().algorithmById(f"standwise:{algorithm}")
    return {d.name(): d for d in found.parameterDefinitions() if not d.isDestination()}


@dataclass(frozen=True)
class Plan:
    values: dict[str, Any] = field(default_factory=dict)  # by parameter, of either algorithm
    has_trees: bool = True
    folder: str = ""
    documents: list[str] = field(default_factory=lambda: ["WORKBOOK", "ATLAS"])
    has_carbon: bool = False  # as the compiled trees last showed
    written: list[str] = field(default_factory=list)  # the files in `folder` that are its own

    def inputs(self, algorithm: str) -> dict[str, Any]:
        """With a tree list, the inventory's still lack the compiled plots and their trees."""
        known = definitions(algorithm)
        values = {name: value for name, value in self.values.items() if name in known}
        left_out: tuple[str, ...] = ()
        if algorithm == COMPILE and any(name in values for name in _OTHER_DESIGNS):
            left_out = ("RADIUS", "RADIUS_FIELD")  # They then only cut the lidar.
        elif algorithm == INVENTORY:
            left_out = ("TREES", "PLOTS", "UNITS") if self.has_trees else ("TREES",)
            values |= self._from_trees() if self.has_trees else {}
        return {name: value for name, value in values.items() if name not in left_out}

    def after_compiling(self, tree_columns: Collection[str]) -> "Plan":
        return replace(self, has_carbon=set(CARBON_QUANTITIES) <= set(tree_columns))

    def _from_trees(self) -> dict[str, list[str]]:
        has_volume = self.values.get("VOLUME", "none") != "none"
        carbon = list(CARBON_QUANTITIES) * self.has_carbon
        return {
            "RESPONSES": [*["volume"] * has_volume, "basal_area", "stems", *carbon],
            "SIZES": ["qmd", *["top_height"] * ("HEIGHT" in self.values)],
        }

    def _paths(self, names: dict[str, str]) -> dict[str, str]:
        return {key: f"{Path(self.folder).as_posix()}/{name}" for key, name in names.items()}

    def outputs(self, algorithm: str) -> dict[str, str]:
        if algorithm == COMPILE:
            return self._paths(_COMPILED)
        left_out = {"WORKBOOK", "ATLAS"} - set(self.documents) | (
            set() if self.has_trees else {"STOCK"}
        )
        return self._paths({key: name for key, name in _RESULTS.items() if key not in left_out})

    def jobs(self) -> dict[str, dict[str, Any]]:
        """By algorithm, in their order."""
        inventory = self.inputs(INVENTORY) | self.outputs(INVENTORY)
        if not self.has_trees:
            return {INVENTORY: inventory}
        made = self.outputs(COMPILE)
        compiled = {"PLOTS": made["OUTPUT"], "TREES": made["TREE_TABLE"]}
        return {COMPILE: self.inputs(COMPILE) | made, INVENTORY: compiled | inventory}

    def _file_names(self) -> list[str]:
        paths = (path for algorithm in self.jobs() for path in self.outputs(algorithm).values())
        return list(dict.fromkeys(split_layer_name(path)[0].name for path in paths))

    def _existing(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if Path(self.folder, name).exists()]

    def foreign_files(self) -> list[str]:
        """Those in its way that no run of this plan has written."""
        return self._existing(name for name in self._file_names() if name not in self.written)

    def outdated_files(self) -> list[str]:
        """Those of an earlier run that this one does not make."""
        return self._existing(name for name in self.written if name not in self._file_names())

    def as_run(self) -> "Plan":
        return replace(self, written=list(dict.fromkeys([*self.written, *self._file_names()])))

    def in_folder(self, folder: str) -> "Plan":
        return replace(
            self, folder=folder, written=self.written * (Path(folder) == Path(self.folder))
        )

    def save(self) -> None:
        project = QgsProject.instance()
        project.writeEntry(*_ENTRY, json.dumps({"home": project.homePath(), "plan": asdict(self)}))

    @classmethod
    def saved(cls) -> "Plan | None":
        """If the project has moved, so have the files that lay in its folder."""
        project = QgsProject.instance()
        try:
            entry = json.loads(project.readEntry(*_ENTRY)[0])
            plan, old = cls(**entry["plan"]), entry["home"]
        except (ValueError, KeyError, TypeError):
            return None

        def moved(value: Any, only_if_there: bool = True) -> Any:
            if isinstance(value, list):
                return list(map(moved, value))
            if not (old and isinstance(value, str) and Path(value).is_relative_to(old)):
                return value
            new = str(Path(project.homePath(), Path(value).relative_to(old)))
            return value if only_if_there and not split_layer_name(new)[0].exists() else new

        plan = replace(plan, values={name: moved(value) for name, value in plan.values.items()})
        plan = plan.in_folder(moved(plan.folder, only_if_there=False))
        if project.homePath() and not old:  # The project has been saved for the first time.
            plan.save()
        return plan
