//! Building skills with a model. It answers once, with text, and what it wrote goes to the queue.

mod model;
mod reply;

pub use model::{Model, Progress};
