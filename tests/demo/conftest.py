import multiprocessing
import pickle
from types import SimpleNamespace

import pytest
from gradio_client import Client
from tiny import drawn_figures, kallini_stand_in, tiny_reorderer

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
def bare(tmp_path_factory):
    """A demo with no trained model. A random LM, which says that it is English, stands in for SmolLM2."""
    model = kallini_stand_in(tmp_path_factory.mktemp("lm"), reordering_lang="en", initializer_range=0.5)
    return demo_config([], observer_model=str(model))


@pytest.fixture(scope="session")
def config(bare, tiny_study, tmp_path_factory):
    reorderer = tiny_reorderer(tmp_path_factory.mktemp("reorderer"))
    sources, prior = [str(tiny_study), str(reorderer)], str(reorderer.with_name("t5"))
    with drawn_figures():
        return demo_config(sources, prior=prior, observer_model=bare.observer_model)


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
