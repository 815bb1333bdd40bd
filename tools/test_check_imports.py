"""Shows what the import check catches and what it lets pass, on small crates in temporary folders."""

from __future__ import annotations

import contextlib
import io
import tempfile
import unittest
from pathlib import Path

import check_imports


def check(files: dict[str, str], header: str = "//! A file.\n") -> tuple[int, str]:
    """Returns the exit code and output for a crate with these files in `src`."""
    with tempfile.TemporaryDirectory() as crate, contextlib.redirect_stdout(io.StringIO()) as output:
        Path(crate, "Cargo.toml").touch()
        for name, code in files.items():
            file = Path(crate, "src", name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(header + code)
        return check_imports.main([crate]), output.getvalue()


def with_b(code: str, lib: str = "") -> dict[str, str]:
    """A crate in which `a.rs` imports `b.rs`, so that any import of `a.rs` in `code` closes a circle."""
    return {
        "lib.rs": f"mod a; mod b; {lib}",
        "a.rs": "use crate::b::B;\npub struct A; pub fn a() {}",
        "b.rs": f"{code}\npub struct B;",
    }


class ImportCheck(unittest.TestCase):
    def assert_fails(self, files: dict[str, str], *expected: str) -> None:
        code, output = check(files)
        self.assertEqual(code, 1, files)
        for text in expected:
            self.assertIn(text, output)

    def assert_passes(self, files: dict[str, str]) -> None:
        code, output = check(files)
        self.assertEqual(code, 0, output)

    def test_a_circle_of_files_is_shown_with_its_lines(self) -> None:
        self.assert_fails(
            with_b("/* one\ntwo */\nuse super::a::A;"),
            "a circle of files: src/a.rs -> src/b.rs -> src/a.rs",
            "a.rs:2: use crate::b::B;",
            "b.rs:4: use super::a::A;",
        )

    def test_every_way_to_name_an_item_is_an_import(self) -> None:
        for code in [
            "use crate::{b::{self,}, a::{A as Other}};",
            "use crate::a::*;",
            "use crate::a::{self as other}; fn f() { other::a() }",
            "fn f<'x>(quote: &'x u8) { let _ = ('\"', crate::a::A, '\"'); }",
            "fn f() { self::super::a::a() }",
            "mod inner { use super::super::a::A; }",
            "pub use crate::a::A; fn f(_: A) {}",
            "#[cfg(test)] mod tests { fn f() {} } use crate::a::A;",
        ]:
            with self.subTest(code):
                self.assert_fails(with_b(code), "src/a.rs -> src/b.rs -> src/a.rs")

    def test_a_reexport_leads_to_the_defining_file(self) -> None:
        for lib, code in [
            ("pub use a::A as Renamed;", "use crate::Renamed;"),
            ("pub use a::*;", "use crate::A;"),
            ("pub use a::a;", "fn f() { crate::a() }"),
        ]:
            with self.subTest(lib):
                self.assert_fails(with_b(code, lib), "src/a.rs -> src/b.rs -> src/a.rs")

    def test_comments_strings_tests_and_pure_reexports_are_not_imports(self) -> None:
        for code in [
            "/// See [`crate::a::A`].",
            "/* /* nested */ crate::a::A */",
            'const S: &str = "\\" crate::a::A";',
            'const S: &str = r#"" crate::a::A "#;',
            "#[cfg(test)]\nmod tests { fn f() {} use crate::a::A; }",
            "pub use crate::a::A;",
            "pub(crate) use crate::a::{A, a}; fn f(a: u8) { a.a() }",
            "use other_crate::a::A;",
        ]:
            with self.subTest(code):
                self.assert_passes(with_b(code))

    def test_a_child_may_use_its_parent_unless_the_parent_uses_it(self) -> None:
        files = {"lib.rs": "mod a;", "a.rs": "mod child; pub struct A;", "a/child.rs": "use super::A; pub fn f() {}"}
        self.assert_passes(files)
        files["a.rs"] += "fn g() { child::f() }"
        self.assert_fails(files, "a circle of files", "src/a/child.rs -> src/a.rs")

    def test_folders_form_a_circle_even_if_their_files_do_not(self) -> None:
        files = {
            "lib.rs": "mod a; mod b;",
            "a/mod.rs": "pub mod high; pub mod low;",
            "a/high.rs": "use crate::b::B;",
            "a/low.rs": "pub struct Low;",
            "b.rs": "use crate::a::low::Low; pub struct B;",
        }
        self.assert_fails(files, "a circle of folders: src/a/ -> src/b.rs -> src/a/", "high.rs:2: use crate::b::B;")
        self.assertNotIn("a circle of files", check(files)[1])

    def test_a_file_needs_a_header(self) -> None:
        code, output = check({"lib.rs": "//! A crate.\nmod a;", "a.rs": "/// An item.\npub struct A;"}, header="")
        self.assertEqual(code, 1)
        self.assertIn("a.rs: start the file with a `//!` comment", output)
        self.assertNotIn("lib.rs", output)

    def test_the_crates_of_this_workspace_are_found(self) -> None:
        crates = check_imports.workspace_crates(check_imports.REPOSITORY)
        self.assertIn(check_imports.REPOSITORY / "host/operator", crates)
        self.assertIn(check_imports.REPOSITORY / "plugins/auth-module", crates)
