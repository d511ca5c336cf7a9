import pytest


@pytest.fixture
def brief_report(monkeypatch):
    """The report keeps its notes, opening, claims and settings. The other sections are half a tiny study."""
    monkeypatch.setattr("recovery_hf.experiments.recovery.report._SECTIONS", {})
