"""The device that a user names. Only naming a GPU imports PyTorch."""

from typing import Any

from ...extras import require_extra
from .device import PROCESSOR, Device


def as_device(name: Any) -> Device:
    if name is None or (isinstance(name, str) and name == "cpu"):
        return PROCESSOR
    require_extra("torch", "gpu", "Running on a GPU")
    from .pytorch import TorchDevice

    return TorchDevice.named(name)
