import importlib.util
import io
import json
import sys
import zipfile

import pytest
import spacy
import spacy.lang.ja

from recovery_hf import RecoveryError
from recovery_hf.core import pipelines
from recovery_hf.core.lang import NoParser
from recovery_hf.core.pipelines import choose_parser, fetched_pipeline

NAME = "xx_core_test_sm"
SERIES = spacy.util.get_minor_version(spacy.about.__version__)
# A download needs neither torch nor spaCy's plugins, which would take most of the child's time.
SITE = """
import sys
if "spacy" in sys.orig_argv:
    sys.modules["torch"] = None
    import catalogue
    catalogue.Registry.get_entry_points = lambda self: dict()
    import spacy
    vars(spacy.about).update({urls})
"""


@pytest.fixture(autouse=True)
def sources(cache, server, fetch, tmp_path, monkeypatch):
    """spaCy's server is the loopback one, here and in child processes, and the PATH has no conda client."""
    (cache / "pipelines").unlink()
    monkeypatch.setattr(pipelines, "_fetch", fetch)
    pipelines._answers.cache_clear()
    urls = {
        "__compatibility__": f"{server.url}/compatibility.json",
        "__download_url__": f"{server.url}/wheels",
    }
    monkeypatch.setattr(spacy.about, "__compatibility__", urls["__compatibility__"])
    (tmp_path / "sitecustomize.py").write_text(SITE.format(urls=urls))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    yield
    pipelines._answers.cache_clear()


def conda_client(folder, body):
    client = folder / "conda"
    client.write_text(f"#!{sys.executable}\nimport sys, pathlib\n{body}\n")
    client.chmod(0o755)
    return client


def test_spacys_own_download_comes_first_and_is_kept(server, tmp_path):
    version, wheel = f"{SERIES}.0", io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr(f"{NAME}/{NAME}-{version}/config.cfg", "from spaCy")
        info = f"{NAME}-{version}.dist-info"
        files.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {NAME}\nVersion: {version}\n")
        files.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        files.writestr(f"{info}/RECORD", "")
    server.files["/compatibility.json"] = json.dumps({"spacy": {SERIES: {NAME: [version]}}}).encode()
    server.files[f"/wheels/{NAME}-{version}/{NAME}-{version}-py3-none-any.whl"] = wheel.getvalue()
    conda_client(tmp_path, "sys.exit('not to be asked')")
    assert (fetched_pipeline(NAME) / "config.cfg").read_text() == "from spaCy"
    server.asked.clear()
    assert (fetched_pipeline(NAME) / "config.cfg").is_file()
    assert server.asked == []


def test_conda_forge_comes_second_and_is_kept(tmp_path, cache):
    client = conda_client(
        tmp_path,
        f"folder = pathlib.Path(sys.argv[sys.argv.index('--prefix') + 1], 'site-packages/{NAME}/{NAME}-1')\n"
        "folder.mkdir(parents=True)\n"
        "(folder / 'config.cfg').write_text(' '.join(sys.argv))",
    )
    folder = fetched_pipeline(NAME)
    command = (folder / "config.cfg").read_text()
    assert "--override-channels --channel conda-forge" in command
    assert command.endswith(f"spacy-model-{NAME}={SERIES}")
    client.unlink()
    assert fetched_pipeline(NAME) == folder
    assert folder.is_relative_to(cache)


def test_with_no_source_the_error_says_what_to_run():
    with pytest.raises(
        RecoveryError, match=rf"cannot be reached.*on the PATH.*python -m spacy download {NAME}"
    ):
        fetched_pipeline(NAME)


def test_a_failed_fetch_is_quoted_and_leaves_nothing(tmp_path, cache):
    conda_client(tmp_path, "sys.exit('no such package')")
    with pytest.raises(RecoveryError, match="conda-forge: no such package"):
        fetched_pipeline(NAME)
    assert not any(path.is_dir() for path in (cache / "pipelines").iterdir())


def test_each_size_is_tried_once_a_process(tmp_path, server):
    conda_client(tmp_path, f"print(sys.argv[-1], file=open({str(tmp_path / 'asked')!r}, 'a')); sys.exit(1)")
    for _ in range(2):
        with pytest.raises(NoParser, match="python -m spacy download nb_core_news_sm"):
            choose_parser("auto", "no")
    wanted = [f"spacy-model-nb_core_news_{size}={SERIES}" for size in ("sm", "md", "lg")]
    assert (tmp_path / "asked").read_text().split() == wanted
    assert len(server.asked) <= 1


def test_a_pipeline_at_hand_is_chosen_with_no_fetch(server):
    nlp = spacy.blank("sv")
    nlp.add_pipe("parser").add_label("dep")
    nlp.initialize()
    folder = pipelines.pipeline_folder("sv_core_news_md")
    folder.parent.mkdir()
    nlp.to_disk(folder)
    assert choose_parser("auto", "sv") == choose_parser("small", "sv") == "sv_core_news_md"
    assert server.asked == []


def test_a_pipeline_that_lacks_a_package_gives_the_command():
    if importlib.util.find_spec("sudachipy"):
        pytest.skip("the Japanese tokenizer is installed")
    nlp = spacy.blank("xx")
    nlp.meta["requirements"] = ["sudachipy>=0.5"]
    folder = pipelines.pipeline_folder("ja_core_news_sm")
    folder.parent.mkdir()
    nlp.to_disk(folder)
    config = folder / "config.cfg"
    config.write_text(config.read_text().replace("spacy.Tokenizer.v1", "spacy.ja.JapaneseTokenizer"))
    with pytest.raises(NoParser, match=r'pip install "sudachipy>=0\.5"'):
        choose_parser("auto", "ja")
