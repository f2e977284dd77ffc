//! Where a skill starts: from a sentence or a scoped proposal, with the model, or by hand in the editor.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use super::{editor, proposal};
use crate::{
    Code, Result,
    registry::{Candidate, Opened, Proposed, Stage, Subject},
    skill::Kind,
    studio::{self, Model, Request},
    ui::{
        Desk,
        layout::{Live, Page, Section},
        parts::{self, hidden, text},
        route::{Done, Params, action, href, page},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new()
        .route("/write", page(write))
        .route("/write/author", action(author))
        .route("/write/build", action(build))
}

/// The editor for a candidate, or the place to build a proposal.
pub fn address(id: &str) -> String {
    href("/write", &[("id", id)])
}

/// The editor for a live skill.
pub fn live_address(name: &str) -> String {
    href("/write", &[("name", name)])
}

fn write(desk: &Desk, query: &Params) -> Result<Page> {
    let (title, body) = match [query.get("id"), query.get("name"), query.get("new")] {
        ["", "", ""] => ("Write", start(desk)?),
        ["", "", kind] => {
            let name = query.optional("called")?;
            ("New skill", editor::draw(&Subject::New, &Opened::template(name, kind_of(kind))?, &html! {}))
        }
        ["", name, _] => {
            let subject = Subject::Live(name.into());
            (name, editor::draw(&subject, &desk.registry()?.open_for_edit(&subject)?, &html! {}))
        }
        [id, ..] => (id, candidate_or_proposal(desk, id)?),
    };
    // An editor is never drawn again under the writer's hands. Saving tells them of any change.
    Ok(Page {
        live: Live::Still,
        assets: &["write.css", "write.js"],
        ..Page::new(Section::Write, title, body)
    })
}

fn kind_of(word: &str) -> Kind {
    if word == "script" { Kind::Script } else { Kind::Playbook }
}

fn candidate_or_proposal(desk: &Desk, id: &str) -> Result<Markup> {
    let registry = desk.registry()?;
    match registry.open_for_edit(&Subject::Candidate(id.into())) {
        Ok(opened) => {
            let candidate = opened.candidate.as_ref().expect("a candidate was asked for");
            let is_scoped = candidate.beta.as_ref().is_some_and(|beta| beta.stage == Stage::Scoped);
            let rebuild = html! { @if is_scoped && candidate.id == *candidate.name { section.card {
                h2 { "Start again" }
                p.hint { "The model writes this Beta afresh from its proposal. What is saved now stays in git." }
                (build_form(desk, &candidate.name, "Build again"))
            } } };
            Ok(editor::draw(&Subject::Candidate(candidate.id.clone()), &opened, &rebuild))
        }
        Err(error) if error.code == Code::NotFound => match registry.proposal(id) {
            Ok(proposed) => unbuilt(desk, &proposed),
            Err(other) => Err(if other.code == Code::NotFound { error } else { other }),
        },
        Err(error) => Err(error),
    }
}

/// A proposal that has no Beta yet.
fn unbuilt(desk: &Desk, Proposed { name, handoff, .. }: &Proposed) -> Result<Markup> {
    let kind = desk.registry()?.scoped_proposal(name)?.kind.to_string();
    Ok(html! {
        div.head {
            h1 { "Build " (name) }
            (parts::badge(Stage::Scoped))
            div.actions { a.button href=(proposal::address(name)) { "See the proposal" } }
        }
        div.with-side {
            section.card { h2 { "What was agreed" } (parts::block(handoff.as_deref().unwrap_or_default())) }
            div.stack {
                section.card { h2 { "With the model" } (build_form(desk, name, "Build")) }
                section.card {
                    h2 { "By hand" }
                    a.button href=(href("/write", &[("new", &kind), ("called", name)])) { "Open the editor" }
                }
            }
        }
    })
}

fn start(desk: &Desk) -> Result<Markup> {
    let queue = desk.queue()?;
    let scoped: Vec<_> =
        queue.proposals.iter().filter(|it| it.stage == Stage::Scoped).take(parts::PAGE).collect();
    let fields = html! {
        label { "What should the skill do?"
            textarea name="request" rows="6" required placeholder="Roll back a failed deploy with Helm, and say how to tell that it worked." {}
        }
        div.pair {
            label { "Kind" select name="kind" {
                option value="playbook" { "Playbook: steps for an agent" }
                option value="script" { "Script: Rhai code with a test" }
            } }
            label { "Name" input name="name" placeholder="The model picks one" autocomplete="off"; }
        }
    };
    Ok(html! {
        div.head { h1 { "Write a skill" } span.faint { "It joins the queue, and is not live until a person approves it." } }
        div.with-side {
            section.card { h2 { "Ask the model" } (model_form(desk, "/write/author", "Write it", &fields)) }
            div.stack {
                section.card {
                    h2 { "Write it yourself" }
                    p.hint { "A playbook tells an agent what to do. A script is code that runs in a sandbox." }
                    div.actions {
                        a.button href="/write?new=playbook" { "New playbook" }
                        a.button href="/write?new=script" { "New script" }
                    }
                }
                @if !scoped.is_empty() { section.card {
                    h2 { "Scoped, and ready to build" }
                    ul.rows { @for it in scoped {
                        li data-row { a.name href=(address(&it.name)) { (it.name) } }
                    } }
                } }
            }
        }
    })
}

fn build_form(desk: &Desk, name: &str, verb: &str) -> Markup {
    model_form(desk, "/write/build", verb, &hidden("id", name))
}

/// A form that asks the model, and counts the time that takes. With no model, it says how to set one.
fn model_form(desk: &Desk, action: &str, verb: &str, fields: &Markup) -> Markup {
    let model = Model::require(desk.home());
    html! { form.asks-model method="post" action=(action) {
        @if let Err(error) = &model { div.notice.info {
            p.strong { (parts::sentence(&error.message)) }
            @if let Some(hint) = &error.hint { p { (parts::sentence(hint)) } }
        } }
        (fields)
        div.actions {
            button.primary { (verb) }
            @if let Ok(model) = &model { span.hint { (text(model.name())) " at " (text(model.url())) } }
        }
        div role="status" { p.working {
            "The model is writing: " span role="timer" { "0 s" } ". If you leave, the result still joins the queue."
        } }
        div.result {}
    } }
}

fn author(desk: &Desk, form: &Params) -> Result<Done> {
    let name = form.optional("name")?;
    let request = Request { text: form.get("request").into(), kind: kind_of(form.get("kind")), name };
    studio::author(&desk.registry()?, &Model::require(desk.home())?, &request, &mut drop).map(written)
}

fn build(desk: &Desk, form: &Params) -> Result<Done> {
    studio::build(&desk.registry()?, &Model::require(desk.home())?, form.get("id"), &mut drop).map(written)
}

fn written(candidate: Candidate) -> Done {
    let notice = html! {
        p { "The model wrote " code { (text(&candidate.id)) } "." }
        @if studio::has_failed(&candidate) { p.hint { "It failed its checks, and is kept for you to correct." } }
    };
    Done::Go(address(&candidate.id), notice)
}
