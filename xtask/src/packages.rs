//! A wheel and an npm package that hold the binary, for people without Rust. Each installs it as it is, with no launcher.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result, bail};
use xtask::output;

use crate::{command, run};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "The Visto server and command line: a self-hosted approval gate for AI agents";
const README: &str = "# visto-server

This package installs the program `visto`. Run `visto serve` in an empty folder, and open the link that it prints.
The SDK is the package `visto`.
";

/// `host` is the Rust target that the binary was built for.
pub fn build(binary: &Path, host: &str, dist: &Path) -> Result<()> {
    let (processor, in_npm) = match host {
        "x86_64-unknown-linux-gnu" => ("x86_64", "x64"),
        "aarch64-unknown-linux-gnu" => ("aarch64", "arm64"),
        _ => bail!("the packages are made only on Linux with glibc, for x86-64 or Arm64, and this is {host}"),
    };
    wheel(binary, processor, dist)?;
    npm_package(binary, in_npm, dist)
}

fn wheel(binary: &Path, processor: &str, dist: &Path) -> Result<()> {
    let staged = tempfile::tempdir()?;
    let folder = |kind: &str| staged.path().join(format!("visto_server-{VERSION}.{kind}"));
    let info = folder("dist-info");
    install(binary, &folder("data").join("scripts"))?;
    fs::create_dir_all(info.join("licenses"))?;
    fs::copy("LICENSE", info.join("licenses/LICENSE"))?;
    let metadata = format!(
        "Metadata-Version: 2.4\nName: visto-server\nVersion: {VERSION}\nSummary: {SUMMARY}\nLicense-Expression: MIT\n\
         License-File: LICENSE\nDescription-Content-Type: text/markdown\n\n{README}"
    );
    fs::write(info.join("METADATA"), metadata)?;
    let tag = format!("py3-none-manylinux_2_{}_{processor}", least_glibc(binary)?);
    fs::write(
        info.join("WHEEL"),
        format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n"),
    )?;
    run(command("sh sdk/python/uv.sh tool run wheel==0.48.0 pack --dest-dir").arg(dist).arg(staged.path()))
}

fn npm_package(binary: &Path, processor: &str, dist: &Path) -> Result<()> {
    let staged = tempfile::tempdir()?;
    install(binary, &staged.path().join("bin"))?;
    fs::copy("LICENSE", staged.path().join("LICENSE"))?;
    fs::write(staged.path().join("README.md"), README)?;
    let manifest = format!(
        r#"{{
  "name": "visto-server",
  "version": "{VERSION}",
  "description": "{SUMMARY}",
  "license": "MIT",
  "bin": {{ "visto": "bin/visto" }},
  "os": ["linux"],
  "cpu": ["{processor}"],
  "libc": ["glibc"]
}}
"#
    );
    fs::write(staged.path().join("package.json"), manifest)?;
    run(command("npm pack --silent --pack-destination").arg(dist).current_dir(&staged))
}

/// A binary that came through an artifact store may have lost its mode.
pub fn install(binary: &Path, folder: &Path) -> Result<()> {
    let copy = folder.join("visto");
    fs::create_dir_all(folder)?;
    fs::copy(binary, &copy).with_context(|| format!("cannot copy {}", binary.display()))?;
    Ok(fs::set_permissions(copy, fs::Permissions::from_mode(0o755))?)
}

/// The N of the oldest glibc 2.N that runs the binary, so that pip refuses the wheel on an older system.
fn least_glibc(binary: &Path) -> Result<u32> {
    let needs = output(command("readelf --version-info").arg(binary))?;
    let minors =
        needs.split_whitespace().filter_map(|word| word.strip_prefix("GLIBC_2.")?.split('.').next()?.parse().ok());
    minors.max().with_context(|| format!("{} is not linked with glibc", binary.display()))
}
