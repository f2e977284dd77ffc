//! `soul ui`: the dashboard.

use serde_json::json;
use soul::{Result, ui::Dashboard};

use super::Context;

/// Review, write and run skills in a browser
#[derive(clap::Args)]
pub struct Ui {
    /// The loopback port to serve on [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

impl Ui {
    pub fn run(self, cx: &Context) -> Result<()> {
        let dashboard = Dashboard::start(&cx.registry()?, cx.named_key(), self.port.unwrap_or_default())?;
        let url = dashboard.invite()?;
        cx.output(&json!({ "event": "dashboard", "skill": null, "url": url }), |page| {
            page.say(format_args!("the dashboard is at {url}"));
        })?;
        loop {
            std::thread::park();
        }
    }
}
