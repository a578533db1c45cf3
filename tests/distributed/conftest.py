import dask
import pytest

from riskbound.distributed.cluster import local_cluster


@pytest.fixture(scope="session")
def shared_client():
    """Two worker processes on loopback. They are not Dask's default, so no other test uses them unasked."""
    from distributed import Client

    with local_cluster(n_workers=2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def client(shared_client):
    with dask.config.set(scheduler=shared_client):
        yield shared_client
