"""Fails if the files or folders of a crate import each other in a circle, or if a file has no `//!` header.

    python3 tools/check_imports.py [CRATE_FOLDER ...]

With no argument it checks every crate of the workspace. An import is a `use` or a path in the code, and it leads to
the file that defines the name, through any re-exports. `mod x;`, a re-export that the file does not use itself, and
anything under `#[cfg(test)]` are not imports. The check reads names and not types, so it does not see method calls.
"""

from __future__ import annotations

import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).resolve().parents[1]
CRATE_ROOTS = ["build.rs", "src/lib.rs", "src/main.rs", "src/bin/*.rs", "src/bin/*/main.rs"]
CRATE_ROOTS += [f"{folder}/{root}" for folder in ("tests", "examples", "benches") for root in ("*.rs", "*/main.rs")]
SOURCES = ["build.rs", "src/**/*.rs", "tests/**/*.rs", "examples/**/*.rs", "benches/**/*.rs"]
HEADER = re.compile(r"(\s*(//(?!!).*|#!\[(?!doc).*)\n)*\s*(//! *\S|#!\[doc)")
TOKEN = re.compile(
    r"""(?P<ignored> //[^\n]*
                   | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes)
                   | [bc]?"(?:\\.|[^"\\])*"
                   | b?'(?:\\.[^']*|[^'\\])'
                   | '\w+ )
        | /\* | (?:r\#)?\w+ | :: | \.\. | \S""",
    re.VERBOSE | re.DOTALL,
)
COMMENT_BRACKET = re.compile(r"/\*|\*/")
DEFINES = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
CFG_TEST = ["#", "[", "cfg", "(", "test", ")", "]"]
NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

Segments = tuple[str, ...]


@dataclass(eq=False)
class Module:
    """A Rust module: the names that it offers, and the paths that its code mentions."""

    file: Path
    # The module path of `file` in its crate. An inline module shares it with its parent.
    place: Segments
    # Where the files of its child modules are.
    folder: Path
    parent: Module | None
    children: dict[str, Module] = field(default_factory=dict)
    defined: set[str] = field(default_factory=set)
    aliases: dict[str, Segments] = field(default_factory=dict)
    globs: list[Segments] = field(default_factory=list)
    mentions: list[tuple[Segments, int]] = field(default_factory=list)

    def walk(self) -> Iterator[Module]:
        yield self
        for child in self.children.values():
            yield from child.walk()


class Import(NamedTuple):
    """One line of `source` that needs something which `target` defines."""

    source: Module
    target: Module
    line: int


Graph = dict[Path, dict[Path, Import]]


def tokenize(text: str) -> tuple[list[str], list[int]]:
    """Returns the words and signs outside comments and literals, and the line of each."""
    tokens: list[str] = []
    lines: list[int] = []
    position, counted, line = 0, 0, 1
    while found := TOKEN.search(text, position):
        position = found.end()
        if found[0] == "/*":
            depth = 1
            while depth and (bracket := COMMENT_BRACKET.search(text, position)):
                depth += 1 if bracket[0] == "/*" else -1
                position = bracket.end()
        elif not found["ignored"]:
            line += text.count("\n", counted, found.start())
            counted = found.start()
            tokens.append(found[0].removeprefix("r#"))
            lines.append(line)
    return tokens, lines


def is_name(token: str) -> bool:
    return token.isidentifier()


class Parser:
    """Reads one file into its module, and the files of the modules that it declares."""

    def __init__(self, file: Path) -> None:
        self.tokens, self.lines = tokenize(file.read_text(encoding="utf-8"))
        self.at = 0

    def peek(self, offset: int = 0) -> str:
        index = self.at + offset
        return self.tokens[index] if 0 <= index < len(self.tokens) else ""

    def take(self) -> str:
        self.at += 1
        return self.peek(-1)

    def read_module(self, module: Module) -> None:
        """Reads up to the brace that closes the module, or to the end of the file."""
        depth = 0
        while (token := self.peek()) and depth >= 0:
            if token == "#" and self.tokens[self.at : self.at + len(CFG_TEST)] == CFG_TEST:
                self.skip_item()
            elif token == "mod" and self.peek(2) in (";", "{"):
                self.read_child(module)
            elif token == "use" and self.peek(1) != "<":
                is_reexport = self.peek(-1) in ("pub", ")")
                self.take()
                self.read_use(module, (), is_reexport)
            elif token in DEFINES and is_name(self.peek(1)) and self.peek(1) not in DEFINES:
                if depth == 0:
                    module.defined.add(self.peek(1))
                self.at += 2
            elif is_name(token):
                self.read_path(module)
            else:
                depth += NESTING.get(self.take(), 0)

    def skip_item(self) -> None:
        depth = 0
        while token := self.peek():
            depth += NESTING.get(token, 0)
            if depth < 0:
                return
            self.take()
            if depth == 0 and token in (";", "}"):
                return

    def read_child(self, module: Module) -> None:
        _, name, opening = self.take(), self.take(), self.take()
        folder = module.folder / name
        if opening == "{":
            module.children[name] = Module(module.file, module.place, folder, module)
            self.read_module(module.children[name])
            return
        for file in (module.folder / f"{name}.rs", folder / "mod.rs"):
            if file.exists():
                module.children[name] = Module(file, (*module.place, name), folder, module)
                Parser(file).read_module(module.children[name])

    def read_use(self, module: Module, path: Segments, is_reexport: bool) -> None:
        """Reads one branch of a `use` tree, below `path`."""
        line = self.lines[self.at]
        while self.peek() == "::" or (is_name(self.peek()) and self.peek() != "as"):
            if (segment := self.take()) != "::" and not (segment == "self" and path):
                path += (segment,)
        if self.peek() == "{":
            while self.take() not in ("}", "") and self.peek() != "}":
                self.read_use(module, path, is_reexport)
            if self.peek(-1) != "}":
                self.take()
            return
        if self.peek() == "*":
            self.take()
            module.globs.append(path)
            path += ("*",)
        elif self.peek() == "as":
            self.take()
            module.aliases[self.take()] = path
        elif path:
            module.aliases[path[-1]] = path
        if path and not is_reexport:
            module.mentions.append((path, line))

    def read_path(self, module: Module) -> None:
        line, before = self.lines[self.at], self.peek(-1)
        path = [self.take()]
        while self.peek() == "::" and is_name(self.peek(1)):
            self.take()
            path.append(self.take())
        # A lone lower-case word is a variable or a field unless it is called.
        is_item = len(path) > 1 or path[0][0].isupper() or self.peek() in ("(", "!", "::")
        if is_item and before not in (".", "::"):
            module.mentions.append((tuple(path), line))


class Meaning(NamedTuple):
    """What a name stands for: `module` itself, or an item that `module` defines."""

    module: Module
    is_item: bool


Searches = frozenset[tuple[Module, str]]


def look_up(module: Module, name: str, under_way: Searches) -> list[Meaning]:
    """Finds a name in a module. It can have two meanings, as a function may be named like a module."""
    if name == "crate" and module.parent:
        return look_up(module.parent, name, under_way)
    if name in ("crate", "self"):
        return [Meaning(module, False)]
    if name == "super":
        return [Meaning(module.parent, False)] if module.parent else []
    meanings = [Meaning(module.children[name], False)] if name in module.children else []
    if name in module.defined:
        return [*meanings, Meaning(module, True)]
    if (module, name) in under_way:
        return meanings
    under_way |= {(module, name)}
    if name in module.aliases:
        return meanings + resolve(module, module.aliases[name], under_way)
    for glob in [] if meanings else module.globs:
        for source in resolve(module, glob, under_way):
            if not source.is_item:
                meanings += look_up(source.module, name, under_way)
    return meanings


def resolve(module: Module, path: Segments, under_way: Searches = frozenset()) -> list[Meaning]:
    """Follows a path from a module. A path into another crate has no meaning here."""
    meanings = look_up(module, path[0], under_way)
    for name in path[1:]:
        inside = next((meaning.module for meaning in meanings if not meaning.is_item), None)
        if inside is None:
            break
        meanings = look_up(inside, name, under_way)
        if not meanings and name not in inside.aliases:
            # This is a glob, or a name that a macro defines.
            return [Meaning(inside, True)]
    return meanings


def imports_of(root_file: Path) -> list[Import]:
    """Lists every import between two files of the library, program or test that starts at `root_file`."""
    root = Module(root_file, (), root_file.parent, None)
    Parser(root_file).read_module(root)
    return [
        Import(module, meaning.module, line)
        for module in root.walk()
        for path, line in module.mentions
        for meaning in resolve(module, path)
        if meaning.is_item and meaning.module.file != module.file
    ]


def as_siblings(one: Import) -> tuple[Path, Path]:
    """Names the two ends of an import as they appear in the innermost module that contains both."""
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one.source.place, one.target.place)))

    def sibling(module: Module) -> Path:
        if len(module.place) == shared:
            return module.file
        while module.parent and len(module.parent.place) > shared:
            module = module.parent
        # The folder gets a name of its own, as the module's file is also a node among that module's children.
        return module.folder if any(inner.file != module.file for inner in module.walk()) else module.file

    return sibling(one.source), sibling(one.target)


def shortest_circle(graph: Graph, start: Path) -> list[Path] | None:
    routes, seen = deque([[start]]), {start}
    while routes:
        route = routes.popleft()
        for node in graph.get(route[-1], {}):
            if node == start:
                return [*route, start]
            if node not in seen:
                seen.add(node)
                routes.append([*route, node])
    return None


def circles(edges: Iterable[tuple[tuple[Path, Path], Import]]) -> Iterator[tuple[list[Path], list[Import]]]:
    """Yields short circles with their imports, until every node that lies on a circle has been shown."""
    graph: Graph = {}
    for (source, target), one in edges:
        graph.setdefault(source, {}).setdefault(target, one)
    shown: set[Path] = set()
    for circle in sorted(filter(None, (shortest_circle(graph, node) for node in sorted(graph))), key=len):
        if not shown.issuperset(circle):
            shown.update(circle)
            yield circle, [graph[source][target] for source, target in zip(circle, circle[1:])]


def describe(crate: Path, sort: str, circle: list[Path], imports: list[Import]) -> str:
    names = [f"{node.relative_to(crate)}{'/' if node.is_dir() else ''}" for node in circle]
    lines = [f"{os.path.relpath(crate)}: a circle of {sort}: {' -> '.join(names)}"]
    for one in imports:
        code = one.source.file.read_text(encoding="utf-8").split("\n")[one.line - 1].strip()
        lines.append(f"    {os.path.relpath(one.source.file)}:{one.line}: {code}")
    return "\n".join(lines)


def matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def problems_of(crate: Path) -> Iterator[str]:
    """Yields a message for each circle and each missing header in a crate's folder."""
    for file in matching(crate, SOURCES):
        if not HEADER.match(file.read_text(encoding="utf-8")):
            yield f"{os.path.relpath(file)}: start the file with a `//!` comment that says what it is for"
    for root in matching(crate, CRATE_ROOTS):
        imports = imports_of(root)
        for circle, steps in circles(((one.source.file, one.target.file), one) for one in imports):
            yield describe(crate, "files", circle, steps)
        for circle, steps in circles((as_siblings(one), one) for one in imports):
            if any(node.is_dir() for node in circle):
                yield describe(crate, "folders", circle, steps)


def workspace_crates(workspace: Path) -> list[Path]:
    manifest = (workspace / "Cargo.toml").read_text(encoding="utf-8")
    members = re.findall(r'"([^"]+)"', manifest.partition("members = [")[2].partition("]")[0])
    return [file.parent for file in matching(workspace, (f"{member}/Cargo.toml" for member in members))]


def main(arguments: list[str]) -> int:
    crates = [Path(argument).resolve() for argument in arguments] or workspace_crates(REPOSITORY)
    for crate in crates:
        if not (crate / "Cargo.toml").exists():
            print(f"{crate} is not a crate: it has no Cargo.toml", file=sys.stderr)
            return 2
    problems = [problem for crate in crates for problem in problems_of(crate)]
    print("\n".join(problems) or f"No circle of imports and no missing header in {len(crates)} crate(s)")
    return 1 if problems or not crates else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
