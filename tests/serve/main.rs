//! `emend serve`, on the loopback. The executable runs the tiny model; where a test must hold the
//! model still or make it fail, the server runs in this process on a scripted one.
#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod access;
mod answers;
mod client;
mod languagetool;
mod limits;
mod process;
mod schedule;
mod scripted;
