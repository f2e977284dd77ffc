//! The library's warnings, and with `-v` its trace, as escaped lines on stderr.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    field::MakeExt,
    fmt::format::{self, FormatFields, Writer},
    layer::{Context, Layer, SubscriberExt},
};

use super::{BAD, FAINT, Page, WARN, line, paint};

/// Starts showing what is traced.
pub fn trace(verbose: bool) {
    let most = if verbose { Level::DEBUG } else { Level::WARN };
    let subscriber = tracing_subscriber::registry().with(tracing::level_filters::LevelFilter::from(most));
    tracing::subscriber::set_global_default(subscriber.with(Lines)).expect("this is called once");
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let fields = format::debug_fn(|out, field, value: &dyn fmt::Debug| match field.name() {
            "message" => write!(out, "{value:?}"),
            name => write!(out, "{name}={value:?}"),
        });
        let mut text = String::new();
        fields.delimited(" ").format_fields(Writer::new(&mut text), event).ok();
        let label = match *event.metadata().level() {
            Level::ERROR => paint(BAD, "error:"),
            Level::WARN => paint(WARN, "warning:"),
            _ => paint(FAINT, "trace:"),
        };
        Page::of(|page| page.say(format_args!("{label} {}", line(text)))).note();
    }
}
