//! `soul grant`: which capabilities agents may use, and how far.

use serde::Serialize;

use soul::{
    Result,
    capability::{self, Native},
    registry::Risk,
};

use super::{
    Context,
    terminal::{FAINT, GOOD, PLAIN, STRONG, WARN},
};

/// Let agents use a built-in capability, or list the grants
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul grant\n  soul grant files.inspect ~/notes\n  \
    soul grant web.research searxng http://localhost:8888\n  soul grant files.inspect --revoke")]
pub struct Grant {
    /// The capability
    id: Option<String>,
    /// What it may reach; `soul grant` says what each takes
    #[arg(value_name = "WHAT")]
    words: Vec<String>,
    /// Take back all that it was granted
    #[arg(long, requires = "id", conflicts_with = "words")]
    revoke: bool,
}

#[derive(Serialize)]
struct Granted {
    id: &'static str,
    risk: Risk,
    grant: Option<serde_json::Value>,
    reason: Option<String>,
}

impl Grant {
    pub fn run(self, cx: &Context) -> Result<()> {
        let chosen = self.id.as_deref().map(Native::require).transpose()?;
        match chosen {
            Some(native) if self.revoke => native.revoke(&cx.home)?,
            Some(native) => native.grant(&self.words, &cx.home)?,
            None => {}
        }
        let settings = cx.home.settings()?;
        let describe = |native: &Native| {
            let granted = native.granted(&settings);
            let grant = granted.as_ref().ok().and_then(|grant| serde_json::to_value(grant).ok());
            Granted { id: native.contract.id, risk: native.contract.risk, grant, reason: granted.err() }
        };
        let rows: Vec<_> =
            chosen.map_or(capability::ALL, std::slice::from_ref).iter().map(describe).collect();
        cx.output(&rows, |page| {
            page.table(rows.iter().map(|Granted { id, risk, grant, reason }| {
                let (state, detail) = match grant {
                    Some(grant) => ((GOOD, "granted".into()), grant.to_string()),
                    None => ((WARN, "unavailable".into()), reason.clone().unwrap_or_default()),
                };
                [(STRONG, id.to_string()), state, (FAINT, format!("{risk} risk")), (PLAIN, detail)]
            }));
        })
    }
}
