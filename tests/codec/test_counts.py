import numpy as np
import pytest

from hipviewer.codec.container import Unreadable
from hipviewer.codec.counts import coding, recovery
from hipviewer.codec.counts.coding import decode_counted, encode_counted
from hipviewer.codec.stack.coding import encode_stack
from hipviewer.progress import SILENT
from tests.codec.archive.folders import processed_mammogram


@pytest.fixture(autouse=True)
def small_images_too(monkeypatch):
    monkeypatch.setattr(coding, "_MIN_PIXELS", 0)
    monkeypatch.setattr(recovery, "_CLEAR_COMB", 3)


@pytest.mark.parametrize("seed", range(4))
def test_a_processed_mammogram_is_smaller_through_its_counts_wherever_its_pyramid_starts(seed):
    values = processed_mammogram((420, 400), seed, gains=(1.4 + seed / 10, 1.4))[seed:, seed // 2 :]
    values = np.ascontiguousarray(values[:, ::-1] if seed == 3 else values)
    content = encode_counted(values, SILENT)
    assert np.array_equal(decode_counted(content, values.shape, SILENT), values)
    assert len(content) < 0.92 * len(encode_stack(values[None]))


def test_an_image_with_no_trace_of_counts_is_declined():
    values = processed_mammogram()
    noisy = values + 16 * np.random.default_rng(0).integers(0, 30, values.shape, np.uint16)
    assert encode_counted(noisy, SILENT) is None
    assert encode_counted(np.zeros_like(values), SILENT) is None


def test_damaged_bytes_give_values_or_are_refused():
    values, random = processed_mammogram(), np.random.default_rng(0)
    content = encode_counted(values, SILENT)
    for place in (2 ** random.uniform(0, 11, 40)).astype(int) - 1:
        damaged = content[:place] + random.bytes(1) + content[place + 1 :]
        try:
            decoded = decode_counted(damaged, values.shape, SILENT)
        except Unreadable:
            continue
        assert decoded.shape == values.shape
