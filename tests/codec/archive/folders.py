"""Generated folders to archive."""

import json
import lzma
import zipfile
import zlib
from io import BytesIO

import imagecodecs
import nibabel
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import encapsulate
from scipy import ndimage

from hipviewer.codec.container import Cursor


def tissue(shape=(5, 48, 56), seed=0, top=3000):
    random = np.random.default_rng(seed)
    smooth = ndimage.gaussian_filter(random.normal(size=shape), 2)
    values = np.clip(
        top * (0.5 + smooth / np.abs(smooth).max() / 2) + random.normal(0, top / 500, shape), 0, top
    )
    values[..., :6] = 0
    return values.astype(np.uint16)


def dicom(pixels, syntax=uid.ExplicitVRLittleEndian, series=1, number=1, predictor=1, samples=1):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.CTImageStorage, f"1.2.3.{series}.{number}"
    dataset.PatientName, dataset.Modality, dataset.SeriesInstanceUID = (
        "Test^Simulated",
        "CT",
        f"1.2.3.{series}",
    )
    dataset.ImageOrientationPatient, dataset.ImagePositionPatient = [1, 0, 0, 0, 1, 0], [0, 0, number]
    dataset.set_pixel_data(
        pixels, "RGB" if samples == 3 else "MONOCHROME2", 8 * pixels.itemsize, generate_instance_uid=False
    )
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom", generate_instance_uid=False)
    elif syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = pixels.byteswap().tobytes()
    elif syntax.is_compressed:
        frames = pixels.reshape(-1, *pixels.shape[-2:])
        if syntax == uid.JPEGLossless:
            streams = [
                imagecodecs.jpeg8_encode(each, lossless=True, predictor=predictor, bitspersample=16)
                for each in frames
            ]
        else:
            streams = [imagecodecs.jpegls_encode(each) for each in frames]
        dataset.PixelData = encapsulate(streams)
        dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.file_meta.TransferSyntaxUID = syntax
    pydicom.dcmwrite(buffer := BytesIO(), dataset, enforce_file_format=True)
    return buffer.getvalue()


def nifti(values, order="<"):
    header = nibabel.Nifti1Header(endianness=order)
    header.set_data_dtype(values.dtype)
    return nibabel.Nifti1Image(values.T, np.eye(4), header).to_bytes()


def gzipped(content, level=6, strategy=zlib.Z_DEFAULT_STRATEGY):
    packer = zlib.compressobj(level, wbits=31, memLevel=5, strategy=strategy)
    return packer.compress(content) + packer.flush()


def series(number, syntax=uid.ExplicitVRLittleEndian, shape=(5, 48, 56)):
    slices = tissue(shape, number)
    return {
        f"s{number}/{7 * z % len(slices)}.dcm": dicom(each, syntax, number, z)
        for z, each in enumerate(slices)
    }


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def read_folder(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def span_kinds(archive):
    """As another reader would find them, from the zip's own directory."""
    with zipfile.ZipFile(archive) as container:
        parts = [container.read(name) for name in container.namelist() if name.startswith("part-")]
    tables = [json.loads(lzma.decompress(Cursor(part).sized())) for part in parts]
    return {span[0] for table in tables for section in table["sections"] for span in section["spans"]}


def processed_mammogram(shape=(264, 296), seed=0, gains=(1.6, 1.5)):
    """Noisy counts, their logarithms sharpened by a pyramid, a display curve, and a blank strip."""
    random = np.random.default_rng(seed)
    anatomy = ndimage.gaussian_filter(random.normal(size=shape), 12)
    counts = np.rint(340 + 12 * anatomy / anatomy.std() + random.normal(0, 6, shape))
    tones = 2.3 * np.rint(-2000 * np.log(counts / 340))

    def smoothed(values, spacing):
        kept = np.zeros(shape)
        kept[::spacing, 1::spacing] = ndimage.uniform_filter(values, spacing + 1)[::spacing, 1::spacing]
        tent = 1 - np.abs(np.arange(1 - spacing, spacing)) / spacing
        return ndimage.convolve(kept, np.outer(tent, tent), mode="constant")

    half = smoothed(tones, 2)
    places = np.rint(tones + (gains[0] - 1) * half + (gains[1] - gains[0]) * smoothed(half, 4))
    values = 16 * np.rint(2000 + 2000 * np.tanh(places / 1500))
    values[:, -20:] = 0
    return values.astype(np.uint16)
