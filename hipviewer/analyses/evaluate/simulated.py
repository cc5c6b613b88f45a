"""Simulated mammograms for the demo to scan."""

from dataclasses import replace
from pathlib import Path

from hipviewer.datasets.dataset import Dataset
from hipviewer.datasets.open import open_dataset
from hipviewer.datasets.simulate import simulate_mammogram
from hipviewer.io.tables.write import write_table
from hipviewer.io.write import write_png


def write_simulated_examinations(folder: Path, shape: tuple[int, int] = (900, 640)) -> Dataset:
    """The CC views of two patients, each with masses in one breast."""
    rows: list[list[object]] = []
    for seed, (patient, side, masses) in enumerate(
        [("M1", "R", 0), ("M1", "L", 1), ("M2", "R", 2), ("M2", "L", 0)]
    ):
        image, boxes = simulate_mammogram(shape, masses, seed)
        file, pixels, edges = f"{patient}-{side}CC.png", image.pixels, [box.edges for box in boxes]
        if side == "R":
            pixels = pixels[:, ::-1]
            edges = [(shape[1] - right, top, shape[1] - left, bottom) for left, top, right, bottom in edges]
        write_png(folder / file, pixels, spacing=image.spacing, simulated=True)
        rows += [[file, "mass", patient, *each] for each in edges] or [[file, "normal", patient, *[None] * 4]]
    write_table(folder / "findings.csv", ["file", "label", "patient", "xmin", "ymin", "xmax", "ymax"], rows)
    return replace(open_dataset(folder / "findings.csv"), name=folder.name, simulated=True)
