//! The files that agents have composed, which wait at the top of the queue for a person's say.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use crate::{
    Result,
    capability::{self, Moment},
    ui::{
        Desk, dialog,
        parts::{self, count, hidden, revealed, text},
        route::{Done, Params, action},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new()
        .route("/artifact", action(ask))
        .route("/artifact/confirm", action(confirm))
        .route("/artifact/drop", action(ask_to_discard))
        .route("/artifact/discard", action(discard))
}

/// Nothing, unless a file waits.
pub fn waiting(desk: &Desk) -> Markup {
    let now = Moment::now();
    let previews = match capability::pending(desk.home(), now) {
        Ok(previews) => previews,
        Err(error) => return parts::error(&error),
    };
    html! { @if !previews.is_empty() { section.artifacts aria-label="Files to confirm" {
        div.head { h2 { "Files to confirm " span.count { (previews.len()) } } }
        ul.rows { @for it in &previews { li data-row { form.actions method="post" action="/artifact" {
            (hidden("token", &it.token)) (hidden("path", &it.path))
            code { (text(&it.path)) }
            span.hint { (count(it.bytes, "byte")) ", " (it.expires.duration_since(now.wall).as_mins()) " min left" }
            div.actions.effect {
                button.small data-key="a" { "Read and confirm" }
                button.small.danger data-key="r" formaction="/artifact/drop" { "Discard" }
            }
        } } } }
    } } }
}

/// The token is a hash of the path and the content, so it pins both.
fn ask(desk: &Desk, form: &Params) -> Result<Done> {
    let (preview, content) = capability::preview(desk.home(), form.get("token"), Moment::now())?;
    let body = html! {
        (hidden("token", &preview.token))
        p { "An agent composed " code { (text(&preview.path)) } " (" (count(preview.bytes, "byte")) ")." }
        pre.block.reading tabindex="0" { "\n" (revealed(&content)) }
    };
    Ok(dialog::ask("Write this file?", "/artifact/confirm", "Write it", body))
}

fn confirm(desk: &Desk, form: &Params) -> Result<Done> {
    let done = capability::confirm(desk.home(), form.get("token"), Moment::now())?;
    Ok(Done::stay(html! { p { "Wrote " code { (text(done.path)) } } }))
}

fn ask_to_discard(_: &Desk, form: &Params) -> Result<Done> {
    let body = html! {
        (hidden("token", form.get("token")))
        p { code { (text(form.get("path"))) } " is not written, and its text is not kept." }
    };
    Ok(dialog::ask("Discard this file?", "/artifact/discard", "Discard", body))
}

fn discard(desk: &Desk, form: &Params) -> Result<Done> {
    let done = capability::discard(desk.home(), form.get("token"), Moment::now())?;
    Ok(Done::stay(html! { p { "Discarded the preview of " code { (text(done.path)) } } }))
}
