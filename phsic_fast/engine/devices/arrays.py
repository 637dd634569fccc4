"""A tensor that answers to NumPy's functions, by the protocols of NEP 13 and NEP 18.

It has those that the engine uses, with NumPy's rules for types. A NumPy operand is copied to the
device, and only `np.asarray` or a reduction to one number brings anything back.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin

from ...runtime.workers import spans

_STAGED_BYTES = 1 << 25
_NAMES = ("bool", "int8", "int16", "int32", "int64", "float32", "float64")
TORCH_TYPES = {np.dtype(name): getattr(torch, name) for name in _NAMES}
_NUMPY_TYPES = {theirs: ours for ours, theirs in TORCH_TYPES.items()}
_RENAMED = {
    "equal": "eq",
    "invert": "bitwise_not",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
}


def to_tensor(value: Any, device: torch.device) -> torch.Tensor:
    if isinstance(value, DeviceArray):
        return value.tensor
    array = np.asarray(value)
    out, lines = (
        torch.empty(array.shape, dtype=TORCH_TYPES[array.dtype], device=device),
        np.atleast_1d(array),
    )
    for span in spans(len(lines), max(_STAGED_BYTES * len(lines) // max(array.nbytes, 1), 1)):
        staged = _staging(lines[span].shape, out.dtype, device)
        np.copyto(staged.numpy(), lines[span])
        out.view(lines.shape)[span].copy_(staged, non_blocking=True)
    return out


def _staging(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """A GPU copies page-locked memory several times faster, and holds up no thread meanwhile."""
    return torch.empty(shape, dtype=dtype, device="cpu", pin_memory=device.type == "cuda")


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor, self.shape, self.ndim = tensor, tuple(tensor.shape), tensor.ndim
        self.size, self.dtype = tensor.numel(), _NUMPY_TYPES[tensor.dtype]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        staged = _staging(self.shape, self.tensor.dtype, self.tensor.device)
        return np.asarray(staged.copy_(self.tensor).numpy(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> Any:
        if method != "__call__":
            return NotImplemented
        if ufunc is np.divmod:
            return np.floor_divide(*inputs), np.remainder(*inputs)
        *types, result = ufunc.resolve_dtypes((*map(_type_of, inputs), None))
        if ufunc is np.matmul:  # the user's settings may cut single precision to 10 bits
            product = torch.matmul(*(self._beside(one).double() for one in inputs))
            return DeviceArray(product).astype(result)
        # PyTorch widens the other operands to the type of a whole array, with no extra pass.
        is_set = any(np.ndim(one) and one.dtype == types[0] for one in inputs)
        operands = [
            self._beside(one) if is_set and np.ndim(one) else self._as(one, kind)
            for one, kind in zip(inputs, types, strict=True)
        ]
        function = getattr(torch, _RENAMED.get(ufunc.__name__, ufunc.__name__))
        return DeviceArray(function(*operands, **{"out": out[0].tensor} if out else {}))

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if function not in _FUNCTIONS:
            return NotImplemented
        return _FUNCTIONS[function](self, *args, **kwargs)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.tensor)

    def __iter__(self) -> Iterator["DeviceArray"]:
        return map(DeviceArray, self.tensor)

    def __getitem__(self, key: Any) -> "DeviceArray":
        return DeviceArray(self.tensor[self._index(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        is_number = isinstance(value, int | float)
        self.tensor[self._index(key)] = value if is_number else self._as(value, self.dtype)

    @property
    def T(self) -> "DeviceArray":
        return self.transpose(*reversed(range(self.ndim)))

    def transpose(self, *axes: int) -> "DeviceArray":
        return DeviceArray(self.tensor.permute(axes))

    def reshape(self, *shape: Any) -> "DeviceArray":
        return DeviceArray(self.tensor.reshape(*shape))

    def ravel(self) -> "DeviceArray":
        return self.reshape(-1)

    def astype(self, dtype: Any) -> "DeviceArray":
        return DeviceArray(self._as(self, dtype))

    def view(self, dtype: Any) -> "DeviceArray":
        return DeviceArray(self.tensor.view(TORCH_TYPES[np.dtype(dtype)]))

    def copy(self) -> "DeviceArray":
        return DeviceArray(self.tensor.clone(memory_format=torch.contiguous_format))

    def clip(self, low: float, high: float | None = None) -> "DeviceArray":
        return DeviceArray(self.tensor.clamp(low, high))

    def take(self, indices: Any, axis: int) -> "DeviceArray":
        return DeviceArray(self.tensor.index_select(axis, self._beside(indices)))

    def sum(self, axis: Any, dtype: Any) -> "DeviceArray":
        return DeviceArray(self.tensor.sum(axis, dtype=TORCH_TYPES[np.dtype(dtype)]))

    def any(self) -> bool:
        return bool(self.tensor.any())

    def all(self) -> bool:
        return bool(self.tensor.all())

    def min(self, axis: int | None = None) -> Any:
        return self.tensor.min().item() if axis is None else DeviceArray(self.tensor.amin(axis))

    def max(self) -> Any:
        return self.tensor.max().item()

    def _beside(self, value: Any) -> torch.Tensor:
        return to_tensor(value, self.tensor.device)

    def _as(self, value: Any, dtype: Any) -> torch.Tensor:
        if isinstance(value, DeviceArray) or np.ndim(value):
            return self._beside(value).to(TORCH_TYPES[np.dtype(dtype)])
        return torch.from_numpy(np.array(value, dtype))  # a number travels with the instruction

    def _index(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return tuple(map(self._index, key))
        return self._beside(key) if isinstance(key, np.ndarray | DeviceArray) else key


def _type_of(value: Any) -> Any:
    """Python's numbers take the type of the array that they meet."""
    return np.dtype(bool) if isinstance(value, bool) else getattr(value, "dtype", type(value))


def _on_tensors(function: Callable[..., torch.Tensor]) -> Callable[..., DeviceArray]:
    return lambda _, array, *rest, **named: DeviceArray(function(array.tensor, *rest, **named))


def _where(like: DeviceArray, condition: Any, *sides: Any) -> DeviceArray:
    dtype = np.result_type(*(getattr(side, "dtype", side) for side in sides))
    if_true, if_false = (like._as(side, dtype) for side in sides)
    return DeviceArray(torch.where(like._beside(condition), if_true, if_false))


def _einsum(like: DeviceArray, equation: str, *operands: Any) -> DeviceArray:
    dtype = np.result_type(*(operand.dtype for operand in operands))
    doubles = (like._as(operand, np.float64) for operand in operands)  # as for `matmul`
    return DeviceArray(torch.einsum(equation, *doubles)).astype(dtype)


def _argpartition(values: torch.Tensor, count: int) -> torch.Tensor:
    """Return only the places before `count`, which is all that the engine reads."""
    return values.topk(count, largest=False, sorted=False).indices


def _count_nonzero(_: DeviceArray, flags: DeviceArray) -> int:
    """PyTorch would first widen each flag to 8 bytes."""
    ones, whole = flags.tensor.reshape(-1).view(torch.uint8), flags.size // 128 * 128
    return int(ones[:whole].view(-1, 128).sum(1, dtype=torch.uint8).sum() + ones[whole:].sum())


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.argpartition: _on_tensors(_argpartition),
    np.array_equal: lambda like, a, b: torch.equal(like._beside(a), like._beside(b)),
    np.broadcast_to: _on_tensors(torch.broadcast_to),
    np.count_nonzero: _count_nonzero,
    np.einsum: _einsum,
    np.flatnonzero: _on_tensors(lambda flags: flags.reshape(-1).nonzero()[:, 0]),
    np.max: lambda _, array: array.max(),
    np.min: lambda _, array: array.min(),
    np.nan_to_num: _on_tensors(torch.nan_to_num),
    np.ndim: lambda _, array: array.ndim,
    np.partition: _on_tensors(lambda values, _: values.sort().values),
    np.putmask: lambda _, array, flags, value: array.tensor.masked_fill_(flags.tensor, value),
    np.triu: _on_tensors(torch.triu),
    np.where: _where,
}
