//! `soul subscribe` and `soul unsubscribe`: the registries of the `plugin` tier.

use serde::Serialize;
use soul::{Error, Result, Subscription, trust::RegistryId};

use super::{
    Context,
    terminal::{self, Page, count, line},
};

/// Serve another registry's skills, read-only; or list those that you follow
#[derive(clap::Args)]
#[command(after_help = "Examples:
  soul subscribe https://example.com/platform/skills.git --trust \"$REGISTRY_ID\"
  soul subscribe")]
pub struct Subscribe {
    /// Its git URL or path
    #[arg(requires = "trust")]
    url: Option<String>,
    /// Its id, as its owner gave it to you
    #[arg(long, value_name = "ID", requires = "url")]
    trust: Option<RegistryId>,
    /// The branch to follow [default: the remote's default]
    #[arg(long, requires = "url")]
    branch: Option<String>,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    subscription: Subscription,
    live: usize,
    error: Option<Error>,
}

impl Subscribe {
    pub fn run(self, cx: &Context) -> Result<()> {
        if let Some((url, id)) = self.url.zip(self.trust) {
            let add = || Subscription::add(&cx.home, &url, id, self.branch.as_deref());
            let row = Row::new(cx, terminal::working("Fetching and verifying", add)?);
            return cx.output(&row, |page| row.draw(page));
        }
        let rows: Vec<_> = cx.home.settings()?.subscriptions.into_iter().map(|it| Row::new(cx, it)).collect();
        cx.output(&rows, |page| rows.iter().for_each(|row| row.draw(page)))?;
        if rows.is_empty() {
            cx.advise("you follow no registry; `soul subscribe URL --trust ID` adds one");
        }
        Ok(())
    }
}

impl Row {
    fn new(cx: &Context, subscription: Subscription) -> Self {
        let entries = terminal::working("Verifying", || subscription.open(&cx.home)?.catalog()?.entries());
        let live = entries.iter().flatten().filter(|entry| entry.is_live()).count();
        Self { subscription, live, error: entries.err() }
    }

    fn draw(&self, page: &mut Page) {
        let Subscription { url, registry, branch } = &self.subscription;
        page.say(format_args!("following {} on {}", line(url), line(branch)));
        page.field("id", registry);
        page.field("serves", count(self.live, "skill"));
        if let Some(error) = &self.error {
            page.field("error", error);
            page.hint(error.hint.as_deref());
        }
    }
}

/// Stop following a registry
#[derive(clap::Args)]
pub struct Unsubscribe {
    /// Its URL or id, as `soul subscribe` lists them
    #[arg(value_name = "URL|ID")]
    which: String,
}

impl Unsubscribe {
    pub fn run(self, cx: &Context) -> Result<()> {
        let ended = terminal::working("Removing its clone", || Subscription::remove(&cx.home, &self.which))?;
        cx.output(&ended, |page| page.say(format_args!("no longer following {}", line(&ended.url))))
    }
}
