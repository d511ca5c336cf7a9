"""How things are published."""

from dataclasses import dataclass

from recovery_hf.runs.config import check_ranges, option


@dataclass(frozen=True, kw_only=True)
class Publishing:
    """Who may see a new repository, and whether to send anything at all."""

    public: bool = option(False, "Make new repositories public. Check that the text may be redistributed.")
    dry_run: str | None = option(None, "Send nothing. Write what would be sent to this empty folder.")

    def __post_init__(self) -> None:
        check_ranges(self)
