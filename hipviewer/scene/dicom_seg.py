"""DICOM-SEG, with a frame on each source image, so that viewers lay it over the series as it was acquired."""

import struct
import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import highdicom as hd
import numpy as np
from pydicom import config, uid
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.tag import Tag
from pydicom.valuerep import validate_value

from hipviewer.errors import FileError
from hipviewer.files import atomic_path
from hipviewer.io.boxes import reframe, start_of, whole
from hipviewer.io.detect import read_header
from hipviewer.io.dicom.file import open_dicom
from hipviewer.io.dicom.labels import VALUE_NOTE
from hipviewer.io.dicom.write import decimals
from hipviewer.io.grid import nearest_values
from hipviewer.io.limits import MAX_SEGMENTS
from hipviewer.io.region import Region
from hipviewer.io.segments import Segment, SegmentSet
from hipviewer.io.series import Series, Slice
from hipviewer.io.volume import Volume
from hipviewer.progress import Progress
from hipviewer.version import __version__

# Only these and the patient ID are copied, so nothing else about the patient can leak.
_COPIED_IF_VALID = ("StudyID", "StudyDate", "StudyTime", "AccessionNumber")
_BLANK = ("PatientName", "PatientBirthDate", "PatientSex")
_SHARED_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
_CLASS_OF_MODALITY = {
    "CT": uid.CTImageStorage,
    "MR": uid.MRImageStorage,
    "PT": uid.PositronEmissionTomographyImageStorage,
}
_FRAME_CONTENT, _DIMENSION_INDICES = Tag("FrameContentSequence"), Tag("DimensionIndexValues")
_SEGMENT_GROUP, _SEGMENT_NUMBER = Tag("SegmentIdentificationSequence"), Tag("ReferencedSegmentNumber")
_TISSUE = Code("85756007", "SCT", "Tissue")
_SAME_PIXELS, _NO_DRIFT = np.eye(2, 4), 1e-5
"""The usual case: a volume has its slices' own rows and columns."""


class _Reference(NamedTuple):
    """`frame` counts from 1, and is None in a file of one frame."""

    sop_class: str
    instance: str
    frame: int | None


class _Frame(NamedTuple):
    """What the segment `number` has on the source slice `source`, with its (rows, columns) packed into bits."""

    number: int
    source: int
    bits: np.ndarray


def write_dicom_seg(
    path: Path, segments: SegmentSet, volume: Volume, progress: Progress, *, automatic: bool
) -> None:
    """Write a binary segmentation that joins the source's study by its identifiers."""
    series, references = _source_slices(volume, progress.part(0, 0.2))
    numbered = _numbered(segments)
    to_volume = [np.linalg.solve(volume.affine, series.affine_of(at)) for at in range(len(series.slices))]
    frames = [
        frame
        for number, segment in progress.part(0.2, 0.7).over(list(numbered.items()), "Writing DICOM-SEG")
        for frame in _frames_of(number, segment.region, series, to_volume)
    ]
    frames = frames or [_Frame(1, 0, np.packbits(np.zeros(series.shape[:2], bool)))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the source's values, which they would print
        try:
            images = _single_frames(series, volume)
            described = [_describe(number, segment, automatic) for number, segment in numbered.items()]
            segmentation = _template(images, {frame.source for frame in frames}, described[0])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise FileError(
                path, f"could not be made from the source's DICOM headers ({error}). Write NIfTI or NRRD."
            ) from error
        stand_ins = [image.SOPInstanceUID for image in images]
        groups = {
            each.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID: each
            for each in segmentation.PerFrameFunctionalGroupsSequence
        }
        _point_to_sources(segmentation, dict(zip(stand_ins, references, strict=True)))
        segmentation.SegmentSequence = described
        segmentation.SegmentsOverlap = "YES" if any(segments.overlapping()) else "NO"
        _put_frames(segmentation, frames, {each.source: groups[stand_ins[each.source]] for each in frames})
        del segmentation.PixelData
        with atomic_path(path, inputs=volume.sources) as temporary, temporary.open("wb") as file:
            segmentation.save_as(file)
            file.writelines(_pixel_data(frames, segmentation.Rows * segmentation.Columns))


def _numbered(segments: SegmentSet) -> dict[int, Segment]:
    """DICOM counts segments from 1 with no gap. Empty ones fill the gaps, so that each number is its value."""
    highest = max(segments.by_value, default=1)
    if highest > MAX_SEGMENTS:
        return dict(enumerate(segments.segments, 1))
    return {at: segments.by_value.get(at) or Segment(at, f"Unused {at}") for at in range(1, highest + 1)}


def _frames_of(number: int, region: Region, series: Series, to_volume: list[np.ndarray]) -> Iterator[_Frame]:
    """`to_volume` leads from each source's pixels to the volume's voxels."""
    slabs = {k: slab for slab in region.slabs for k in range(slab.box[2].start, slab.box[2].stop)}
    for source, matrix in enumerate(to_volume):
        if (slab := slabs.get(k := round(matrix[2, 3]))) is None:
            continue
        box = (*slab.box[:2], slice(k, k + 1))
        if np.abs(matrix[:2] - _SAME_PIXELS).max() < _NO_DRIFT:
            pixels = reframe(slab.mask(box), box, (*whole(series.shape)[:2], box[2]))
        else:
            to_box = matrix.copy()
            to_box[:3, 3] -= start_of(box)
            pixels = nearest_values(slab.mask(box), to_box, (*series.shape[:2], 1))
        if (bits := np.packbits(pixels[..., 0].T, bitorder="little")).any():
            yield _Frame(number, source, bits)


def _source_slices(volume: Volume, progress: Progress) -> tuple[Series, list[_Reference]]:
    """The frames that the volume was read from, and no others that their files hold."""
    files = {}
    for index in progress.over(sorted({index for index, _ in volume.frames}), "Reading the DICOM headers"):
        source = volume.sources[index]
        if not source.is_file():
            raise FileError(source, "is gone, and DICOM-SEG must refer to it. Put it back, or write .nii.gz.")
        header = read_header(source)
        sop_class = open_dicom(source).tags.text("SOPClassUID") or _CLASS_OF_MODALITY.get(header.modality)
        files[index] = header, sop_class or uid.SecondaryCaptureImageStorage, header.instance or hd.UID()
    slices, references = [], []
    for index, frame in volume.frames:
        header, sop_class, instance = files[index]
        if frame >= len(header.placements):
            raise FileError(header.path, "has changed since it was opened. Open the series again.")
        slices.append(Slice(header, header.placements[frame]))
        references.append(_Reference(sop_class, instance, frame + 1 if header.frames > 1 else None))
    return Series(tuple(slices)), references


def _single_frames(series: Series, volume: Volume) -> list[Dataset]:
    """A stand-in for each source frame, since highdicom takes either whole files of one frame or one of many."""
    tags, first = open_dicom(series.header.path).tags, series.slices[0].placement
    shared: dict[Any, Any] = {
        **dict.fromkeys(_BLANK, ""),
        **{keyword: _if_valid(keyword, tags.text(keyword)) for keyword in _COPIED_IF_VALID},
        "PatientID": tags.text("PatientID"),
        **{keyword: tags.text(keyword) or hd.UID() for keyword in _SHARED_UIDS},
        "SOPClassUID": uid.CTImageStorage,
        "Modality": series.header.modality or "OT",
        "Rows": series.shape[1],
        "Columns": series.shape[0],
        "PixelSpacing": decimals(first.spacing or (1, 1)),
        "SliceThickness": decimals([abs(first.thickness) or round(volume.spacing[2], 6)]),
        "ImageOrientationPatient": decimals(first.orientation),
        "LossyImageCompression": "01" if series.header.lossy else "00",
    }
    images = []
    for piece in series.slices:
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.update(shared)
        image.SOPInstanceUID, image.ImagePositionPatient = hd.UID(), decimals(piece.placement.position)
        images.append(image)
    return images


def _if_valid(keyword: str, text: str) -> str:
    """Anonymisers leave values that are too long or no dates, for which an archive may reject the file."""
    try:
        validate_value(dictionary_VR(keyword), text, config.RAISE)
    except ValueError:
        return ""
    return text


def _template(images: list[Dataset], used: set[int], described: hd.seg.SegmentDescription) -> Dataset:
    """A segmentation with a frame on each source that is `used`.

    highdicom would need a dense array of every segment, and pass over all of it for each.
    """
    marks = np.zeros((len(images), images[0].Rows, images[0].Columns), np.uint8)
    marks[list(used), 0, 0] = 1
    return hd.seg.Segmentation(
        source_images=images,
        pixel_array=marks,
        segmentation_type="BINARY",
        segment_descriptions=[described],
        series_instance_uid=hd.UID(),
        series_number=300,
        series_description="Segmentation (research)",
        sop_instance_uid=hd.UID(),
        instance_number=1,
        manufacturer="hipviewer",
        manufacturer_model_name="hipviewer",
        software_versions=__version__,
        device_serial_number="0",
        content_label="SEGMENTATION",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        specific_character_set="ISO_IR 192",
    )


def _put_frames(segmentation: Dataset, frames: Sequence[_Frame], of_source: Mapping[int, Dataset]) -> None:
    """Replace the template's frames. `of_source` are its functional groups for each source that is used.

    pydicom would take over a millisecond for each frame, so each group is encoded once, and the bytes are joined.
    """
    segmentation.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None)
    pointers = [item.DimensionIndexPointer for item in segmentation.DimensionIndexSequence]

    @cache
    def source_groups(source: int) -> dict[int, bytes]:
        return {element.tag: _encoded(element) for element in of_source[source]}

    items = []
    for frame in frames:
        indices = np.atleast_1d(of_source[frame.source].FrameContentSequence[0].DimensionIndexValues).tolist()
        places = zip(pointers, indices, strict=True)
        indices = [frame.number if tag == _SEGMENT_NUMBER else at for tag, at in places]
        groups = source_groups(frame.source) | {
            _FRAME_CONTENT: _group(_FRAME_CONTENT, _DIMENSION_INDICES, b"UL", np.array(indices, "<u4")),
            _SEGMENT_GROUP: _group(_SEGMENT_GROUP, _SEGMENT_NUMBER, b"US", np.array([frame.number], "<u2")),
        }
        items.append(_item(b"".join(groups[tag] for tag in sorted(groups))))
    content, tag = b"".join(items), Tag("PerFrameFunctionalGroupsSequence")
    segmentation.NumberOfFrames = len(frames)
    segmentation[tag] = RawDataElement(tag, "SQ", len(content), content, 0, False, True)
    # Told that it is in this encoding already, pydicom writes the bytes as they are.
    segmentation.set_original_encoding(False, True, convert_encodings(segmentation.SpecificCharacterSet))


def _encoded(element: DataElement) -> bytes:
    stream = DicomBytesIO()
    stream.is_implicit_VR, stream.is_little_endian = False, True
    write_data_element(stream, element)
    return stream.getvalue()


def _group(sequence: int, tag: int, vr: bytes, values: np.ndarray) -> bytes:
    """A sequence whose one item holds one element, in explicit little-endian (PS3.5 7.1.2 and 7.5)."""
    item = _item(struct.pack("<HH2sH", *divmod(tag, 1 << 16), vr, values.nbytes) + values.tobytes())
    return struct.pack("<HH2s2xI", *divmod(sequence, 1 << 16), b"SQ", len(item)) + item


def _item(content: bytes) -> bytes:
    return struct.pack("<HHI", 0xFFFE, 0xE000, len(content)) + content


def _pixel_data(frames: Sequence[_Frame], pixels: int) -> Iterator[bytes]:
    """The file's last element, in pieces: pydicom would hold two more copies of its hundreds of megabytes."""
    length = -(-len(frames) * pixels // 8)
    yield struct.pack("<HH2s2xI", *divmod(Tag("PixelData"), 1 << 16), b"OB", length + length % 2)
    if pixels % 8 == 0:
        yield from (frame.bits.tobytes() for frame in frames)
    else:  # frames follow each other without regard to bytes (PS3.5 8.1.1), so eight end on a whole one
        for first in range(0, len(frames), 8):
            eight = frames[first : first + 8]
            masks = [np.unpackbits(each.bits, count=pixels, bitorder="little") for each in eight]
            yield np.packbits(masks, bitorder="little").tobytes()
    yield bytes(length % 2)


def _point_to_sources(segmentation: Dataset, references: dict[str, _Reference]) -> None:
    """Replace each reference to a stand-in by one to its file and frame."""

    def mend(items: Sequence[Dataset], with_frames: bool) -> list[Dataset]:
        mended = {}
        for item in map(deepcopy, items):  # highdicom shares them between its lists
            reference = references[item.ReferencedSOPInstanceUID]
            item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = (
                reference.sop_class,
                reference.instance,
            )
            if with_frames and reference.frame is not None:
                item.ReferencedFrameNumber = reference.frame
            mended[reference.instance] = item
        return list(mended.values())

    for groups in segmentation.PerFrameFunctionalGroupsSequence:
        for derivation in groups.DerivationImageSequence:
            derivation.SourceImageSequence = mend(derivation.SourceImageSequence, with_frames=True)
    for series in segmentation.ReferencedSeriesSequence:
        series.ReferencedInstanceSequence = mend(series.ReferencedInstanceSequence, with_frames=False)
    segmentation.SourceImageSequence = mend(segmentation.SourceImageSequence, with_frames=False)


def _describe(number: int, segment: Segment, automatic: bool) -> hd.seg.SegmentDescription:
    # A DICOM long string holds 64 bytes, and a backslash would split it in two.
    name = segment.plain_name.replace("\\", "/").encode()[:64].decode(errors="ignore")
    described = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=name.strip() or f"Segment {segment.value}",
        segmented_property_category=_TISSUE,
        segmented_property_type=_TISSUE,
        algorithm_type="AUTOMATIC" if automatic else "SEMIAUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            name="hipviewer",
            version=__version__,
            family=codes.DCM.ArtificialIntelligence if automatic else codes.DCM.ManualProcessing,
        ),
        display_color=hd.color.CIELabColor.from_rgb(*segment.rgb),
    )
    if number != segment.value:
        described.SegmentDescription = f"{VALUE_NOTE} {segment.value}"
    return described
