"""The Cohort tab's choices, in the order of the work: cases, learning, segmenting."""

from pathlib import Path

from PySide6.QtWidgets import QSizePolicy

from hipviewer.analyses.segment.cohort.cases import ALL_SPLITS, Cohort
from hipviewer.gui.widgets.controls import Choice, ElidedLabel, Label, button, row, tool_button
from hipviewer.gui.widgets.panel import SidePanel
from hipviewer.gui.widgets.settings_form import SettingsForm
from hipviewer.hmm3d.learning.settings import LearnSettings
from hipviewer.spelling import counted


class CohortPanel(SidePanel):
    def __init__(self) -> None:
        super().__init__()
        cases = self.section("Cases")
        self.source = ElidedLabel()
        self.open_table = tool_button("table", "Open a table of cases")
        self.open_folder = tool_button("folder-open-outline", "Open a folder of images and label maps")
        cases.add("", row(self.source, None, self.open_table, self.open_folder))
        self.counts = cases.add("", Label(role="muted", wrap=True))
        self.folder = cases.add(
            "Results in", button(""), "The folder for label maps, tables and the cases that you add."
        )

        self._learning = self.section("Learn a model")
        self.learn_from = self._learning.add(
            "From", Choice(), "The cases to learn from. Those that you added join them."
        )
        tip = "Add the volumes that you have segmented under Views to the cases to learn from."
        self.add_open = self._learning.add("", button("Add open volumes…", icon="plus"), tip)
        self.learn = self._learning.add("", button("Learn", icon="school-outline"))

        self._segmenting = self.section("Segment the cases with")
        self.method = Choice()
        self.open_model = tool_button("folder-open-outline", "Open a model (.npz)")
        self.save_model = tool_button("content-save-outline", "Save this model (.npz)")
        self.method.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.method.setAccessibleName("With")
        tip = "A model, or the settings for tissue classes under Views."
        self._segmenting.add("", row(self.method, self.open_model, self.save_model, spacing=2), tip)
        self.split = self._segmenting.add("Cases", Choice())
        self.form = SettingsForm(LearnSettings, self.expert())
        self.run = self.add_action(button("Segment cases", icon="play", primary=True))

    def show_cases(self, cohort: Cohort | None, added: Cohort | None, folder: Path | None) -> None:
        cases = cohort.cases if cohort else ()
        labelled = [case for case in cases if case.truth]
        self.source.setText("/".join(cohort.sources[0].parts[-2:]) if cohort else "None open")
        counts = [f"{counted(len(cases), 'case')}, {len(labelled):,} with labels."] if cohort else []
        if cohort and len(cohort.sequences) > 1:
            counts.append(f"Sequences: {', '.join(cohort.sequences)}.")
        if added:
            counts.append(f"You added {counted(len(added.cases), 'case')}.")
        self.counts.setText(" ".join(counts))
        self.folder.setText((folder.name if folder else "Choose…").replace("&", "&&"))

        splits = cohort.splits if cohort else []
        untested = [case for case in labelled if case.split != "test"]
        everything = f"All labelled ({len(labelled):,})"
        sources: dict[str, str | None] = {everything: None}
        if 0 < len(untested) < len(labelled):
            sources = {f"All but test ({len(untested):,})": None, everything: ALL_SPLITS}
        by_split = {split: sum(case.split == split for case in labelled) for split in splits}
        self.learn_from.set_options(
            sources | {f"{own} ({count:,})": own for own, count in by_split.items() if count}
        )
        self._learning.show_row(self.learn_from, bool(splits and labelled))
        sizes = {f"{own} ({sum(case.split == own for case in cases):,})": own for own in splits}
        self.split.set_options({f"All ({len(cases):,})": None} | sizes)
        self._segmenting.show_row(self.split, bool(splits))
