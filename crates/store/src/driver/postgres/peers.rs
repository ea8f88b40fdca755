//! Hints between nodes, by LISTEN and NOTIFY on a connection of their own.
//!
//! They stay out of the transactions that they tell of, because NOTIFY makes commits take turns on a global lock.

use std::{collections::BTreeSet, time::Duration};

use tokio::sync::mpsc;
use tokio_postgres::{AsyncMessage, types::Type};

use super::{TIMEOUT, connect::Target};
use crate::{Error, Result, driver::Peers};

const QUEUE: usize = 8192;
/// This many hints of up to 107 bytes fit NOTIFY's 8,000.
const HINTS_AT_ONCE: usize = 72;
/// Under load, hints gather for this long and travel together.
const PAUSE: Duration = Duration::from_millis(5);

pub(super) fn start(target: Target) -> Peers {
    let ((outgoing, mut to_send), (received, incoming)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
    tokio::spawn(async move {
        while let Err(error) = relay(&target, &mut to_send, &received).await {
            tracing::debug!(%error, "no notifications for now; polling instead");
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    });
    Peers { outgoing, incoming }
}

async fn relay(target: &Target, to_send: &mut mpsc::Receiver<String>, received: &mpsc::Sender<String>) -> Result<()> {
    let too_slow = |_| Error::Unavailable("no answer in time".into());
    let connecting = target.config.connect(target.tls.clone());
    let (client, mut connection) = tokio::time::timeout(TIMEOUT, connecting).await.map_err(too_slow)??;
    let own_process = std::sync::OnceLock::new();
    let listen = async {
        while let Some(message) = std::future::poll_fn(|context| connection.poll_message(context)).await {
            match message? {
                AsyncMessage::Notification(notice) if Some(&notice.process_id()) != own_process.get() => {
                    notice.payload().split(' ').for_each(|hint| drop(received.try_send(hint.into())));
                }
                _ => {}
            }
        }
        Err(Error::Unavailable("the connection closed".into()))
    };
    let notify = async {
        let _ = own_process.set(client.query_typed_one("SELECT pg_backend_pid()", &[]).await?.try_get::<_, i32>(0)?);
        client.batch_execute("LISTEN visto").await?;
        let mut hints = Vec::new();
        while to_send.recv_many(&mut hints, HINTS_AT_ONCE).await > 0 {
            let payload = hints.drain(..).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ");
            let sent = async { client.query_typed("SELECT pg_notify('visto', $1)", &[(&payload, Type::TEXT)]).await };
            tokio::time::timeout(TIMEOUT, sent).await.map_err(too_slow)??;
            if to_send.len() < HINTS_AT_ONCE {
                tokio::time::sleep(PAUSE).await;
            }
        }
        Ok(())
    };
    tokio::select! {
        ended = listen => ended,
        ended = notify => ended,
    }
}
