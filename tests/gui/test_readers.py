import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QLabel

import hipviewer
from hipviewer.io.tables.write import write_table
from hipviewer.stats.readers.simulate import simulate_ratings
from hipviewer.stats.readers.table import rating_rows, read_ratings


@pytest.fixture
def synthesize(user, window, trained_model, simulated_folder):
    window.study.add_dataset(hipviewer.open_dataset(simulated_folder))
    window.study.add_model(trained_model)
    return user.go("synthesize")


def words_in(room):
    widgets = [*room.findChildren(QLabel), *room.findChildren(QAbstractButton)]
    texts = [(each.text(), each.toolTip()) for each in widgets if each.isVisible() and each is not room.count]
    return *texts, room.windowTitle(), *((view.title, view.note, view.contrast.window) for view in room.views)


def test_readers_read_blind_pause_go_on_and_are_analysed(user, window, synthesize, answers, tmp_path):
    def set_up(dialog):
        dialog.form.fields["readers"].setText("AB, CD")
        dialog.form.fields["cases"].setValue(6)
        dialog.folder.setText(str(tmp_path / "reading"))
        return True

    def read(count):
        def in_room(room):
            room.activateWindow()
            user.settle()
            user.click(next(iter(room.interlude.buttons.values())))
            for case in range(count):
                screens.add(words_in(room))
                is_real = room.session.trial_at(room.session.place).truth
                user.qtbot.keyClick(room.views[0], Qt.Key.Key_4 if is_real else Qt.Key.Key_2)
                if case < count - 1:  # at the last, the reader pauses while the next image is being read
                    user.settle()
            return False

        answers.append(in_room)
        user.click(page.reading.action)

    screens = set()
    answers.append(set_up)
    user.click("Test with readers…")
    page = window.pages.built["evaluate"]
    read(5)
    assert page.reading.progress.table.rows[0][1:4:2] == ["Paused", "5 of 12"]
    answers.append(None)
    user.click("Show the results")
    assert page.reader_results.is_empty
    page.tabs.show_view(page.reading)
    read(7)
    read(12)
    assert len(screens) == 2  # one for each reader's name
    user.click("Show the results")
    assert page.reader_results.views[0].table.rows[0][:2] == ["Real or synthetic", 1.0]
    answers.append(tmp_path / "ratings.csv")
    user.click("Export ratings…")
    assert read_ratings(tmp_path / "ratings.csv").values.shape == (1, 2, 12)


def test_a_dropped_table_of_ratings_is_analysed_and_reopens_with_its_study(user, window, tmp_path):
    write_table(tmp_path / "ratings.csv", *rating_rows(simulate_ratings()))
    window.open_paths([tmp_path / "ratings.csv"])
    user.settle()
    shown = window.pages.built["evaluate"].tab.views[0].table
    assert shown.rows[2][0] == "Treatment 1 − Treatment 2" and "simulated" in shown.title
    hipviewer.save_study(window.study, tmp_path / "a.hipstudy")
    (result,) = hipviewer.load_study(tmp_path / "a.hipstudy").study.results.values()
    assert hipviewer.analyse_readers(result.details.ratings).test.p == pytest.approx(shown.rows[2][3])


def test_the_reading_test_of_a_released_study_still_opens(user, window, released_studies):
    window.open_paths([next(path for path in released_studies.glob("*.hipstudy") if _has_reading_test(path))])
    user.settle()
    result = window.study.current_result("synthesize/reading")
    window.study.reopen_result(result.id)
    window.go("synthesize", lambda page: page.show_result(result))
    user.settle()
    page = window.pages.built["synthesize"]
    assert page.tabs.currentWidget() is page.kept
    assert [view.figure.title for view in page.kept.views] == [result.details.roc.title, "Answers"]


def _has_reading_test(path):
    return hipviewer.load_study(path).study.results_of("synthesize/reading")


@pytest.mark.parametrize("text", ["", " , ", "AB, ab"])
def test_a_set_up_without_distinct_readers_says_so(user, synthesize, answers, text):
    def set_up(dialog):
        dialog.form.fields["readers"].setText(text)
        dialog.form.fields["readers"].editingFinished.emit()
        summaries.append(dialog.summary.text())
        return False

    summaries = []
    answers.append(set_up)
    user.click("Test with readers…")
    assert summaries == ["List 1 to 200 readers, each with a different name."]
