//! Fails closed. A host runs the tool if its hook crashes, is late or answers oddly. So whatever happens here, the
//! process prints one valid answer in time, and only a granted claim makes that answer a yes.

use std::{
    io::{self, Read, Write},
    panic, process, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use visto_client::Client;

use super::{
    ask::Inquiry,
    credentials::Credentials,
    host::{Answer, Host},
    options::Options,
};

/// In seconds, between the end of the wait and the host's time-out.
pub const MARGIN: u64 = 10;
/// How long after the wait an answer of the gate's still counts.
const GRACE: Duration = Duration::from_secs(4);
const INPUT_TIMEOUT: Duration = Duration::from_secs(10);
/// The gate takes no more.
const MAX_INPUT_BYTES: u64 = 2 << 20;
/// Every host takes this exit code, with a reason on standard error, for a denial.
const BLOCK: i32 = 2;

/// The exit code, once the answer has been given.
static ANSWERED: Mutex<Option<i32>> = Mutex::new(None);

pub fn answer(host: Host, options: &Options) -> ! {
    let wait = longest_wait(host, options);
    let until = Instant::now() + wait;
    arm(host, wait + GRACE);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    // Neither arm drops the runtime, which would wait for an input that never ends.
    match runtime.as_ref().map(|runtime| runtime.block_on(run(host, options, until))) {
        Ok(Ok(code)) => process::exit(code),
        Ok(Err(error)) => fail(host, &format!("{error:#}")),
        Err(error) => fail(host, &error.to_string()),
    }
}

fn longest_wait(host: Host, options: &Options) -> Duration {
    let longest = options.timeout.unwrap_or(host.default_timeout()).saturating_sub(MARGIN);
    Duration::from_secs(options.asking.wait.min(longest))
}

/// Denies the call, unless it has been answered, and ends the process.
pub fn fail(host: Host, problem: &str) -> ! {
    let reason = format!(
        "The call was not run, because Visto could not check it: {}. Tell the user, and do not work around it.",
        problem.trim_end_matches('.')
    );
    process::exit(give(host, Answer::Deny(reason)))
}

/// From here on, a panic and the deadline each end in a denial. The deadline has a thread that nothing else can block.
fn arm(host: Host, deadline: Duration) {
    panic::set_hook(Box::new(move |panic| fail(host, &format!("the hook {panic}"))));
    thread::spawn(move || {
        thread::sleep(deadline);
        fail(host, "the gate gave no answer in time, or the hook's input did not end")
    });
}

/// Only the first answer is printed. Gives the exit code.
fn give(host: Host, answer: Answer) -> i32 {
    let (text, mut stdout) = (host.write(answer), io::stdout());
    *ANSWERED.lock().get_or_insert_with(|| match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => 0,
        Err(error) => {
            let _ = writeln!(io::stderr(), "The call was not run, because Visto's hook could not answer: {error}");
            BLOCK
        }
    })
}

async fn run(host: Host, options: &Options, until: Instant) -> Result<i32> {
    deny_on_signals(host)?;
    // The input comes first, since a host may take a closed pipe for a failure.
    let reading = tokio::time::timeout(INPUT_TIMEOUT, tokio::task::spawn_blocking(read_input));
    let call = host.read(&reading.await.ok().context("the hook's input did not end")???)?;
    let Credentials { url, key } = Credentials::find(options.key_file.as_deref())?;
    let inquiry = Inquiry::new(Client::new(&url, &key)?, host, &options.asking, call);
    let (answer, claimed) = inquiry.decide(until).await?;
    let code = give(host, answer);
    if let Some(id) = claimed {
        inquiry.report(&id, code == 0).await;
    }
    Ok(code)
}

fn read_input() -> Result<Vec<u8>> {
    let mut input = Vec::new();
    io::stdin().take(MAX_INPUT_BYTES + 1).read_to_end(&mut input).context("the hook's input cannot be read")?;
    ensure!(input.len() as u64 <= MAX_INPUT_BYTES, "the call is larger than {} MiB", MAX_INPUT_BYTES >> 20);
    Ok(input)
}

#[cfg(unix)]
fn deny_on_signals(host: Host) -> Result<()> {
    use tokio::signal::unix::{SignalKind as Kind, signal};
    let (first, second) = (Kind::user_defined1(), Kind::user_defined2());
    for kind in [Kind::terminate(), Kind::interrupt(), Kind::hangup(), Kind::quit(), Kind::alarm(), first, second] {
        let mut signals = signal(kind)?;
        tokio::spawn(async move {
            if signals.recv().await.is_some() {
                fail(host, "the hook was stopped by a signal");
            }
        });
    }
    Ok(())
}

#[cfg(not(unix))]
fn deny_on_signals(host: Host) -> Result<()> {
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            fail(host, "the hook was stopped by a signal");
        }
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{env, process::Command};

    use super::*;
    use crate::cli::hook::options::Asking;

    #[test]
    fn by_default_the_deadline_is_just_below_each_hosts_timeout() {
        for (host, timeout) in [(Host::ClaudeCode, 600), (Host::Codex, 600), (Host::Gemini, 60), (Host::Cursor, 30)] {
            let asking = Asking { action: String::new(), wait: 86_400, scope: None, requested_by: None };
            let deadline = longest_wait(host, &Options { asking, timeout: None, key_file: None }) + GRACE;
            assert!((timeout - 10..timeout).contains(&deadline.as_secs()), "{host}: {deadline:?}");
        }
    }

    /// A panic ends the process, so the test runs itself again for it.
    #[test]
    fn a_panic_is_a_denial() {
        if env::var_os("PANICS").is_some() {
            arm(Host::Gemini, Duration::from_secs(600));
            panic!("on purpose");
        }
        let mut again = Command::new(env::current_exe().unwrap());
        let done = again.args(["a_panic_is_a_denial", "--nocapture"]).env("PANICS", "1").output().unwrap();
        let printed = String::from_utf8(done.stdout).unwrap();
        assert!(done.status.success(), "{printed}");
        assert!(printed.contains(r#"{"decision":"deny","reason":"#) && printed.contains("on purpose"), "{printed}");
    }
}
