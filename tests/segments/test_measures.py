from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat
from scipy import ndimage, stats
from scipy.spatial.distance import cdist, pdist

from hipviewer.io.region import Region
from hipviewer.io.segments import Segment, SegmentSet
from hipviewer.io.volume import Volume
from hipviewer.segments.agreement import compare_segments
from hipviewer.segments.measures import measure_lesions, measure_segments
from hipviewer.segments.surface import cell_areas, cell_codes

seeded = settings(max_examples=12, deadline=None, derandomize=True)
SPACING = np.array([0.7, 1.1, 2.5])
AFFINE = from_matvec(euler2mat(0.4, 0.1, 0.2) * SPACING, [3, 4, 5])


def blobs(seed, level=0.8):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(16, 13, 9)), 1)
    return field > level * field.std()


def mesh_points(mask):
    """The middle of each step from a voxel inside to one outside."""
    steps = np.eye(mask.ndim) / 2
    return np.vstack([np.argwhere(np.diff(np.pad(mask, 1), axis=at)) + steps[at] for at in range(mask.ndim)])


def test_the_digital_phantom_gives_ibsi_s_reference_values():
    """Zwanenburg et al., 2020. Voxels outside its mask are written as 0, and the values to three figures."""
    slices = (
        "14411 14611 41641 44641  14411 11611 01311 44611  14400 11111 11011 11611  14400 11111 11111 11611"
    )
    voxels = np.array([list(row) for row in slices.split()], int).reshape(4, 4, 5).T
    (found,) = measure_segments(voxels > 0, Volume(voxels, np.diag([2, 2, 2, 1])))
    shape, values = found.shape, found.channels[0]
    figures = [
        1000 * found.millilitres,
        1000 * shape.mesh_volume,
        shape.area,
        shape.sphericity,
        shape.diameter,
    ]
    figures += [values.mean, values.sd**2, values.skewness, values.kurtosis]
    assert [float(f"{each:.3g}") for each in figures] == [
        592,
        556,
        388,
        0.843,
        13.1,
        2.15,
        3.05,
        1.08,
        -0.355,
    ]
    assert (values.minimum, values.p10, values.median, values.p90, values.maximum, values.iqr) == (
        1,
        1,
        1,
        4,
        6,
        3,
    )


@seeded
@given(st.integers(0, 10_000), st.permutations(range(3)))
def test_diameters_are_those_of_brute_force_however_the_file_orders_its_axes(seed, order):
    mask = blobs(seed)
    turned = mask.transpose(order)
    (found,) = measure_segments(turned, Volume(turned, AFFINE[:, [*order, 3]]))
    assert found.shape.diameter == pytest.approx(pdist(mesh_points(mask) * SPACING).max())
    in_slices = [
        pdist(mesh_points(each) * SPACING[:2]).max() for each in np.moveaxis(mask, 2, 0) if each.any()
    ]
    assert found.shape.axial_diameter == pytest.approx(max(in_slices))


@seeded
@given(st.integers(0, 10_000), st.integers(8, 15), st.sampled_from([0.3, 1.5]))
def test_measures_are_the_same_where_a_segment_lies_in_two_slabs(seed, shift, level):
    mask, values = blobs(seed, level), np.random.default_rng(seed).integers(0, 99, (16, 13, 9))

    def measured(slices_before):
        labels, voxels = (np.pad(each, [(0, 0), (0, 0), (slices_before, 0)]) for each in (mask, values))
        (found,) = measure_segments(labels, Volume(voxels, AFFINE))
        return found.lesions, *astuple(found.shape), *astuple(found.channels[0])

    assert measured(shift) == pytest.approx(measured(0))


def test_a_turned_ellipsoid_has_its_own_axes_and_area():
    points = (np.indices((130, 120, 50)).T - (65, 60, 25)) * (0.5, 0.5, 1) @ euler2mat(0.6)
    mask = (np.linalg.norm(points / (30, 12, 20), axis=-1) <= 1).T
    (found,) = measure_segments(mask, Volume(mask, np.diag([0.5, 0.5, 1, 1])))
    assert astuple(found.shape)[3:] == pytest.approx((60, 60, 24), abs=0.6)
    assert found.shape.mesh_volume == pytest.approx(4 / 3 * np.pi * 7.2, rel=0.01)
    assert 1 < found.shape.area / 5280 < 1.15  # a mesh of voxels is rougher than the ellipsoid


def test_the_perpendicular_of_a_crescent_is_a_chord_and_not_its_width():
    i, j = np.indices((100, 60)) - np.array([50, 5])[:, None, None]
    mask = ((np.hypot(i, j) <= 40) & (np.hypot(i, j) >= 32) & (j >= 0))[..., None]
    (found,) = measure_segments(mask, Volume(mask, np.eye(4)))
    assert found.shape.axial_perpendicular == pytest.approx(np.sqrt(40**2 - 32**2), abs=1.5)


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_each_lesion_and_channel_has_the_statistics_of_scipy(dtype):
    mask, voxels = blobs(1, 1.2), (np.random.default_rng(0).gamma(2, 300, (16, 13, 9, 2)) - 900).astype(dtype)
    pieces, count = ndimage.label(mask, np.ones((3, 3, 3)))
    lesions = measure_lesions(mask, Volume(voxels, AFFINE))
    assert len(lesions) == count == measure_segments(mask, Volume(voxels, AFFINE))[0].lesions > 3
    for lesion in lesions[:3]:
        own = pieces == pieces[lesion.voxel]
        assert lesion.centre == pytest.approx((AFFINE @ [*ndimage.center_of_mass(own), 1])[:3])
        for found, values in zip(lesion.measures.channels, voxels[own].T.astype(float), strict=True):
            ranks = np.percentile(values, [0, 10, 50, 90, 100])
            moments = stats.iqr(values), stats.skew(values), stats.kurtosis(values)
            assert astuple(found) == pytest.approx((values.mean(), values.std(), *ranks, *moments))


def test_on_a_tilted_grid_padding_has_a_volume_and_no_values():
    affine = np.array([[2, 0, 0, 0], [0, 1, 3, 0], [0, 0, 5, 0], [0, 0, 0, 1.0]])
    volume = Volume(np.array([[[1, 3, 9, 50, 50]]]), affine, padding=np.array([[[0, 0, 0, 1, 1]]], bool))
    first, second, empty = measure_segments(np.array([[[1, 1, 2, 2, 3]]]), volume)
    assert (first.voxels, first.millilitres, first.mean, first.sd) == pytest.approx((2, 0.02, 2, 1))
    assert (second.voxels, second.mean, empty.voxels) == (2, 9, 1) and np.isnan(empty.mean)


@seeded
@given(st.integers(0, 10_000), st.sampled_from([0, 1.2, 2.6, 20]))
@pytest.mark.parametrize("gap", [0, 600], ids=["compact", "scattered"])
def test_agreement_is_that_of_brute_force(gap, seed, tolerance):
    first, second = (
        np.insert(each, [8] * gap, False, axis=0)
        for each in (blobs(seed, 1.3), blobs(seed, 1.5) | blobs(seed + 1, 2))
    )
    (found,) = compare_segments(first, second, Volume(first, AFFINE), tolerance=tolerance).classes
    codes = [cell_codes(np.pad(each, 1)) for each in (first, second)]
    cells = [np.argwhere(each % 255) for each in codes]
    areas = [cell_areas(np.diag(SPACING))[each[each % 255 > 0]] for each in codes]
    near = cdist(cells[0] * SPACING, cells[1] * SPACING) <= tolerance
    within = areas[0] @ near.any(axis=1) + areas[1] @ near.any(axis=0)
    assert found.surface_dice == pytest.approx(within / (areas[0].sum() + areas[1].sum()))
    (mine, count), (theirs, true_count) = (
        ndimage.label(each, np.ones((3, 3, 3))) for each in (first, second)
    )
    hits, touched = (len(np.unique(each[first & second])) for each in (theirs, mine))
    assert (found.lesions_found, found.lesions_missed) == (hits, true_count - hits)
    assert found.false_lesions == count - touched
    assert found.volume_difference == pytest.approx((first.sum() - second.sum()) * SPACING.prod() / 1000)


def row_of(text, names=()):
    """A segment for each digit, named in order."""
    labels = np.array([[list(text)]], np.uint8)
    values = np.unique(labels[labels > 0]).tolist()
    return SegmentSet.from_labels(labels, map(Segment, values, names))


@pytest.mark.parametrize(
    ("mine", "truth", "expected", "note"),
    [
        (row_of("1122"), row_of("2211"), [(1, 0), (2, 0)], "would overlap more"),
        (row_of("1122"), row_of("1100"), [(1, 1), (None, 0)], ""),
        (row_of("1100"), row_of("0099"), [(9, 0)], ""),
        (row_of("0011"), row_of("1155"), [(5, 1)], "paired by overlap"),
        (
            row_of("1122", ["Left kidney", "liver"]),
            row_of("2211", ["Liver", "kidney_left"]),
            [(2, 1), (1, 1)],
            "by name",
        ),
    ],
)
def test_segments_are_paired_by_name_or_else_by_value_or_else_by_overlap(mine, truth, expected, note):
    found = compare_segments(mine, truth, Volume(np.ones((1, 1, 4)), np.eye(4)))
    assert [(each.true_value, each.dice) for each in found.classes] == expected
    assert note in " ".join(found.notes) and bool(note) == bool(found.notes)


def test_overlapping_segments_are_each_compared_whole():
    organ, lesion = blobs(0, 0), blobs(0, 1.5)
    both = SegmentSet.of(
        organ.shape, [Segment(1, region=Region.of(organ)), Segment(2, region=Region.of(lesion))]
    )
    found = compare_segments(both, organ.astype(np.uint8) + lesion, Volume(organ, AFFINE)).classes
    assert [each.dice for each in found] == [2 * (organ ^ lesion).sum() / (2 * organ.sum() - lesion.sum()), 1]
