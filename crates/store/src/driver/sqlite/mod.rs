//! SQLite in WAL mode: a pool of readers, and one writer that commits whatever is queued as one batch.

mod query;
mod writer;

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, TransactionBehavior, functions::FunctionFlags};
use tokio::sync::{Semaphore, mpsc, oneshot};

use self::{
    query::run,
    writer::{Queued, commit_and_reply, write_batches},
};
use super::{Driver, IfEarlier, Row, Statement, place};
use crate::{Error, Result, schema};

/// Milliseconds since 1970.
pub type Clock = Arc<dyn Fn() -> i64 + Send + Sync>;

/// How long another process may hold the database before a write gives up.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const QUEUE: usize = 4096;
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
        bulk_reader: OnceLock<mpsc::UnboundedSender<BulkRead>>,
        writer: mpsc::Sender<Queued>,
        commits: Arc<AtomicI64>,
        /// Of the file that was opened.
        place: String,
    },
    /// One connection and no threads, so that a simulation repeats exactly.
    Memory(Mutex<Connection>),
}

type BulkRead = (Statement, oneshot::Sender<Result<Vec<Row>>>);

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
                let _ = bulk_reader.get_or_init(|| readers.clone().start_bulk_reader()).send((statement, reply));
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
        answer.await.map_err(|_| Error::Unavailable("the writer has stopped".into()))?.0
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
    fn start_bulk_reader(self: Arc<Self>) -> mpsc::UnboundedSender<BulkRead> {
        let (sender, mut queue) = mpsc::unbounded_channel::<BulkRead>();
        let _ = std::thread::Builder::new().name("sqlite-bulk".into()).spawn(move || {
            while let Some((statement, reply)) = queue.blocking_recv() {
                if !reply.is_closed() {
                    let _ = reply.send(self.read(&statement));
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
