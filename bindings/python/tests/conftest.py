"""The `place` fixture runs a test on each array library and device that this machine has."""

import contextlib
import os
import warnings

import numpy as np
import pytest


class NumPyPlace:
    is_gpu = False

    def put(self, array):
        return np.array(array)

    def get(self, array):
        assert isinstance(array, np.ndarray)
        return array

    def address(self, array):
        return array.ctypes.data


class CuPyPlace:
    is_gpu = True

    def __init__(self):
        self.cupy = import_for_gpu("cupy", lambda cupy: cupy.is_available())

    def put(self, array):
        return self.cupy.asarray(array)

    def get(self, array):
        assert isinstance(array, self.cupy.ndarray)
        return array.get()

    def address(self, array):
        return array.data.ptr

    @contextlib.contextmanager
    def busy_stream(self):
        """Makes a new stream current, with a kernel in it that runs for about 0.1 s."""
        code = 'extern "C" __global__ void spin() { for (long long t = clock64(); clock64() - t < 200000000;); }'
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            self.cupy.RawKernel(code, "spin")((1,), (1,), ())
            yield stream
        stream.synchronize()

    def is_idle(self, stream):
        return stream.done

    def default_stream(self):
        return self.cupy.cuda.Stream.null


class TorchPlace:
    def __init__(self, device):
        self.is_gpu, self.device = device == "cuda", device
        if self.is_gpu:
            self.torch = import_for_gpu("torch", lambda torch: torch.cuda.is_available())
        else:
            self.torch = pytest.importorskip("torch")

    def put(self, array):
        return self.torch.from_numpy(np.array(array)).to(self.device)

    def get(self, array):
        assert isinstance(array, self.torch.Tensor) and array.device.type == self.device
        return array.cpu().numpy()

    def address(self, array):
        return array.data_ptr()

    @contextlib.contextmanager
    def busy_stream(self):
        with self.torch.cuda.stream(stream := self.torch.cuda.Stream()):
            self.torch.cuda._sleep(200_000_000)
            yield stream
        stream.synchronize()

    def is_idle(self, stream):
        return stream.query()

    def default_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.default_stream())


def import_for_gpu(name, sees_gpu):
    required = os.environ.get("CELLFOLD_REQUIRE_GPU", "0") != "0"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the machine's setup, which is no failure of ours
        module = __import__(name) if required else pytest.importorskip(name)
    if not required and not sees_gpu(module):
        pytest.skip(f"{name} sees no GPU")
    return module


PLACES = {
    "numpy": NumPyPlace,
    "torch_cpu": lambda: TorchPlace("cpu"),
    "cupy_gpu": CuPyPlace,
    "torch_gpu": lambda: TorchPlace("cuda"),
}


@pytest.fixture(params=PLACES, scope="session")
def place(request):
    return PLACES[request.param]()


@pytest.fixture(params=["cupy_gpu", "torch_gpu"], scope="session")
def gpu(request):
    return PLACES[request.param]()


@pytest.fixture(params=["torch_cpu", "torch_gpu"], scope="session")
def tensors(request):
    return PLACES[request.param]()


@pytest.fixture
def rng():
    return np.random.default_rng(8)
