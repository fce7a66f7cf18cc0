"""A SPIR-V toolchain: optimizer, validator, assembler, linker and interpreter.

A module goes in as any buffer, and comes out as the bytes that the `spirel` command would write.
Every function releases the GIL, and raises `spirel.Error` if its job fails.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from . import _errors, _native
from ._errors import AssemblyError, Diagnostic, Error, Instruction, Source, UsageError, ValidationError

if TYPE_CHECKING:
    from typing_extensions import Buffer

__version__ = _native.VERSION
__all__ = [
    "AssemblyError",
    "Comparison",
    "Diagnostic",
    "Error",
    "Instruction",
    "Source",
    "UsageError",
    "ValidationError",
    "assemble",
    "disassemble",
    "equiv",
    "link",
    "optimize",
    "reflect",
    "run",
    "specialize",
    "validate",
]

_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def _call(name: str, inputs: Iterable[Buffer], **options: object) -> bytes:
    # Another thread could change any buffer but bytes once the GIL is released.
    frozen = [data if isinstance(data, bytes) else memoryview(data).tobytes() for data in inputs]
    reply = _native.call(_encode({name: options}), frozen)
    if isinstance(reply, str):
        raise _errors.from_json(reply)
    return reply


def optimize(data: Buffer, target_env: str | None = None, flags: Sequence[str] = ("-O",)) -> bytes:
    """Validates and optimizes a module. `flags` are the passes and options of `spirel opt`."""
    return _call("optimize", [data], target_env=target_env, flags=flags)


def specialize(
    data: Buffer,
    constants: Mapping[int, bool | int | float | str],
    target_env: str | None = None,
    flags: Sequence[str] = ("-O",),
) -> bytes:
    """Freezes specialization constants, by `SpecId`, and optimizes. A string is a literal as in assembly."""
    return _call("optimize", [data], target_env=target_env, flags=flags, constants=dict(constants))


def validate(data: Buffer, target_env: str | None = None, flags: Sequence[str] = ()) -> None:
    """Raises `ValidationError` unless the module is valid. `flags` relax or limit the rules, as in `spirel val`."""
    _call("validate", [data], target_env=target_env, flags=flags)


def assemble(text: str | Buffer, target_env: str | None = None, *, preserve_numeric_ids: bool = False) -> bytes:
    """Assembles text. Only its syntax is checked."""
    source = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return _call("assemble", [source], target_env=target_env, preserve_numeric_ids=preserve_numeric_ids)


def disassemble(
    data: Buffer,
    *,
    header: bool = True,
    indent: bool = True,
    friendly_names: bool = True,
    nested_indent: bool = False,
    reorder_blocks: bool = False,
    offsets: bool = False,
    comments: bool = False,
) -> str:
    """The module's listing. Bytes that are not UTF-8 become surrogates, which `assemble` turns back."""
    listing = _call(
        "disassemble",
        [data],
        header=header,
        indent=indent,
        friendly_names=friendly_names,
        nested_indent=nested_indent,
        reorder_blocks=reorder_blocks,
        offsets=offsets,
        comments=comments,
    )
    return listing.decode(errors="surrogateescape")


def link(
    modules: Iterable[Buffer],
    *,
    create_library: bool = False,
    allow_partial_linkage: bool = False,
    allow_pointer_mismatch: bool = False,
    use_highest_version: bool = False,
) -> bytes:
    """Links modules into one. The options are those of `spirel link`."""
    return _call(
        "link",
        modules,
        create_library=create_library,
        allow_partial_linkage=allow_partial_linkage,
        allow_pointer_mismatch=allow_pointer_mismatch,
        use_highest_version=use_highest_version,
    )


def reflect(data: Buffer) -> dict[str, Any]:
    """The module's entry points, bindings and constants, as `spirel reflect --json` gives them."""
    return dict(json.loads(_call("reflect", [data])))


def run(
    data: Buffer,
    *,
    job: str | Mapping[str, Any] | None = None,
    seed: int = 0,
    entry_point: str | None = None,
    size: tuple[int, int, int] | None = None,
    max_steps: int | None = None,
) -> dict[str, Any]:
    """Runs a module on the interpreter, and gives what `spirel run --json` does.

    `job` is a job file's text or contents. Without one, inputs for `entry_point` are made up from `seed`.
    `size` is the number of workgroups, or a picture's size.
    """
    text = _encode(dict(job)) if isinstance(job, Mapping) else job
    outcome = _call("run", [data], job=text, seed=seed, entry_point=entry_point, size=size, max_steps=max_steps)
    return dict(json.loads(outcome))


@dataclass(frozen=True)
class Comparison:
    """What `equiv` found. It is true if the modules were found the same. `job` shows a difference to `run`."""

    verdict: Literal["same", "different", "unknown"]
    message: str
    job: str | None

    def __bool__(self) -> bool:
        return self.verdict == "same"


def equiv(
    first: Buffer,
    second: Buffer,
    *,
    seed: int = 0,
    jobs: int | None = None,
    step_budget: int | None = None,
    exact: bool = False,
    specialize: bool = True,
) -> Comparison:
    """Tests on made-up inputs whether `second` computes what `first` does. The options are those of `spirel equiv`."""
    verdict = _call(
        "equiv", [first, second], seed=seed, jobs=jobs, step_budget=step_budget, exact=exact, specialize=specialize
    )
    return Comparison(**json.loads(verdict))
