//! A server that is a child process, over its standard input and output. It is kept running.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStderr, ChildStdin, ChildStdout},
    sync::{mpsc, oneshot, watch},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use visto_core::{
    Period,
    delivery::{Report, SendResult, back_off},
};
use visto_gate::{Mask, too_late};

use super::{
    program::Program,
    session::{Connection, Hint, Incoming, Outgoing, Reply, Session, lost, too_long},
    wire::MAX_MESSAGE_BYTES,
};
use crate::departure::{Departure, only_while};

/// A process that has run this long starts its back-off afresh.
const STEADY: Duration = Duration::from_secs(30);
/// Keeps the wait before a restart under a minute.
const MOST_FAILURES: u32 = 6;
/// How long a process gets to exit once its input is closed.
const LAST_WORDS: Duration = Duration::from_secs(2);
const MAX_LOG_LINE_BYTES: usize = 8192;
const QUEUED_MESSAGES: usize = 16;

#[derive(Clone)]
enum Status {
    Starting,
    Up(Arc<Session>),
    Down(String),
}

pub struct Supervisor {
    pub(super) program: Program,
    pub(super) hint: Hint,
    status: watch::Sender<Status>,
    stopping: CancellationToken,
    task: TaskTracker,
}

impl Supervisor {
    pub(super) fn new(program: Program) -> Self {
        let status = watch::Sender::new(Status::Down("It has not been started.".into()));
        Self { program, hint: Hint::default(), status, stopping: CancellationToken::new(), task: TaskTracker::new() }
    }

    pub(super) fn start(self: &Arc<Self>, destination: &str, timeout: Period, mask: &Mask) {
        self.status.send_replace(Status::Starting);
        let (own, destination, mask) = (self.clone(), destination.to_owned(), mask.clone());
        self.task.spawn(async move { own.keep_running(&destination, timeout, &mask).await });
    }

    pub(super) async fn stop(&self) {
        self.stopping.cancel();
        self.task.close();
        self.task.wait().await;
    }

    pub(super) async fn session(&self) -> Result<Arc<Session>, Report> {
        let mut status = self.status.subscribe();
        let settled = status.wait_for(|status| !matches!(status, Status::Starting)).await;
        match settled.as_deref() {
            Ok(Status::Up(session)) if !session.is_closed() => Ok(session.clone()),
            Ok(Status::Down(problem)) => {
                Err(Report::error(SendResult::NotDone, format!("It is not running. {problem}")))
            }
            _ => Err(Report::error(SendResult::NotDone, "It is not running.")),
        }
    }

    async fn keep_running(&self, destination: &str, timeout: Period, mask: &Mask) {
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let problem = mask.text(self.run(destination, timeout, mask).await);
            self.status.send_replace(Status::Down(problem.clone()));
            failures = if started.elapsed() > STEADY { 1 } else { MOST_FAILURES.min(failures + 1) };
            let pause = back_off(failures, rand::random(), None).to_duration();
            if !self.stopping.is_cancelled() {
                tracing::warn!(destination, problem, restart_in = ?pause, "an MCP server is not running");
            }
            if self.stopping.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                return;
            }
            self.status.send_replace(Status::Starting);
        }
    }

    /// One life of the process. Gives why it ended.
    async fn run(&self, destination: &str, timeout: Period, mask: &Mask) -> String {
        let (mut child, _scratch) = match self.program.spawn() {
            Ok(started) => started,
            Err(error) => return format!("Its command cannot be started: {error}."),
        };
        let ((Some(input), Some(output)), Some(errors)) =
            ((child.stdin.take(), child.stdout.take()), child.stderr.take())
        else {
            return "It has no pipes.".into();
        };
        let group = child.id();
        tokio::spawn(log(errors, destination.into(), mask.clone()));
        let (queue, queued) = mpsc::channel(QUEUED_MESSAGES);
        let pipes = Pipes { queue, waiting: Arc::new(Mutex::new(Some(HashMap::new()))), hint: self.hint.clone() };
        let closed = self.stopping.child_token();
        let converse = async {
            // The handshake comes first, since many older programs exit or fall silent on anything else.
            let session = || Session::new(pipes.clone(), closed.clone(), timeout);
            let opened = match session().shake_hands().await {
                Err(refused) if refused.result == SendResult::Refused => {
                    session().discover().await.map_err(|_| refused)
                }
                opened => opened,
            };
            match opened {
                Ok(session) => self.status.send_replace(Status::Up(session.into())),
                Err(report) => return report.answer.error,
            };
            closed.cancelled().await;
            Some("It stopped answering.".into())
        };
        let exit = async {
            let _ = child.wait().await;
            // Its last answer may still be in the pipe, which a process that it started may hold open.
            tokio::time::sleep(LAST_WORDS).await;
        };
        let problem = tokio::select! {
            problem = converse => problem,
            () = pipes.read(output) => None,
            () = pipes.write(input, queued) => None,
            () = exit => None,
            () = self.stopping.cancelled() => None,
        };
        closed.cancel();
        pipes.waiting.lock().take();
        // Its input is closed now, which asks it to exit.
        let status = tokio::time::timeout(LAST_WORDS, child.wait()).await.ok().and_then(Result::ok);
        group.into_iter().for_each(end_group);
        let _ = child.kill().await;
        problem.or(status.map(|status| format!("It ended with {status}."))).unwrap_or("It closed its output.".into())
    }
}

/// A launcher such as `npx` runs the real server as a child of its own, which must not be left behind.
#[cfg(unix)]
fn end_group(leader: u32) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = i32::try_from(leader).ok().and_then(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

#[cfg(not(unix))]
fn end_group(_: u32) {}

type Waiter = oneshot::Sender<Reply>;

#[derive(Clone)]
struct Pipes {
    queue: mpsc::Sender<Outgoing>,
    /// The calls that await an answer. Gone once the process is.
    waiting: Arc<Mutex<Option<HashMap<u32, Waiter>>>>,
    hint: Hint,
}

#[async_trait]
impl Connection for Pipes {
    async fn exchange(&self, message: Outgoing) -> Reply {
        let id = message.id;
        let stopped = || lost("The server stopped before it had answered.");
        let (waiter, reply) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            let waiting = waiting.as_mut().ok_or_else(stopped)?;
            waiting.retain(|_, waiter| !waiter.is_closed());
            waiting.extend(id.map(|id| (id, waiter)));
        }
        self.queue.send(message).await.map_err(|_| stopped())?;
        if id.is_none() { Ok(RawValue::NULL.to_owned()) } else { reply.await.map_err(|_| stopped())? }
    }
}

impl Pipes {
    fn answer(&self, id: u32, reply: Reply) {
        if let Some(waiter) = self.waiting.lock().as_mut().and_then(|waiting| waiting.remove(&id)) {
            let _ = waiter.send(reply);
        }
    }

    /// The one writer, so that no two messages share a line.
    async fn write(&self, mut input: ChildStdin, mut queued: mpsc::Receiver<Outgoing>) {
        while let Some(Outgoing { id, body, departure, .. }) = queued.recv().await {
            let line = body + "\n";
            let mut rest = line.as_bytes();
            match only_while(|| departure.may_write(), input.write_all_buf(&mut rest)).await {
                Some(Ok(())) => {}
                Some(Err(_)) => return,
                None => {
                    if rest.len() > 1 {
                        id.into_iter().for_each(|id| self.answer(id, Err(too_late())));
                    }
                    // Half a line is no JSON, so the server drops it, but it must not spoil the next one.
                    if rest.len() < line.len() && input.write_all(b"\n").await.is_err() {
                        return;
                    }
                }
            }
        }
    }

    async fn read(&self, output: ChildStdout) {
        let mut output = BufReader::new(output);
        while let Some(line) = read_line(&mut output, MAX_MESSAGE_BYTES).await {
            let Some(line) = line else {
                self.give_up_on_sole_call();
                continue;
            };
            // Servers print banners here, though they should not.
            let Some(message) = Incoming::read(&line) else { continue };
            self.hint.fetch_or(message.tells_of_new_tools(), Relaxed);
            if let Some(id) = message.answers() {
                self.answer(id, message.into_reply());
            } else if let Some(rejoinder) = message.rejoinder() {
                let (headers, departure) = (Default::default(), Departure::at_any_time());
                let _ = self.queue.try_send(Outgoing { id: None, headers, body: rejoinder, departure });
            }
        }
    }

    /// Among several calls there is no telling whose answer was too long, and that one is left to time out.
    fn give_up_on_sole_call(&self) {
        let waiting: Vec<_> = self.waiting.lock().iter().flat_map(HashMap::keys).copied().collect();
        if let [id] = waiting[..] {
            self.answer(id, Err(too_long()));
        }
    }
}

async fn log(errors: ChildStderr, destination: String, mask: Mask) {
    let mut errors = BufReader::new(errors);
    while let Some(line) = read_line(&mut errors, MAX_LOG_LINE_BYTES).await {
        let line =
            line.map_or("(a line too long to log)".into(), |line| mask.text(String::from_utf8_lossy(&line).into()));
        tracing::info!(destination, line = line.trim_end(), "an MCP server says");
    }
}

/// The next line, or an empty option in place of one that is too long. Gives nothing at the end.
async fn read_line(from: &mut (impl AsyncBufRead + Unpin), most: usize) -> Option<Option<Vec<u8>>> {
    let (mut line, mut fits) = (Vec::new(), true);
    loop {
        let count =
            (&mut *from).take(most as u64).read_until(b'\n', &mut line).await.ok().filter(|count| *count > 0)?;
        if count < most || line.ends_with(b"\n") {
            return Some(fits.then_some(line));
        }
        fits = false;
        line.clear();
    }
}
