"""More from each tree: logs, biomass, carbon, groups and the user's equations."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import standwise as sw
from standwise.core.field.yields.products import Product, cut
from standwise.test.helpers import refused

TREES = {
    "plot": ["a", "a", "b"],
    "sp": ["Fir", "Oak", "Silver birch"],
    "d": [30, 40, 12],
    "h": [21.3, 25, 14],
}
GROUPS = {"species": ["fir", "*"], "group": ["conifer", "broadleaf"], "density": [400, None]}
PRODUCTS = {
    "name": ["Saw log", "pulp"],
    "top": [18, 7],
    "length": [5, 3],
    "species": ["conifer; Oak", ""],
}
BASAL_AREAS = np.pi * (np.array(TREES["d"]) / 200) ** 2


def compiled(**options):
    given = {"dbh": "d", "height": "h", "species": "sp", "area_field": "m2", "keep": "*"}
    given |= {"volume": "form-factor", "coefficients": 0.5}
    plots = {"plot": ["a", "b", "c"], "m2": [100] * 3}
    return sw.compile_plots(TREES, plots, plot_id="plot", **given | options)


def test_one_tree_worked_out_on_paper():
    """Above 1.3 m, a stem of 30 cm and 21.3 m that holds half its cylinder is a paraboloid.

    Its diameter is 30 √(l / 20) at l m below the tip, and the volume above there is V (l / 20)².
    18 cm is reached at l = 7.2, so 12.8 m give two logs of 5 m: 1 − (10 / 20)² = 75%.
    7 cm is reached at l = 1.09, so 8.91 m give two of 3 m: (10² − 4²) / 20² = 21%. 4% are left.
    """
    done = compiled(
        products=PRODUCTS,
        species_groups=GROUPS,
        density=0.6,
        stump_height=1.3,
        coefficients=10 / 21.3,
    )
    fir = {name: done.tree_table[name][0] for name in done.tree_table.columns}
    volume = 0.706858 * 100  # π 0.15² × 10 m, for each of 100 stems a hectare
    expected = {
        "stems": 100,
        "volume": volume,
        "tree_volume": volume / 100,
        "volume_saw_log": 0.75 * volume,
    }
    expected |= {"volume_pulp": 0.21 * volume, "volume_residue": 0.04 * volume}
    expected |= {
        "biomass": 36.7566,
        "carbon": 17.2756,
        "co2e": 63.3439,
    }  # × 0.4 × 1.3, × 0.47, × 44/12
    assert {name: fir[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert (fir["plot_id"], fir["species"], fir["species_group"]) == ("a", "Fir", "conifer")
    assert done.tree_table["volume_saw_log"][2] == 0
    for name in expected.keys() - {"tree_volume"}:
        each = done.tree_table[name]
        assert done.output[name] == pytest.approx([each[:2].sum(), each[2], 0])
    assert done.output["stems_broadleaf"].tolist() == [100, 100, 0]
    assert done.output.aliases["volume_saw_log"] == "Volume of saw log (m³/ha)"
    assert "table 4.3" in done.report("r.html").read_text("utf-8")


@given(
    st.floats(0.5, 200),
    st.floats(0.2, 70),
    st.floats(0.1, 1.5),
    st.floats(0, 1.3),
    st.floats(0, 40),
    st.floats(0, 9),
)
def test_products_and_residue_sum_to_any_tree(dbh, height, form, stump, top, length):
    volume, every = form * np.pi * (dbh / 200) ** 2 * height, np.array([True])
    products = [Product("a", top, round(length, 1), every), Product("b", 7, 0, every)]
    logs = cut(products, np.array([0]), *np.array([[dbh], [height], [volume]]), stump)
    assert np.sum(list(logs.values())) == pytest.approx(volume)
    assert min(logs.values()) >= 0


def test_named_equations_by_species_and_in_any_unit():
    equations = {
        "name": ["merch", "merch", "Biomass", "bark"],
        "species": ["Oak", "*", "", "*"],
        "unit": ["ft3", "m³", "kg", "t"],
        "equation": ["35.3147 * volume", "=0.9*volume", "a × DBH^2 * height", "biomass / 10"],
        "a": [None, None, 0.02, None],
    }
    trees = compiled(equations=equations, carbon_fraction=0.5).tree_table
    volume, biomass = 50 * BASAL_AREAS * TREES["h"], 0.002 * np.square(TREES["d"]) * TREES["h"]
    assert trees["merch"] == pytest.approx(volume * [0.9, 1, 0.9], rel=1e-5)
    for name, share in (("biomass", 1), ("carbon", 0.5), ("bark", 0.1)):
        assert trees[name] == pytest.approx(share * biomass)
    own = {"name": ["volume"], "unit": ["m3"], "equation": ["basal_area * height / 2"]}
    assert compiled(equations=own, volume="none", coefficients=()).tree_table[
        "volume"
    ] == pytest.approx(volume)


def test_products_in_inches_and_feet():
    Path("p.csv").write_text("Name;Top (in);Length (ft)\nsaw;7,5;16\n")
    metric = compiled(products={"name": ["saw"], "top": [19.05], "length": [4.8768]})
    assert compiled(products="p.csv").output["volume_saw"] == pytest.approx(
        metric.output["volume_saw"]
    )


def equation(text="dbh / 30", **more):
    return {"equations": {"name": ["x"], "unit": ["m3"], "equation": [text]} | more}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"species_groups": {"species": ["Fir", "Oak"]}}, "no row for the species 'Silver birch'"),
        ({"species_groups": {"species": ["ABAL", "*"]}}, "names none of the trees' species"),
        ({"species_groups": GROUPS}, "needs the wood density of 'Oak', 'Silver birch'"),
        (
            {"species_groups": GROUPS | {"group": ["oak", "rest"]}, "density": 0.5},
            "both have the column stems_oak",
        ),
        ({"density": 4}, "density of .* is 4. It must be"),
        ({"carbon_fraction": 0.5}, "needs the wood density"),
        ({"density": 0.4, "volume": "none", "coefficients": ()}, "needs the trees' volume"),
        ({"products": PRODUCTS}, "row 1 names the unknown species 'conifer'"),
        ({"products": {"name": ["a"], "top": [0.18], "length": [5]}}, "top seems to be in metres"),
        ({"products": {"name": ["a"], "top": [18], "length": [490]}}, "length must be from"),
        ({"products": {"name": ["a"], "top": [None], "length": [4]}}, "top must be"),
        (equation(species=["Fir"]), "x has no row for the species 'Oak', 'Silver birch'"),
        (equation("b1 * dbh", b1=[None]), "the coefficient b1 is missing: row 1"),
        (equation("b1 * dbh"), "'b1' has no value"),
        (equation("0,5 * dbh"), "decimal points"),
        (equation("log(dbh)"), "ln, log10"),
        (equation("__import__('os').getcwd()"), "cannot be used"),
        (equation("9^9^9^9"), "negative number or none"),
        (equation("dbh - 20"), "negative number or none: row 3"),
        (equation(unit=["m3/ha"]), "unit is unknown"),
        (equation(name=["volume"]), "already uses"),
        (equation("dbh^2.4 / 9", name=["biomass"], unit=["t"]), "biomass is .* t for each m³"),
    ],
)
def test_what_stops(options, message):
    refused(compiled, message, **options)
