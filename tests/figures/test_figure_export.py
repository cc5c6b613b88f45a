from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook
from PIL import Image

from hipviewer.errors import FileError
from hipviewer.figures.colour_scale import ColourScale
from hipviewer.figures.export import export_figure, plot_table
from hipviewer.figures.plot import Axis, Band, Bars, Guide, HeatMap, Histogram, Line, Picture, Plot, Points
from hipviewer.figures.roc import MAX_VERTICES, roc_line
from hipviewer.figures.settings import FigureSettings
from hipviewer.io.tables.read import read_table
from hipviewer.io.tables.write import guard_text, restore_text, write_table
from hipviewer.stats.roc import roc_curve
from hipviewer.study.result import Result

AWKWARD = ["<b>bold</b>", "$x^$", "_hidden", "=1+1"]
PLOT = Plot(
    AWKWARD[0],
    Axis(AWKWARD[1], log=True),
    Axis("y"),
    [
        Line(AWKWARD[2], [1, 10], [-1.5, np.nan], steps=True),
        Points(AWKWARD[3], [2], [3], low=[2], high=[4]),
        Band("band", [1, 10], [0, 1], [2, 3]),
        Histogram("bins", [1, 3], [7]),
        Guide("guide", 5),
    ],
)


@given(st.text("'=+-@ \t1a.e"))
def test_guarding_text_can_be_undone_and_leaves_no_formula(text):
    guarded = guard_text(text)
    assert restore_text(guarded) == text
    if len(guarded.strip()) > 1 and guarded.strip()[0] in "=+-@":
        float(guarded)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_our_reader_gets_back_what_was_written(tmp_path, suffix):
    texts = ["=1+1", "'=1+1", "-a.png", "@home", "it's", "-2.5", 'a,"b"', "é"]
    path = tmp_path / f"table{suffix}"
    write_table(path, ["=name", "value"], [[text, np.float32(-0.1)] for text in texts])
    table = read_table(path)
    assert table.column("=name") == texts
    assert set(table.numbers("value")) == {-0.1}
    if suffix == ".xlsx":
        assert [cell.data_type for cell in load_workbook(path).active[2]] == ["s", "n"]
    else:
        assert path.read_text("utf-8").splitlines()[1].replace("\t", ",") == "'=1+1,-0.1"


def test_text_in_a_drawing_stays_text(tmp_path):
    export_figure(PLOT, tmp_path / "plot.svg")
    assert set(AWKWARD) <= {
        text.strip() for text in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()
    }


def test_a_plots_table_holds_every_point():
    assert plot_table(PLOT).header == ["series", AWKWARD[1], "y", "low", "high"]
    assert plot_table(PLOT).rows[2:] == [
        ["=1+1", 2, 3, 2, 4],
        ["band", 1, None, 0, 2],
        ["band", 10, None, 1, 3],
        ["bins", 2, 7, 1, 3],
        ["guide", 5, None, None, None],
    ]
    bars = Plot("", Axis("kind", categories=("a", "b")), Axis("n"), [Bars("bars", [4, 5])])
    assert plot_table(bars).rows == [["bars", "a", 4], ["bars", "b", 5]]


def test_a_heat_map_has_its_first_row_on_top(tmp_path):
    plot = Plot("", Axis("x"), Axis("y"), [HeatMap("value", np.array([[1.0, 0], [0, 0]]))])
    export_figure(plot, tmp_path / "map.png")
    pixels = np.asarray(Image.open(tmp_path / "map.png").convert("RGB"))
    rows, columns = pixels.shape[:2]
    assert pixels[rows // 4, columns // 4, 0] > 200 > pixels[3 * rows // 4, columns // 4, 0]


MAP = Picture("A map", np.arange(48, dtype=np.uint8).reshape(6, 8), scale=ColourScale("Evidence", -2, 5))


@pytest.mark.parametrize("figure", [PLOT, MAP])
def test_a_figure_has_the_width_resolution_and_font_size_that_were_asked_for(tmp_path, figure):
    settings = FigureSettings(width_mm=85, dpi=150, font_size=7.5, with_title=False)
    for suffix in (".png", ".tiff", ".svg", ".pdf"):
        export_figure(figure, tmp_path / f"f{suffix}", settings=settings)
    for name in ("f.png", "f.tiff"):
        with Image.open(tmp_path / name) as image:
            assert image.width == 502 and float(image.info["dpi"][0]) == pytest.approx(150, abs=0.1)
    drawing = ElementTree.parse(tmp_path / "f.svg").getroot()
    assert float(drawing.get("width").removesuffix("pt")) == pytest.approx(85 / 25.4 * 72, abs=0.5)
    assert figure.title not in "".join(drawing.itertext()) and "7.5px" in (tmp_path / "f.svg").read_text()
    assert b"/MediaBox [ 0 0 240.9" in (tmp_path / "f.pdf").read_bytes()


def test_a_picture_of_the_figures_width_keeps_every_pixel(tmp_path):
    settings = FigureSettings(width_mm=50.8, dpi=100)
    pixels = np.random.default_rng(0).integers(0, 256, (77, 200, 3), np.uint8)
    export_figure(Picture("", pixels), tmp_path / "p.tif", settings=settings)
    assert np.array_equal(np.asarray(Image.open(tmp_path / "p.tif"))[..., :3], pixels)


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"\.png or \.tif"):
        export_figure(PLOT, tmp_path / "plot.doc")


def test_a_long_curve_is_thinned_without_changing_its_area():
    truth = np.arange(50_000) % 2
    roc = roc_curve(truth, np.random.default_rng(0).normal(truth))
    line = roc_line("", roc, clickable=True)
    assert len(line.x) <= MAX_VERTICES and (line.x[-1], line.y[-1]) == (1, 1)
    assert np.trapezoid(line.y, line.x) == pytest.approx(roc.auc, abs=1e-4)
    assert roc.at_threshold(roc.thresholds[roc.rank[line.ids[500]]]).sensitivity == line.y[500]


@pytest.mark.parametrize("with_title", [True, False])
def test_the_mark_of_simulated_data_follows_the_field_and_not_the_title(tmp_path, with_title):
    def text_of(figure):
        export_figure(figure, tmp_path / "f.svg", settings=FigureSettings(with_title=with_title))
        return "".join(ElementTree.parse(tmp_path / "f.svg").getroot().itertext()).lower()

    (of_result,) = Result("evaluate/roc", "ROC", figures=[MAP], simulated=True).figures
    assert text_of(of_result).count("simulated") == 1
    assert ("simulated" in text_of(replace(MAP, title="Real against unsimulated"))) == with_title
