//! Small made-up workspaces, on which the check must pass or fail.

use std::fs;

use xtask::output;

use crate::command;

/// What the check says of these packages, each with the rest of its manifest, and of these files of the core.
fn verdict(packages: &[(&str, &str)], files: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: String, text: &str| {
        let file = folder.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    };
    write("Cargo.toml".into(), "[workspace]\nresolver = '3'\nmembers = ['crates/*']\nexclude = ['libraries']");
    for (name, rest) in packages {
        let place = name.strip_prefix("visto-").map_or(format!("libraries/{name}"), |name| format!("crates/{name}"));
        write(format!("{place}/Cargo.toml"), &format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}"));
        write(format!("{place}/src/lib.rs"), "");
    }
    files.iter().for_each(|(path, text)| write(format!("crates/core/src/{path}"), text));
    output(command("cargo generate-lockfile --offline").current_dir(&folder)).unwrap();
    super::check(folder.path())
        .map_or_else(|error| format!("{error:#}").replace("the layers are broken:\n\n", ""), |()| "sound".into())
}

fn of_source(source: &str) -> String {
    verdict(&[("visto-core", "")], &[("lib.rs", source)]).lines().next().unwrap().into()
}

#[test]
fn a_crate_imports_only_what_its_layer_allows() {
    let with = |name, table| {
        let manifest = format!("[{table}]\nvisto-store.path = '../store'");
        verdict(&[("visto-store", ""), (name, &manifest)], &[])
    };
    assert_eq!(with("visto-gate", "dependencies"), "sound");
    assert_eq!(with("visto-web", "dev-dependencies"), "sound");
    assert_eq!(with("visto-web", "dependencies"), "visto-web may not depend on visto-store");
    assert_eq!(with("visto-core", "build-dependencies"), "visto-core may not depend on visto-store");
}

#[test]
fn a_crate_needs_a_layer() {
    assert!(verdict(&[("visto-extra", "")], &[]).starts_with("visto-extra has no layer"));
}

#[test]
fn the_core_has_no_runtime() {
    let core = ("visto-core", "[dependencies]\ntokio.path = '../../libraries/tokio'");
    assert_eq!(verdict(&[core, ("tokio", "")], &[]), "visto-core may not depend on tokio: visto-core -> tokio");
}

#[test]
fn the_gate_has_no_http_even_through_a_feature() {
    let client = "[dependencies]\nreqwest = { path = '../../libraries/reqwest', optional = true }\n\
                  [features]\ndefault = ['dep:reqwest']";
    let with = |defaults| {
        let gate = format!("[dependencies]\nvisto-client = {{ path = '../client', default-features = {defaults} }}");
        verdict(&[("visto-gate", &gate), ("visto-client", client), ("reqwest", "")], &[])
    };
    assert_eq!(with(false), "sound");
    assert_eq!(with(true), "visto-gate may not depend on reqwest: visto-gate -> visto-client -> reqwest");
}

#[test]
fn a_circle_names_a_file_for_each_edge() {
    let files = [
        ("lib.rs", "mod a; mod b; mod c;"),
        ("a/mod.rs", "mod inner;"),
        ("a/inner.rs", "use crate::b::B;"),
        ("b.rs", "use super::c;"),
        ("c.rs", "fn f() { crate::a::f() }"),
    ];
    let expected = "a circle of modules: a -> b -> c -> a
  crates/core/src/a/inner.rs uses crate::b::B
  crates/core/src/b.rs uses super::c
  crates/core/src/c.rs uses crate::a::f";
    assert_eq!(verdict(&[("visto-core", "")], &files), expected);
}

#[test]
fn no_way_of_writing_a_path_hides_a_circle() {
    for (root, b) in [
        ("", "use crate::{x, a::{self as other}};"),
        ("", "use self::super::a::*;"),
        ("", "fn f() { use crate::{a::{A}}; }"),
        ("", "fn f() { println!(\"{}\", 0..crate::a::A); }"),
        ("", "struct B(#[serde(with = \"crate::a\")] u8);"),
        ("pub use a::A;", "use crate::A;"),
        ("use self::a::A as Other;", "fn f(_: super::Other) {}"),
        ("pub use a::*;", "use crate::A;"),
        ("use a::A;", "use super::*; fn f(_: A) {}"),
        ("", "use crate as root; fn f(_: root::a::A) {}"),
    ] {
        let source = format!("{root} mod a {{ use crate::b::B; pub struct A; }} mod b {{ {b} }}");
        assert_eq!(of_source(&source), "a circle of modules: a -> b -> a", "{source}");
    }
}

#[test]
fn circles_count_at_every_depth() {
    let source = "mod top { mod a { use super::b::B; } mod b { mod deep { use crate::top::a::A; } } }";
    assert_eq!(of_source(source), "a circle of modules: top::a -> top::b -> top::a");
}

#[test]
fn these_are_no_circles() {
    for b in [
        "",
        "use crate::Root;",
        "use inner::Inner; mod inner { use super::B; }",
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "use other::a::A;",
        "use super::*; fn f(a: u8) -> u8 { a }",
        "use super::*; struct A; fn f(_: A) {}",
        "/// See [`crate::a`].\nstruct B;",
    ] {
        let source = format!("pub use a::*; struct Root; mod a {{ use crate::b::B; pub struct A; }} mod b {{ {b} }}");
        assert_eq!(of_source(&source), "sound", "{source}");
    }
}
