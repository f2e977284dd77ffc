//! Turning plain, blocking functions into routes: a page answers a GET, and an action a form.

use std::{fmt::Display, str::FromStr, sync::Arc};

use axum::{
    extract::{Form, Query, State, rejection::FormRejection},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use maud::{Markup, html};
use serde::Deserialize;
use tokio::task::spawn_blocking;
use url::form_urlencoded::Serializer;

use super::{
    Desk, FORM_BYTES,
    layout::{self, Page},
    parts,
};
use crate::{
    Code, Error, Result,
    export::{Follower, Synced},
};

/// A query's or a form's fields, in order. A name may repeat.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Params(Vec<(String, String)>);

impl Params {
    /// The field, or nothing if it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// Whether the field is there and not empty, as a ticked box is.
    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    /// A field that may be left blank.
    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, T::Err> {
        Some(self.get(name).trim()).filter(|it| !it.is_empty()).map(str::parse).transpose()
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.clone()).collect()
    }

    /// A query like this one, with another value for `name`.
    pub fn with(&self, name: &str, value: impl Display) -> String {
        let others = self.0.iter().filter(|(key, value)| key != name && !value.is_empty());
        let mut query = Serializer::new(String::new());
        format!("?{}", query.extend_pairs(others).append_pair(name, &value.to_string()).finish())
    }
}

/// The address of a page. Ids are folder names, which only a query carries safely.
pub fn href(path: &str, query: &[(&str, &str)]) -> String {
    format!("{path}?{}", Serializer::new(String::new()).extend_pairs(query).finish())
}

/// What comes of an action.
pub enum Done {
    /// This appears in the form's `.result`.
    Show(Markup),
    /// This appears in a dialog: a preview, with the form that goes ahead.
    Ask(Markup),
    /// The browser goes to an address, or with an empty one stays, and shows a notice there.
    Go(String, Markup),
}

impl Done {
    /// The page is drawn again where it is, with a notice.
    pub fn stay(notice: Markup) -> Self {
        Self::Go(String::new(), notice)
    }
}

pub fn page(draw: fn(&Desk, &Params) -> Result<Page>) -> MethodRouter<Arc<Desk>> {
    get(async move |State(desk): State<Arc<Desk>>, Query(params): Query<Params>| {
        blocking(move || {
            // Read first, so that a change while drawing makes the page look old.
            let version = desk.version();
            let (status, page) = match draw(&desk, &params) {
                Ok(page) => (StatusCode::OK, page),
                Err(error) => (status(&error), Page::failed(&error)),
            };
            (status, layout::frame(&desk, version, page)).into_response()
        })
        .await
    })
}

pub fn action(act: fn(&Desk, &Params) -> Result<Done>) -> MethodRouter<Arc<Desk>> {
    post(async move |State(desk): State<Arc<Desk>>, form: Result<Form<Params>, FormRejection>| {
        let params = match form {
            Ok(Form(params)) => params,
            Err(refusal) if refusal.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                let error = Error::new(Code::Limit, format!("the form is over {} MiB", FORM_BYTES >> 20))
                    .hint("nothing was saved; move detail to other files");
                return (refusal.status(), Html(parts::error(&error).0)).into_response();
            }
            Err(refusal) => return refusal.into_response(),
        };
        blocking(move || match following(&desk, || act(&desk, &params)) {
            Ok(Done::Show(markup)) => Html(markup.0).into_response(),
            Ok(Done::Ask(markup)) => ([("soul-dialog", "open")], Html(markup.0)).into_response(),
            Ok(Done::Go(to, notice)) => {
                desk.catch_up();
                ([("soul-location", to)], Html(notice.0)).into_response()
            }
            Err(error) => (status(&error), Html(parts::error(&error).0)).into_response(),
        })
        .await
    })
}

/// Carries what an action changed into the agent folders, even where it failed half way.
fn following(desk: &Desk, act: impl FnOnce() -> Result<Done>) -> Result<Done> {
    let follower = Follower::start(desk.home());
    let done = act();
    if matches!(done, Ok(Done::Ask(_))) {
        return done;
    }
    let mut failed = follower.map(Follower::catch_up).unwrap_or_default();
    failed.retain(|(_, outcome)| outcome.as_ref().map_or(true, Synced::has_failed));
    done.map(|done| match done {
        Done::Go(to, notice) => Done::Go(
            to,
            html! { (notice) @for (path, _) in &failed {
                p.hint { (parts::text(path.display())) " was not updated. " code { "soul sync" } " says why." }
            } },
        ),
        other => other,
    })
}

async fn blocking(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    spawn_blocking(work).await.unwrap_or_else(|_panic| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn status(error: &Error) -> StatusCode {
    match error.code {
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Usage | Code::Signing => StatusCode::BAD_REQUEST,
        code if code.is_refusal() || code == Code::Busy => StatusCode::CONFLICT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
