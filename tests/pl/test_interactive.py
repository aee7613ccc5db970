import shutil

import numpy as np
import pandas as pd
import pytest

import hopland as hl

pytest.importorskip("plotly")

ODD = "<b>$x$</b> & </script>"
FATES = ["T&NK", "<b>x &amp;", "$a$"]


@pytest.fixture(scope="module")
def adata():
    adata = hl.datasets.simulated(400, 60)
    adata.obs_names = adata.obs_names + " <i>"
    adata.obs["kind <u>"] = pd.Categorical(np.where(adata.obs["time"] > 2, ODD, "early"))
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, terminal_states={name: {"lineage": each} for name, each in zip(FATES, "ABC", strict=True)})
    return adata


def test_cells_lie_on_the_surface_and_the_menu_switches_their_colours(adata):
    figure = hl.pl.interactive(adata, color=["time", "lineage"], tree=True, flow=True)
    tree, _, by_time, *by_lineage = figure.data[3:]
    cells = adata[[text.split(" ")[0] + " <i>" for text in by_time.hovertext]]
    np.testing.assert_allclose(np.column_stack([by_time.x, by_time.y]), cells.obsm["X_landscape"], atol=1e-5)
    np.testing.assert_allclose(by_time.z, cells.obs["landscape_height"], atol=0.03 * np.ptp(by_time.z))
    np.testing.assert_array_equal(by_time.marker.color, cells.obs["time"])
    assert np.isfinite(tree.x).sum() == 2 * (adata.n_obs - 1)
    assert [trace.name for trace in by_lineage] == ["A", "B", "C", "NA"]
    assert list(figure.layout.updatemenus[0].buttons[1].args[0]["visible"]) == [True] * 5 + [False] + [True] * 4


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])
        page = browser.new_page(viewport={"width": 700, "height": 500}, offline=True)
        page.set_default_timeout(180_000)  # WebGL runs in software here, and a busy machine takes seconds a frame.
        yield page
        browser.close()


def test_saved_page_shows_plain_text_hovers_and_rotates(adata, page, tmp_path):
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    hl.pl.interactive(adata, color="kind <u>", size=14, attractors=True).write_html(
        tmp_path / "page.html", div_id="plot"
    )
    page.goto((tmp_path / "page.html").as_uri())
    page.wait_for_selector(".legendtext")
    assert page.locator(".legendtext").all_text_contents() == [ODD, "early"]
    page.wait_for_selector(".annotation-text")
    assert sorted(page.locator(".annotation-text").all_text_contents()) == sorted(FATES)

    for y in range(150, 400, 10):
        page.mouse.move(310, y, steps=2)
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        if labels := page.locator(".hovertext").all_text_contents():
            break
    assert " <i>kind <u>: " in labels[0]

    # plotly saves its camera once, when the button is let go, so the drag lasts until the view has turned. How far it
    # turns depends on the frame rate, and half a turn would leave x much as it was, so the angle is what counts.
    before = page.evaluate("document.getElementById('plot').layout.scene.camera.eye")
    has_turned = "({{x, y}} = document.getElementById('plot').{}.eye, Math.abs(Math.atan2(y, x) - {}) > 0.1)"
    azimuth = np.arctan2(before["y"], before["x"])
    page.mouse.down()
    page.mouse.move(400, 250, steps=2)
    page.wait_for_function(has_turned.format("_fullLayout.scene._scene.getCamera()", azimuth))
    page.mouse.up()
    page.wait_for_function(has_turned.format("layout.scene.camera", azimuth))
    assert not errors
    assert requests == [(tmp_path / "page.html").as_uri()]
