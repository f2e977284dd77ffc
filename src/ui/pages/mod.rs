//! The pages, and the parts that several of them show. `routes` are a page and the actions of its forms.

mod agents;
mod artifacts;
mod decide;
mod dossier;
mod editor;
mod guide;
mod history;
mod proposal;
mod queue;
mod record;
mod retirement;
mod revert;
mod review;
mod run;
mod setup;
mod skill;
mod skills;
mod trial;
mod write;

use std::sync::Arc;

use axum::Router;

use super::{Desk, layout::Page, route::Params};
use crate::{Code, Error, Result};

pub fn routes() -> Router<Arc<Desk>> {
    let sections: [Router<Arc<Desk>>; _] = [
        agents::routes(),
        artifacts::routes(),
        decide::routes(),
        editor::routes(),
        guide::routes(),
        history::routes(),
        proposal::routes(),
        queue::routes(),
        retirement::routes(),
        revert::routes(),
        review::routes(),
        run::routes(),
        setup::routes(),
        skill::routes(),
        skills::routes(),
        trial::routes(),
        write::routes(),
    ];
    sections.into_iter().fold(Router::new(), Router::merge)
}

pub fn missing(_: &Desk, _: &Params) -> Result<Page> {
    Err(Error::new(Code::NotFound, "there is no such page"))
}
