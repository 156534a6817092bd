//! The bus: JSON-RPC, CloudEvents, topics, routes, remote agents and WebSocket.

mod cloudevents;
mod dead_letters;
pub mod helpers;
mod inbox;
mod json_rpc;
mod methods;
mod ordered;
mod registry;
mod roles;
mod routes;
mod subscribers;
mod topics;
mod webhooks;
mod websocket;

pub use helpers::{Bus, Post, Receiver, request};
