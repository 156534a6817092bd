//! A WebSocket to the gateway.

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use super::request;
use crate::harness::{Server, TIMEOUT};

pub struct Socket {
    pub stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    /// The subprotocol that the gateway chose.
    pub protocol: Option<String>,
}

impl Socket {
    pub async fn open(server: &Server) -> Self {
        Self::with(server, &[]).await.unwrap()
    }

    pub async fn of_key(server: &Server, name: &str) -> Self {
        Self::with(server, &[("Authorization", &format!("Bearer {name}-secret"))]).await.unwrap()
    }

    /// The socket, or the status that refused it.
    pub async fn with(server: &Server, headers: &[(&'static str, &str)]) -> Result<Self, u16> {
        let mut handshake = format!("ws://{}/a2a/ws", server.address).into_client_request().unwrap();
        for (name, value) in headers {
            handshake.headers_mut().append(*name, value.parse().unwrap());
        }
        match connect_async(handshake).await {
            Ok((stream, reply)) => {
                let protocol = reply.headers().get("sec-websocket-protocol");
                Ok(Self { stream, protocol: protocol.map(|name| name.to_str().unwrap().to_owned()) })
            }
            Err(Error::Http(reply)) => Err(reply.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub async fn send(&mut self, message: impl ToString) {
        self.stream.send(Message::text(message.to_string())).await.unwrap();
    }

    /// The next message, or `None` once the gateway has closed the socket.
    pub async fn try_next(&mut self) -> Option<Value> {
        let next = async {
            loop {
                match self.stream.next().await?.ok()? {
                    Message::Text(text) => return Some(serde_json::from_str(&text).unwrap()),
                    Message::Close(_) => return None,
                    _ => {}
                }
            }
        };
        tokio::time::timeout(TIMEOUT, next).await.unwrap()
    }

    pub async fn next(&mut self) -> Value {
        self.try_next().await.unwrap()
    }

    /// The next reply, past any task's updates.
    pub async fn reply(&mut self) -> Value {
        loop {
            let message = self.next().await;
            if message["method"] != "task/update" {
                return message;
            }
        }
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(request(method, method, params)).await;
        let reply = self.reply().await;
        assert_eq!(reply["id"], method, "{reply}");
        reply
    }
}
