import base64
import shlex
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hipviewer.analyses.compress.stored import SAFE_LOSS
from hipviewer.analyses.evaluate import evaluation
from hipviewer.analyses.evaluate.mammograms.detector_marks import FROC
from hipviewer.analyses.evaluate.readers.stored import READERS
from hipviewer.analyses.segment.cohort.learning import LEARNING
from hipviewer.analyses.segment.stored import SWEEP
from hipviewer.analyses.train import stored as train_stored
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.open import open_dataset
from hipviewer.errors import FileError, HipviewerError
from hipviewer.figures.plot import Axis, Line, Picture, Plot, Table
from hipviewer.io.read import read_volume
from hipviewer.io.skipped import Skipped
from hipviewer.io.volume import Volume
from hipviewer.io.write import write_volume
from hipviewer.model.file import model_fingerprint
from hipviewer.references import cite
from hipviewer.study.report import checklist
from hipviewer.study.report.checklist import missing_items
from hipviewer.study.report.document import write_report
from hipviewer.study.report.manuscript import Manuscript, keep_manuscript, manuscript_of
from hipviewer.study.report.redaction import Redactor
from hipviewer.study.report.scope import Scope
from hipviewer.study.result import Result
from hipviewer.study.standard_methods import RATES
from hipviewer.study.state import Split, Study, dataset_item, fingerprints
from hipviewer.study.storage.study_file import save_study
from tests.io.dicom_files import write_slice
from tests.report_page import report_page


class Page(HTMLParser):
    """A report as a browser would read it."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.pieces, self.rows = set(), [], [], []
        self.feed(html)
        self.text = "".join(self.pieces)
        vectors = [address.partition(",")[2] for address in self.addresses if "svg+xml" in address[:30]]
        self.plots = "".join(base64.b64decode(vector).decode() for vector in vectors)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.pieces.append(data)
        if self.lasttag in ("td", "th") and data.strip():
            self.rows[-1].append(data)


def dataset_of(*rois, skipped=(), folder="."):
    rois = tuple(Roi(f"{index}.png", Path(folder, f"{index}.png"), **roi) for index, roi in enumerate(rois))
    return Dataset("films", Path("films"), rois, skipped)


def line_plot(name):
    return Plot("A curve", Axis("x"), Axis("y"), [Line(name, [0, 1], [0, 1])])


@pytest.fixture
def study():
    study = Study()
    mass, normal = {"label": "mass", "split": "train"}, {"label": "normal", "split": "test"}
    rois = [
        mass | {"patient": "1"},
        mass | {"patient": "1"},
        normal | {"patient": "2"},
        normal | {"excluded": True},
    ]
    skipped = tuple(Skipped(f"Doe{n}.png", f"is cut short: its header needs {n} bytes.") for n in range(3))
    study.add_dataset(dataset_of(*rois, skipped=skipped))
    return study


def test_counts_and_exclusions(study):
    page = Page(report_page(study))
    assert ["mass", "2", "1", "2", "0", "0"] in page.rows
    assert ["all", "3", "2", "2", "1", "1"] in page.rows
    assert ["Skipped: is cut short", "3"] in page.rows
    assert "held 3 ROIs (2 mass, 1 normal) from 2 patients, after leaving out 4." in page.text
    assert "Doe" not in page.text
    assert "imulated" not in page.text


def test_it_holds_every_page_in_order_and_needs_no_other_file(study):
    figures = [line_plot("HIP"), Table("Areas", ["AUC"], [[0.91234]], formats={"AUC": ".3f"})]
    command = ["roc", "my scores.csv", "--positive", "it's"]
    study.add_result(Result("segment/a", "Slices", figures=[Picture("Axial", np.zeros((4, 4), np.uint8))]))
    study.add_result(
        Result("evaluate/roc", "Detection", {}, {"seed": 41}, "Scored by HIP.", [command], figures)
    )
    study.add_result(Result("segment/inputs", "Nothing to show"))
    page = Page(report_page(study))
    assert page.text.index("Scored by HIP.") < page.text.index("Areas") < page.text.index("Slices")
    assert all(row in page.rows for row in (["0.912"], ["Detection", "Seed", "41"]))
    assert np.__version__ in page.text
    assert "Nothing to show" not in page.text
    assert ["hipviewer", *command] in [
        shlex.split(line) for line in page.text.splitlines() if " roc " in line
    ]
    assert sum(address.startswith("data:image/") for address in page.addresses) == 2
    assert all(address.startswith(("data:", "#")) for address in page.addresses)


def test_each_result_has_its_own_methods_and_only_ticked_ones_are_reported(study):
    for number in (1, 2):
        study.add_result(Result("compress/image", "Sizes", methods=f"It took {number}. Files were whole."))
    study.add_result(Result("compress/image", "Trial", methods="It failed.", in_report=False))
    text = " ".join(Page(report_page(study)).text.split())
    assert "Sizes. It took 1. Files were whole. Sizes (2). It took 2. Files were whole." in text
    assert "Trial" not in text and "failed" not in text


def test_it_opens_with_the_findings_and_cites_only_what_was_used(study):
    methods = f"By DeLong's method {cite('DeLong et al., 1988')}."
    figures = [line_plot("main"), Table("Other numbers", ["n"], [[7]])]
    study.add_result(
        Result("evaluate/roc", "Test", methods=methods, figures=figures, headline="The AUC was 0.9.")
    )
    study.add_result(Result("evaluate/roc", "Draft", methods=cite("Holm, 1979"), in_report=False))
    text = " ".join(Page(report_page(study)).text.split())
    places = [
        "Main results Test. The AUC was 0.9. (Figure 1)",
        "By DeLong's",
        "Clarke-Pearson",
        "Table S1. Other",
    ]
    assert sorted(places, key=text.index) == places
    assert not any(name in text for name in ("Holm", "Sajda", "Joshi", "films"))
    short = report_page(study, manuscript=Manuscript(with_supplement=False))
    assert "Other numbers" not in short and "A curve" in short


def test_the_flow_and_the_cohorts_add_up():
    def roi(patient, split, age, **facts):
        columns = {"age": str(age), "density": "AB"[age % 2], "remark": f"note {age}"}
        return {"label": "mass", "patient": patient, "split": split, "columns": columns, **facts}

    rois = [roi(f"p{n // 2}", "train", 40 + n) for n in range(9)] + [roi("q", "test", 70)]
    study = Study()
    study.add_dataset(dataset_of(*rois, roi("r", "test", 50, excluded=True, exclusion_reason="Implant")))
    page = Page(report_page(study))
    assert ["films, training", "films, test"] in page.rows and ["Patients", "5", "1"] in page.rows
    assert ["Age, median (IQR)", "44 (42–46)", "70 (70–70)"] in page.rows
    assert ["Density: B", "4 (44%)", "0 (0%)"] in page.rows and "note 4" not in page.text
    assert all(
        text in page.plots for text in ("7 patients, 11 ROIs", "Implant: 1 patient, 1 ROI", "6 patients, 10")
    )


def test_the_checklist_follows_what_is_given(study, trained_model):
    def missing():
        return {row[0] for row in missing_items(Scope.of(study), manuscript_of(study)).rows}

    assert {"7", "32", "33"} <= missing()
    home = study.dataset
    model = study.add_model(trained_model, split=Split(home.id, frozenset(), frozenset()))
    other = study.add_dataset(dataset_of({"label": "mass"}, folder="other"))
    keep_manuscript(study, Manuscript(source="Two sites."))
    study.add_result(Result("evaluate/roc", "Elsewhere", fingerprints(model, other), methods="Scored."))
    assert {"7", "32", "33"} & missing() == {"32"}
    assert "Source of the data. Two sites." in Page(report_page(study)).text


def test_the_checklist_knows_the_analyses_by_their_real_kinds():
    assert checklist.TRAINING == (train_stored.KIND, LEARNING)
    assert checklist.ROBUSTNESS == (evaluation.VALIDATION, evaluation.LEARNING_CURVE, SAFE_LOSS, SWEEP)
    assert checklist.TESTS == (evaluation.ROC, evaluation.COMPARISON, evaluation.SCAN, FROC, READERS)
    assert checklist.WITH_ERRORS == (evaluation.ROC,)


def test_the_mammograms_that_training_rois_were_cut_from_are_no_external_test(study, trained_model):
    films = study.dataset
    rois = study.add(replace(dataset_item(dataset_of({}, folder="cut")), inputs=fingerprints(films)))
    model = study.add_model(trained_model, split=Split(rois.id, frozenset(), frozenset()))
    study.add_result(Result("evaluate/roc", "Cut", fingerprints(model, rois), methods="Scored."))
    study.add_result(Result("evaluate/scan", "Scan", fingerprints(model, films), methods="Scanned."))
    for with_supplement, expected in [(True, {"33"}), (False, {"33", "39"})]:
        rows = missing_items(Scope.of(study), Manuscript(with_supplement=with_supplement)).rows
        assert {"32", "33", "39"} & {row[0] for row in rows} == expected


def test_standard_sentences_are_said_once(study):
    for name in "AB":
        study.add_result(Result("evaluate/roc", name, methods=f"It was {name}. {RATES} It ended."))
    text = " ".join(Page(report_page(study)).text.split())
    assert f"A. It was A. It ended. B. It was B. It ended. Statistics. {RATES}" in text
    assert "Wilson EB" in text and "Dorfman" not in text


def test_a_folder_or_class_that_is_a_persons_name_is_not_reported(tmp_path):
    study, folder = Study(), tmp_path / "Roe, Ann"
    write_volume(folder / "ct.nii", np.zeros((2, 2, 2)), Volume(np.zeros((2, 2, 2)), np.eye(4)))
    study.add_volume(read_volume(folder / "ct.nii"))
    study.add_dataset(dataset_of({"label": "Doe, Jane"}, {"label": "mass"}))
    inputs = fingerprints(*study.items.values())
    study.add_result(Result("segment/run", "Run", inputs, commands=[["segment", str(folder / "ct.nii")]]))
    text = Page(report_page(study)).text
    assert "1 mass" in text and "PATIENT/ct.nii" in text
    assert not any(name in text for name in ("Roe", "Ann", "Doe", "Jane"))


def test_labels_stay_text():
    label, study = "<b>=1+1</b><script>", Study()
    item = study.add_dataset(replace(dataset_of({"label": label}), name=label, notes=(label,)))
    figures = [line_plot(label), Table(label, [label], [[label]], label)]
    study.add_result(Result("train/a", label, fingerprints(item), {label: label}, label, [[label]], figures))
    page = Page(report_page(study, title=label))
    assert page.tags.isdisjoint({"b", "script"})
    assert [label] in page.rows
    assert "&lt;b&gt;=1+1" in page.plots


def test_stale_and_simulated_results_are_marked(study):
    item = study.dataset
    study.add_result(
        Result("evaluate/roc", "Detection", fingerprints(item), methods="Scored.", simulated=True)
    )
    assert "Scored. Simulated" in Page(report_page(study)).text
    assert "Stale" not in Page(report_page(study)).text
    study.update(item.id, item.value.subset([0, 1]))
    assert "“films” has changed since." in Page(report_page(study)).text


def test_a_name_of_one_word_is_taken_from_paths_but_not_from_prose(tmp_path):
    study = Study()
    for height in range(2):
        write_slice(tmp_path / f"{height}", [[1]], [0, 0, height], PatientName="REMOVED", PatientID="Unknown")
    study.add_volume(read_volume(tmp_path))
    text = "False positives removed, of unknown size, in {}/1.dcm"
    assert Redactor(study).text(text.format("removed")) == text.format("PATIENT")


def test_no_patient_is_identified(tmp_path):
    folder, study = tmp_path / "Okonkwo Adaeze 481", Study()
    for height in range(2):
        write_slice(
            folder / f"{height}", [[1]], [0, 0, height], PatientName="Okonkwo^Adaeze", PatientID="481"
        )
    volume = study.add_volume(read_volume(folder))
    study.add_dataset(dataset_of({"patient": "P_00038"}, {"patient": "7"}))
    figures = [
        line_plot("p-00038"),
        Table("Cases", ["Patient ID", "file", "n"], [["7", "P_00038_LEFT.png", "481"]]),
        Table("Doubted", ["File"], [["mass/00038_LEFT.png"]]),
    ]
    commands = [["segment", str(folder), "--seed", "7"]]
    methods = "ADAEZE OKONKWO had 7 slices."
    study.add_result(
        Result("segment/a", f"Of {volume.name}", {}, {"mask": folder / "m.nii"}, methods, commands, figures)
    )
    page = Page(report_page(study, title="okonkwo"))
    assert not any(
        word in (page.text + page.plots).lower() for word in ("okonkwo", "adaeze", "00038", "patient id")
    )
    assert ["PATIENT_LEFT.png", "481"] in page.rows
    assert "PATIENT had 7 slices." in page.text
    assert "PATIENT PATIENT' --seed 7" in page.text


def test_a_long_table_is_cut_and_says_so(study):
    study.add_result(
        Result("compress/a", "Sizes", figures=[Table("Each", ["n"], [[n] for n in range(5000)])])
    )
    page = Page(report_page(study))
    assert len(page.rows) < 300
    assert "of 5,000 rows" in page.text


def test_refusals(study, tmp_path):
    with pytest.raises(FileError, match=r"\.html"):
        write_report(study, tmp_path / "study.hipstudy")
    with pytest.raises(HipviewerError, match="empty"):
        write_report(Study(), tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


def test_the_command_reports_a_saved_study(cli, tmp_path, simulated_folder, trained_model):
    study = Study()
    study.add_dataset(open_dataset(simulated_folder))
    study.add_model(trained_model, simulated=True)
    keep_manuscript(study, Manuscript(ethics="Waived."))
    save_study(study, tmp_path / "Étude 1.hipstudy")
    figures = "--figures", tmp_path / "figures", "--figure-format", "tif", "--figure-width", "127"
    assert cli("report", tmp_path / "Étude 1.hipstudy", "-o", tmp_path / "report.html", *figures).status == 0
    assert Image.open(tmp_path / "figures" / "Figure 1.tif").width == 1500
    text = Page((tmp_path / "report.html").read_text(encoding="utf-8")).text
    assert all(
        words in text
        for words in ("Étude 1", "Waived.", "120 simulated ROIs", model_fingerprint(trained_model))
    )
