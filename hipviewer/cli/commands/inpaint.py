import math
from pathlib import Path
from typing import Annotated

import typer

from hipviewer.cli.dataset import BitDepth, PixelSize
from hipviewer.cli.evaluation import FiguresFolder, Json, print_results, write_figures
from hipviewer.cli.options import Force, Without
from hipviewer.cli.training import ModelFile, RoiPixelSize
from hipviewer.errors import HipviewerError
from hipviewer.model.sample_settings import SampleSettings


def run(
    model: ModelFile,
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="A real ROI or mammogram.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.png", help="The image, marked as altered.")
    ],
    label: Annotated[str, typer.Option(metavar="NAME", help="The class to draw the place as.")],
    settings: Annotated[SampleSettings, Without("temperature")],
    at: Annotated[
        str | None,
        typer.Option(metavar="X,Y", help="The centre of a round place, in pixels from the top left."),
    ] = None,
    width: Annotated[
        float | None,
        typer.Option(
            metavar="SIZE", help="Its width, in the unit of --diameter. By default it suits the mass."
        ),
    ] = None,
    region: Annotated[
        Path | None, typer.Option(metavar="MASK", help="Or else an image whose marked pixels are the place.")
    ] = None,
    frame: Annotated[int, typer.Option(metavar="N", min=0, help="The slice of a tomosynthesis file.")] = 0,
    pixel_size: PixelSize = None,
    roi_pixel_size: RoiPixelSize = None,
    bit_depth: BitDepth = None,
    figures: FiguresFolder = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Draw a place of a real image anew, as a mass or as normal tissue."""
    from hipviewer.analyses.synthesize.alteration import (
        AlterationRequest,
        alter,
        check_altered_output,
        write_altered,
    )
    from hipviewer.datasets.dataset import Roi
    from hipviewer.datasets.open import check_pixel_size
    from hipviewer.model.file import load_model
    from hipviewer.study.state import model_item

    if (region is None) == (at is None) or (region is not None and width is not None):
        raise HipviewerError("Mark the place with --at X,Y and any --width SIZE, or else with --region MASK.")
    place = None if at is None else _circle(at, width)
    if pixel_size is not None:
        check_pixel_size(pixel_size)
    check_altered_output(output)
    item = model_item(load_model(model).with_pixel_size(roi_pixel_size))
    roi = Roi(str(image), image, spacing=pixel_size, frame=frame, bit_depth=bit_depth)
    altered = alter(
        AlterationRequest(model=item, roi=roi, place=place, mask=region, label=label, settings=settings)
    )
    if figures is not None:
        write_figures(figures, dict(zip(["before-and-after", "difference"], altered.pictures(), strict=True)))
    write_altered(output, altered.alteration, label, settings)
    print_results(altered.record(), as_json, f"Wrote {output}, marked as altered", [altered.table()])


def _circle(text: str, width: float | None) -> tuple[float, ...]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise HipviewerError(f"'{text}' is no place. Type it as --at 640,410.")
    if width is not None and not 0 < width < math.inf:
        raise HipviewerError(f"A place cannot be {width:g} wide. Give --width a number above 0.")
    return (x, y) if width is None else (x, y, width)
