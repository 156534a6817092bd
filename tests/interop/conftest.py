import pytest

pytest.register_assert_rewrite("gateway")

from gateway import Gateway  # noqa: E402


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a gateway in a scratch folder, until the test ends. It takes `Gateway`'s options."""
    started = []

    def start(**options):
        started.append(Gateway(tmp_path_factory.mktemp("gateway"), **options))
        started[-1].start()
        return started[-1]

    yield start
    for gateway in started:
        gateway.kill()
        # pytest shows this only if the test failed.
        print(gateway.log[-4000:])
