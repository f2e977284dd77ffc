//! The pages. Each module has its `routes`: the page, and the actions of its forms.

mod agents;
mod artifacts;
mod decide;
mod dossier;
mod editor;
mod proposal;
mod queue;
mod review;
mod setup;
mod write;

use std::sync::Arc;

use axum::Router;

use super::{Desk, layout::Page, route::Params};
use crate::{Code, Error, Result};

pub fn routes() -> Router<Arc<Desk>> {
    let sections: [Router<Arc<Desk>>; _] = [
        // One line for each module.
        agents::routes(),
        artifacts::routes(),
        decide::routes(),
        editor::routes(),
        proposal::routes(),
        queue::routes(),
        review::routes(),
        setup::routes(),
        write::routes(),
    ];
    sections.into_iter().fold(Router::new(), Router::merge)
}

pub fn missing(_: &Desk, _: &Params) -> Result<Page> {
    Err(Error::new(Code::NotFound, "there is no such page"))
}
