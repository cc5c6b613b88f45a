import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import hipviewer

PUBLIC = [name for name in hipviewer.__all__ if name != "__version__"]
FUNCTIONS = [name for name in PUBLIC if inspect.isfunction(getattr(hipviewer, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_has_parameters_returns_and_an_example(name):
    function = getattr(hipviewer, name)
    text, signature = inspect.getdoc(function), inspect.signature(function)
    assert "Parameters\n---" in text and "Examples\n---" in text and f"{name}(" in text
    assert "Returns\n---" in text or signature.return_annotation in (None, "None")
    described = text.partition("Parameters\n---")[2].partition("Examples\n---")[0]
    assert [each for each in signature.parameters if each not in described and each != "progress"] == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_types_that_a_function_returns_are_public(name):
    function = getattr(hipviewer, name)
    returned = re.findall(r"[\w.]+", inspect.formatannotation(inspect.signature(function).return_annotation))
    own = [each for each in returned if each.startswith("hipviewer.") or re.fullmatch("[A-Z]\\w+", each)]
    standard = {"None", "Any", "Path", "Sequence", "Mapping", "Iterator"}
    assert {each.rpartition(".")[2] for each in own} - standard <= set(PUBLIC)


@pytest.fixture(scope="module")
def dataset(simulated_folder):
    return hipviewer.open_dataset(simulated_folder)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_run(name, tmp_path, monkeypatch, trained_model, dataset, request):
    """They may use `model`, trained on the split "train" of `dataset`, as docs/api.md says."""
    monkeypatch.chdir(tmp_path)
    names = {"hipviewer": hipviewer, "np": np, "model": trained_model, "dataset": dataset}
    for fixture in ("cases_csv", "learned_model"):  # made only where needed, since learning takes seconds
        if fixture in (getattr(hipviewer, name).__doc__ or ""):
            names[fixture] = request.getfixturevalue(fixture)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(getattr(hipviewer, name), name, globs=names):
        assert runner.run(example).failed == 0


@pytest.mark.parametrize("name", PUBLIC)
def test_each_name_is_documented_and_takes_text_for_a_path(name):
    exported = getattr(hipviewer, name)
    assert exported.__doc__
    if inspect.isfunction(exported):
        assert Path not in [each.annotation for each in inspect.signature(exported).parameters.values()]


def test_files_are_compressed_and_restored_by_names_as_text(trained_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = np.arange(600, dtype=np.uint16).reshape(20, 30)
    hipviewer.write_png("a.png", pixels)
    hipviewer.compress_files(trained_model, ["a.png"], "packed")
    hipviewer.decompress_files("packed/a.hipz", "restored", trained_model)
    np.testing.assert_array_equal(hipviewer.read_image("restored/a.png").pixels, pixels)


def test_numpy_settings_and_half_precision_give_the_ordinary_model(tmp_path):
    images = np.random.default_rng(0).integers(0, 2000, (8, 16, 16))
    odd = hipviewer.HipModel(iterations=np.int64(1), seed=np.int64(2), search=np.False_)
    odd.fit(images.astype(np.float16)).save(tmp_path / "odd.hip")
    plain = hipviewer.HipModel(iterations=1, seed=2).fit(images.astype(np.float32))
    np.testing.assert_array_equal(hipviewer.HipModel.load(tmp_path / "odd.hip").sample(2), plain.sample(2))


@pytest.mark.parametrize("labels", [[1, 1, np.nan, 0], ["a", "a", None, "b"], ["a", "a", "", "b"]])
def test_a_missing_label_is_no_class(labels):
    with pytest.raises(hipviewer.HipviewerError, match="Image 2 has no label"):
        hipviewer.HipModel().fit(np.zeros((16, 8, 8), np.uint8), labels * 4)
