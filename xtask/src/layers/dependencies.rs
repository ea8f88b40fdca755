//! Which crate may depend on which. What only tests need is free.

use std::path::Path;

use anyhow::Result;
use xtask::output;

use crate::command;

/// The folders under `crates/`, and which of the others each may import.
const LAYERS: [(&str, &[&str]); 9] = [
    ("core", &[]),
    ("store", &["core"]),
    ("client", &[]),
    ("locale", &["core"]),
    ("gate", &["core", "store", "client"]),
    ("connect", &["core", "gate"]),
    ("channels", &["core", "locale", "gate", "connect"]),
    ("web", &["core", "client", "locale", "gate", "connect", "channels"]),
    ("visto", &["core", "store", "client", "locale", "gate", "connect", "channels", "web"]),
];
const ASYNC: &[&str] = &["async-std", "async-trait", "futures-core", "smol", "tokio"];
const PROTOCOLS: &[&str] =
    &["axum", "h2", "http", "hyper", "lettre", "mail-parser", "reqwest", "rmcp", "tungstenite", "ureq"];
/// Libraries that a crate may not have, even through another.
const BANS: [(&str, &[&str]); 3] = [("core", ASYNC), ("core", PROTOCOLS), ("gate", PROTOCOLS)];

pub fn forbidden(workspace: &Path) -> Result<Vec<String>> {
    let direct = tree(workspace, "--workspace --edges normal,build --depth 1 --no-dedupe")?;
    let members: Vec<_> = direct.iter().filter(|(depth, _)| *depth == 0).map(|(_, name)| name).collect();
    let mut faults = Vec::new();
    for family in direct.chunk_by(|_, (depth, _)| *depth > 0) {
        let [(_, name), imports @ ..] = family else { continue };
        let Some((layer, allowed)) = LAYERS.iter().find(|(layer, _)| package(layer) == *name) else {
            if !["xtask", "visto-bench", "visto-fuzz"].contains(&name.as_str()) {
                faults.push(format!("{name} has no layer: give it one in {}", file!()));
            }
            continue;
        };
        for (_, import) in imports {
            if members.contains(&import) && !allowed.iter().any(|layer| package(layer) == *import) {
                faults.push(format!("{name} may not depend on {import}"));
            }
        }
        let banned: Vec<_> = BANS.iter().filter(|(of, _)| of == layer).flat_map(|(_, libraries)| *libraries).collect();
        if !banned.is_empty() {
            faults.extend(reached(workspace, name, &banned)?);
        }
    }
    Ok(faults)
}

/// Asks for this package alone, so that features which other crates turn on do not count.
fn reached(workspace: &Path, name: &str, banned: &[&&str]) -> Result<Vec<String>> {
    let (mut chain, mut faults) = (Vec::new(), Vec::new());
    for (depth, library) in tree(workspace, &format!("--package {name} --edges normal"))? {
        chain.truncate(depth);
        let is_banned = |library: &String| banned.contains(&&library.as_str());
        let is_first = is_banned(&library) && !chain.iter().any(is_banned);
        chain.push(library);
        if is_first {
            faults.push(format!("{name} may not depend on {}: {}", chain[depth], chain.join(" -> ")));
        }
    }
    Ok(faults)
}

fn package(layer: &str) -> String {
    if layer == "visto" { layer.into() } else { format!("visto-{layer}") }
}

/// The lines of `cargo tree`, each as a depth and a package.
fn tree(workspace: &Path, options: &str) -> Result<Vec<(usize, String)>> {
    let mut tree = command(&format!("cargo tree --locked --all-features --prefix depth --format |{{p}} {options}"));
    let printed = output(tree.current_dir(workspace))?;
    let lines = printed.lines().filter_map(|line| line.split(' ').next()?.split_once('|'));
    lines.map(|(depth, name)| Ok((depth.parse()?, name.into()))).collect()
}
