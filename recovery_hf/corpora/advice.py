"""How a message names a reading option: as a flag where the user has one, else as a config's key."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_OFFERED: ContextVar[tuple[Collection[str] | None, str]] = ContextVar("offered", default=(None, ""))


@contextmanager
def offering(flags: Collection[str] | None = None, command: str = "") -> Iterator[None]:
    """Within this, advice names only these `flags`; or the flags of another `command`."""
    token = _OFFERED.set((flags, command))
    try:
        yield
    finally:
        _OFFERED.reset(token)


def is_offered(name: str) -> bool:
    """Whether the running command has this flag."""
    return f"--{name}" in (_OFFERED.get()[0] or ())


def setting(name: str, value: str | bool | None = None) -> str:
    flags, command = _OFFERED.get()
    flag = ("--no-" if value is False else "--") + name.replace("_", "-")
    if flags is not None and flag not in flags:
        return f"`{name}:`" if value is None else f"`{name}: {str(value).lower()}`"
    spelled = f"{flag} {value}" if isinstance(value, str) else flag
    return f"`recovery-hf {command} {spelled}`" if command else spelled
