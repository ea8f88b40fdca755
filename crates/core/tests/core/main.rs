//! The rules, with no database and no clock.
#![allow(clippy::unwrap_used, clippy::panic, reason = "all of this is a test")]

mod attention;
mod bench;
mod cards;
mod confirming;
mod delegation;
mod facts;
mod literal;
mod messages;
mod names;
mod numbers;
mod pauses;
mod promises;
mod replay;
mod sealing;
mod sending;
mod shell;
mod standing;
mod states;
mod steps;
mod tools;
mod values;
