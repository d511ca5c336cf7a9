import multiprocessing
import pickle

import pytest
from gradio_client import Client
from tiny import drawn_figures, tiny_reorderer

from recovery_hf.demo.app import build_app, serve
from recovery_hf.demo.exhibit import find_exhibit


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
def exhibit(tiny_study, tmp_path_factory):
    reorderer = tiny_reorderer(tmp_path_factory.mktemp("reorderer"))
    with drawn_figures():
        return find_exhibit([str(tiny_study), str(reorderer)], prior=str(reorderer.with_name("t5")))


@pytest.fixture(scope="session")
def url(exhibit):
    app = build_app(exhibit)
    yield serve(app)
    app.close(verbose=False)


@pytest.fixture(scope="session")
def client(url):
    client = Client(url, verbose=False)
    yield client
    client.close()


@pytest.fixture
def zero_gpu():
    return ZeroGpu()
