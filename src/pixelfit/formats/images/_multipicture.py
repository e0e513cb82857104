"""The index by which one JPEG file holds several (CIPA DC-007), and a JPEG's segments."""

import struct
from collections.abc import Iterator, Sequence

APP1, APP2, APP13 = 0xE1, 0xE2, 0xED
MARK = b"MPF\0"
_COUNT, _ENTRIES = 0xB001, 0xB002
_START_OF_SCAN = 0xDA
_DEPENDENCE = 0xC000_0000  # flags that tie a picture to its previews


def segments(jpeg: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker before the pixels, with its body."""
    at = 2
    while jpeg[at : at + 1] == b"\xff" and at + 4 <= len(jpeg) and jpeg[at + 1] != _START_OF_SCAN:
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])
        yield jpeg[at + 1], jpeg[at + 4 : end]
        at = end


def segment(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def others(jpeg: bytes, index: bytes) -> list[tuple[int, bytes]]:
    """The attributes and the file of each further picture; empty if that is cut short."""
    origin, found = jpeg.index(index) + len(MARK), []
    try:
        order, fields = _fields(index)
        size, start = struct.unpack_from(order + "II", index, fields[_ENTRIES])
        entries = list(struct.iter_unpack(order + "III4x", index[len(MARK) + start :][:size]))
    except (KeyError, struct.error):  # viewers pass over a damaged index
        return []
    for kind, length, offset in entries[1:]:
        picture = jpeg[origin + offset : origin + offset + length]
        if picture.startswith(b"\xff\xd8"):  # editors leave the index of pictures that they drop
            found.append((kind, picture if len(picture) == length else b""))
    return found


def joined(first: bytes, index: bytes, rest: Sequence[tuple[int, bytes]]) -> bytes:
    """One file. `first` holds `index`, which is that of a file with at least as many pictures."""
    (order, fields), new = _fields(index), bytearray(index)
    start = len(MARK) + struct.unpack_from(order + "I", index, fields[_ENTRIES] + 4)[0]
    pictures = [(struct.unpack_from(order + "I", index, start)[0], first), *rest]
    struct.pack_into(order + "I", new, fields[_COUNT] + 4, len(pictures))
    struct.pack_into(order + "I", new, fields[_ENTRIES], 16 * len(pictures))
    offset = -first.index(index) - len(MARK)
    for number, (kind, picture) in enumerate(pictures):
        entry = (kind & ~_DEPENDENCE, len(picture), max(offset, 0))
        struct.pack_into(order + "III4x", new, start + 16 * number, *entry)
        offset += len(picture)
    return first.replace(index, new, 1) + b"".join(picture for _, picture in rest)


def _fields(index: bytes) -> tuple[str, dict[int, int]]:
    """The byte order, and where each tag's count and value stand."""
    order = "<" if index[4:6] == b"II" else ">"
    start = len(MARK) + struct.unpack_from(order + "I", index, 8)[0]
    places = range(start + 2, start + 2 + 12 * struct.unpack_from(order + "H", index, start)[0], 12)
    return order, {struct.unpack_from(order + "H", index, at)[0]: at + 4 for at in places}
