//! Asking the user's model one question, and holding its answer to a schema.

use std::{
    fmt, fs,
    io::Write,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::{Body, http::Response};

use super::{
    Progress,
    reply::{self, Fault, Reply},
    settings::HOW_TO_SET,
};
use crate::{At, Code, Error, Home, ModelSettings, Result, http::Service, skill};

/// How often a busy endpoint is asked in all.
const ATTEMPTS: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How much of an endpoint's or a model's words an error quotes.
const QUOTED_CHARS: usize = 300;

/// The model in the user's settings. It gets text and gives text: no tools, no files.
pub struct Model {
    settings: ModelSettings,
    service: Service,
    /// Where replies that could not be used are kept.
    replies: PathBuf,
}

impl Model {
    /// None if the user has set no model. This reads the key from the environment, and connects to nothing.
    pub fn from_settings(home: &Home) -> Result<Option<Self>> {
        let Some(settings) = home.settings()?.model else { return Ok(None) };
        let url = settings.checked_url()?;
        let key = settings.key_env.as_deref().map(|name| Service::read_key(name, "the model")).transpose()?;
        let service = Service::new(url, key, settings.allow_plain_http)?;
        Ok(Some(Self { settings, service, replies: home.state.join("replies") }))
    }

    /// [`Model::from_settings`], for work that cannot do without one.
    pub fn require(home: &Home) -> Result<Self> {
        Self::from_settings(home)?.ok_or_else(|| Error::new(Code::Usage, "no model is set").hint(HOW_TO_SET))
    }

    /// The name that the endpoint knows it by.
    pub fn name(&self) -> &str {
        &self.settings.name
    }

    /// Where its API starts.
    pub fn url(&self) -> &str {
        self.service.url().as_str()
    }

    /// Asks for one JSON value that fits `schema`, which should be a flat object.
    ///
    /// A reply that is cut off or does not fit is kept in a file, which the error names.
    pub fn ask<T: DeserializeOwned>(
        &self,
        system: &str,
        request: &str,
        schema: &Value,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<T> {
        self.ask_then(system, request, schema, progress, Ok)
    }

    /// [`Model::ask`], where the reply is also kept if `then` can make no use of it.
    pub(super) fn ask_then<T: DeserializeOwned, U>(
        &self,
        system: &str,
        request: &str,
        schema: &Value,
        progress: &mut dyn FnMut(Progress),
        then: impl FnOnce(T) -> Result<U>,
    ) -> Result<U> {
        let validator = jsonschema::validator_for(schema)
            .map_err(|error| Error::new(Code::Usage, format!("the reply's schema is wrong: {error}")))?;
        let body = self.send(&self.question(system, request, schema), progress)?;
        let mut reply = Reply::default();
        let read = reply.read(body, |bytes| progress(Progress::Receiving(bytes)));
        let text = self.service.without_key(&reply.text);

        let misfit = |why: &dyn fmt::Display| {
            let message = format!("the model's reply is not what was asked for: {}", self.quote(why));
            Error::new(Code::BadReply, message).hint("try again, or set a more capable model")
        };
        let outcome = self.ensure_whole(&reply, read).and_then(|()| {
            progress(Progress::Checking);
            let value =
                serde_json::from_str(&text).map_err(|why| misfit(&format!("it is not JSON ({why})")))?;
            validator.validate(&value).map_err(|why| misfit(&why))?;
            then(serde_json::from_value(value).map_err(|why| misfit(&why))?)
        });
        outcome.map_err(|error| self.keeping(&text, error))
    }

    fn question(&self, system: &str, request: &str, schema: &Value) -> String {
        // Some endpoints ignore `response_format`, and others enforce it without showing it to the model.
        let system =
            format!("{system}\n\nReply with one JSON object and nothing else. Its schema:\n{schema}");
        let mut question = json!({
            "model": self.name(),
            "messages": [{ "role": "system", "content": system }, { "role": "user", "content": request }],
            "response_format": { "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } },
            "stream": true,
        });
        if let Some(tokens) = self.settings.max_tokens {
            question["max_tokens"] = tokens.get().into();
        }
        question.to_string()
    }

    /// Asks again only while the endpoint says that it is busy, which means that it has written nothing.
    fn send(&self, question: &str, progress: &mut dyn FnMut(Progress)) -> Result<Body> {
        let deadline = Instant::now() + Duration::from_secs(self.settings.seconds());
        let left = || deadline.saturating_duration_since(Instant::now());
        let mut attempt = 1;
        loop {
            progress(Progress::Asking);
            let response =
                self.service.post("chat/completions", question, left()).map_err(|it| self.lost(it))?;
            let wait = retry_after(&response).unwrap_or(Duration::from_secs(1 << attempt));
            match response.status().as_u16() {
                200 => return Ok(response.into_body()),
                429 | 503 if attempt < ATTEMPTS && wait <= LONGEST_WAIT.min(left()) => {
                    progress(Progress::Waiting(wait));
                    thread::sleep(wait);
                    attempt += 1;
                }
                _ => return Err(self.refused(response)),
            }
        }
    }

    fn ensure_whole(&self, reply: &Reply, read: Result<(), Fault>) -> Result<()> {
        let cut_off = |why: &str| Error::new(Code::BadReply, format!("the model's reply was cut off {why}"));
        match (read, reply.finish.as_deref()) {
            (Err(Fault::Transport(error)), _) => Err(self.lost(error)),
            (Err(Fault::Said(words)), _) => Err(Error::new(
                Code::Remote,
                format!("{} sent no completion: {}", self.url(), self.quote(&words)),
            )),
            (Err(Fault::TooLong), _) => Err(Error::new(Code::Limit, "the model's reply is over 1 MiB")),
            (Ok(()), Some("length")) => Err(cut_off("at its length limit")
                .hint("ask for less, or give the model a larger context or a higher --max-tokens")),
            (Ok(()), Some("content_filter")) => Err(cut_off("by the endpoint's content filter")),
            (Ok(()), None) => Err(cut_off("when the connection ended").hint("try again")),
            (Ok(()), Some(_)) => Ok(()),
        }
    }

    fn lost(&self, error: ureq::Error) -> Error {
        match error {
            ureq::Error::Timeout(which) if which != ureq::Timeout::Connect => Error::new(
                Code::Remote,
                format!("the model did not finish within {} s", self.settings.seconds()),
            )
            .hint("allow more with the --timeout of `soul config model`"),
            other => Error::new(Code::Remote, format!("{}: {}", self.url(), self.quote(&other)))
                .hint("check that the server is running, and its URL in `soul config`"),
        }
    }

    fn refused(&self, response: Response<Body>) -> Error {
        let status = response.status();
        let hint = match (status.as_u16(), retry_after(&response), &self.settings.key_env) {
            (300..=399, ..) => "Soul follows no redirect; give `soul config model` the final URL".into(),
            (401 | 403, _, Some(variable)) => format!("check the key in {variable}"),
            (401 | 403, _, None) => {
                "name the variable that holds a key with `soul config model --key-env`".into()
            }
            (429 | 503, Some(wait), _) if !wait.is_zero() => format!("try again in {} s", wait.as_secs()),
            (429 | 500.., ..) => "try again later".into(),
            _ => "check the model's name and URL in `soul config`; most URLs end in /v1".into(),
        };
        let reason = self.quote(&reply::complaint(response.into_body()));
        let message = format!("{} answered {status}: {reason}", self.url());
        Error::new(Code::Remote, message.trim_end_matches(": ")).hint(hint)
    }

    /// Masking comes first, since half of a secret would not be recognised.
    fn quote(&self, words: &dyn fmt::Display) -> String {
        format!("{:.QUOTED_CHARS$}", skill::mask_secrets(&self.service.without_key(&words.to_string())))
    }

    /// Saves a reply for the user alone to read, and adds the place to the error that it led to.
    fn keeping(&self, text: &str, error: Error) -> Error {
        let keep = || {
            fs::create_dir_all(&self.replies)?;
            let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ-").to_string();
            let mut file =
                tempfile::Builder::new().prefix(&time).suffix(".txt").tempfile_in(&self.replies)?;
            file.write_all(skill::visible(text).as_bytes())?;
            std::io::Result::Ok(file.keep()?.1)
        };
        if text.is_empty() {
            return error;
        }
        let message = match keep().at(&self.replies) {
            Ok(path) => format!("{error}; the reply is kept in {}", path.display()),
            Err(why) => format!("{error}; the reply could not be kept in {why}"),
        };
        Error { message, ..error }
    }
}

fn retry_after(response: &Response<Body>) -> Option<Duration> {
    response.headers().get("retry-after")?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}
