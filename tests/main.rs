//! Black-box tests: the built binary, real guests and real sockets.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a test's helper fails")]

mod access;
mod cards;
mod commands;
mod crashes;
mod database;
mod durability;
mod folder;
mod harness;
mod keys;
mod requests;
mod sandbox;
mod streams;
mod tasks;
mod tls;
mod tokens;
