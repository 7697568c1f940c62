import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from reverie import RBM, plot


@pytest.fixture
def ax():
    return Figure().subplots()


def test_images_are_tiled_in_order(ax):
    X = np.arange(4.0).repeat(6).reshape(4, 2, 3)
    assert plot.images(X, ax) is ax
    picture = ax.images[0].get_array()
    assert picture.shape == (5, 7)
    np.testing.assert_allclose(picture[::3, ::4], np.array([[0, 1], [2, 3]]) / 3)


def test_the_curve_and_the_likelihood_show_the_model_s_numbers(fitted, bits, ax):
    plot.learning_curve(fitted, ax)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), fitted.history_["reconstruction"])
    plot.likelihood(fitted, bits, ax)
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(fitted.score(bits))


def test_copies_lie_at_distance_zero(fitted, rng, ax):
    X = rng.random((50, 12))
    plot.neighbours(fitted, X, X, ax)
    data, copies = ax.containers
    assert data[0].get_height() == 0
    assert [bar.get_height() > 0 for bar in copies] == [True] + [False] * 19


@pytest.mark.parametrize("order", [1, 2])
def test_moments_of_the_data_against_themselves_lie_on_the_diagonal(order, fitted, bits, ax):
    points = plot.moments(fitted, bits, bits, ax, order=order).collections[0].get_offsets()
    assert len(points) == (12, 66)[order - 1]
    np.testing.assert_array_equal(*points.T)


@pytest.mark.parametrize(("visible", "n_rows"), [("categorical", 600), ("gaussian", 1)])
def test_the_report_is_self_contained_and_names_stay_text(visible, n_rows, bits, tmp_path):
    frame = pd.DataFrame(bits).add_prefix(r"$\bad{<b>$")
    rbm = RBM(4, visible=visible, n_iter=5, batch_size=20, random_state=0).fit(frame)
    plot.report(rbm, frame[:n_rows], tmp_path / "report.html", title="<script>")
    page = (tmp_path / "report.html").read_text()
    assert page.count("src=") == page.count('src="data:image/png') == 10
    assert "<script>" not in page
    assert f"{rbm.score(frame[:n_rows]):.2f} nats per row (exact)" in page


def test_a_report_needs_no_data(tmp_path):
    plot.report(RBM.from_parameters([[1.0]], [0], [0]), None, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("<img") == 3
