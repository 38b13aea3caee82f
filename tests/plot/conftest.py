import io

import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def drawn_text():
    """Render a figure, and return its SVG, in which literal text stays in one piece."""

    def render(display):
        with plt.rc_context({"svg.fonttype": "none"}):
            display.figure_.savefig(svg := io.StringIO(), format="svg")
        return svg.getvalue()

    return render
