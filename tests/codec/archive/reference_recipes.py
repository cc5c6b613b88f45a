"""The recipes of docs/hipa-format.md, written from that page and the standards that it names."""

from collections import defaultdict
from itertools import accumulate

import numpy as np

LENGTH_BITS = [max(symbol // 4 - 1, 0) for symbol in range(28)]
DISTANCE_BITS = [max(symbol // 2 - 1, 0) for symbol in range(30)]
LENGTHS = [*accumulate((1 << bits for bits in LENGTH_BITS[:-1]), initial=3), 258]
DISTANCES = [*accumulate((1 << bits for bits in DISTANCE_BITS[:-1]), initial=1)]


def read_misses(recipe):
    """The true choices, by their number among all."""
    count = recipe.number()
    pairs = np.frombuffer(recipe.read(8 * count), np.uint8).reshape(8, count).T.copy().view("<u4").astype(int)
    return dict(zip((np.cumsum(pairs[:, 0] + 1) - 1).tolist(), pairs[:, 1].tolist(), strict=True))


def write_runs(frame, recipe, length):
    shift, start, end, row = recipe.numbers(4)
    content, misses = (frame.ravel() >> shift).astype(np.uint8).tobytes(), read_misses(recipe)
    packets, at = [], 0
    while length > 0:
        ahead = content[at : at - at % row + row][:131]
        room = min(len(ahead), 128)
        run = room - len(ahead[:room].lstrip(ahead[:1]))
        literals = next((n for n in range(room) if ahead[n : n + end] == ahead[n : n + 1] * end), room)
        first = misses.get(len(packets), 257 - run if run >= start else max(literals, 1) - 1)
        size, covered = (
            (first + 1, first + 1) if first < 128 else (0, 0) if first == 128 else (1, 257 - first)
        )
        packets.append(bytes([first]) + content[at : at + size])
        at, length = at + covered, length - 1 - size
    return b"".join(packets)


def huffman_codes(lengths):
    """As text, by symbol. Symbols of one length are numbered in the order given."""
    codes, code, last = {}, 0, 0
    for symbol, length in sorted(filter(lambda pair: pair[1], lengths), key=lambda pair: pair[1]):
        code <<= length - last
        codes[symbol], code, last = f"{code:0{length}b}", code + 1, length
    return codes


def write_jpeg(frame, recipe, length):
    precision, predictor = recipe.numbers(2)
    lengths = [bits for bits, count in enumerate(recipe.read(16), 1) for _ in range(count)]
    codes, x = huffman_codes(zip(recipe.read(), lengths, strict=False)), frame.astype(int) % (1 << precision)
    a, b, c = (np.roll(x, shift, (0, 1)) for shift in ((0, 1), (1, 0), (1, 1)))
    predicted = [a, b, c, a + b - c, a + (b - c) // 2, b + (a - c) // 2, (a + b) // 2][predictor - 1].copy()
    predicted[0], predicted[:, 0] = a[0], b[:, 0]
    predicted[0, 0] = 1 << precision - 1
    bits = []
    for difference in ((x - predicted + 32768) % 65536 - 32768).ravel().tolist():
        category = abs(difference).bit_length()
        bits += codes[category], low_first(difference - (difference < 0), category % 16)[::-1]
    return packed("".join(bits), "big").replace(b"\xff", b"\xff\0")[:length]


def low_first(value, count):
    return f"{value % (1 << count):0{count}b}"[::-1][:count]


def packed(bits, order):
    return np.packbits(np.frombuffer(bits.encode(), np.uint8) & 1, bitorder=order).tobytes()


def predicted_tokens(content, at, rule, misses):
    """Each token's place, length and distance, without end."""
    shortest, longest_hashed, lazy, good, enough, tries = rule
    by_hash, hashed = defaultdict(list), 0

    def search(place, beaten, most):
        nonlocal hashed
        earlier, found = [], None
        for each in range(hashed, min(place, len(content) - shortest) + 1):
            a, b, c, *_ = word = content[each : each + 4]
            key = (a << 10 ^ b << 5 ^ c) % 2**15
            if shortest == 4:
                key = (int.from_bytes(word, "little") * 2654435761 >> 16) % 2**16
            if each == place:
                earlier = by_hash[key][: -most - 1 : -1]
            by_hash[key].append(each)
        hashed, wanted = place + 1, content[place : place + 258]
        for other in (each for each in earlier if place - each <= 32506):
            before = beaten
            while beaten < len(wanted) and content.startswith(wanted[: beaten + 1], other):
                beaten += 1
            if beaten > before:
                found = beaten, place - other
                if beaten >= enough:
                    break
        return found

    deferred = None
    for number in range(len(content)):
        (length, distance), deferred = deferred or search(at, shortest - 1, tries) or (1, 0), None
        if lazy and length == 3 and distance > 4096:
            length, distance = 1, 0
        elif 1 < length < lazy:
            deferred = search(at + 1, length, tries // 4 if length >= good else tries)
            length, distance = (1, 0) if deferred else (length, distance)
        if number in misses:
            (length, distance), deferred = divmod(misses[number], 65536), None
        yield at, length, distance
        at += length
        hashed = at if length > longest_hashed else hashed


def read_block_header(bits, written):
    """Its length in bits, after `written` others; and the codes of literals and distances, unless it is stored."""
    at = 1

    def take(count):
        nonlocal at
        at += count
        return int(bits[at - count : at][::-1], 2)

    if (kind := take(2)) == 0:
        return 35 + -(written + 3) % 8, None, None
    literals, lengths = 288, [8] * 144 + [9] * 112 + [7] * 24 + [8] * 8 + [5] * 32
    if kind == 2:
        literals, distances, count, lengths = take(5) + 257, take(5) + 1, take(4) + 4, []
        order = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15][:count]
        own = huffman_codes(sorted((symbol, take(3)) for symbol in order))
        while len(lengths) < literals + distances:
            symbol = next(each for each, code in own.items() if bits.startswith(code, at))
            at += len(own[symbol])
            if symbol < 16:
                lengths.append(symbol)
            elif symbol == 16:
                lengths += lengths[-1:] * (3 + take(2))
            else:
                lengths += [0] * (3 + take(3) if symbol == 17 else 11 + take(7))
    return at, huffman_codes(enumerate(lengths[:literals])), huffman_codes(enumerate(lengths[literals:]))


def write_deflate(content, recipe, size):
    window, _, *rule = recipe.numbers(8)
    headers = recipe.block()
    tokens = predicted_tokens(content, window, rule, read_misses(recipe))
    blocks, before, value = headers.numbers(3)
    bits = low_first(value, before)
    for _ in range(blocks):
        count, header = headers.number(), low_first(int.from_bytes(headers.block().read(), "little"), 8192)
        header_bits, literals, distances = read_block_header(header, len(bits))
        bits += header[:header_bits]
        for at, length, distance in (next(tokens) for _ in range(count)):
            if not distance:
                bits += literals[content[at]] if literals else low_first(content[at], 8)
                continue
            kind = sum(base <= length for base in LENGTHS) - 1
            bits += literals[257 + kind] + low_first(length - LENGTHS[kind], [*LENGTH_BITS, 0][kind])
            kind = sum(base <= distance for base in DISTANCES) - 1
            bits += distances[kind] + low_first(distance - DISTANCES[kind], DISTANCE_BITS[kind])
        bits += literals[256] if literals else ""
    return packed(bits, "little")[:size]
