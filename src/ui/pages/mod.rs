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
use crate::{Code, Error, Result, shelf::Toolsets};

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

/// Draws the pages that keep something about the whole registry, so that no reader waits for it.
pub fn read_ahead(desk: &Desk) {
    for draw in [queue::queue, skills::skills, history::history, guide::guide, retirement::retirement] {
        draw(desk, &Params::default()).ok();
    }
    desk.search().query("", &Toolsets::default(), 1).ok();
}

pub fn missing(_: &Desk, _: &Params) -> Result<Page> {
    Err(Error::new(Code::NotFound, "there is no such page"))
}
