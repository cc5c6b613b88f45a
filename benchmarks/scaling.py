"""Features on a usual and a tenfold input, through the API, the command and the window.

python -m benchmarks.scaling [segments mammograms data_sets curation comparing synthesis studies]

The inputs are simulated, and their images small, so that the cost of each row shows. HIPVIEWER_INPUTS may name a folder
that keeps them for the next run. A command's time includes starting and opening its inputs. The window's ends when the
result is shown, and its stall is the longest gap until the study has been saved again.
"""

import gc
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from unittest import mock

import hipviewer
from benchmarks import scaling_inputs as inputs
from benchmarks.harness import print_table, run_command, run_sections, timed
from benchmarks.window import Gaps, pause, shown_window, wait_until
from hipviewer.analyses.data.scores import score_for_curation
from hipviewer.datasets.edits import relabelled
from hipviewer.gui import dialogs
from hipviewer.gui.merge_dialog import ask_to_merge
from hipviewer.gui.report_dialog import ReportDialog
from hipviewer.study.state import dataset_item, model_item, volume_item

SCALES = 1, 10


@dataclass
class Feature:
    """A way that it does not have is left out. `command` is its arguments, with spaces between them."""

    name: str
    api: Callable | None = None
    command: str = ""
    window: Callable | None = None


class User:
    """Works the window, and accepts whatever it asks."""

    def __init__(self, window, folder):
        self.window, self.folder = window, folder

    def wait(self):
        """A job's result may start another, in the next turn of the event loop."""
        idle_turns = 0
        while idle_turns < 3:
            wait_until(lambda: True)
            idle_turns = idle_turns + 1 if self.window.jobs.idle else 0
        for owner in (self.window, *self.window.pages.built.values()):
            assert not (owner.banner.text and owner.banner.role == "error"), owner.banner.text

    def page(self, name, view=None):
        self.window.go(name)
        self.rest()
        page = self.window.pages.built[name]
        if view:
            page.tabs.show_view(getattr(page, view))
            self.rest()
        return page

    def rest(self):
        self.wait()
        wait_until(lambda: self.window.controller.autosaver.kept)
        self.wait()

    def saving(self, name, act):
        """`act`, with `name` as the file that it asks for."""

        def answered():
            with mock.patch.object(dialogs, "save_file", return_value=self.folder / name):
                act()

        return answered

    def time(self, act):
        """Seconds, and the longest gap in milliseconds."""
        self.rest()
        gaps = Gaps()
        with mock.patch.multiple(dialogs, confirm=lambda *_: True, ask=lambda _, read: read()):
            seconds = timed(lambda: (act(), self.wait()))[1]
        self.rest()
        return seconds, gaps.stop()[1]


def time_api(work, *, is_first):
    """The first call would also load modules and kernels."""
    gc.enable()  # the window collects by a timer
    if is_first:
        work()
    seconds = timed(work)[1]
    gc.disable()
    return seconds


def measure(feature, user, scale):
    api = feature.api and time_api(feature.api, is_first=scale == SCALES[0])
    command = feature.command and run_command(*feature.command.split())[0]
    window, stall = user.time(feature.window) if feature.window else (None, None)
    return [*(f"{seconds:.2f}" if seconds else "" for seconds in (api, command, window)), f"{stall or ''}"]


def section(title):
    """Makes a table from a function that yields features, one after another, for the input of each scale."""

    def decorate(features):
        @wraps(features)
        def run():
            figures = {}
            for scale in SCALES:
                with shown_window() as (window, folder):
                    user = User(window, folder)
                    for feature in features(scale, user):
                        figures.setdefault(feature.name, []).append(measure(feature, user, scale))
                window.deleteLater()
                pause(0.01)
            rows = [
                [name, *(" → ".join(filter(None, pair)) for pair in zip(*both, strict=True))]
                for name, both in figures.items()
            ]
            print_table([title, "API, s", "command, s", "window, s", "longest stall, ms"], rows)

        return run

    return decorate


def open_models(*names):
    return [model_item(hipviewer.load_model(inputs.models() / f"{name}.hip"), name) for name in names]


@section("10 → 100 segments with 100 → 1,000 lesions, on 50 → 500 slices")
def segments(scale, user):
    folder = inputs.ct(50 * scale, 10 * scale)
    series, labels, truth = (folder / name for name in ("series", "labels.nii.gz", "truth.nii.gz"))
    volume, page = hipviewer.read_volume(series), user.page("segment")
    found, reference = (hipviewer.read_label_map(path, volume) for path in (labels, truth))

    def open_and_measure():
        image = hipviewer.read_volume(series)
        hipviewer.measure_segments(hipviewer.read_label_map(labels, image).segment_set, image)

    page.status.measure.setChecked(True)
    command = f"measure {labels} --image {series}"
    yield Feature("open and measure", open_and_measure, command, partial(page.open_paths, [series, labels]))
    yield Feature(
        "measure each lesion",
        partial(hipviewer.measure_lesions, found.segment_set, volume),
        f"{command} --lesions {user.folder}/lesions.csv",
        partial(page.measures.tabs.setCurrentIndex, 2),
    )
    for name, suffix in [("NIfTI", ".nii.gz"), ("DICOM-SEG", ".dcm")]:
        yield Feature(
            f"export as {name}",
            partial(hipviewer.export_labels, user.folder / f"api{suffix}", found.segment_set, volume),
            window=user.saving(f"window{suffix}", page.exports.entries[f"Labels as {name}…"].trigger),
        )

    def choose_truth():
        with mock.patch.object(dialogs, "open_file", return_value=truth):
            page.measures.truth_asked.emit()

    request = hipviewer.MeasureRequest(volume=volume_item(volume), labels=found, truth=reference)
    compare = partial(hipviewer.run_measure, request)
    yield Feature("measure, and compare with a truth", compare, f"{command} --truth {truth}", choose_truth)


@section("1,200 → 12,000 mammograms, with ten marks each")
def mammograms(scale, user):
    folder, study = inputs.films(1200 * scale), user.window.study
    table, marks = folder / "findings.csv", [folder / "ours.csv", folder / "theirs.csv"]
    page = user.page("evaluate")
    item = study.add_dataset(hipviewer.open_dataset(table))
    user.page("evaluate", "accuracy")

    def judge():
        sources = [hipviewer.load_marks(path, item) for path in marks]
        hipviewer.run_froc(hipviewer.FrocRequest(sources=sources, dataset=item))

    command = f"froc {table} {marks[0]} {marks[1]}"
    yield Feature("load two detectors' marks; FROC, wAFROC", judge, command, partial(page.open_paths, marks))
    yield Feature("open the review", window=partial(page.tabs.show_view, page.scan))
    yield Feature(
        "decide on a mark",
        partial(hipviewer.decide, item.value, "1.png", (100, 200), "rejected"),
        window=page.scan.reviewer.reject.click,
    )
    few = inputs.films(40 * scale) / "findings.csv"
    other = study.add_dataset(hipviewer.open_dataset(few))
    page.masses.choose(other.id)
    user.page("evaluate", "masses")
    yield Feature(
        "outline 20 → 200 findings",
        partial(hipviewer.export_findings, other.value, user.folder / "findings.json"),
        f"outline {few} -o {user.folder}/outlines.json",
        page.masses.start,
    )


@section("1,500 → 15,000 ROIs")
def data_sets(scale, user):
    folder, page = inputs.rois(1500 * scale), user.page("data")
    dataset, other = (hipviewer.open_dataset(each) for each in (folder, inputs.rois(200)))
    yield Feature("open and check", window=partial(page.open_paths, [folder]))
    yield Feature("filter by a word", window=partial(page.browser.search.setText, "mass"))
    yield Feature(
        "relabel one",
        partial(relabelled, dataset, [0], "normal"),
        f"curate {folder} --file {dataset.rois[0].file} --relabel normal -o {user.folder}/curated.csv",
        partial(page.edit.change, "relabel", [0], label="normal"),
    )
    user.window.study.add(dataset_item(other), make_current=False)
    yield Feature(
        "merge with 200 more, which the window checks",
        partial(hipviewer.merge_datasets, [dataset, other]),
        f"merge {folder} {other.source} -o {user.folder}/merged.csv",
        partial(ask_to_merge, user.window),
    )


@section("300 → 3,000 ROIs")
def curation(scale, user):
    folder, study, page = inputs.rois(300 * scale), user.window.study, user.page("data")
    item, model = study.add_dataset(hipviewer.open_dataset(folder)), study.add(*open_models("a"))
    yield Feature(
        "score",
        partial(score_for_curation, item, model),
        f"curate {folder} --model {inputs.models()}/a.hip -o {user.folder}/scored.csv",
        page.controls.score.click,
    )
    yield Feature(
        "find similar ROIs",
        lambda: hipviewer.find_similar(hipviewer.SimilarRequest(dataset=item, roi=0)),
        f"similar {folder} {item.value.rois[0].file}",
        page.controls.similar.click,
    )
    yield Feature(
        "find wrong labels",
        lambda: hipviewer.find_wrong_labels(hipviewer.LabelCheckRequest(dataset=item, split="train")),
        f"mislabels {folder} --split train",
        page.controls.wrong_labels.click,
    )


@section("two models on 300 → 3,000 ROIs; 5 readers of 100 → 10 of 500 cases")
def comparing(scale, user):
    folder, study = inputs.rois(300 * scale), user.window.study
    page, models = user.page("evaluate"), open_models("a", "b")
    item = study.add_dataset(hipviewer.open_dataset(folder))
    user.page("evaluate", "compare")
    for model in models:
        study.add(model)
    request = hipviewer.ModelComparisonRequest(sources=models, sets=[item])
    yield Feature(
        "compare the models",
        partial(hipviewer.run_model_comparison, request),
        f"evaluate {inputs.models()}/a.hip {inputs.models()}/b.hip --test {folder}",
        page.compare.start,
    )
    table = inputs.ratings(*((5, 100) if scale == 1 else (10, 500))) / "ratings.csv"
    yield Feature(
        "analyse the ratings",
        partial(hipviewer.run_readers, hipviewer.ReadersRequest(source=table)),
        f"readers {table}",
        partial(page.reader_results.analyse, table),
    )


@section("300 → 3,000 ROIs")
def synthesis(scale, user):
    folder, study, page = inputs.rois(300 * scale), user.window.study, user.page("synthesize")
    items = {
        "model": study.add(*open_models("a")),
        "dataset": study.add_dataset(hipviewer.open_dataset(folder)),
    }
    user.page("synthesize", "copies")
    yield Feature(
        "look for copies",
        partial(hipviewer.run_copies, hipviewer.SynthesisRequest(**items)),
        f"synthesize {inputs.models()}/a.hip --copies {folder}",
        page.copies.start,
    )
    settings = hipviewer.InsertionSettings(count=12 * scale)
    user.page("synthesize", "insertion").insertion.form.set_value(settings)
    yield Feature(
        "put in 12 → 120 lesions",
        partial(hipviewer.run_insertion, hipviewer.InsertionRequest(**items, settings=settings)),
        f"insert {inputs.models()}/a.hip {folder} {' '.join(settings.options())}",
        page.insertion.start,
    )


@section("a study of 300 → 3,000 ROIs and 1 → 10 ROC analyses")
def studies(scale, user):
    window, path = user.window, user.folder / "api.hipstudy"
    user.page("evaluate")
    study, model = hipviewer.Study(), open_models("a")[0]
    item = study.add_dataset(hipviewer.open_dataset(inputs.rois(300 * scale)))
    result = hipviewer.run_roc(hipviewer.RocRequest(sources=[study.add(model)], dataset=item))
    for number in range(scale):
        study.add_result(replace(result, id=f"{number}", figures=list(map(replace, result.figures))))
    yield Feature("save", partial(hipviewer.save_study, study, path))
    yield Feature("reopen", partial(hipviewer.load_study, path), window=partial(window.open_paths, [path]))
    yield Feature("save under a new name", window=user.saving("new.hipstudy", window.controller.ask_save_as))
    yield Feature(
        "write or preview the report",
        partial(hipviewer.write_report, study, user.folder / "api.html"),
        f"report {path} -o {user.folder}/command.html",
        lambda: ReportDialog(window, "").show(),
    )


if __name__ == "__main__":
    run_sections(segments, mammograms, data_sets, curation, comparing, synthesis, studies)
