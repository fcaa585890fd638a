"""A real Dask scheduler, with two worker processes on loopback."""

import os
import signal
import socket
from contextlib import contextmanager

import psutil
import pytest
from polars.testing import assert_frame_equal

import locuswise as lw
from locuswise import cluster, progress
from locuswise.simulation import simulate_genome, simulate_trait
from locuswise.structure import population


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("cluster") / "study"
    genotypes = simulate_genome(700, 3000, chromosomes=10, siblings=0.7, seed=1, prefix=prefix).genotypes
    return lw.read_genotypes(f"{prefix}.bed"), simulate_trait(genotypes, n_causal=4, heritability=0.4, seed=2).values


@pytest.fixture(scope="module")
def client():
    with lw.machine(scheduler="local", threads=2):
        own = cluster._client.get()
        token = cluster._client.set(None)
        yield own
        cluster._client.reset(token)


def tasks_run(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("correction", ["cpc", "loco", "lmm"])
def test_workers_give_the_threaded_scan(monkeypatch, client, study, correction, streamed):
    monkeypatch.setattr(population, "_MOST_STORED", 0 if streamed else 10_000)
    expected, before = lw.scan(*study, correction=correction, n_pcs=2, threads=2).table, tasks_run(client)
    with lw.machine(scheduler=client):
        found = lw.scan(*study, correction=correction, n_pcs=2).table
    assert tasks_run(client) > before
    assert_frame_equal(found, expected, rel_tol=1e-3, abs_tol=1e-4)


def test_workers_give_the_threaded_groups(client, study):
    expected = lw.hierarchical_test(*study)
    with lw.machine(scheduler=client.scheduler.address):
        found = lw.hierarchical_test(*study)
    assert len(expected.groups) >= 3
    assert_frame_equal(found.groups, expected.groups, rel_tol=1e-3)


@pytest.mark.parametrize(("method", "options"), [(lw.desparsified_lasso, {}), (lw.multi_split, {"n_splits": 4})])
def test_workers_give_the_threaded_joint_inference(client, study, method, options):
    expected, before = method(*study, correction="none", **options).table, tasks_run(client)
    with lw.machine(scheduler=client):
        found = method(*study, correction="none", **options).table
    assert tasks_run(client) > before
    assert_frame_equal(found, expected, rel_tol=1e-5)


def test_a_worker_killed_midway_changes_nothing(client, study):
    victims = list(client.run(os.getpid).values())[:1]

    @contextmanager
    def kill_during_the_scan(label, steps):
        yield lambda: os.kill(victims.pop(), signal.SIGKILL) if label == "Scan" and victims else None

    expected = lw.scan(*study).table
    with lw.machine(scheduler=client), progress.listening(kill_during_the_scan):
        found = lw.scan(*study).table
    assert not victims
    assert_frame_equal(found, expected, rel_tol=1e-3, abs_tol=1e-4)


def test_a_local_cluster_listens_on_loopback_only_and_has_no_dashboard(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert set(listening) == {"127.0.0.1"}
    assert not client.run_on_scheduler(lambda dask_scheduler: bool(dask_scheduler.http_application.applications))


def test_mapped_genotypes_travel_by_name(study):
    payload = cluster.io.BytesIO()
    cluster._Pickler(payload).dump(study[0].matrix)
    assert len(payload.getvalue()) < 700 * 3000 / 4 / 3
    assert (cluster.pickle.loads(payload.getvalue()).values(slice(5)) == study[0].matrix.values(slice(5))).all()


def test_an_unreachable_scheduler_is_one_clear_error(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(lw.InputError, match="can't reach a Dask scheduler"), lw.machine(scheduler=address):
            pass
