"""The hooks patch parts of front ends that change between releases."""

from importlib.metadata import version

from . import Error


def require(package: str, supported: tuple[str, ...]) -> None:
    found = version(package)
    if found.partition("+")[0] not in supported:
        raise Error(f"{package} {found} is not supported; use {' or '.join(supported)}")
