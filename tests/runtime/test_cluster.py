"""A real scheduler and two worker processes, all on the loopback interface."""

import os
import signal
import socket
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag import simulate
from kindag.runtime import cluster
from kindag.runtime.cluster import on_cluster
from kindag.runtime.jobs import reporting, run_jobs

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, protocol="tcp", **addresses) as local,
        distributed.Client(local, set_as_default=False) as connection,
    ):
        yield connection


@pytest.fixture(scope="module")
def problem():
    return simulate.random_example(p=8, n=80, auxiliary="identical")


def test_fits_resamples_and_permutations_equal_the_serial_ones(client, problem):
    def results():
        grouped = problem.target.assign(group=np.arange(80) % 2)
        return (
            kindag.learn(problem.target, problem.auxiliary, bootstrap=6, n_jobs=1).resampled_edges(),
            kindag.learn(problem.target, problem.auxiliary, method="local", n_jobs=1).edges,
            kindag.compare_groups(grouped, group="group", n_jobs=1).tests,
        )

    with on_cluster(client.scheduler.address), distributed.get_task_stream(client) as stream:
        remote = results()
    assert len(stream.data) >= 4 + 5 + 2
    for found, expected in zip(remote, results(), strict=True):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_each_worker_gets_the_data_once_and_lets_it_go(client):
    class Job:
        def __setstate__(self, state):
            self.arrival = uuid4()

        def __getstate__(self):
            return {"data": np.zeros(1000)}

        def __call__(self, item):
            return item, os.getpid(), self.arrival

    with on_cluster(client):
        items, workers, arrivals = zip(*run_jobs(Job(), range(40), 1, "test"), strict=True)
    assert items == tuple(range(40))
    assert os.getpid() not in workers
    assert len(set(arrivals)) == len(set(workers)) == 2
    held = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in held.values() for name in names if name.startswith("kindag")]


def test_an_error_in_a_job_reaches_the_caller(client):
    def job(item):
        raise kindag.InputError("too few rows")

    with pytest.raises(kindag.InputError, match="too few rows"), on_cluster(client):
        run_jobs(job, range(4), 1, "test")


def test_command_line(client, problem, kindag_cli):
    problem.target.to_csv("target.csv", index=False)
    assert kindag_cli("fit", "target.csv", "--bootstrap", 5, "--jobs", 1, "-o", "here").status == 0
    with distributed.get_task_stream(client) as stream:
        address = client.scheduler.address
        assert kindag_cli("fit", "target.csv", "--bootstrap", 5, "--scheduler", address, "-o", "there").status == 0
    assert len(stream.data) >= 4
    with open("here/model.json") as here, open("there/model.json") as there:
        assert here.read() == there.read()


def test_killed_workers_change_nothing(client, problem):
    """One dies just before the data is sent and one in mid-run, so only their replacements can finish."""
    doomed = list(client.run(os.getpid).values())

    def kill_midway(task, done, total):
        if task == "Draws" and done in (0, 2):
            os.kill(doomed.pop(), signal.SIGKILL)

    def resampled():
        return kindag.learn(problem.target, problem.auxiliary, bootstrap=16, n_jobs=1).tables["resamples"]

    with on_cluster(client), reporting(kill_midway):
        remote = resampled()
    assert not doomed
    pd.testing.assert_frame_equal(remote, resampled(), check_exact=True)


def test_no_scheduler_at_the_address(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(kindag.InputError, match="Cannot reach"), on_cluster(address):
            pass
    with pytest.raises(kindag.InputError, match="by its address"), on_cluster(None):
        pass
