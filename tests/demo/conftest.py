import multiprocessing
import pickle
from types import SimpleNamespace

import pytest
from gradio_client import Client
from tiny import drawn_figures, tiny_reorderer

from recovery_hf.demo.app import build_app, serve
from recovery_hf.demo.config import demo_config


class ZeroGpu:
    """Stands in for `spaces.GPU`: no GPU before launch, and each call in a fork, through pickle."""

    def __init__(self):
        self.attached, self.calls = False, 0

    def __call__(self, function):
        def on_worker(*arguments):
            assert self.attached, "ZeroGPU has no GPU at start-up."
            self.calls += 1
            context = multiprocessing.get_context("fork")
            receive, send = context.Pipe(duplex=False)
            worker = context.Process(
                target=lambda: send.send(function(*pickle.loads(pickle.dumps(arguments))))
            )
            worker.start()
            send.close()
            try:
                return receive.recv()
            finally:
                worker.join()

        return on_worker


@pytest.fixture(scope="session")
def config(tiny_study, tmp_path_factory):
    reorderer = tiny_reorderer(tmp_path_factory.mktemp("reorderer"))
    with drawn_figures():
        return demo_config([str(tiny_study), str(reorderer)], prior=str(reorderer.with_name("t5")))


@pytest.fixture(scope="session")
def app(config):
    return build_app(config)


@pytest.fixture(scope="session")
def url(app):
    yield serve(app)
    app.close(verbose=False)


@pytest.fixture(scope="session")
def client(url):
    client = Client(url, verbose=False)
    yield client
    client.close()


@pytest.fixture(scope="session")
def endpoints():
    """Gives an app's endpoints as functions, which are quicker to call than a server is."""
    return lambda app: SimpleNamespace(**{f.api_name: f.fn for f in app.fns.values() if f.api_name})


@pytest.fixture(scope="session")
def demo(app, endpoints):
    return endpoints(app)


@pytest.fixture
def zero_gpu():
    return ZeroGpu()
