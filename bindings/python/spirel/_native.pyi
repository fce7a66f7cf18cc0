from collections.abc import Sequence

VERSION: str

def call(request: str, inputs: Sequence[bytes]) -> bytes | str: ...
