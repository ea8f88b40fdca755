//! `visto key`

use std::{io::IsTerminal, path::Path};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use visto_gate::rotation::{Rotated, Rotation, Step};

use super::{gate_on, output::Output};
use crate::{
    config::Config,
    installation::open_existing,
    key_file::{KeyFile, new_key},
};

#[derive(Subcommand)]
pub enum Command {
    /// Create a new secret key, and sign and encrypt the stored data with it. Servers can keep running. If it is
    /// interrupted, run it again
    Rotate {
        /// The old key has leaked: revoke every credential and passkey, and have people decide again on approved, unsent requests
        #[arg(long)]
        leaked: bool,
    },
}

const AFTER_LEAK: &str = "
Every key, token, link, sign-in, passkey, connected account and stand-in has ended. What was approved and unsent waits for a
person again, and changes that waited for a second administrator are withdrawn. Next:
  1. Look for people, grants, Slack ids, agents and tenants that you do not know: visto people list --json, visto agents list, visto tenants list
  2. Give each agent a new key and webhook secret: visto agents rotate NAME
  3. Let people back in: visto people link EMAIL. Add management keys again: visto keys add NAME
  4. Have people add their passkeys, link their chat accounts and name their stand-ins again
  5. If the database was read too, replace the secrets in tenants' settings, and revoke the tokens that Visto holds for other services";

pub async fn run(Command::Rotate { leaked }: Command, config: Config, output: Output) -> Result<()> {
    let path = config.secret_key_file.clone();
    let _lock = KeyFile::lock(&path)?;
    let gate = gate_on(open_existing(&config).await?, config).await?;
    let rotation = Rotation(&gate);
    let bar =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg:34} {wide_bar} {percent}% {eta}")?);
    let rotated = loop {
        if !rotation.is_under_way() {
            let lacking = rotation.begin(&next_key(&rotation, &path)?, leaked, |step| show(&bar, step)).await?;
            ensure!(
                lacking.is_empty(),
                "nothing has changed yet, because running nodes lack the new key. Copy {} over each of these files, or \
                 stop its node, and run this command again: {}",
                path.display(),
                lacking.join(", ")
            );
        }
        let rotated = rotation.finish(|step| show(&bar, step)).await;
        let rotated = rotated.context("the rotation has not finished. Run this command again")?;
        // An ordinary rotation that was interrupted is no answer to a leak, so another one follows it.
        if rotated.leaked || !leaked {
            break rotated;
        }
    };
    bar.finish_and_clear();
    gate.close().await;

    let retired = KeyFile::read(&path)?.replace(&rotation.current_key(), None);
    let Rotated { leaked, moved, altered } = rotated;
    let mut text = format!("The secret key is replaced, and {moved} rows were moved under the new one.\n");
    text += &match &retired {
        Ok(retired) => {
            let kept = retired
                .as_ref()
                .map(|file| format!(" Earlier backups need the old key, which is in {}.", file.display()));
            format!("Keep a copy of {}, and give it to every other node.{}", path.display(), kept.unwrap_or_default())
        }
        Err(error) => format!(
            "{} could not be written ({error}). Leave only its last line in it, on every node, and keep the old key for earlier backups.",
            path.display()
        ),
    };
    if altered > 0 {
        text +=
            &format!("\n{altered} rows did not match their hashes, and were left as they are. Run: visto audit verify");
    }
    text += if leaked { AFTER_LEAK } else { "" };
    let retired = retired.ok().flatten().map(|file| file.to_string_lossy().into_owned());
    output.print(&json!({ "leaked": leaked, "moved": moved, "altered": altered, "retired_key_file": retired }), &text)
}

/// It is on disk before the database hears of it, so no crash can lose a key that is in use.
fn next_key(rotation: &Rotation<'_>, path: &Path) -> Result<String> {
    let (file, current) = (KeyFile::read(path)?, rotation.current_key());
    if let Some(next) = file.next_key(&current, |key| rotation.has_had(key))? {
        return Ok(next);
    }
    let next = new_key();
    file.replace(&current, Some(&next)).with_context(|| {
        format!(
            "cannot write {}. Add a line with a key from `openssl rand -hex 32` at its end, on every node, and run this command again",
            path.display()
        )
    })?;
    Ok(next)
}

fn show(bar: &ProgressBar, step: Step<'_>) {
    let (percent, message) = match step {
        Step::Announce => (0, "Asking the nodes for the new key".into()),
        Step::ChangeOver => (0, "Changing over to the new key".into()),
        Step::Move(walk) => ((walk.done * 100 / walk.total.max(1)).min(100), format!("Moving {}", walk.table)),
        Step::Retire => (100, "Retiring the old key".into()),
        Step::Tidy => (100, "Tidying up".into()),
    };
    // A log gets a line for each step and each tenth in place of the bar.
    if (bar.message() != message || bar.position() / 10 != percent / 10) && !std::io::stderr().is_terminal() {
        eprintln!("{message} ({percent}%)");
    }
    bar.set_length(100);
    bar.set_position(percent);
    bar.set_message(message);
}
