"""Real worker processes, started here on 127.0.0.1."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster

import pixelfit as pf
from pixelfit.cli.app import main

PATIENCE_SECONDS = 300
COMMAND = "import sys; from pixelfit.cli.app import main; sys.exit(main())"


@contextmanager
def cluster_of(count, **options):
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, **local, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with cluster_of(2) as client:
        yield client


def texture(*shape):
    return np.random.default_rng(0).normal(100, 20, shape).astype(np.float32)


def bicubic(before_each=lambda: None):
    """The method that compiles least. Its class is local, so that it is sent to workers whole."""

    class Bicubic:
        def reach(self, outline):
            return (0, 3, 3)

        def fit(self, samples, effort):
            return self

        def __call__(self, observation):
            before_each()
            return observation.sampling.interpolate(observation.values)

    return Bicubic()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_worker_killed_mid_job_changes_nothing(client, tmp_path):
    def die_once():
        (tmp_path / f"chunk-{time.time_ns()}").touch()
        if len(list(tmp_path.glob("chunk-*"))) > 10 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    image, pids = da.from_array(texture(200, 200), 40), client.run(os.getpid)
    calm = pf.upscale(image, 1.5, method=bicubic(), noise=0).compute(scheduler=client)
    shaken = pf.upscale(image, 1.5, method=bicubic(die_once), noise=0).compute(scheduler=client)
    client.wait_for_workers(2, PATIENCE_SECONDS)
    assert set(client.run(os.getpid).values()) != set(pids.values())
    np.testing.assert_array_equal(shaken, calm)


def test_data_that_live_on_the_cluster_are_filled_as_on_one_machine(client):
    image = texture(150, 150)
    image[20:120, 30:130] = image[:10] = np.nan
    here = da.from_array(image, 50)
    there, options = client.persist(here + 0), {"method": bicubic(), "holes_only": True}
    expected = pf.fill(here, **options).compute(scheduler="sync")
    assert np.isnan(expected).sum() == 1500
    np.testing.assert_array_equal(pf.fill(there, **options).compute(scheduler=client), expected)


def test_a_killed_command_resumes_to_the_same_result(client, tmp_path):
    def hold_after_two_chunks():
        from pixelfit.formats.stream.pieces import Pieces

        def put(self, region, block, put=Pieces.put):
            holding = (tmp_path / "hold").exists() and len(list(self.folder.glob("*.npy"))) >= 2
            while holding and (tmp_path / "hold").exists():
                time.sleep(0.05)
            if not holding:
                put(self, region, block)

        Pieces.put = put

    def pieces():
        return list(tmp_path.glob("out.zarr.unfinished/*/restoring-*/*.npy"))

    np.save(tmp_path / "in.npy", texture(1100, 2100))
    job = ["upscale", str(tmp_path / "in.npy"), "--scale", "1.1", "--noise", "0", "--quiet"]
    job += ["--method", "classic", "--effort", "fast"]
    remote = [*job, "--scheduler", client.scheduler.address, "-o", str(tmp_path / "out.zarr")]
    (tmp_path / "hold").touch()
    client.run(hold_after_two_chunks)
    with subprocess.Popen([sys.executable, "-c", COMMAND, *remote]) as command:
        try:
            wait_until(lambda: len(pieces()) >= 2 or command.poll() is not None)
        finally:
            command.kill()
    assert command.returncode == -signal.SIGKILL and not (tmp_path / "out.zarr").exists()
    assert 2 <= len(pieces()) < 6
    wait_until(lambda: not any(client.processing().values()))
    (tmp_path / "hold").unlink()

    assert main([*remote, "--resume"]) == 0
    assert main([*job, "-o", str(tmp_path / "calm.zarr")]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["calm.zarr", "in.npy", "out.zarr"]
    resumed, calm = (zarr.open(tmp_path / name)[:] for name in ("out.zarr", "calm.zarr"))
    np.testing.assert_array_equal(resumed, calm)


def test_workers_that_fill_an_empty_compile_cache_together(tmp_path):
    image, method = texture(96, 96), bicubic()

    def enlarge():
        return pf.upscale(image, 2, method=method, noise=0, workers=1)

    for count in (3, 1):  # the last one loads what the others left
        with cluster_of(count, env={"NUMBA_CACHE_DIR": str(tmp_path)}) as client:
            results = client.run(enlarge)  # on all workers at once
        assert len(results) == count and list(tmp_path.rglob("*.nbi"))
        for result in results.values():
            np.testing.assert_array_equal(result, enlarge())


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "127.0.0.1:port", "pct://127.0.0.1:{}"])
def test_a_scheduler_that_does_not_answer_gets_one_line(tmp_path, address):
    np.save(tmp_path / "in.npy", texture(20, 20))
    impatient = f"import pixelfit.execution.schedulers as r; r._CONNECT_SECONDS = 0.2; {COMMAND}"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = address.format(closed.getsockname()[1])
        words = ["denoise", "in.npy", "-o", "out.zarr", "--scheduler", address]
        done = subprocess.run(
            [sys.executable, "-c", impatient, *words], cwd=tmp_path, capture_output=True, text=True
        )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and f"no Dask scheduler answers at {address}" in line
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]
