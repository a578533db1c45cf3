import io
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import riskbound as rb
from riskbound import plots, simulation
from riskbound.plots import style

ROOT = Path(__file__).resolve().parents[2]
PAIR = simulation.GaussianClasses([-1, 1])
GRID = PAIR.discretised(20)
FITS = SimpleNamespace(alphas=[0.1, 1.0], coefs=[np.arange(10.0), np.zeros(10)])
QUICK = {"repeats": 2, "draws": 100, "reference_size": 50}
PICTURES = {
    "losses": plots.losses,
    "regression losses": lambda ax: plots.losses(["squared", "huber", rb.losses.Quantile(0.8)], ax=ax),
    "conditional risk": lambda ax: plots.conditional_risk("sigmoid", ax=ax),
    "perceptron": lambda ax: plots.conditional_risk(rb.calibration("perceptron"), ax=ax),
    "psi": lambda ax: plots.psi(["hinge", rb.calibration("multiclass_hinge")], ax=ax),
    "path": lambda ax: plots.path(FITS, ax=ax),
    "decompose": lambda ax: simulation.decompose(
        rb.ERMClassifier(), PAIR, 20, {"loss": ["logistic", "squared"]}, **QUICK
    ).plot(ax),
    "consistency": lambda ax: simulation.consistency(simulation.Memoriser(), PAIR, [5, 9], **QUICK).plot(ax),
    "strict": lambda ax: simulation.strict_consistency("thresholds", GRID).plot(ax),
    "uniform": lambda ax: simulation.uniform_deviation("thresholds", GRID).plot(ax),
    "symmetrisation": lambda ax: simulation.symmetrisation("thresholds", GRID).plot(ax),
    "ghost": lambda ax: simulation.ghost_sample("thresholds", GRID, 50).plot(ax),
    "audit": lambda ax: simulation.audit(np.mean, n=9, trials=50).plot(ax),
}


@pytest.fixture(autouse=True)
def no_display():
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


def svg(ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(text := io.StringIO(), format="svg")
    return text.getvalue()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", PICTURES)
def test_each_picture_uses_the_given_axes_and_labels_them(name):
    ax, settings = style.detached_axes(), dict(matplotlib.rcParams)
    open_figures = pyplot.get_fignums()
    assert PICTURES[name](ax=ax) is ax
    assert ax.get_xlabel()
    assert ax.get_ylabel() in svg(ax)
    assert ax.get_legend().get_texts()
    assert pyplot.get_fignums() == open_figures
    assert dict(matplotlib.rcParams) == settings


def test_curves_show_the_right_numbers():
    theta, psi = plots.psi("squared").lines[0].get_data()
    np.testing.assert_allclose(psi, theta**2, atol=1e-12)
    curve, best = plots.conditional_risk("hinge", [0.5]).lines
    np.testing.assert_allclose(best.get_xydata(), [[-1, 1], [1, 1]])
    assert curve.get_ydata()[0] == 2


def test_a_path_names_its_largest_coefficients():
    ax = plots.path(FITS)
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == [*(f"feature {index}" for index in range(9, 2, -1)), "2 more"]
    assert ax.xaxis_inverted()
    with pytest.raises(ValueError, match="2 names for 10 features"):
        plots.path(FITS, ["a", "b"])


def test_a_multiclass_path_from_a_data_frame():
    import polars as pl

    X, y = simulation.GaussianClasses([[0, 0], [2, 0], [0, 2]]).sample(60, random_state=0)
    fits = rb.path(pl.DataFrame(X, schema=["width", "depth"]), y, loss="logistic", penalty="l2", alphas=4)
    drawn = {line.get_label(): line.get_ydata() for line in plots.path(fits, output=2).lines}
    np.testing.assert_array_equal(drawn["depth"][::-1], fits.coefs[:, 2, 1])


def test_names_are_drawn_as_typed():
    names = ["$x^{$", "_hidden", r"a\$b"]
    text = svg(plots.path(SimpleNamespace(alphas=[1, 2], coefs=np.ones((2, 3))), names))
    assert [name for name in names if name not in text] == []


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_each_example_draws_its_picture_in_the_gallery(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert [picture.name for picture in tmp_path.iterdir()] == [f"{script.stem}.png"]
    assert f"images/{script.stem}.png" in (ROOT / "docs" / "gallery.md").read_text("utf-8")
