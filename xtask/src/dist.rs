//! Builds what a release publishes, and tries it away from the checkout.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use xtask::{output, postgres::Postgres, root};

use crate::{command, packages, run, target_folder, tools};

/// A shell, and the name under which it looks for completions.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "visto.bash"), ("zsh", "_visto"), ("fish", "visto.fish")];
/// The main job: the first minute, and the promises.
const MAIN_JOB: [&str; 2] = ["gate/test_first_minute.py", "gate/test_promises.py"];

/// Where the server's binary comes from. A debug build is for trying these commands themselves.
#[derive(PartialEq)]
pub enum Source {
    Release,
    Debug,
    Built(PathBuf),
}

impl Source {
    pub fn named(flags: &[&str], started_in: &Path) -> Option<Self> {
        match flags {
            [] => Some(Self::Release),
            ["--debug"] => Some(Self::Debug),
            ["--binary", path] => Some(Self::Built(started_in.join(path))),
            _ => None,
        }
    }

    fn binary(&self) -> Result<PathBuf> {
        // Left to itself, Cargo would build the profile `dist` in target/dist, which `dist` empties.
        let (flags, target, profile) = match self {
            Self::Built(binary) => return Ok(binary.clone()),
            Self::Debug => ("--workspace --all-features", target_folder(), "debug"),
            Self::Release => ("--profile dist -p visto", target_folder().join("dist-build"), "dist"),
        };
        run(command(&format!("cargo build --locked {flags} --target-dir")).arg(&target))?;
        Ok(target.join(profile).join("visto"))
    }
}

/// Gives the archive.
pub fn dist(source: &Source) -> Result<PathBuf> {
    tools::install()?;
    let own = tempfile::tempdir_in(root().join("target"))?;
    packages::install(&source.binary()?, own.path())?;
    let binary = own.path().join("visto");
    let version = output(Command::new(&binary).arg("--version"))?;
    ensure!(version == concat!("visto ", env!("CARGO_PKG_VERSION")), "the binary is `{version}`, and not this version");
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

    let changed = |file| fs::metadata(file).and_then(|file| file.modified()).ok();
    if changed("node_modules/.package-lock.json") < changed("package-lock.json") {
        run(&mut command("npm ci --no-audit --no-fund"))?;
    }
    run(command("npm pack --silent --pack-destination").arg(&dist).current_dir("sdk/typescript"))?;
    packages::build(&binary, &host, &dist)?;

    let mut files: Vec<_> = fs::read_dir(&dist)?.map(|entry| Ok(entry?.file_name())).collect::<Result<_>>()?;
    files.sort();
    let sums = output(command("sha256sum").args(files).current_dir(&dist))?;
    fs::write(dist.join("SHA256SUMS"), format!("{sums}\n"))?;
    println!("\nIn {}:\n{sums}", dist.display());
    Ok(archive)
}

/// What comes from git is the last commit, so changes that are not committed are in the packages alone.
pub fn try_packages(source: &Source) -> Result<()> {
    let archive = dist(source)?;
    tools::install_checkers()?;
    let (outside, postgres) = (tempfile::tempdir()?, Postgres::start()?);
    let (repository, commit) = (format!("file://{}", root().display()), output(&mut command("git rev-parse HEAD"))?);
    let test = |binary: &str, files: &[&str]| {
        let mut tests = command("bash tests/test.sh");
        tests.env("VISTO_BIN", outside.path().join(binary)).env("VISTO_TEST_POSTGRES", postgres.url());
        tests.env("VISTO_DIST", root().join("target/dist")).env("VISTO_GIT", &repository).env("VISTO_COMMIT", &commit);
        run(tests.args(files))
    };
    let as_a_user = |line: &str| run(command("sh -c").arg(line).arg(root().join("target/dist")).current_dir(&outside));

    run(command("tar --strip-components=1 -xzf").arg(archive).current_dir(&outside))?;
    test("visto", &[MAIN_JOB.as_slice(), &["packages/trials.py", "packages/deployment.py"]].concat())?;
    as_a_user(r#"python3 -m venv python && python/bin/pip install --quiet --no-index "$0"/visto_server-*.whl"#)?;
    test("python/bin/visto", &MAIN_JOB)?;
    as_a_user(r#"npm install --global --prefix node --offline --ignore-scripts "$0"/visto-server-*.tgz"#)?;
    test("node/bin/visto", &MAIN_JOB)?;
    println!("\nThe server's three packages work, and so do both SDKs, from their packages and from git.");
    if matches!(source, Source::Built(_)) {
        println!("`cargo install` was not tried, since --binary compiles nothing.");
        return Ok(());
    }

    let is_debug = *source == Source::Debug;
    // Cargo would take what was just built for the clone's own crates too. Their dependencies may stay.
    let mut clean = command("cargo clean --workspace");
    run(clean.args((!is_debug).then_some("--release")))?;
    let mut install = command("cargo install visto --locked --root installed --git");
    install.args([&repository, "--rev", &commit]).args(is_debug.then_some("--debug"));
    run(install.arg("--target-dir").arg(target_folder()).current_dir(&outside))?;
    test("installed/bin/visto", &MAIN_JOB)?;
    println!("\n`cargo install` works too.");
    Ok(())
}

fn empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(fs::create_dir_all(folder)?)
}
