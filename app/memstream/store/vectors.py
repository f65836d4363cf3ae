"""Vectors to and from pgvector's formats."""

import numpy as np
import pgvector
from numpy.typing import NDArray

Vector = NDArray[np.float32]


def to_wire(vector: Vector | None) -> bytes | None:
    return None if vector is None else bytes(pgvector.Vector(vector).to_binary())


def to_text(vector: Vector | None) -> str | None:
    return None if vector is None else str(pgvector.Vector(vector).to_text())


def from_wire(wire: bytes | None) -> Vector | None:
    # Four bytes of header come before the big-endian floats.
    return None if wire is None else np.frombuffer(wire, ">f4", offset=4).astype(np.float32)
