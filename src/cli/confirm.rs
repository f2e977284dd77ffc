//! `soul confirm`: a person's say on the files that agents have composed.

use soul::{
    Result,
    capability::{self, Moment},
};

use super::{
    Context,
    terminal::{FAINT, PLAIN, Page, STRONG, count, line},
};

/// Write a file that an agent composed, or list those that wait
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul confirm\n  soul confirm TOKEN\n  soul confirm TOKEN --discard")]
pub struct Confirm {
    /// The file's token, from the list
    token: Option<String>,
    /// Drop the preview, and write nothing
    #[arg(long, requires = "token")]
    discard: bool,
}

impl Confirm {
    pub fn run(self, cx: &Context) -> Result<()> {
        let Some(token) = &self.token else { return list(cx) };
        let (verb, done) = if self.discard {
            ("Discarded the preview of", capability::discard(&cx.home, token, Moment::now())?)
        } else {
            ask(cx, token)?;
            ("Wrote", capability::confirm(&cx.home, token, Moment::now())?)
        };
        cx.output(&done, |page| page.say(format_args!("{verb} {}", line(&done.path))))
    }
}

fn ask(cx: &Context, token: &str) -> Result<()> {
    let (preview, text) = capability::preview(&cx.home, token, Moment::now())?;
    let page = Page::of(|page| {
        // Soul's own lines come last, next to the question.
        page.quote(&text);
        page.field("path", &preview.path);
        page.field("size", count(preview.bytes, "byte"));
        page.field("digest", preview.digest);
    });
    cx.confirm(&page, "Write this file?")
}

fn list(cx: &Context) -> Result<()> {
    let now = Moment::now();
    let waiting = capability::pending(&cx.home, now)?;
    cx.output(&waiting, |page| {
        if waiting.is_empty() {
            return page.say("Nothing is waiting.");
        }
        page.table(waiting.iter().map(|it| {
            [
                (STRONG, it.token.clone()),
                (FAINT, format!("preview {}", it.id)),
                (PLAIN, count(it.bytes, "byte")),
                (PLAIN, format!("{} min left", it.expires.duration_since(now.wall).as_mins())),
                (PLAIN, it.path.clone()),
            ]
        }));
        page.hint(Some("`soul confirm TOKEN` shows the text, and asks before it writes"));
    })
}
