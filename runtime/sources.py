"""Finds, expands and parses the files of a kernel, and remembers what was made from them."""

import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from directrix.emitters.translator.plan import Plan, Target
from directrix.grammar.errors import DirectrixError, Position
from directrix.runtime.base import Kernel
from directrix.toolchain import cache

if TYPE_CHECKING:
    from directrix.emitters.translator.names import Source
    from directrix.grammar.directive import Directive
    from directrix.grammar.fortran import tree

SUFFIXES = (".fpp", ".fypp", ".f90", ".F90")
_GENERATING_FOLDERS = ("grammar", "analysis", "toolchain", "emitters", "macros", "runtime")
_READING_LIBRARIES = ("fypp", "lark", "tree_sitter_fortran")

Made = TypeVar("Made")
Digests = dict[Path, str]

_expanded: dict[tuple[Path, str], tuple["Source", Digests]] = {}
_MAX_REMEMBERED = 256


@lru_cache(maxsize=_MAX_REMEMBERED)
def _read(
    path: str, lines: tuple[str, ...], positions: tuple[Position, ...], directives: "tuple[tuple[int, Directive], ...]"
) -> "Source":
    from directrix.emitters.translator.names import Source
    from directrix.grammar.reader.program import read_expansion

    program = read_expansion(path, lines, positions, dict(directives))
    program.require_valid()
    return Source(program)


def _expand(path: Path, defines: Mapping[str, object], include_dirs: Sequence[Path]) -> tuple["Source", Digests]:
    from directrix.macros.expansion import preprocess_file

    digests: Digests = {}

    def note(name: str | Path) -> None:
        """Before the file is read, so that an edit in between can only cause one more build."""
        digests.setdefault(Path(name).absolute(), cache.file_digest(Path(name)))

    note(path)
    expanded = preprocess_file(path, defines=defines, include_dirs=include_dirs, on_search=note)
    text = tuple(expanded.lines), tuple(expanded.positions), tuple(expanded.directives.items())
    return _read(str(path), *text), digests


def _are_current(digests: Digests) -> bool:
    return all(cache.file_digest(path) == known for path, known in digests.items())


class Files:
    """A source file and the modules that it uses. `digests` lists every file that was read or looked for."""

    def __init__(self, path: Path, defines: Mapping[str, object], include_dirs: Sequence[Path]) -> None:
        self.path, self.defines, self.include_dirs = path, defines, include_dirs
        self.digests: Digests = {}
        self._settings = repr((sorted(defines.items()), [folder.absolute() for folder in include_dirs]))
        self._sources: dict[Path, Source] = {}
        self._modules: dict[str, Path] = {}

    def source(self, path: Path | None = None) -> "Source":
        path = path or self.path
        if path not in self._sources:
            key = (path.absolute(), self._settings)
            if key not in _expanded or not _are_current(_expanded[key][1]):
                if len(_expanded) > _MAX_REMEMBERED:
                    _expanded.clear()
                _expanded[key] = _expand(path, self.defines, self.include_dirs)
            self._sources[path], digests = _expanded[key]
            self.digests |= digests
        return self._sources[path]

    def path_of(self, module: str) -> Path | None:
        if module not in self._modules:
            for folder in (self.path.parent, *self.include_dirs):
                in_any_case = folder.glob("".join(f"[{letter}{letter.upper()}]" for letter in module) + ".*")
                exact = (folder / f"{module}{suffix}" for suffix in SUFFIXES)
                for path in chain(exact, (each for each in in_any_case if each.suffix in SUFFIXES)):
                    self.digests[path.absolute()] = cache.file_digest(path)
                    if path.is_file():
                        self._modules[module] = path
                        return path
        return self._modules.get(module)

    def find_module(self, use: "tree.Use") -> "Source":
        path = self.path_of(use.module)
        if path is None:
            raise DirectrixError(f"there is no {use.module}.fpp beside this file or in an include folder", use.position)
        return self.source(path)

    def in_build_order(self) -> list[Path]:
        """Each file after those whose modules it uses. A module with no file is left to the compiler."""
        from directrix.grammar.fortran import tree

        ordered: dict[Path, None] = {}
        started = set()

        def add(path: Path) -> None:
            started.add(path)
            source = self.source(path)
            for use in tree.walk(source.file.body):
                if isinstance(use, tree.Use) and use.module not in source.modules:
                    found = self.path_of(use.module)
                    if found and found not in started:
                        add(found)
            ordered[path] = None

        add(self.path)
        return list(ordered)


@lru_cache(maxsize=1)
def _own_version() -> str:
    """Changes with any file of ours that shapes generated code, and with the libraries that read sources for us."""
    package = Path(__file__).parents[1]
    files = sorted(path for folder in _GENERATING_FOLDERS for path in (package / folder).rglob("*.*"))
    libraries = [spec.origin for spec in map(find_spec, _READING_LIBRARIES) if spec and spec.origin]
    ours = [cache.file_digest(path) for path in files if path.suffix != ".pyc"]
    return cache.digest(sys.version, ours, [os.stat(library).st_mtime_ns for library in libraries])


def remembered(kernel: Kernel, purpose: object, make: Callable[[Files], Made]) -> Made:
    """What `make` gives for the kernel's files, from the cache while none of them has changed."""
    is_relative = not all(path.is_absolute() for path in (kernel.source, *kernel.include_dirs))
    key = cache.digest(_own_version(), kernel, Path.cwd() if is_relative else "", purpose)
    if entry := cache.read("translations", key):
        digests, stored = pickle.loads(entry)  # whoever runs kernels runs the cache's binaries as well
        if _are_current(digests):
            return cast(Made, stored)
    files = Files(kernel.source, dict(kernel.switches), kernel.include_dirs)
    made = make(files)
    cache.write("translations", key, pickle.dumps((files.digests, made)))
    return made


def plan_of(kernel: Kernel, target: Target) -> Plan:
    def make(files: Files) -> Plan:
        from directrix.emitters.translator.translate import translate
        from directrix.macros.expansion import without_cycle_collection

        with without_cycle_collection():
            return translate(files.source(), kernel.name.lower(), files.find_module, target)

    return remembered(kernel, target, make)


def names_of(kernel: Kernel) -> list[str]:
    """Of all the kernels in this one's file."""

    def make(files: Files) -> list[str]:
        from directrix.emitters.translator.translate import kernel_names

        return kernel_names(files.source())

    return remembered(kernel, "names", make)
