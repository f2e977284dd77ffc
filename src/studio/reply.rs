//! Reading what an OpenAI-compatible endpoint sends back.

use std::io::{self, BufRead, BufReader, Read};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use ureq::Body;

/// The most that a model may write in one reply.
const TEXT_BYTES: usize = 1 << 20;
/// The longest completion or event: that text, with every character escaped.
const JSON_BYTES: usize = 8 * TEXT_BYTES;
/// The most that may arrive for it. A stream wraps each token in a few hundred bytes.
const WIRE_BYTES: u64 = 64 << 20;

/// As much of a reply as has arrived.
#[derive(Default)]
pub struct Reply {
    pub text: String,
    /// Why the model stopped, once it has.
    pub finish: Option<String>,
}

/// Why a reply could not be read to its end.
pub enum Fault {
    Transport(ureq::Error),
    /// The endpoint reported an error, or sent something that is no completion.
    Said(String),
    TooLong,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.into() {
            ureq::Error::BodyExceedsLimit(_) => Self::TooLong,
            other => Self::Transport(other),
        }
    }
}

/// A whole completion, or one event of a stream.
#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(alias = "delta")]
    message: Option<Message>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
    refusal: Option<String>,
}

impl Reply {
    /// Reads a stream of events, or the single answer of an endpoint that does not stream.
    pub fn read(&mut self, body: Body, mut grew: impl FnMut(usize)) -> Result<(), Fault> {
        let streams = body.mime_type() == Some("text/event-stream");
        let reader = BufReader::new(body.into_with_config().limit(WIRE_BYTES).reader());
        if !streams {
            self.add(&io::read_to_string(reader)?)?;
            self.finish.get_or_insert("stop".into());
            return Ok(());
        }
        for line in reader.lines() {
            match line?.strip_prefix("data:").map(str::trim) {
                Some("[DONE]") => {
                    self.finish.get_or_insert("stop".into());
                    break;
                }
                Some("") | None => {}
                Some(event) => self.add(event).map(|()| grew(self.text.len()))?,
            }
        }
        Ok(())
    }

    fn add(&mut self, json: &str) -> Result<(), Fault> {
        if json.len() > JSON_BYTES {
            return Err(Fault::TooLong);
        }
        let completion = serde_json::from_str::<Completion>(json).ok().filter(|it| it.error.is_none());
        let completion = completion.ok_or_else(|| Fault::Said(message_in(json)))?;
        if let Some(Choice { message, finish_reason }) = completion.choices.into_iter().next() {
            self.text.extend(message.into_iter().flat_map(|it| [it.content, it.refusal]).flatten());
            self.finish = finish_reason.or(self.finish.take());
        }
        if self.text.len() > TEXT_BYTES { Err(Fault::TooLong) } else { Ok(()) }
    }
}

/// The reason in the body of a failed request.
pub fn complaint(body: Body) -> String {
    // The status is reported whether or not its reason can be read.
    message_in(&io::read_to_string(body.into_reader().take(TEXT_BYTES as u64)).unwrap_or_default())
}

fn message_in(body: &str) -> String {
    let body = &body[..body.floor_char_boundary(TEXT_BYTES)];
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    json["error"]["message"].as_str().or(json["error"].as_str()).unwrap_or(body).trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_event_is_refused_unparsed() {
        let event = format!(r#"{{"choices": [{}{{}}]}}"#, "{},".repeat(JSON_BYTES / 3));
        assert!(matches!(Reply::default().add(&event), Err(Fault::TooLong)));
    }
}
