"""From a source with macros to Fortran for one compiler and model."""

import gc
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from directrix.emitters.folding import WIDTH
from directrix.emitters.target import Target
from directrix.grammar.errors import DirectrixError, Position, suggestion
from directrix.macros.bridge import compiler_variables
from directrix.macros.fypp_module import fypp
from directrix.macros.fypp_stages import read_source
from directrix.macros.line_markers import with_line_markers
from directrix.macros.templates import Folder, Preprocessed, run_template
from directrix.toolchain.compilers import MODELS, Compiler
from directrix.toolchain.facts import Facts

if TYPE_CHECKING:
    from directrix.grammar.edits import Edits

__all__ = ["Expansion", "Preprocessed", "Settings", "expand_file", "expand_text", "preprocess_file"]

_IGNORED = {"omp": re.compile(r"(?i)\s*!\$acc"), "acc": re.compile(r"(?i)\s*!\$omp.*target")}


class Expansion(NamedTuple):
    text: str
    positions: list[Position]  # for each line of the text
    includes: list[str]
    warnings: list[tuple[Position, str]]


class Additions(NamedTuple):
    """Lines that go in among those of a template's output, once its directives are written."""

    edits: "Edits"
    includes: list[str]
    warnings: list[tuple[Position, str]]


class Settings(NamedTuple):
    compiler: Compiler | None  # a source with no directives needs none
    model: str
    facts: Facts
    defines: Mapping[str, object]
    include_dirs: tuple[str | Path, ...] = ()
    explain: bool = False
    marker_format: str | None = None  # cpp, gfortran5 or std
    mark_continuations: bool = False
    folder: Folder | None = fypp.FortranLineFolder(WIDTH)  # for Fortran lines that macros make too long
    encoding: str = "utf-8"
    file_root: str | None = None
    fixed_form: bool = False
    instrument: "Callable[[Preprocessed, str, Settings], Additions] | None" = None


def check_target(compiler: Compiler | None, model: str, facts: Facts) -> None:
    if model not in MODELS:
        raise DirectrixError(f"unknown model '{model}'{suggestion(model, MODELS)}; choose from {', '.join(MODELS)}")
    if compiler:
        facts.check_model(compiler, model)


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Nearly all that an expansion allocates lives to its end, so looking for garbage only makes time superlinear."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def preprocessed(text: str, name: str, settings: Settings) -> Preprocessed:
    """What the template makes of the text for the settings' target."""
    openmp = settings.compiler and Target(settings.compiler, "omp", settings.facts)
    variables = compiler_variables(settings.compiler, openmp) | dict(settings.defines)
    names_elements = bool(openmp and settings.model in ("omp", "cpp") and openmp.quirk("associate-elements"))
    return run_template(
        name,
        text,
        variables,
        settings.include_dirs,
        settings.folder,
        settings.encoding,
        settings.file_root,
        names_elements=names_elements,
    )


@without_cycle_collection()
def expand_text(text: str, name: str, settings: Settings) -> Expansion:
    """`name` is the path for messages, and its folder is searched first for includes."""
    check_target(settings.compiler, settings.model, settings.facts)
    source = preprocessed(text, name, settings)
    located = list(zip(source.lines, source.positions, strict=True))
    includes, warnings = source.includes, list[tuple[Position, str]]()
    if source.directives:
        position = source.positions[min(source.directives)]
        if settings.fixed_form:
            raise DirectrixError("the directive macros write free form only; leave out --fixed-format", position)
        if settings.compiler is None:
            raise DirectrixError("directives need a compiler; name it, as in -D MFC_COMPILER='\"GNU\"'", position)
    if source.directives or settings.instrument:
        from directrix.macros.directives import written

        located, read, warnings = written(source, name, settings)
        includes = list(dict.fromkeys([*includes, *read]))
    elif settings.model in _IGNORED and any(map(_IGNORED[settings.model].match, source.lines)):
        from directrix.macros.directives import ignored_in

        warnings = ignored_in(source, name, settings.model)
    if settings.marker_format:
        located = list(with_line_markers(located, name, settings.marker_format, settings.mark_continuations))
    return Expansion(
        "".join([f"{line}\n" for line, _ in located]), [position for _, position in located], includes, warnings
    )


def expand_file(
    path: Path,
    compiler: Compiler | str,
    model: str,
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | Path] = (),
    line_markers: bool = False,
    facts: Facts | None = None,
) -> Expansion:
    facts = facts or Facts()
    chosen = facts.compiler(compiler) if isinstance(compiler, str) else compiler
    settings = Settings(
        chosen, model, facts, defines or {}, tuple(include_dirs), marker_format="cpp" if line_markers else None
    )
    return expand_text(read_source(Path(path)), str(path), settings)


def preprocess_file(
    path: Path,
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | Path] = (),
    on_search: Callable[[str], None] | None = None,
) -> Preprocessed:
    """The stage before any compiler or model is chosen. `on_search` hears of each place tried for an include."""
    variables = compiler_variables(None, None) | dict(defines or {})
    return run_template(str(path), read_source(Path(path)), variables, include_dirs, on_search=on_search)
