//! A network that a test can break.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{Server, until};

/// One address in front of a gateway, which a test can cut off or point at the next gateway.
pub struct Relay {
    pub address: String,
    state: Arc<Mutex<Relayed>>,
}

#[derive(Default)]
struct Relayed {
    target: Option<String>,
    connections: Vec<AbortOnDropHandle<std::io::Result<()>>>,
    turned_away: usize,
    requests: String,
}

impl Relay {
    pub async fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let shared = relay.state.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let mut state = shared.lock();
                let Some(target) = state.target.clone() else {
                    state.turned_away += 1;
                    continue;
                };
                state.connections.push(AbortOnDropHandle::new(tokio::spawn(Self::carry(
                    near,
                    target,
                    shared.clone(),
                ))));
            }
        });
        relay.join(server);
        relay
    }

    async fn carry(mut near: TcpStream, target: String, state: Arc<Mutex<Relayed>>) -> std::io::Result<()> {
        let (mut far, mut up, mut down) = (TcpStream::connect(target).await?, [0; 1024], [0; 1024]);
        loop {
            tokio::select! {
                Ok(length @ 1..) = near.read(&mut up) => {
                    state.lock().requests += &String::from_utf8_lossy(&up[..length]);
                    far.write_all(&up[..length]).await?;
                }
                length = far.read(&mut down) => match length? {
                    0 => return Ok(()),
                    length => near.write_all(&down[..length]).await?,
                }
            }
        }
    }

    pub fn join(&self, server: &Server) {
        self.state.lock().target = Some(server.address.clone());
    }

    pub async fn cut(&self) {
        let connections = std::mem::take(&mut *self.state.lock()).connections;
        for connection in connections {
            connection.abort();
            let _ = connection.await;
        }
    }

    pub fn has_carried(&self, text: &str) -> bool {
        self.state.lock().requests.contains(text)
    }

    pub async fn turns_someone_away(&self) {
        until("the client tries again", async || self.state.lock().turned_away > 0).await;
    }
}
