"""How bytes are seen as an array, in DLPack's terms."""

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple, SupportsIndex

from ._errors import InvalidArgument

Dtype = tuple[int, int, int]  # code, bits and lanes
Device = tuple[int, int]
Shape = SupportsIndex | Sequence[SupportsIndex]

CPU: Device = (1, 0)
_CUDA = 2
_CUDA_HOST = 3
_MAX_DIMENSIONS = 64

_DTYPES: dict[str, Dtype] = {
    **{f"int{bits}": (0, bits, 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits, 1) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits, 1) for bits in (16, 32, 64)},
    **{f"complex{bits}": (5, bits, 1) for bits in (64, 128)},
    "bfloat16": (4, 16, 1),
    "bool": (6, 8, 1),
}
BYTE = _DTYPES["uint8"]


class Layout(NamedTuple):
    dtype: Dtype
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return (math.prod(self.shape) * self.dtype[1] * self.dtype[2] + 7) // 8


def make_layout(dtype: object, shape: Shape | None, length: int) -> Layout:
    """`dtype` is a name, or NumPy's or PyTorch's own. One dimension may be -1, for all that fits."""
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if name not in _DTYPES:
        raise InvalidArgument(f"there is no dtype {name!r}; there are {', '.join(_DTYPES)}")
    sizes = [-1] if shape is None else [operator.index(n) for n in (shape if isinstance(shape, Sequence) else [shape])]
    if len(sizes) > _MAX_DIMENSIONS or sizes.count(-1) > 1 or not all(-1 <= size < 2**56 for size in sizes):
        raise InvalidArgument(f"{shape} is not a shape")
    if -1 in sizes:
        step = Layout(_DTYPES[name], tuple(map(abs, sizes))).nbytes
        if not step or length % step:
            raise InvalidArgument(f"{length} bytes do not divide into {name} of the shape {tuple(sizes)}")
        sizes[sizes.index(-1)] = length // step
    return Layout(_DTYPES[name], tuple(sizes))


def device_of(space: str) -> Device:
    """Pinned memory passes as plain host memory, since PyTorch refuses DLPack's own code for it."""
    return (_CUDA, int(space.removeprefix("cuda:"))) if space.startswith("cuda:") else CPU


def space_of(device: Device) -> str:
    spaces = {CPU[0]: "host", _CUDA_HOST: "pinned", _CUDA: f"cuda:{device[1]}"}
    if device[0] not in spaces:
        raise BufferError(f"the array is on a DLPack device of type {device[0]}, which is neither the host nor CUDA")
    return spaces[device[0]]
