//! The installation's keys: how a process comes by them, how it follows a rotation, and the rotation itself.
//!
//! No key passes through the database to a node. A node learns there that a key is wanted, and finds it in its own file.

mod chain;
mod follow;
mod moving;
mod plan;
mod stages;

pub(crate) use self::follow::Known;
pub use self::{
    follow::{KeySource, Keys},
    moving::Move,
};
