//! Soul on real git and real signatures, in sealed homes. One binary, since each links the whole crate.

mod lifecycle;
mod world;
