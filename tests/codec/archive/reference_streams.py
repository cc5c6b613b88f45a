"""The fields and streams of docs/hipa-format.md, written from that page. Nothing here comes from hipviewer."""

import io
from collections import defaultdict

import numpy as np

f32 = np.float32


class Fields(io.BytesIO):
    def number(self):
        byte = self.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * self.number()

    def numbers(self, count):
        return [self.number() for _ in range(count)]

    def signed(self):
        number = self.number()
        return -(number + 1) // 2 if number % 2 else number // 2

    def block(self):
        return Fields(self.read(self.number()))


def lg(x):
    return (np.asarray(x, f32).view(np.int32) - (127 << 23)).astype(f32) * f32(2**-23)


class Stream:
    def __init__(self, fields):
        self.bytes = fields.block()
        self.range, self.low = 1 << 56, int.from_bytes(self.bytes.read(7).ljust(7, b"\0"))

    def bit(self, chance, *contexts):
        unit, size = self.range // 65536, min(max(int(65536 * chance), 1), 65535)
        bit = int(self.low < unit * size)
        self.low -= 0 if bit else unit * size
        self.range = unit * (size if bit else 65536 - size)
        while self.range < 1 << 48:
            self.range, self.low = 256 * self.range, 256 * self.low + sum(self.bytes.read(1))
        for context in contexts:
            context.count(bit)
        return bit

    def counted_bit(self, context):
        return self.bit(context.chance(0.3), context)


class Context:
    def __init__(self, memory, rounded):
        self.ones, self.bits, self.memory, self.rounded = 0.0, 0.0, memory, rounded

    def chance(self, prior):
        return (self.ones + prior) / (self.bits + 2 * prior)

    def count(self, bit):
        self.ones, self.bits = float(self.rounded(self.ones + bit)), float(self.rounded(self.bits + 1))
        if self.bits > self.memory:
            self.ones, self.bits = self.ones / 2, self.bits / 2


def contexts(memory, rounded=f32):
    return defaultdict(lambda: Context(memory, rounded))


def read_eighths(fields, count):
    if not fields.number():
        return [0] * count
    stream, lengths, bits, last, eighths = Stream(fields), contexts(1024, float), contexts(1024, float), 0, []
    for _ in range(count):
        k, v = 0, 1
        while k < 31 and stream.counted_bit(lengths[k, min(last, 7)]):
            k += 1
        for _ in range(k):
            v = 2 * v + stream.counted_bit(bits[k, v if v < 8 else 0])
        eighths.append(-(v // 2) if v % 2 else v // 2)
        last = k
    return eighths


def read_masks(fields, slices, rows, columns):
    stream, runs, smalls, larges = Stream(fields), contexts(4096), contexts(4096), contexts(1024)
    masks = np.zeros((slices + 1, rows + 4, columns + 4), int)
    for z, y in np.ndindex(slices, rows):
        before, mask, y = masks[z], masks[z + 1], y + 2
        for start in range(2, columns + 2, 32):
            stop, value = min(start + 32, columns + 2), mask[y - 1, start]
            if (mask[y - 1, start:stop] == value).all() and (start == 2 or mask[y, start - 1] == value):
                context = value, mask[y - 1, stop] == value, (before[y, start:stop] == value).all()
                if stream.counted_bit(runs[context]):
                    mask[y, start:stop] = value
                    continue
            for x in range(start, stop):
                near = mask[y, x - 1], *mask[y - 1, x - 1 : x + 3], before[y, x]
                far = mask[y, x - 2], mask[y - 1, x - 2], *mask[y - 2, x - 1 : x + 3]
                small = smalls[near]
                large = larges[near, far, *before[y, x - 1 : x + 2], before[y - 1, x], before[y + 1, x]]
                mask[y, x] = stream.bit((large.ones + 2 * small.chance(0.1)) / (large.bits + 2), small, large)
    return masks[1:, 2:-2, 2:-2]


def read_table(fields):
    least, span, stride = fields.signed(), fields.number(), fields.number()
    if stride:
        return np.arange(least, least + span + 1, stride)
    stream, phases, voters = Stream(fields), contexts(1024), contexts(30)
    used, weights = [0] * 12, np.full(16, 0.1, f32)
    for v in range(1, span):
        r = used[:-13:-1]
        gap = v - r[0]
        phase = phases[gap % 16]
        if (p := phase.chance(0.02)) < 0.001:
            bit = stream.bit(p, phase)
        else:
            slots = [
                *(v - each for each in r),
                2 * min(gap, 255),
                gap + 67 * (r[0] - r[1]) + 1031 * (r[1] - r[2]),
                0,
            ]
            voting = [voters[index, slot % 4096] for index, slot in enumerate(slots)]
            votes = lg([*((c.ones + 0.4 * p) / (float(f32(c.bits - c.ones)) + 0.4) for c in voting), 2])
            total = votes * weights
            for half in 8, 4, 2, 1:
                total = total[:half] + total[half:]
            growth = 1 + min(max(0.7 * float(total[0]), -8), 12) / 32
            for _ in range(5):
                growth *= growth
            chance = growth / (1 + growth)
            bit = stream.bit(chance, phase, *voting)
            weights += votes * f32((bit - chance) * 0.006)
        if bit:
            used.append(v)
    return least + np.unique([*used, span])
