//! Running a live script or a capability, and testing a script again.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use crate::{
    Result,
    capability::Native,
    registry::{Entry, Skill},
    runner::{Run, Runner},
    sandbox::Failure,
    skill,
    ui::{
        Desk,
        parts::{block, hidden, test_result, text},
        route::{Done, Params, action},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new().route("/skill/run", action(run)).route("/skill/test", action(test))
}

pub fn form(skill: &Skill) -> Markup {
    let (name, schema) = (&skill.entry().name, skill.meta().input.as_deref());
    let example = Native::named(name).map(|native| native.contract.example);
    let controls = html! {
        label { "Input" @if schema.is_some() { ", as JSON" }
            textarea #input name="input" rows="2" spellcheck="false" placeholder=[example] {}
        }
        div.actions {
            button.primary { "Run" }
            @if example.is_none() { (test_button()) }
            span.hint { "A run counts in its record." }
        }
    };
    card("Run", name, &controls)
}

/// What a flagged script gets in place of [`form`].
pub fn test_form(entry: &Entry) -> Markup {
    card("Test", &entry.name, &html! { p.hint { "It is back once its test passes here." } (test_button()) })
}

fn test_button() -> Markup {
    html! { button formaction="/skill/test" { "Re-run test" } }
}

fn card(title: &str, name: &str, controls: &Markup) -> Markup {
    html! { form.card method="post" action="/skill/run" {
        h2 { (title) }
        (hidden("name", name))
        (controls)
        div.result #ran aria-live="polite" {}
    } }
}

/// What came of a run. `failure` draws why it failed, if it did.
pub fn outcome(run: &Run, failure: impl Fn(&Failure) -> Markup) -> Markup {
    html! {
        @if !run.printed.is_empty() { h3 { "It printed" } (block(&run.printed)) }
        @if let Some(output) = &run.output { h3 { "It returned" } (block(output)) }
        @if let Some(why) = &run.refused { p.notice.bad { "It did not run: " (text(why)) } }
        @if let Some(it) = &run.failure { p.notice.bad { (failure(it)) } }
    }
}

fn run(desk: &Desk, form: &Params) -> Result<Done> {
    let run = Runner::new(desk.shelf()?, None).run(form.get("name"), &skill::with_lf(form.get("input")));
    Ok(Done::Show(outcome(&run?, |failure| text(failure))))
}

fn test(desk: &Desk, form: &Params) -> Result<Done> {
    let (_, result) = Runner::new(desk.shelf()?, None).test(form.get("name"))?;
    desk.catch_up();
    Ok(Done::Show(html! {
        (test_result(&result))
        @if let Some(failure) = &result.failure { p.notice.bad { (text(failure)) } }
    }))
}
