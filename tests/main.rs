//! Black-box tests: the built binary, real guests and real sockets.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a test's helper fails")]

mod access;
mod bus;
mod capabilities;
mod cards;
mod client;
mod cluster;
mod commands;
mod conformance;
mod crashes;
mod database;
mod deploy;
mod durability;
mod examples;
mod folder;
mod fuzz;
mod habits;
mod harness;
mod imports;
mod keys;
mod leaks;
mod losses;
mod models;
mod observe;
mod outbound;
mod projects;
mod remote_commands;
mod requests;
mod resume;
mod sandbox;
mod streams;
mod tasks;
mod tls;
mod tokens;
mod traces;
mod upgrade;
