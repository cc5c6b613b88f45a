"""The container, parts and stacks of docs/hipa-format.md, written from that page."""

import hashlib
import json
import lzma
import zipfile
from collections import defaultdict

import numpy as np
from scipy import signal

from tests.codec.archive.reference_recipes import write_deflate, write_jpeg, write_runs
from tests.codec.archive.reference_slices import decode_slices
from tests.codec.archive.reference_streams import Fields, read_table


def read_archive(path, decode_slices=decode_slices):
    """Each file's bytes, by its name."""
    files = defaultdict(bytes)
    with zipfile.ZipFile(path) as container:
        parts = [Fields(container.read(name)) for name in container.namelist() if name.startswith("part-")]
    for stored in parts:
        table = json.loads(lzma.decompress(stored.block().read()))
        packed, content = Fields(lzma.decompress(stored.block().read())), Fields()
        for section in table["sections"]:
            samples = section["stack"] and read_stack(section["stack"], packed, stored, decode_slices)
            content.writelines(read_span(span, samples, packed, stored) for span in section["spans"])
        assert hashlib.sha256(content.getvalue()).hexdigest() == table["sha256"]
        content.seek(0)
        for entry in table["files"]:
            if entry.get("kind", "file") == "file":
                files[entry["name"]] += content.read(entry.get("extent", [0, entry.get("size", 0)])[1])
    return files


def read_span(span, samples, packed, stored):
    kind, length, *rest = span
    if kind in ("packed", "stored"):
        return (packed if kind == "packed" else stored).read(length)
    if kind == "samples":
        return samples.ravel()[rest[0] :].tobytes()[:length]
    recipe = Fields(packed.read(rest[0]))
    if kind == "deflate":
        return write_deflate(
            b"".join(read_span(each, samples, packed, stored) for each in rest[1]), recipe, length
        )
    return (write_runs if kind == "rle" else write_jpeg)(samples[rest[1], ..., 0], recipe, length)


def read_stack(stack, packed, stored, decode_slices):
    frames, channels, *size = (stack[key] for key in ("frames", "channels", "rows", "columns"))
    palette, content, kind = Fields(packed.read(stack["palette"])), stored.read(stack["bytes"]), stack["type"]
    if stack.get("counted"):
        values = read_counted(Fields(content), size, decode_slices)
    else:
        values = decode_slices(content, (frames * channels, *size))
    keys, bits = np.moveaxis(values.reshape(frames, channels, *size), 1, 3).astype("u8"), 8 * int(kind[2])
    if bits > 16:
        low = stack.get("low", 0)
        keys = np.cumsum(np.array(palette.numbers(palette.number()), "u8"))[keys] << 8 * low
        for byte in range(low):
            keys += np.frombuffer(palette.read(keys.size), "u1").reshape(keys.shape).astype("u8") << 8 * byte
    sign = 1 << bits - 1
    if kind[1] == "f":
        keys = np.where(keys >= sign, keys ^ sign, ~keys)
    return (keys ^ sign if kind[1] == "i" else keys).astype(kind[0] + "u" + kind[2]).view(kind)


def read_counted(fields, size, decode_slices):
    top, left, *area = fields.numbers(4)
    levels, places, origin, count = read_table(fields), read_table(fields), fields.numbers(2), fields.number()
    weights = [fields.signed() for _ in range(3)]
    tones = np.cumsum([0, *(fields.signed() for _ in range(count))])
    counts, misses, rest = (
        decode_slices(fields.block().read(), (1, *each))[0] for each in (area, area, size)
    )
    padded = np.pad(
        counts, [(before, (1 - before - side) % 8) for before, side in zip(origin, area, strict=True)]
    )
    scales, known, added = [tones[padded]], padded > 0, 0
    for _ in weights:
        sums, found = (
            signal.convolve2d(x, np.ones((3, 3), int), "same")[::2, ::2] for x in (scales[-1], known)
        )
        scales.append(sums // np.maximum(found, 1))
        known = found > 0
    for weight in reversed(weights):
        added = added + weight * scales.pop() // 256
        for _ in "rows", "columns":
            doubled = added.repeat(2, axis=0)
            added = ((doubled[:-1] + doubled[1:]) // 2).T
    predicted = ((scales[0] + added + 8) // 16)[origin[0] :, origin[1] :][: area[0], : area[1]]
    wanted = (predicted + misses - 32768)[counts > 0] % 65536
    rest[top:, left:][: area[0], : area[1]][counts > 0] = levels[np.searchsorted(places, wanted)]
    return rest
