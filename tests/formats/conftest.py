import numpy as np
import pytest

import pixelfit as pf


class Bicubic:
    """The plainest method, for tests that are about files and not about quality."""

    def reach(self, outline):
        return (2, 2, 2)

    def fit(self, samples, effort):
        return lambda observation: observation.sampling.interpolate(observation.values)


@pytest.fixture
def plainly():
    return {"method": Bicubic(), "noise": 0}


@pytest.fixture
def enlarged(plainly):
    """Upscale a file, and give the result's path."""

    def enlarge(source, scale=2, name=None, **options):
        output = source.with_name(name or f"large-{source.name}")
        pf.write(output, pf.upscale(pf.read(source), scale, **plainly | options))
        return output

    return enlarge


@pytest.fixture
def copied():
    """Read and write a file, and give the copy's path."""

    def copy(source, name=None):
        output = source.with_name(name or f"copy-{source.name}")
        pf.write(output, pf.read(source))
        return output

    return copy


@pytest.fixture
def speckle():
    """Seeded values over much of a dtype's range."""

    def make(shape, dtype=np.uint8):
        rng, dtype = np.random.default_rng(0), np.dtype(dtype)
        if dtype.kind == "f":
            return rng.normal(size=shape).astype(dtype)
        return rng.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype)

    return make
