import hipviewer


def test_saving_the_figures_again_asks_before_it_replaces_them(
    user, window, answers, simulated_folder, tmp_path
):
    window.study.add_dataset(hipviewer.open_dataset(simulated_folder))

    def save_figures(dialog):
        user.click(user.button("Save figures…", dialog), wait=False)

    def save(*replies):
        answers.extend([save_figures, lambda export_dialog: True, tmp_path, *replies])
        user.click("Report…")
        assert not answers
        return sorted(tmp_path.iterdir())

    first, *others = save()
    first.write_text("mine")
    assert save(None) == [first, *others] and first.read_text() == "mine"
    save(f"Replace {1 + len(others)} files")
    assert first.read_bytes() != b"mine"
