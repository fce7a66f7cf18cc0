from collections.abc import Sequence

__all__ = ["VERSION", "call"]

VERSION: str

def call(request: str, inputs: Sequence[bytes]) -> bytes | str: ...
