"""The coded slices of docs/hipa-format.md, written from that page and with its letters."""

import math
from collections import defaultdict
from functools import reduce
from itertools import product

import numpy as np

from tests.codec.archive.reference_streams import Fields, f32, lg, read_eighths, read_masks, read_table

LANES = np.arange(16)
OFFSETS = sorted(product(range(-4, 5), repeat=2), key=lambda offset: (np.dot(offset, offset), offset))
OWN_TAPS = [(d, e) for d, e in OFFSETS if d <= 0 and e + 3 * d < 0]
BACK_TAPS = [(d, e) for d, e in OFFSETS if max(abs(d), abs(e)) <= 3]
SIDES = (0, 1), (1, 0), (0, -1), (-1, 0)


def clip(x, limit):
    return np.minimum(np.maximum(x, -limit), limit)


def sq(x):
    return x / (abs(x) * 0.25 + 1)


def squared(x, times):
    return reduce(lambda y, _: y * y, range(times), x)


def grow(x):
    return squared(clip(x, 8) / 16 + 1, 4)


def total(terms):
    """In order, which `np.sum` does not promise."""
    return np.add.accumulate(terms)[-1]


def decode_slices(content, shape):
    fields = Fields(content)
    values, levels = np.full(shape, fields.number(), np.uint16), read_table(fields)
    borders = f32(np.arange(len(levels) + 1) - 0.5) + f32(
        np.cumsum([0, *read_eighths(fields, len(levels))]) / 8
    )
    borders[[0, -1]] = -1e9, 1e9
    hidden, interval, sets = fields.number(), fields.number(), []
    for _ in range(fields.number()):
        *counts, directions = fields.numbers(4)
        first = np.frombuffer(fields.read(4 * sum(counts)), "<f4")
        others = np.frombuffer(fields.read(2 * directions * sum(counts)), "<f2").reshape(directions, -1)
        sets.append((counts, np.vstack([first, others])))
    top = 0
    while top < shape[1]:
        stripe = values[:, top : (top := top + fields.number())]
        block = fields.block()
        masks = read_masks(block, *stripe.shape)
        decoder = Stripe(block, borders, Network(35 if len(sets) == 2 else 19, hidden), interval)
        for z, mask in enumerate(masks):
            ranks = decoder.decode_slice(mask, *sets[-1 if z else 0])
            stripe[z][mask == 1] = levels[ranks[mask == 1]]
    return values


class Network:
    def __init__(self, inputs, hidden):
        def layer(rows, columns, first, divisor):
            p = first + np.arange(1, rows * columns + 1).reshape(rows, columns)
            return f32(np.vstack([((40503 * p**3 + 12345 * p) % 65521 - 32760) / divisor, np.zeros(columns)]))

        self.weights = layer(inputs, hidden, 0, 3 << 16), layer(hidden, 16, (inputs + 4) * hidden, 1 << 21)
        self.gradients, self.squares = ([np.zeros_like(each) for each in self.weights] for _ in range(2))
        self.lessons = 0

    def run(self, u):
        one, absent = np.ones((1, 16), f32), np.zeros((len(self.weights[0]) - 1 - len(u), 16), f32)
        inputs = np.vstack([u, absent, one])
        hidden = np.vstack([total(inputs[:, None] * self.weights[0][..., None]).clip(0, 64), one])
        self.units = inputs, hidden
        return total(hidden[:, None] * self.weights[1][..., None])

    def learn(self, errors):
        hidden_errors = total(errors[:, None] * self.weights[1][:-1].T[..., None]) * (self.units[1][:-1] > 0)
        for gradient, units, error in zip(self.gradients, self.units, (hidden_errors, errors), strict=True):
            gradient[...] = total([gradient, *(units.T[..., None] * error.T[:, None])])
        self.lessons += 1
        if self.lessons % 2 == 0:
            n = self.lessons // 2
            rate = (0.006 / math.sqrt(1 + n / 500) + 0.0002) * min(n / 64, 1)
            for weights, gradient, square in zip(self.weights, self.gradients, self.squares, strict=True):
                square += (gradient * gradient + 0.01 - square) * max(1 / n, 0.002)
                weights += gradient * rate / np.sqrt(square)
                gradient[...] = 0


def states_at(border, means, precisions):
    """Each state's mass, density and z."""
    z0, z1 = (clip((border - means[t]) * precisions[t], limit) for t, limit in enumerate((8, 1000)))
    z, x = np.array([z0, z1]), np.array([abs(z0) * (z0 * z0 * 0.01 + 0.2), abs(z1) * 0.8])
    y = (x * 0.5 + 1) * x + 1
    tail = 1 / (np.array([squared(y[0], 3), y[1] * y[1]]) + 1)
    slope = np.array([(z0 * z0 * 0.24 + 1.6) * (x[0] + 1), (x[1] + 1) * 1.6]) / y
    return np.where(z < 0, tail, 1 - tail), tail * (1 - tail) * slope, z


class Stripe:
    """A plane's [s, r] is at [s + 64, r + 8]."""

    def __init__(self, block, borders, network, interval):
        self.coders = [number + (1 << 31) for number in block.numbers(16)]
        self.words, self.borders, self.network, self.interval = block, borders, network, interval
        self.planes, self.steps, self.earlier = None, 0, {}

    def decode_slice(self, mask, counts, filters):
        rows, columns = mask.shape
        if self.planes is None:
            self.planes = defaultdict(lambda: np.zeros((columns + 176, 24), f32))
            self.planes["Near"][:] = self.planes["Wide"][:] = 10
        self.mask, ranks = f32(np.pad(mask, 1)), np.zeros(mask.shape, int)
        kept = {name: np.zeros(mask.shape, f32) for name in "VE"}
        for self.top, self.s in product(range(0, rows, 16), range(-28, columns + 52)):
            y, x = self.top + LANES, self.s - 3 * LANES
            inside = (y < rows) & (x >= 0) & (x < columns)
            ranks[y[inside], x[inside]] = self.step(counts, filters)[inside]
            for up in range(1, 5) if self.top == 0 and self.s >= 0 else ():
                for name, value in ("V", self.at("V", 0, 0)[0]), ("K", 1e-6), ("E", 0):
                    self.planes[name][self.s + 64 - 3 * up : self.s + 65, 8 - up] = value
            for name, image in kept.items():
                image[y[inside], x[inside]] = self.at(name, 0, 0)[inside]
        if len(self.network.weights[0]) == 36:
            self.earlier = {"P": kept["V"], "F": kept["E"], "Q": self.earlier.get("P", kept["V"])}
        return ranks

    def at(self, name, d, e):
        if name not in ("C", "P", "Q", "F"):
            return self.planes[name][self.s + 64 + e + 3 * d, 8 + d : 24 + d]
        image, margin = (self.mask, 1) if name == "C" else (self.earlier[name], 0)
        y, x = self.top + LANES + d + margin, self.s - 3 * LANES + e + margin
        return image.ravel()[np.ravel_multi_index((y, x), image.shape, "clip")]

    def put(self, **values):
        for name, value in values.items():
            plane = self.planes[name]
            plane[self.s + 64, :8], plane[self.s + 64, 8:] = plane[self.s + 112, 16:], value

    def recent(self, name):
        return self.at(name, 0, -1) * 0.4375 + self.at(name, -1, 0) * 0.1875 + self.at(name, -1, 2) * 0.375

    def step(self, counts, filters):
        at, coded, levels = self.at, self.at("C", 0, 0), len(self.borders) - 1
        left, above, ahead = at("K", 0, -1), at("K", -1, 0), at("K", -1, 1) * 0.5
        known = left + above + ahead + 1e-12
        base = (left * at("V", 0, -1) + above * at("V", -1, 0) + ahead * at("V", -1, 1)) / known
        if not coded.any():
            self.put(V=base, K=known * 0.1 + 1e-6, E=0)
            return LANES

        offsets = zip("VPQ", (OWN_TAPS, BACK_TAPS, BACK_TAPS), counts, strict=True)
        taps = np.array([at(name, *offset) for name, some, count in offsets for offset in some[:count]])
        r = total((taps - base)[:, None] * filters.T[..., None])
        a = np.array([self.recent(f"A{j}") * 0.995 for j in range(1, len(r))])
        bend, energy = total(a * r[1:]), total(r[1:] * r[1:])
        centre, near, wide = base + r[0] + bend, self.recent("Near"), self.recent("Wide")
        scale = (near + wide) * 0.5 + 0.1
        i = 1 / scale

        errors = [at("E", *offset) for offset in ((0, -1), (-1, 0), (0, -2), (-1, 1), (-1, -1), (-2, 0))]
        signs = [*errors[:2], base - centre, at("V", 0, -1) - at("V", -1, 0), r[1], r[2], *errors[2:]]
        u = [
            clip(bend * i, 8),
            *sq(np.array(signs) * i),
            lg(scale) * 0.4 - 1,
            lg((near + 0.1) * i) * 3,
            lg(energy * i * i * (1 / len(r)) + 0.05) * 0.5,
            lg((abs(errors[0]) + abs(errors[1])) * i + 0.25) * 0.7,
            clip(centre * (4 / (levels + 1)) - 1.5, 4),
            4 / (np.maximum(centre * i, 0) + 2),
            2.5 - known,
            3 - sum(at("C", *offset) for offset in ((0, 1), (0, 2), (1, -1), (1, 0), (1, 1), (2, 0))) * 0.5,
        ]
        if self.earlier:
            u += [u[9], *self.inputs_from_before(centre, i)]
            u[9] = sq(at("F", 0, 0) * i)
        u = np.array(u)
        o = self.network.run(u)
        means = centre + clip(total(o[6:] * u[:10]) * 0.25 + o[:2] * 0.5, 1000) * scale
        precisions, shares = grow(-0.2 - o[2:4]) * i, grow(o[4:6] - f32([[0], [2]]))
        shares = shares / total(shares)
        ranks, sizes = self.decode_ranks(coded, means, precisions, shares)

        lower, upper = self.borders[ranks], self.borders[ranks + 1]
        self.steps += 1
        if self.steps < 4096 or self.steps % self.interval == 0:
            ends = (states_at(border, means, precisions) for border in (lower, upper))
            (mass, density, z), (next_mass, next_density, next_z) = ends
            w, pull = shares * (coded * 2**24 / np.maximum(sizes, 1)), coded * 1e-4
            g = clip(w * (density - next_density) * precisions * scale, 4)
            by_scale = clip(w * (density * z - next_density * next_z), 8) - o[2:4] * pull
            by_share = clip(w * (next_mass - mass) - shares * coded, 1) - o[4:6] * pull
            self.network.learn(np.vstack([g * 0.5, by_scale, by_share, total(g * 0.25) * u[:10]]))

        v = np.select(
            [coded == 0, ranks == 0, ranks == levels - 1],
            [base, upper - 0.5, lower + 0.5],
            (lower + upper) / 2,
        )
        error = clip(v - total(shares * means), 65536) * coded
        error = np.where(ranks == 0, np.minimum(error, 0), error)
        spread, miss = np.where(coded, abs(error) + 0.001, near), (v - centre) * coded
        self.put(V=v, E=error, K=np.where(coded, 1, known * 0.1 + 1e-6))
        self.put(Near=near + (spread - near) * 0.35, Wide=wide + (spread - wide) * 0.06)
        adapted = a + miss * 0.25 / (energy + (scale * scale + miss * miss * 0.25) * 15) * r[1:] + 1e-9
        self.put(**{f"A{j}": weights for j, weights in enumerate(clip(adapted, 16), 1)})
        return ranks

    def inputs_from_before(self, centre, i):
        at, under, h = self.at, self.at("P", 0, 0), i * 0.5
        inner = np.array([at("F", *side) for side in SIDES])
        outer = np.array([at("F", *offset) for d, e in SIDES for offset in ((d + e, e - d), (2 * d, 2 * e))])
        return [
            sq((under - centre) * h),
            *sq(inner * i),
            *(sq((at("P", *side) - under) * h) for side in SIDES),
            lg((total(abs(inner)) * 0.25 + 0.1) * i),
            lg((total(abs(outer)) * 0.125 + 0.1) * i),
            sq((at("Q", 0, 0) - under) * h),
            sq((at("E", 0, -1) * at("F", 0, -1) + at("E", -1, 0) * at("F", -1, 0)) * i * h),
            sq((at("P", 1, 1) - under) * h),
            np.full(16, 0.5, f32),
        ]

    def decode_ranks(self, coded, means, precisions, shares):
        masses, count = states_at(self.borders[:, None], means, precisions)[0], len(self.borders)
        starts = ((masses[0] * shares[0] + masses[1] * shares[1]) * (2**24 - count - 16)).astype(int)
        starts += np.arange(count)[:, None]
        ranks, sizes = np.zeros(16, int), np.zeros(16, f32)
        for lane in np.flatnonzero(coded):
            high, slot = divmod(self.coders[lane], 1 << 24)
            ranks[lane] = rank = np.searchsorted(starts[:, lane], slot, "right") - 1
            start, end = starts[rank : rank + 2, lane].tolist()
            sizes[lane], self.coders[lane] = end - start, (end - start) * high + slot - start
            if self.coders[lane] < 1 << 31:
                self.coders[lane] = (self.coders[lane] << 32) + int.from_bytes(self.words.read(4), "little")
        return ranks, sizes
