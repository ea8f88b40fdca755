//! `visto audit`

use std::{
    io::{BufWriter, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand, ValueEnum};
use serde_json::{Value, json};
use visto_core::{Period, Timestamp, authority::Scope, id::RequestId, secret::sha256};
use visto_gate::{
    Gate,
    audit::{
        assertions::{self, Pin, Signed},
        checkpoint,
        export::{COLUMNS, Export, Line, csv_row},
        receipt,
        verify::{Restoration, verify},
    },
};

use super::{
    gate_on, idle_gate,
    output::{Output, add_row, escape_hidden, one_line},
    parse_request_id, read_text,
};
use crate::{config::Config, installation::open_existing};

#[derive(Subcommand)]
pub enum Command {
    /// Check that nothing in the history was altered, removed or reordered
    Verify {
        /// Also check that the history still contains everything that it did at this checkpoint. Can be repeated
        #[arg(long, value_name = "FILE")]
        checkpoint: Vec<PathBuf>,
    },
    /// Print a signed checkpoint of the whole history, for an auditor to keep
    Checkpoint,
    /// Print the history, one line for each event
    Export(ExportArguments),
    /// Print the calls that went to APIs and MCP servers without needing approval, newest first, as JSON Lines
    Calls {
        /// The first day in UTC, or an RFC 3339 time
        #[arg(long, value_name = "DATE", value_parser = |text: &str| parse_moment(text, Period::ZERO))]
        from: Option<Timestamp>,
    },
    /// Print the signed receipt of a closed request
    Receipt {
        #[arg(value_parser = parse_request_id)]
        id: RequestId,
    },
    /// Print the public key that verifies receipts and checkpoints
    Key,
    /// Print the public keys of all confirmed passkeys as JSON, for an auditor to keep
    Passkeys,
    /// Verify a receipt and print what it says. Needs no configuration, database or server
    VerifyReceipt {
        /// A file with the output of `visto audit receipt`
        file: PathBuf,
        /// A file with the output of `visto audit key`
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        /// A file from `visto audit passkeys`. One of its keys must have signed each approval. Can be repeated
        #[arg(long, value_name = "FILE")]
        passkeys: Vec<PathBuf>,
    },
}

#[derive(Args)]
pub struct ExportArguments {
    /// JSON Lines or CSV
    #[arg(long, value_enum, default_value = "jsonl", ignore_case = true)]
    format: Format,
    /// The first day in UTC, or an RFC 3339 time
    #[arg(long, value_name = "DATE", value_parser = |text: &str| parse_moment(text, Period::ZERO))]
    from: Option<Timestamp>,
    /// The last day in UTC, or an RFC 3339 time
    #[arg(long, value_name = "DATE", value_parser = |text: &str| parse_moment(text, Period(Period::days(1).0 - 1)))]
    to: Option<Timestamp>,
    /// Only this scope and the scopes below it
    #[arg(long)]
    scope: Option<Scope>,
    /// Only this action
    #[arg(long)]
    action: Option<String>,
    /// Include each revision's content in the event that created it
    #[arg(long)]
    content: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Jsonl,
    Csv,
}

fn parse_moment(text: &str, into_day: Period) -> Result<Timestamp, &'static str> {
    let day = format!("{text}T00:00:00Z").parse().map(|midnight: Timestamp| midnight + into_day);
    day.or(text.parse()).map_err(|_| "must be a date such as 2027-01-08, or a time such as 2027-01-08T17:00:00+01:00")
}

async fn print_calls(gate: &Gate, from: Timestamp) -> Result<()> {
    let mut before = None;
    loop {
        let mut calls = gate.recorded_calls(before.as_deref()).await?;
        calls.retain(|call| from <= Timestamp::from(call.at));
        for call in &calls {
            match writeln!(std::io::stdout(), "{}", escape_hidden(&serde_json::to_string(call)?)) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
        }
        let Some(last) = calls.pop() else { return Ok(()) };
        before = Some(last.id);
    }
}

pub async fn run(command: Command, config: &Path, output: Output) -> Result<()> {
    // An audit changes nothing, not even in a restored backup.
    let open = async || {
        let config = Config::load(config)?;
        anyhow::Ok(idle_gate(open_existing(&config).await?, config))
    };
    match command {
        Command::Calls { from } => print_calls(&*open().await?, from.unwrap_or_default()).await,
        Command::Verify { checkpoint: files } => {
            let gate = open().await?;
            let read = |file: &PathBuf| {
                let text = unwrapped(file, "checkpoint")?;
                checkpoint::read(&gate, &text).with_context(|| format!("cannot use {}", file.display()))
            };
            let findings = verify(&gate, &files.iter().map(read).collect::<Result<Vec<_>>>()?).await?;
            let note =
                |found: &Restoration| format!("Detected a restored database at {} ({}).\n", found.at, found.cause);
            let faults = findings.faults.iter().map(|found| format!("{}: {}\n", one_line(&found.subject), found.fault));
            let verdict = if findings.faults.is_empty() { " All match their hashes." } else { "" };
            let summary = format!("Checked {} requests and {} events.{verdict}", findings.requests, findings.events);
            output.print(
                &findings,
                &faults.chain(findings.restorations.iter().map(note)).chain([summary]).collect::<String>(),
            )?;
            ensure!(
                findings.faults.is_empty(),
                "the database was altered or put back. Faults found: {}",
                findings.faults.len()
            );
            Ok(())
        }
        Command::Checkpoint => {
            let config = Config::load(config)?;
            let signed = checkpoint::sign(&*gate_on(open_existing(&config).await?, config).await?).await?;
            output.print(&json!({ "checkpoint": signed }), &signed)
        }
        Command::Export(arguments) => match export(arguments, &*open().await?).await {
            Err(error) if error.downcast_ref().map(std::io::Error::kind) == Some(ErrorKind::BrokenPipe) => Ok(()),
            exported => exported,
        },
        Command::Receipt { id } => {
            let receipt = receipt::sign_stored(&*open().await?, &id).await?;
            output.print(&json!({ "receipt": receipt }), &receipt)
        }
        Command::Key => {
            let key = receipt::public_key(&*open().await?)?;
            output.print(&json!({ "public_key": key }), &key)
        }
        Command::Passkeys => {
            let passkeys = assertions::pins(&*open().await?).await?;
            Output { json: true }.print(&Pins { passkeys }, "")
        }
        Command::VerifyReceipt { file, key, passkeys } => {
            let (envelope, key) = (unwrapped(&file, "receipt")?, unwrapped(&key, "public_key")?);
            let mut statement = receipt::verify(&envelope, &key)?;
            if let Some(at) = receipt::key_retired_at(&envelope, &key) {
                eprintln!("Its key was retired at {at}. If you got this receipt later than that, ask for a new one.");
            }
            let (mut text, pins) = (describe(&statement)?, read_pins(&passkeys)?);
            let signed = assertions::check(&statement, (!passkeys.is_empty()).then_some(pins.as_slice()))?;
            signed.iter().for_each(|one| add_row(&mut text, "Passkey", &describe_signed(one)));
            if let Some(fields) = statement.as_object_mut().filter(|_| !signed.is_empty()) {
                fields.insert("passkeys".into(), json!(signed));
            }
            output.print(&statement, &text)
        }
    }
}

async fn export(arguments: ExportArguments, gate: &Gate) -> Result<()> {
    let ExportArguments { format, from, to, scope, action, content } = arguments;
    let times = from.unwrap_or_default()..=to.unwrap_or(Timestamp(i64::MAX));
    ensure!(!times.is_empty(), "--from is later than --to");
    let mut out = BufWriter::new(std::io::stdout());
    if format == Format::Csv {
        write!(out, "{}\r\n", COLUMNS.join(","))?;
    }
    let write = |line: Line<'_>| match format {
        Format::Jsonl => writeln!(out, "{}", escape_hidden(&serde_json::to_string(&line)?)),
        Format::Csv => out.write_all(csv_row(&line.cells()).as_bytes()),
    };
    let altered = Export { times, scope, action, with_content: content }.run(gate, write).await?;
    out.flush()?;
    let names: Vec<_> = altered.iter().map(RequestId::as_str).collect();
    ensure!(names.is_empty(), "the export lacks what was altered: {}. Run: visto audit verify", names.join(", "));
    Ok(())
}

/// A file's text, or that field of it if it was saved from the API or with `--json`.
fn unwrapped(file: &Path, field: &str) -> Result<String> {
    let text = read_text(file)?;
    let inner = serde_json::from_str::<Value>(&text).ok().and_then(|json| Some(json.get(field)?.as_str()?.into()));
    Ok(inner.unwrap_or(text))
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Pins {
    passkeys: Vec<Pin>,
}

fn read_pins(files: &[PathBuf]) -> Result<Vec<Pin>> {
    let mut all = Vec::new();
    for file in files {
        let pins = serde_json::from_str::<Pins>(&read_text(file)?);
        all.extend(
            pins.with_context(|| format!("{} is not what `visto audit passkeys` prints", file.display()))?.passkeys,
        );
    }
    Ok(all)
}

fn describe_signed(Signed { person, id, verdict, is_edit, digest, covers_receipt, is_pinned }: &Signed) -> String {
    let what = match (covers_receipt, is_edit) {
        (true, false) => "this revision".into(),
        (true, true) => "this revision's content and message, as their edit".into(),
        (false, false) => format!("the earlier revision {digest}"),
        (false, true) => format!("an edit of {digest}, whose content is not in this receipt"),
    };
    let trust = if *is_pinned { "which is pinned" } else { "which is not pinned: give --passkeys to know whose it is" };
    format!("{person} signed `{verdict}` for {what}, with the key {id}, {trust}")
}

fn describe(statement: &Value) -> Result<String> {
    let say = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let is_named = |sealed: &str| statement["digest"] == format!("sha256:{}", sha256(sealed.as_bytes()));
    ensure!(statement["sealed"].as_str().is_none_or(is_named), "the receipt's bytes are not those of its digest");
    let mut text = String::from("The signature is valid.\n\n");
    let mut add = |label: &str, value: &Value| {
        if !value.is_null() {
            add_row(&mut text, label, &say(value));
        }
    };
    for (label, name) in [("Request", "request"), ("Action", "action"), ("State", "state"), ("Closed", "closed_at")] {
        add(label, &statement[name]);
    }
    for decision in statement["decisions"].as_array().into_iter().flatten() {
        let [kind, actor, revision, at] = ["type", "actor", "revision", "at"].map(|name| say(&decision[name]));
        let via = decision["via"].as_str().map(|via| format!(" via {via}")).unwrap_or_default();
        add("Decision", &format!("{kind}, revision {revision}, by {actor}{via} at {at}").into());
    }
    for (label, name) in [("Revision", "revision"), ("Digest", "digest"), ("Bytes", "sealed"), ("Erased", "erased_at")]
    {
        add(label, &statement[name]);
    }
    for (label, name) in [("Sent to", "origin"), ("Status", "status"), ("Answer", "response"), ("Error", "error")] {
        if statement["delivery"]["attempts"] != 0 {
            add(label, &statement["delivery"][name]);
        }
    }
    Ok(text)
}
