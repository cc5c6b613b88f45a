import gc
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from hipviewer.system import qt_problem

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
gc.set_threshold(20_000)  # as the application does
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _spare_the_users_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HIPVIEWER_HOME", str(tmp_path_factory.mktemp("home")))
        yield


QT_PROBLEM = qt_problem("offscreen")
collect_ignore = ["gui"] if QT_PROBLEM else []


def pytest_addoption(pluginmanager):
    # The earliest hook: pytest-qt would abort the whole run as it imports Qt.
    if QT_PROBLEM:
        if os.environ.get("CI"):
            raise pytest.UsageError(QT_PROBLEM)
        pluginmanager.set_blocked("pytest-qt")


def pytest_terminal_summary(terminalreporter):
    if QT_PROBLEM:
        terminalreporter.write_line(f"The window's tests were left out: {QT_PROBLEM}", yellow=True)


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data, which is not part of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real data is not beside the checkout, in ../shared/data")
    return REAL_DATA


@pytest.fixture(scope="session")
def simulated_folder(tmp_path_factory):
    """Simulated ROIs with a labels.csv and a split. Copy it before changing it."""
    from hipviewer.datasets.simulate import write_simulated_dataset

    folder = tmp_path_factory.mktemp("simulated") / "rois"
    write_simulated_dataset(folder, 120, size=64)
    return folder


@pytest.fixture(scope="session")
def trained_model(simulated_folder):
    """A model of the default preset, trained on the train split of `simulated_folder`."""
    import hipviewer

    dataset = hipviewer.open_dataset(simulated_folder).only_split("train")
    return hipviewer.train(dataset, hipviewer.TrainSettings(iterations=3))


@pytest.fixture(scope="session")
def findings_csv(tmp_path_factory):
    """A table of findings on 20 small simulated mammograms, with a split. Copy it before changing it."""
    from tests.simulated_findings import write_findings

    return write_findings(tmp_path_factory.mktemp("findings"))


@pytest.fixture(scope="session")
def whole_model(findings_csv):
    """A model that was trained on the whole mammograms of the train split of `findings_csv`."""
    import hipviewer
    from hipviewer.detection.whole import fit
    from hipviewer.model.whole.training import train_whole_images

    dataset = hipviewer.open_dataset(findings_csv).only_split("train")
    with pytest.MonkeyPatch.context() as patch:  # simulated masses are quickly learnt
        patch.setattr(fit, "PROPOSER_STEPS", 2000)
        patch.setattr(fit, "POLAR_STEPS", 1000)
        return train_whole_images(dataset, hipviewer.TrainSettings(iterations=1))


@pytest.fixture(scope="session")
def cases_csv(tmp_path_factory):
    """A table of five simulated volumes with labels, the last in the test split. Copy it before changing it."""
    from tests.labelled_cases import write_cohort

    return write_cohort(tmp_path_factory.mktemp("cohort"))


@pytest.fixture(scope="session")
def learning(cases_csv):
    import hipviewer

    cohort, settings = hipviewer.open_cohort(cases_csv), hipviewer.LearnSettings(effort=0.15)
    return hipviewer.run_learning(hipviewer.LearnRequest(cohort=cohort, settings=settings))


@pytest.fixture(scope="session")
def learned_model(learning):
    return learning.details.model


@pytest.fixture
def released_studies(tmp_path):
    """A copy of the studies that release 0.1.0 saved, with every kind of result, and their simulated images."""
    return shutil.copytree(Path(__file__).parent / "study" / "format-1", tmp_path / "format-1")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process."""
    from hipviewer.cli import app

    def run(*arguments):
        status = app.run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
