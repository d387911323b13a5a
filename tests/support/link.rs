//! A network link that can be broken, between a real program and its server.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::free_port;

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkState {
    Up,
    /// Connections stay open, and nothing passes.
    Silent,
    /// Connections are closed, new ones too.
    Cut,
}

pub struct Link {
    pub port: u16,
    state: watch::Sender<LinkState>,
    _runtime: Runtime,
}

impl Link {
    /// Both ports are on loopback.
    pub fn to(target: u16) -> Link {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let (port, (state, states)) = (free_port(), watch::channel(LinkState::Up));
        let listener = runtime.block_on(TcpListener::bind(("127.0.0.1", port))).unwrap();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, target, states.clone()));
            }
        });
        Link { port, state, _runtime: runtime }
    }

    pub fn set(&self, state: LinkState) {
        self.state.send_replace(state);
    }
}

async fn carry(client: TcpStream, target: u16, mut states: watch::Receiver<LinkState>) {
    let Ok(server) = TcpStream::connect(("127.0.0.1", target)).await else { return };
    let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
    let (up, down) = (pass(from_client, to_server, states.clone()), pass(from_server, to_client, states.clone()));
    tokio::select! {
        _ = states.wait_for(|state| *state == LinkState::Cut) => {}
        _ = up => {}
        _ = down => {}
    }
}

async fn pass(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, mut states: watch::Receiver<LinkState>) -> Option<()> {
    let mut buffer = vec![0; 16 << 10];
    loop {
        let read = from.read(&mut buffer).await;
        states.wait_for(|state| *state == LinkState::Up).await.ok()?;
        to.write_all(&buffer[..read.ok().filter(|length| *length > 0)?]).await.ok()?;
    }
}
