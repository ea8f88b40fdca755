//! Callers that want the same statements at the same time share one round trip and one commit.
//!
//! No timer waits for company: a batch is whoever queued up while the one before it ran, or was just about to.

use std::{borrow::Cow, collections::HashMap, sync::Arc, time::Duration};

use deadpool_postgres::Object;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc, oneshot};
use tokio_postgres::types::{ToSql, Type};

use super::{Answer, Kind, Server, TIMEOUT, bytes_of, conclude, pooled, sql};
use crate::{
    Error, Result,
    driver::{Row, Statement, Value},
};

const QUEUE: usize = 4096;
const MOST_CALLERS: usize = 64;
const MOST_BYTES_EACH: usize = 64 << 10;
/// The next batch starts after this long at the latest, so one that waits for a lock holds up no other.
const HEAD_START: Duration = Duration::from_millis(10);

/// One answer wakes many callers. The first to queue up again lets the others run, or it would always go alone.
/// On an idle node this takes microseconds.
const YIELDS: usize = 8;

/// What is done, and the text of the statements that do it.
type Shape = (Kind, Vec<Cow<'static, str>>);

#[derive(Default)]
pub(super) struct Batches(Mutex<HashMap<Shape, mpsc::Sender<Caller>>>);

struct Caller {
    statements: Vec<Statement>,
    reply: oneshot::Sender<Result<Vec<Row>>>,
}

/// How callers of one shape are served.
struct Runner {
    server: Arc<Server>,
    kind: Kind,
    alone: String,
    together: String,
    /// Of the arrays that `together` takes.
    types: OnceCell<Vec<Type>>,
}

pub(super) fn may_join(statements: &[Statement]) -> bool {
    statements.iter().all(|statement| statement.is_shared) && bytes_of(statements) <= MOST_BYTES_EACH
}

impl Batches {
    pub async fn join(&self, server: &Arc<Server>, kind: Kind, statements: Vec<Statement>) -> Result<Vec<Row>> {
        let shape = (kind, statements.iter().map(|statement| statement.sql.clone()).collect());
        let (reply, answer) = oneshot::channel();
        let queued = {
            let mut queues = self.0.lock();
            let queue = queues.entry(shape).or_insert_with(|| {
                let (alone, together) = (sql::alone(kind, &statements), sql::together(kind, &statements));
                let (queue, callers) = mpsc::channel(QUEUE);
                let runner = Runner { server: server.clone(), kind, alone, together, types: OnceCell::new() };
                tokio::spawn(Arc::new(runner).serve(callers));
                queue
            });
            queue.try_send(Caller { statements, reply })
        };
        queued.map_err(|_| Error::Unavailable("too many calls are waiting".into()))?;
        answer.await.map_err(|_| Error::Unavailable("the call was dropped".into()))?
    }
}

impl Runner {
    async fn serve(self: Arc<Self>, mut queue: mpsc::Receiver<Caller>) {
        while let Some(first) = queue.recv().await {
            for _ in 0..YIELDS {
                tokio::task::yield_now().await;
            }
            let client = self.server.connection().await;
            let callers = std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok()));
            match client {
                Ok(client) => {
                    let batch = tokio::spawn(self.clone().run(client, callers.take(MOST_CALLERS).collect()));
                    let _ = tokio::time::timeout(HEAD_START, batch).await;
                }
                Err(error) => callers.for_each(|caller| drop(caller.reply.send(Err(error.clone())))),
            }
        }
    }

    async fn run(self: Arc<Self>, client: Object, mut callers: Vec<Caller>) {
        if callers.len() == 1
            && let Some(lone) = callers.pop()
        {
            return drop(lone.reply.send(self.server.run(client, &self.alone, &lone.statements).await));
        }
        // Nodes that lock rows in one order do not deadlock.
        callers.sort_by(|a, b| a.values().next().cmp(&b.values().next()));
        let answer = match tokio::time::timeout(TIMEOUT, self.query(&client, &callers)).await {
            Ok(Err(error)) if self.server.target.is_pooled && may_be_one_callers_fault(&error) => {
                // The server may not be ready yet.
                drop(Object::take(client));
                return self.run_each_alone(callers);
            }
            answer => answer.map(|answer| answer.flatten()),
        };
        match answer {
            Ok(Err(error)) if may_be_one_callers_fault(&error) => self.run_each_alone(callers),
            answer => {
                let shares = conclude(client, 0, answer).and_then(|rows| self.share_out(rows, callers.len()));
                let mut shares = shares.map(Vec::into_iter);
                for caller in callers {
                    let share = shares.as_mut().map(|shares| shares.next().unwrap_or_default());
                    let _ = caller.reply.send(share.map_err(|error| error.clone()));
                }
            }
        }
    }

    fn run_each_alone(self: Arc<Self>, callers: Vec<Caller>) {
        callers.into_iter().for_each(|caller| drop(tokio::spawn(self.clone().run_alone(caller))));
    }

    async fn run_alone(self: Arc<Self>, caller: Caller) {
        let rows = async { self.server.run(self.server.connection().await?, &self.alone, &caller.statements).await };
        let rows = rows.await;
        let _ = caller.reply.send(rows);
    }

    /// A column of nulls does not tell its type, but the server works it out for the lone form.
    async fn find_types(&self, client: &Object) -> std::result::Result<Vec<Type>, tokio_postgres::Error> {
        Ok(match self.server.target.is_pooled {
            true => pooled::parameter_types(client, &self.alone).await?.iter().map(array_of).collect(),
            false => client.prepare_cached(&self.alone).await?.params().iter().map(array_of).collect(),
        })
    }

    /// After an outer error, the server may not be ready for more.
    async fn query(&self, client: &Object, callers: &[Caller]) -> std::result::Result<Answer, tokio_postgres::Error> {
        let types = self.types.get_or_try_init(|| self.find_types(client)).await?;
        let mut arrays = vec![Vec::new(); types.len()];
        for caller in callers {
            arrays.iter_mut().zip(caller.values()).for_each(|(array, value)| array.push(value));
        }
        if self.server.target.is_pooled {
            let typed: Vec<_> = arrays.into_iter().zip(types.iter().cloned()).collect();
            return pooled::query(client, &self.together, typed).await;
        }
        let arrays: Vec<_> = arrays.iter().map(|array| array as &(dyn ToSql + Sync)).collect();
        Ok(client.query(&client.prepare_typed_cached(&self.together, types).await?, &arrays).await)
    }

    fn share_out(&self, rows: Vec<Row>, callers: usize) -> Result<Vec<Vec<Row>>> {
        let mut shares: Vec<_> = std::iter::repeat_with(Vec::new).take(callers).collect();
        for mut row in rows.into_iter().filter(|_| self.kind == Kind::Read) {
            let turn = row.next::<u32>()? as usize;
            if let Some(share) = shares.get_mut(turn.wrapping_sub(1)) {
                share.push(row);
            }
        }
        Ok(shares)
    }
}

impl Caller {
    fn values(&self) -> impl Iterator<Item = &Value> {
        self.statements.iter().flat_map(|statement| &statement.values)
    }
}

fn array_of(element: &Type) -> Type {
    match *element {
        Type::INT8 => Type::INT8_ARRAY,
        Type::BYTEA => Type::BYTEA_ARRAY,
        _ => Type::TEXT_ARRAY,
    }
}

/// The batch was rolled back for a conflict or a bad value, so each caller may try alone.
fn may_be_one_callers_fault(error: &tokio_postgres::Error) -> bool {
    // Cardinality, data, constraints, rollbacks, and our own guards.
    error.code().is_some_and(|code| ["21", "22", "23", "40", "VS"].iter().any(|class| code.code().starts_with(class)))
}
