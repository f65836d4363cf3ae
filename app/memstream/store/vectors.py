"""Vectors to and from pgvector's formats."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import orjson
import pgvector
from numpy.typing import NDArray

Vector = NDArray[np.float32]


def to_wire(vector: Vector | None) -> bytes | None:
    return None if vector is None else bytes(pgvector.Vector(vector).to_binary())


def to_text(vector: Vector | None) -> str | None:
    """pgvector's text is a JSON array, which orjson writes twenty times as fast as its own library."""
    if vector is None:
        return None
    return orjson.dumps(np.ascontiguousarray(vector, np.float32), option=orjson.OPT_SERIALIZE_NUMPY).decode()


def from_wire(wire: bytes | None) -> Vector | None:
    # Four bytes of header come before the big-endian floats.
    return None if wire is None else np.frombuffer(wire, ">f4", offset=4).astype(np.float32)


def all_from_wire(wires: Sequence[bytes | None]) -> list[Vector | None]:
    """They share one buffer, so copy what is to be kept: any one of them keeps the others in memory."""
    floats = np.frombuffer(b"".join(filter(None, wires)), ">f4").astype(np.float32)
    edges = accumulate((len(wire) // 4 if wire else 0 for wire in wires), initial=0)
    return [floats[start + 1 : end] if start < end else None for start, end in pairwise(edges)]
