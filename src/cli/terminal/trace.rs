//! The library's warnings, and with `-v` its trace, as escaped lines on stderr.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::{
    field::MakeExt,
    fmt::format::{self, FormatFields, Writer},
    layer::{Context, Layer, SubscriberExt},
};

use super::{FAINT, Page, line, paint};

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
        let page = Page::of(|page| match *event.metadata().level() {
            Level::ERROR => page.error(text),
            Level::WARN => page.warning(text),
            _ => page.say(format_args!("{} {}", paint(FAINT, "trace:"), line(text))),
        });
        page.note();
    }
}
