"""The boxes of a HEIF container (ISO/IEC 23008-12), where AVIF's libraries do not reach."""

import struct
from collections.abc import Iterator, Mapping, Sequence


def boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The kind and body of each box in a row."""
    at = 0
    while at + 8 <= len(data):
        (size, kind), head = struct.unpack_from(">I4s", data, at), 8
        if size == 1:
            size, head = int.from_bytes(data[at + 8 : at + 16]), 16
        size = size or len(data) - at
        if not head <= size <= len(data) - at:
            raise ValueError("it is truncated")
        yield kind, data[at + head : at + size]
        at += size


def box(kind: bytes, body: bytes) -> bytes:
    return (len(body) + 8).to_bytes(4) + kind + body


def _joined(parts: Mapping[bytes, bytes]) -> bytes:
    return b"".join(box(kind, body) for kind, body in parts.items())


def meta(data: bytes) -> dict[bytes, bytes]:
    """The boxes that describe a file's items."""
    for kind, body in boxes(data):
        if kind == b"meta":
            return dict(boxes(body[4:]))
    raise ValueError("it is truncated, or holds no still picture")


def properties(described: Mapping[bytes, bytes]) -> list[tuple[bytes, bytes]]:
    """The boxes that apply to the main picture."""
    parts = dict(boxes(described[b"iprp"]))
    every, links, at = list(boxes(parts[b"ipco"])), parts[b"ipma"], 8
    id_size, link_size = 4 if links[0] else 2, 2 if links[3] & 1 else 1
    while at < len(links):
        item, start = int.from_bytes(links[at : at + id_size]), at + id_size + 1
        at = start + links[start - 1] * link_size
        if item == int.from_bytes(described[b"pitm"][4:]):
            found = (int.from_bytes(links[n : n + link_size]) for n in range(start, at, link_size))
            numbers = (link % 2 ** (8 * link_size - 1) for link in found)  # without a flag
            return [every[number - 1] for number in numbers if number]
    return []


def with_blocks(
    data: bytes,
    more: Sequence[bytes] = (),
    icc_profile: bytes = b"",
    exif: bytes = b"",
    xmp: bytes = b"",
) -> bytes:
    """A file as libavif writes it, with `more` properties and the blocks added to its picture."""
    top, described = dict(boxes(data)), meta(data)
    for new in [*more, box(b"colr", b"prof" + icc_profile)] if icc_profile else more:
        described[b"iprp"] = _with_property(described[b"iprp"], new)
    # Each item has one extent: its number, a data reference, a count of 1, its offset and length.
    places = list(struct.iter_unpack(">HHHII", described[b"iloc"][8:]))
    if described[b"iloc"][:6] != b"\0\0\0\0\x44\0" or list(top) != [b"ftyp", b"meta", b"mdat"]:
        raise ValueError("this version of libavif lays its files out in an unknown way")
    end, entries = len(data), described[b"iinf"][6:]
    for name, block in (
        (b"Exif\0", exif and bytes(4) + exif.removeprefix(b"Exif\0\0")),
        (b"mime\0application/rdf+xml\0", xmp),
    ):
        if block:
            item = len(places) + 1
            places.append((item, 0, 1, end, len(block)))
            entries += box(b"infe", struct.pack(">B3xH2x", 2, item) + name)
            link = box(b"cdsc", struct.pack(">HHH", item, 1, 1))
            described[b"iref"] = described.get(b"iref", bytes(4)) + link
            top[b"mdat"], end = top[b"mdat"] + block, end + len(block)
    described[b"iinf"] = struct.pack(">4xH", len(places)) + entries
    described[b"iloc"] = bytes(8 + 14 * len(places))
    growth = 4 + len(_joined(described)) - len(top[b"meta"])
    described[b"iloc"] = struct.pack(">4xBxH", 0x44, len(places)) + b"".join(
        struct.pack(">HHHII", *start, offset + growth, length) for *start, offset, length in places
    )
    return _joined(top | {b"meta": bytes(4) + _joined(described)})


def _with_property(described: bytes, new: bytes) -> bytes:
    parts = dict(boxes(described))
    number, links = len(list(boxes(parts[b"ipco"]))) + 1, parts[b"ipma"]
    parts[b"ipco"] += new
    parts[b"ipma"] = links[:10] + bytes([links[10] + 1, number]) + links[11:]
    return _joined(parts)
