//! Builds what a release publishes, and tries it away from the checkout.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use xtask::{output, postgres::Postgres, root};

use crate::{command, run, target_folder, tools};

/// A shell, and the name under which it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "visto.bash"), ("zsh", "_visto"), ("fish", "visto.fish")];
/// The main job: the first minute, and the promises.
const MAIN_JOB: [&str; 2] = ["gate/test_first_minute.py", "gate/test_promises.py"];

/// Gives the archive. A debug build is for trying this command itself.
pub fn dist(is_debug: bool) -> Result<PathBuf> {
    tools::install()?;
    // Left to itself, Cargo would build the profile `dist` in target/dist, which is emptied below.
    let (flags, target, profile) = if is_debug {
        ("--workspace --all-features", target_folder(), "debug")
    } else {
        ("--profile dist -p visto", target_folder().join("dist-build"), "dist")
    };
    run(command(&format!("cargo build --locked {flags} --target-dir")).arg(&target))?;
    let binary = target.join(profile).join("visto");
    let host = output(&mut command("rustc --print host-tuple"))?;
    let (name, dist) = (format!("visto-{}-{host}", env!("CARGO_PKG_VERSION")), root().join("target/dist"));
    let staged = dist.join(&name);
    empty(&dist)?;

    fs::create_dir_all(staged.join("completions"))?;
    fs::copy(&binary, staged.join("visto"))?;
    fs::copy("LICENSE", staged.join("LICENSE"))?;
    for (shell, file) in COMPLETIONS {
        fs::write(
            staged.join("completions").join(file),
            output(Command::new(&binary).args(["completions", shell]))? + "\n",
        )?;
    }
    let archive = dist.join(format!("{name}.tar.gz"));
    run(command("tar --owner=0 --group=0 --numeric-owner -czf").arg(&archive).arg("-C").arg(&dist).arg(&name))?;
    fs::remove_dir_all(&staged)?;

    run(command("sh sdk/python/uv.sh build --wheel --no-create-gitignore sdk/python --out-dir").arg(&dist))?;

    run(&mut command("npm ci --no-audit --no-fund"))?;
    // What an earlier build left there would be packed too.
    empty(Path::new("sdk/typescript/dist"))?;
    // `.npmrc` turns scripts off, `prepack` among them.
    run(&mut command("npm run build"))?;
    run(command("npm pack --silent --workspace visto --pack-destination").arg(&dist))?;

    let mut files: Vec<_> = fs::read_dir(&dist)?.map(|entry| Ok(entry?.file_name())).collect::<Result<_>>()?;
    files.sort();
    let sums = output(command("sha256sum").args(files).current_dir(&dist))?;
    fs::write(dist.join("SHA256SUMS"), format!("{sums}\n"))?;
    println!("\nIn {}:\n{sums}", dist.display());
    Ok(archive)
}

/// What comes from git is the last commit, so changes that are not committed are in the packages alone.
pub fn try_packages(is_debug: bool) -> Result<()> {
    let archive = dist(is_debug)?;
    let (outside, postgres) = (tempfile::tempdir()?, Postgres::start()?);
    let (repository, commit) = (format!("file://{}", root().display()), output(&mut command("git rev-parse HEAD"))?);
    let test = |binary: &str, files: &[&str]| {
        let mut tests = command("bash tests/test.sh");
        tests.env("VISTO_BIN", outside.path().join(binary)).env("VISTO_TEST_POSTGRES", postgres.url());
        tests.env("VISTO_DIST", root().join("target/dist")).env("VISTO_GIT", format!("{repository}@{commit}"));
        run(tests.args(files))
    };

    run(command("tar --strip-components=1 -xzf").arg(archive).current_dir(&outside))?;
    test("visto", &[MAIN_JOB.as_slice(), &["packages/trials.py"]].concat())?;

    // Cargo would take what was just built for the clone's own crates too. Their dependencies may stay.
    let mut clean = command("cargo clean --workspace");
    run(clean.args((!is_debug).then_some("--release")))?;
    let mut install = command("cargo install visto --locked --root installed --git");
    install.args([&repository, "--rev", &commit]).args(is_debug.then_some("--debug"));
    run(install.arg("--target-dir").arg(target_folder()).current_dir(&outside))?;
    test("installed/bin/visto", &MAIN_JOB)?;
    println!("\nThe archive, `cargo install`, the wheel, Python from git and the npm tarball all work.");
    Ok(())
}

fn empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(fs::create_dir_all(folder)?)
}
