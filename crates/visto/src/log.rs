//! The log: one line for each entry, on standard error. It names requests, actions and agents, and never holds what
//! anyone wrote.

use std::fmt;

use clap::{Args, ValueEnum};
use serde_json::{Map, Value};
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
};
use tracing_subscriber::{
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    prelude::*,
    registry::LookupSpan,
};
use visto_core::change::Change;
use visto_gate::Observer;

#[derive(Args, Default, Clone, Copy)]
pub struct Options {
    /// How much to log. `debug` logs every change to every request
    #[arg(long, env = "VISTO_LOG_LEVEL", value_enum, default_value_t, ignore_case = true)]
    pub log_level: Level,
    /// The format of each log line
    #[arg(long, env = "VISTO_LOG_FORMAT", value_enum, default_value_t, ignore_case = true)]
    pub log_format: Format,
}

#[derive(ValueEnum, Default, Clone, Copy)]
pub enum Level {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(ValueEnum, Default, Clone, Copy)]
pub enum Format {
    #[default]
    Text,
    Json,
}

pub fn start(Options { log_level, log_format }: Options) {
    let level = match log_level {
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
    };
    // Libraries are not heard, since some of them quote what passes through.
    let log = tracing_subscriber::registry().with(Targets::new().with_target("visto", level));
    // The library would report a log that cannot be written on that same log, which panics.
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    match log_format {
        Format::Text => log.with(lines.with_target(false)).init(),
        Format::Json => log.with(lines.event_format(JsonLine)).init(),
    }
}

/// Logs each change that is committed.
pub struct ChangeLog;

impl Observer for ChangeLog {
    fn committed(&self, Change { request, news, .. }: &Change) {
        let (action, agent, state) = (&*request.action, &*request.agent_name, request.state.as_str());
        let request = request.id.as_str();
        if !news.events.is_empty() {
            tracing::debug!(request, action, agent, state, events = news.events.join(","), "a request changed");
        }
        if let Some(outcome) = news.outcome {
            tracing::info!(request, action, agent, state, outcome = outcome.as_str(), "a request has an outcome");
        }
    }
}

struct JsonLine;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for JsonLine {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut line: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut fields = Fields(Map::new());
        event.record(&mut fields);
        fields.0.insert("time".into(), jiff::Timestamp::now().to_string().into());
        fields.0.insert("level".into(), event.metadata().level().as_str().to_lowercase().into());
        writeln!(line, "{}", Value::Object(fields.0))
    }
}

struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, text: &str) {
        self.0.insert(field.name().into(), text.into());
    }

    fn record_u64(&mut self, field: &Field, number: u64) {
        self.0.insert(field.name().into(), number.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
