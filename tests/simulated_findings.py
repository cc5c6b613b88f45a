"""Small simulated mammograms with a table of their findings."""

from dataclasses import replace

from hipviewer.datasets.open import open_dataset
from hipviewer.datasets.simulate import simulate_mammogram
from hipviewer.io.tables.write import write_table
from hipviewer.io.write import write_png

SHAPE = (384, 256)
HEADER = ["file", "label", "patient", "split", "side", "view", "xmin", "ymin", "xmax", "ymax"]


def write_findings(folder):
    """Two views of each of 10 patients. The last two are the test split, and patients 7 and 9 are normal."""
    rows = []
    for index in range(20):
        patient, view = index // 2, ("CC", "MLO")[index % 2]
        image, boxes = simulate_mammogram(SHAPE, masses=0 if patient in (7, 9) else 1, seed=index)
        file = f"film{index}.png"
        write_png(folder / file, image.pixels, spacing=image.spacing, simulated=True)
        facts = f"S{patient}", "test" if patient >= 8 else "train", "L", view
        rows += [[file, "mass", *facts, *box.edges] for box in boxes] or [
            [file, "normal", *facts, *[None] * 4]
        ]
    write_table(folder / "findings.csv", HEADER, rows)
    return folder / "findings.csv"


def write_simulated_mammograms(folder, count, shape=(1024, 768)):
    """A data set of mammograms with one or two masses each, and a patient each."""
    rows = []
    for index in range(count):
        image, boxes = simulate_mammogram(shape, 1 + index % 2, seed=index)
        file = f"simulated-{index + 1}.png"
        write_png(folder / file, image.pixels, spacing=image.spacing, simulated=True)
        rows += [[file, "mass", f"M{index + 1}", *box.edges] for box in boxes]
    write_table(folder / "findings.csv", ["file", "label", "patient", *HEADER[-4:]], rows)
    return replace(open_dataset(folder / "findings.csv"), name=folder.name, simulated=True)
