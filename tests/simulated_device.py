"""A second device that computes on the CPU, and is as strict as CUDA about tensors that are elsewhere."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("cpu:1")
# CUDA lets these mix devices.
_MIXING = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "is_set_to"}


def is_on_device(tensor):
    return not tensor.is_meta and getattr(tensor.untyped_storage(), "simulated", False)


def _is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value.startswith("cpu"))


class SimulatedDevice(TorchFunctionMode):
    """Marks the storage of what is sent to `DEVICE`, or computed from it. `operations` counts work there."""

    operations = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if name in ("_parse_to", "device"):
            return function(*args, **kwargs)
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        there = any(map(is_on_device, tensors))
        if function == torch.Tensor.device.__get__:
            return DEVICE if there else function(*args)
        if there and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the device cannot become a NumPy array.")
        named = [torch.device(leaf) for leaf in leaves if _is_device(leaf)]
        if name in ("to", "cpu", "type_as"):
            wanted = DEVICE in named if named or name == "cpu" else is_on_device(tensors[-1])
            result = function(*_on_cpu(args), **_on_cpu(kwargs))
            return _marked(result if wanted == is_on_device(args[0]) else result.clone(), wanted)
        if there and name not in _MIXING:
            self._check(name, args, tensors)
        result = function(*_on_cpu(args), **_on_cpu(kwargs))
        if name == "copy_":
            return result
        return _marked(result, DEVICE in named if named else there) if there or named else result

    def _check(self, name, args, tensors):
        self.operations += 1
        # A tensor on the device takes indices from the CPU.
        if name in ("__getitem__", "__setitem__") and is_on_device(args[0]):
            tensors = [value for value in args[2:] if isinstance(value, torch.Tensor)]
        if any(tensor.ndim and not is_on_device(tensor) for tensor in tensors):
            raise RuntimeError(f"{name} was given tensors on two devices.")


def _on_cpu(values):
    return tree_map(lambda value: torch.device("cpu") if _is_device(value) else value, values)


def _marked(result, there):
    for leaf in tree_leaves(result):
        if isinstance(leaf, torch.Tensor) and not leaf.is_meta:
            leaf.untyped_storage().simulated = there
    return result
