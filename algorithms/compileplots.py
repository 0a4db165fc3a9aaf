from typing import Any

from ..core.choices import (
    DBH_UNITS,
    EXPANSION_UNITS,
    HEIGHT_MODELS,
    HEIGHT_UNITS,
    SLOPE_UNITS,
    VOLUME_METHODS,
)
from ..processing_provider import expressions, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Turns a tree list into stems, basal area, mean diameter, heights and volume per hectare for
    each plot.

    The output is the plot table with stems, basal_area (m²/ha), qmd (cm), top_height and
    lorey_height (m), and volume (m³/ha), in all and for each species. A plot without trees has
    amounts of zero, and no sizes. Slips such as a tree ten times too thick, or a list pasted in
    twice, stop the run. The report accounts for every row, and shows the height curves.

    Give the plots' size in one way: a radius, a field, nested radii, a prism factor, or each
    tree's expansion factor. Missing heights are filled from a curve for each species, scaled to the
    plot's own sample trees. Volume equations take diameters in cm and heights in m, and give m³.

    Three optional tables give more from each tree: species groups, log products, and equations of
    your own. A wood density gives biomass, carbon and CO₂ equivalent. The tree table has a row for
    each tree. Give it to Forest inventory to get a stock table by species and diameter class.
    """

    title = "Compile plots"
    section = "plots"
    keywords = "trees,dbh,basal area,volume,tariff,prism,top height"

    def parameters(self) -> list[Any]:
        return [
            p.features("TREES", "Tree list", p.TABLE),
            p.features("PLOTS", "Plot table or layer", p.TABLE),
            p.field("PLOT_ID", "Plot id", "PLOTS", optional=False),
            p.field(
                "TREE_PLOT_ID",
                "The trees' plot id",
                "TREES",
                hint="By default the field of the same name.",
            ),
            p.field("DBH", "Diameter at breast height", "TREES", optional=False),
            p.choice("DBH_UNIT", "Unit of diameters", list(DBH_UNITS), "cm"),
            p.number("MIN_DBH", "Smallest diameter to count (cm)", 0),
            p.field("HEIGHT", "Tree height", "TREES", hint="Empty or 0 where it was not measured."),
            p.field("SPECIES", "Species", "TREES"),
            *plot_inputs.radius(),
            p.choice("VOLUME", "Volume", VOLUME_METHODS, "none"),
            p.text(
                "COEFFICIENTS",
                "Volume coefficients for all species",
                hint="f; or b0, b1, b2; or c1, c2, c3.",
            ),
            p.features(
                "COEFFICIENT_TABLE",
                "Or a table of them by species",
                p.TABLE,
                optional=True,
                hint=(
                    "With the field species, and f; or b0, b1, b2; or c1, c2, c3. The species * "
                    "serves all others."
                ),
            ),
            p.features(
                "SPECIES_GROUPS",
                "Table of species",
                p.TABLE,
                optional=True,
                hint="With species, and any of group, density, expansion and carbon_fraction.",
            ),
            p.features(
                "PRODUCTS",
                "Table of log products",
                p.TABLE,
                optional=True,
                hint="Best first, with the fields name, top (cm), length (m), and perhaps species.",
            ),
            p.number(
                "DENSITY",
                "Wood density, for biomass and carbon",
                hint="Dry mass per fresh volume, in t/m³ or kg/m³.",
            ),
            *p.advanced(
                p.features(
                    "EQUATIONS",
                    "Table of more equations",
                    p.TABLE,
                    optional=True,
                    hint="With the fields name, unit, equation, and perhaps species.",
                ),
                p.number("STUMP_HEIGHT", "Stump height (m)", 0.2),
                p.number(
                    "BIOMASS_EXPANSION",
                    "Above-ground biomass over that of the stem",
                    hint="By default 1.3.",
                ),
                p.number(
                    "CARBON_FRACTION", "Share of carbon in dry biomass", hint="By default 0.47."
                ),
                p.expression(
                    "EXPRESSION",
                    "Volume expression (m³)",
                    "TREES",
                    "With @dbh in cm, @height in m (filled in), and the trees' fields.",
                ),
                p.expression(
                    "FILTER", "Count only trees for which", "TREES", "Such as the living ones."
                ),
                p.field(
                    "COUNT",
                    "Number of trees in a row",
                    "TREES",
                    hint="For tallies by diameter class.",
                ),
                p.choice("HEIGHT_UNIT", "Unit of heights", list(HEIGHT_UNITS), "m"),
                p.choice("HEIGHT_MODEL", "Height curve", HEIGHT_MODELS, "log"),
                p.field("AREA_FIELD", "Plot area (m²)", "PLOTS"),
                p.text(
                    "NESTED",
                    "Nested radii",
                    hint="7:5.64, 20:12.62 means 5.64 m from 7 cm up, and 12.62 m from 20 cm up.",
                ),
                p.number("BAF", "Prism factor (m²/ha per tree)"),
                p.field(
                    "EXPANSION",
                    "Expansion factor",
                    "TREES",
                    hint="The stems per hectare or acre that each tree stands for.",
                ),
                p.choice(
                    "EXPANSION_UNIT", "The expansion factor is per", list(EXPANSION_UNITS), "ha"
                ),
                p.field(
                    "SLOPE_FIELD",
                    "Slope",
                    "PLOTS",
                    hint="Only if the plots were laid out along the slope, uncorrected.",
                ),
                p.choice("SLOPE_UNIT", "Unit of slopes", SLOPE_UNITS, "degrees"),
                p.field(
                    "STAND_FIELD",
                    "Stands that share a tariff",
                    "PLOTS",
                    hint="By default each plot has its own.",
                ),
                plot_inputs.keep("Plots whose trees are right"),
            ),
            *plot_inputs.coordinates(),
            p.table_output("OUTPUT", "Compiled plots"),
            p.table_output("TREE_TABLE", "Tree table", optional=True),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.trees import compile_plots

        return compile_plots(**expressions.as_functions(arguments))
