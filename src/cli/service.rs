//! `soul service`: the watcher, started at login.

use serde_json::json;
use soul::{
    Result,
    watch::{self, Manager},
};

use super::{Context, invocation::quote, terminal::line, watch::Pace};

/// Print or install a service that runs the watcher from login on
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul service\n  soul service --install --pull 5m")]
pub struct Service {
    /// What would run it [default: launchd on macOS, else systemd]
    manager: Option<Manager>,
    /// Write it where that looks, and print the command that starts it
    #[arg(long)]
    install: bool,
    #[command(flatten)]
    pace: Pace,
}

impl Service {
    pub fn run(self, cx: &Context) -> Result<()> {
        let (registry, manager) = (cx.registry()?, self.manager.unwrap_or(Manager::USUAL));
        let service = watch::Service::new(manager, &registry, &self.pace.options())?;
        let start = match manager {
            Manager::Systemd => {
                format!("systemctl --user daemon-reload && systemctl --user enable --now {}", service.name)
            }
            Manager::Launchd => format!("launchctl bootstrap \"gui/$(id -u)\" {}", quote(&service.path)),
        };
        if self.install {
            service.install()?;
        }
        let watch::Service { name, path, text } = &service;
        let path = path.to_string_lossy();
        let data =
            json!({ "name": name, "path": path, "text": text, "installed": self.install, "next": [start] });
        cx.output(&data, |page| match self.install {
            true => page.say(format_args!("wrote {}", line(&path))),
            false => page.say(text.trim_end()),
        })?;
        if !self.install {
            cx.advise(&format!("--install writes this to {path}"));
            return Ok(());
        }
        if watch::running(&registry)?.is_some() {
            cx.advise("a watcher is running already; `soul watch --stop` makes way");
        }
        cx.advise(&format!("`{start}` starts it, now and at each login"));
        Ok(())
    }
}
