//! A loopback TCP proxy whose connections can be cut in mid-sentence.

use std::sync::Arc;

use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
};

pub struct Proxy {
    pub port: u16,
    cut: Arc<Notify>,
}

pub fn listen() -> (TcpListener, u16) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    (TcpListener::from_std(listener).unwrap(), port)
}

impl Proxy {
    pub fn start(target: u16) -> Self {
        let ((listener, port), cut) = (listen(), Arc::new(Notify::new()));
        let knife = cut.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(relay(near, target, knife.clone()));
            }
        });
        Self { port, cut }
    }

    pub fn cut(&self) {
        self.cut.notify_waiters();
    }
}

async fn relay(mut near: TcpStream, target: u16, cut: Arc<Notify>) -> std::io::Result<()> {
    let mut far = TcpStream::connect(("127.0.0.1", target)).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    tokio::select! {
        ended = tokio::io::copy_bidirectional(&mut near, &mut far) => ended.map(drop),
        () = cut.notified() => Ok(()),
    }
}
