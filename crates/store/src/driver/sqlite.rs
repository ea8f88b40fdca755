//! SQLite in WAL mode: a pool of readers, and one writer that commits whatever is queued as one batch.

use std::{
    borrow::Cow,
    cell::RefCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, TransactionBehavior,
    functions::FunctionFlags,
    types::{Assign, ValueRef},
};
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::{Driver, IfEarlier, Row, Statement, Value, place};
use crate::{Conflict, Error, Result, schema};

/// Milliseconds since 1970.
pub type Clock = Arc<dyn Fn() -> i64 + Send + Sync>;

/// How long another process may hold the database before a write gives up.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const QUEUE: usize = 4096;
const BATCH: usize = 256;
const HEAVY_READERS: usize = 4;
/// "Vsto", which marks the file as ours.
const APPLICATION_ID: i64 = 0x5673_746f;
const TYPES: &[(&str, &str)] = &[
    ("{TEXT}", "TEXT"),
    ("{BYTES}", "BLOB"),
    ("{SERIAL}", "INTEGER PRIMARY KEY"),
    ("{NO_ROWID}", "WITHOUT ROWID"),
    ("{WHOLE_ROWS}", ""),
    // SQLite's own way of restoring into an open file changes this number.
    ("{ERA}", "SELECT CAST(schema_version AS TEXT) AS era FROM pragma_schema_version"),
    ("{IF_SQLITE}", ""),
    ("{END_SQLITE}", ""),
    ("{IF_POSTGRES}", "/*"),
    ("{END_POSTGRES}", "*/"),
    ("visto.", ""),
];
/// It starts so high that it always has eight bytes, which can then be found in the log after the token.
const START_COUNTING: &str =
    "INSERT INTO commits SELECT hex(randomblob(16)), 1 << 56 WHERE NOT EXISTS (SELECT 1 FROM commits)";

pub struct Sqlite(Kind);

enum Kind {
    File {
        readers: Arc<Readers>,
        heavy_turns: Semaphore,
        bulk_reader: OnceLock<mpsc::UnboundedSender<Queued>>,
        writer: mpsc::Sender<Queued>,
        commits: Arc<AtomicI64>,
        /// Of the file that was opened.
        place: String,
    },
    /// One connection and no threads, so that a simulation repeats exactly.
    Memory(Mutex<Connection>),
}

struct Queued {
    statements: Vec<Statement>,
    reply: oneshot::Sender<Result<Vec<Row>>>,
}

impl Sqlite {
    /// Opens the file, creating it and bringing its schema up to date if need be.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, IfEarlier::Upgrade)
    }

    pub fn open_with(path: &Path, if_earlier: IfEarlier) -> Result<Self> {
        let clock: Clock = Arc::new(|| SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64));
        let mut connection = prepare(Connection::open(path)?, clock.clone())?;
        check_is_ours(&connection)?;
        if_earlier.check(version(&connection)?)?;
        enter_wal_mode(&connection)?;
        connection
            .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 4000")?;
        connection.execute_batch("PRAGMA journal_size_limit = 33554432; PRAGMA secure_delete = ON")?;
        migrate(&mut connection)?;

        let (writer, queue) = mpsc::channel(QUEUE);
        let (commits, place) = (Arc::new(AtomicI64::new(0)), place_of(path)?);
        let counted = commits.clone();
        let thread = std::thread::Builder::new().name("sqlite-writer".into());
        thread
            .spawn(move || write_batches(&connection, queue, &counted))
            .map_err(|error| Error::Unavailable(error.to_string()))?;
        let readers = Arc::new(Readers { path: path.into(), clock, idle: Mutex::default() });
        Ok(Self(Kind::File {
            readers,
            heavy_turns: Semaphore::new(HEAVY_READERS),
            bulk_reader: OnceLock::new(),
            writer,
            commits,
            place,
        }))
    }

    pub fn in_memory(clock: Clock) -> Result<Self> {
        let mut connection = prepare(Connection::open_in_memory()?, clock)?;
        migrate(&mut connection)?;
        Ok(Self(Kind::Memory(Mutex::new(connection))))
    }
}

#[async_trait]
impl Driver for Sqlite {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        match &self.0 {
            Kind::Memory(connection) => run(&connection.lock(), &statement),
            // A lookup never waits for the writer, and takes less time than handing it to another thread would.
            Kind::File { readers, .. } if !statement.is_heavy => readers.read(&statement),
            Kind::File { readers, bulk_reader, .. } if statement.is_bulky => {
                let (reply, answer) = oneshot::channel();
                let queued = Queued { statements: vec![statement], reply };
                let _ = bulk_reader.get_or_init(|| readers.clone().start_bulk_reader()).send(queued);
                answer.await.map_err(|_| Error::Unavailable("the reader has stopped".into()))?
            }
            Kind::File { readers, heavy_turns, .. } => {
                let (_turn, readers) = (heavy_turns.acquire().await, readers.clone());
                let read = tokio::task::spawn_blocking(move || readers.read(&statement));
                read.await.map_err(|error| Error::Unavailable(error.to_string()))?
            }
        }
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        let (reply, answer) = oneshot::channel();
        let queued = Queued { statements, reply };
        match &self.0 {
            Kind::Memory(connection) => commit_and_reply(&connection.lock(), &mut vec![queued], None),
            Kind::File { writer, .. } => {
                writer.try_send(queued).map_err(|_| Error::Unavailable("too many writes are waiting".into()))?;
            }
        }
        answer.await.map_err(|_| Error::Unavailable("the writer has stopped".into()))?
    }

    fn file(&self) -> Option<&Path> {
        if let Kind::File { readers, .. } = &self.0 { Some(&readers.path) } else { None }
    }

    async fn place(&self) -> Result<Option<String>> {
        let Kind::File { readers, place, .. } = &self.0 else { return Ok(None) };
        if place::kinship(place, &place_of(&readers.path)?) != place::Kinship::Same {
            return Err(Error::Unusable("the database's file was replaced while it was open. Restart Visto".into()));
        }
        Ok(Some(place.clone()))
    }

    fn commits(&self) -> i64 {
        if let Kind::File { commits, .. } = &self.0 { commits.load(Ordering::Acquire) } else { 0 }
    }

    /// Folds the log into the main file, since that alone is what people copy from a stopped installation.
    async fn close(&self) {
        if let Kind::File { readers, .. } = &self.0 {
            let _ = readers.read(&Statement::new("PRAGMA wal_checkpoint(TRUNCATE)"));
        }
    }
}

struct Readers {
    path: PathBuf,
    clock: Clock,
    idle: Mutex<Vec<Connection>>,
}

impl Readers {
    fn read(&self, statement: &Statement) -> Result<Vec<Row>> {
        let idle = self.idle.lock().pop();
        let connection = idle.map_or_else(|| self.connect(), Ok)?;
        let rows = run(&connection, statement)?;
        self.idle.lock().push(connection);
        Ok(rows)
    }

    /// The C library keeps the largest buffers that each thread has freed, so only this one thread reads large values.
    fn start_bulk_reader(self: Arc<Self>) -> mpsc::UnboundedSender<Queued> {
        let (sender, mut queue) = mpsc::unbounded_channel();
        let _ = std::thread::Builder::new().name("sqlite-bulk".into()).spawn(move || {
            while let Some(Queued { statements, reply }) = queue.blocking_recv() {
                if let Some(statement) = statements.first().filter(|_| !reply.is_closed()) {
                    let _ = reply.send(self.read(statement));
                }
            }
        });
        sender
    }

    fn connect(&self) -> Result<Connection> {
        let connection = prepare(Connection::open(&self.path)?, self.clock.clone())?;
        connection.execute_batch("PRAGMA query_only = ON")?;
        Ok(connection)
    }
}

fn prepare(connection: Connection, clock: Clock) -> Result<Connection> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;
    connection.create_scalar_function("now_ms", 0, FunctionFlags::SQLITE_UTF8, move |_| Ok(clock()))?;
    Ok(connection)
}

fn place_of(path: &Path) -> Result<String> {
    place::of_file(path).map_err(|error| Error::Unavailable(format!("{}: {error}", path.display())))
}

fn check_is_ours(connection: &Connection) -> Result<()> {
    let sql = "SELECT application_id = ?1 OR NOT EXISTS (SELECT 1 FROM sqlite_schema) FROM pragma_application_id";
    if connection.query_row(sql, [APPLICATION_ID], |row| row.get(0))? {
        return Ok(());
    }
    Err(Error::Unusable("the file is another program's database. Point `database` at a new file".into()))
}

/// SQLite does not wait for a lock here as it does elsewhere, and two commands may create the file together.
fn enter_wal_mode(connection: &Connection) -> Result<()> {
    let started = Instant::now();
    loop {
        match connection.execute_batch("PRAGMA journal_mode = WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return Ok(result?),
        }
    }
}

fn version(connection: &Connection) -> Result<i64> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    if version(connection)? == schema::VERSION {
        return Ok(());
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(&schema::upgrade_from(version(&transaction)?, TYPES)?)?;
    transaction.execute_batch(START_COUNTING)?;
    transaction.pragma_update(None, "user_version", schema::VERSION)?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.commit()?;
    // From here on the file itself has the counter, by which a log that is not its own can be told.
    Ok(connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?)
}

fn write_batches(connection: &Connection, mut queue: mpsc::Receiver<Queued>, commits: &AtomicI64) {
    let mut batch = Vec::new();
    while queue.blocking_recv_many(&mut batch, BATCH) > 0 {
        commit_and_reply(connection, &mut batch, Some(commits));
    }
}

/// Nobody hears anything, not even of a conflict, until the whole batch is on disk.
fn commit_and_reply(connection: &Connection, batch: &mut Vec<Queued>, commits: Option<&AtomicI64>) {
    let mut results = commit(connection, batch, commits).map(Vec::into_iter);
    if !connection.is_autocommit() {
        let _ = connection.execute_batch("ROLLBACK");
    }
    for queued in batch.drain(..) {
        let result = results
            .as_mut()
            .map_err(|error| error.clone())
            .and_then(|results| results.next().unwrap_or(Ok(Vec::new())));
        let _ = queued.reply.send(result);
    }
}

fn commit(connection: &Connection, batch: &[Queued], commits: Option<&AtomicI64>) -> Result<Vec<Result<Vec<Row>>>> {
    let control = |sql| connection.prepare_cached(sql)?.execute([]);
    control("BEGIN IMMEDIATE")?;
    let changes_at_first = connection.total_changes();
    // A savepoint copies each page that is written under it, and nearly every conflict comes before the first change.
    // So the batch runs without them, and again with them if a write has failed halfway.
    let (mut results, mut has_savepoints) = (Vec::with_capacity(batch.len()), false);
    while let Some(queued) = batch.get(results.len()) {
        let changes_before = connection.total_changes();
        if has_savepoints {
            control("SAVEPOINT one")?;
        }
        let result = queued.statements.iter().try_fold(Vec::new(), |_, statement| run(connection, statement));
        match &result {
            Err(Error::Conflict(_)) if has_savepoints => drop(control("ROLLBACK TO one")?),
            Err(Error::Conflict(_)) if connection.total_changes() != changes_before => {
                connection.execute_batch("ROLLBACK; BEGIN IMMEDIATE")?;
                (results, has_savepoints) = (Vec::new(), true);
                continue;
            }
            Ok(_) | Err(Error::Conflict(_)) => {}
            Err(error) => return Err(error.clone()),
        }
        if has_savepoints {
            control("RELEASE one")?;
        }
        results.push(result);
    }
    let Some(commits) = commits.filter(|_| connection.total_changes() != changes_at_first) else {
        return Ok(control("COMMIT").map(|_| results)?);
    };
    control("UPDATE commits SET number = number + 1")?;
    let number = connection.prepare_cached("SELECT number FROM commits")?.query_row([], |row| row.get(0)).optional()?;
    control("COMMIT")?;
    commits.store(number.unwrap_or(0), Ordering::Release);
    Ok(results)
}

fn run(connection: &Connection, statement: &Statement) -> Result<Vec<Row>> {
    thread_local! {
        /// Fixed statements in SQLite's spelling, by their address.
        static SPELT: RefCell<BTreeMap<(usize, usize), String>> = RefCell::default();
    }
    let spell = || statement.sql.replace("visto.", "");
    match statement.sql {
        Cow::Borrowed(sql) => {
            let key = (sql.as_ptr().addr(), sql.len());
            let prepared = SPELT.with_borrow_mut(|all| connection.prepare_cached(all.entry(key).or_insert_with(spell)));
            step(connection, &mut *prepared?, statement)
        }
        Cow::Owned(_) => step(connection, &mut connection.prepare(&spell())?, statement),
    }
}

fn step(connection: &Connection, prepared: &mut rusqlite::Statement<'_>, statement: &Statement) -> Result<Vec<Row>> {
    let (columns, is_query) = (prepared.column_count(), prepared.readonly());
    let read_row = |row: &rusqlite::Row<'_>| {
        (0..columns).map(|index| row.get(index)).collect::<rusqlite::Result<_>>().map(Row::new)
    };
    let rows: Vec<Row> = prepared
        .query_map(rusqlite::params_from_iter(&statement.values), read_row)?
        .collect::<rusqlite::Result<_>>()?;
    match statement.guard {
        Some(conflict) if rows.is_empty() && (is_query || connection.changes() == 0) => Err(Error::Conflict(conflict)),
        _ => Ok(rows),
    }
}

impl rusqlite::ToSql for Value {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => parameter.assign_null(),
            Self::Integer(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
            Self::Bytes(bytes) => bytes.to_sql(parameter),
        }
    }
}

impl rusqlite::types::FromSql for Value {
    fn column_result(value: ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
        Ok(match value {
            ValueRef::Null => Self::Null,
            ValueRef::Text(text) => Self::Text(String::from_utf8_lossy(text).into()),
            ValueRef::Blob(bytes) => Self::Bytes(bytes.into()),
            number => Self::Integer(number.as_i64()?),
        })
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => Self::Conflict(Conflict::Row),
            Some(ErrorCode::NotADatabase) => Self::Unusable("the file is not an SQLite database".into()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
