"""The exceptions, and the diagnostics that they carry."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Instruction:
    """An instruction's position among the module's instructions and words, from 0, and its assembly."""

    index: int
    word: int
    text: str


@dataclass(frozen=True)
class Source:
    """A place in a shader's source, from 1. The column is 0 where it is unknown."""

    file: str
    line: int
    column: int
    text: str | None


@dataclass(frozen=True)
class Diagnostic:
    """One finding of the validator."""

    severity: str
    rule: str
    vuid: str | None
    message: str
    instruction: Instruction | None
    source: Source | None


class Error(Exception):
    """A job failed. `diagnostics` has the broken rules, if that was the cause."""

    diagnostics: Sequence[Diagnostic] = ()


class UsageError(Error, ValueError):
    """A flag, an environment or another argument is wrong."""


class ValidationError(Error):
    """The input is malformed or invalid."""


class AssemblyError(Error):
    """The text does not assemble. `line` and `column` count from 1."""

    line: int
    column: int


def _diagnostic(fields: dict[str, Any]) -> Diagnostic:
    instruction, source = fields["instruction"], fields["source"]
    return Diagnostic(
        fields["severity"],
        fields["rule"],
        fields["vuid"],
        fields["message"],
        instruction and Instruction(**instruction),
        source and Source(**source),
    )


def from_json(text: str) -> Error:
    failure = json.loads(text)
    kinds = {"usage": UsageError, "validation": ValidationError, "assembly": AssemblyError, "job": Error}
    error = kinds[failure["kind"]](failure["message"])
    error.diagnostics = [_diagnostic(fields) for fields in failure["diagnostics"]]
    if isinstance(error, AssemblyError):
        error.line, error.column = failure["line"], failure["column"]
    return error
