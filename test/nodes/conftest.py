import pytest

from test.nodes.harness import Robot


@pytest.fixture(scope="session")
def miniature(miniature_ofa):
    """Parameters for a compiled captioner that answers in milliseconds."""
    return {"model": str(miniature_ofa), "method": "paper", "runtime": "cpu"}


@pytest.fixture(scope="package")
def _scratch_cache(tmp_path_factory):
    return str(tmp_path_factory.mktemp("engines"))


@pytest.fixture(scope="module")
def scratch_cache(_scratch_cache):
    """Keep the miniature's engines out of the user's cache, and compile them once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QUIC_CACHE", _scratch_cache)
        yield


@pytest.fixture
def bare(tmp_path, scratch_cache):
    """A robot with no captioner yet."""
    with Robot(tmp_path) as robot:
        yield robot


@pytest.fixture(scope="module")
def shared(tmp_path_factory, scratch_cache, miniature, request):
    """One captioner for a whole module, with that module's PARAMETERS."""
    with Robot(tmp_path_factory.mktemp("robot")) as robot:
        yield robot.launch(miniature | getattr(request.module, "PARAMETERS", {})).connect()


@pytest.fixture
def robot(shared):
    shared.hush()
    yield shared
    shared.release()
