//! `soul up`: from nothing to a watched registry.

use std::path::PathBuf;

use serde_json::json;
use soul::{Code, Registry, Result};

use super::{
    Context, init,
    ui::Ui,
    watch::{Manner, process},
};

/// Start a registry if need be, watch it, and serve the dashboard
#[derive(clap::Args)]
#[command(mut_arg("port", |it| it.conflicts_with("detach")))]
#[command(after_help = "Examples:\n  soul up ~/my-skills\n  soul up --detach")]
pub struct Up {
    /// The folder; the first one becomes your user-tier registry [default: the registry in use]
    dir: Option<PathBuf>,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    ui: Ui,
    /// Serve no dashboard; nor does --detach
    #[arg(long, conflicts_with = "port")]
    no_ui: bool,
}

impl Up {
    pub fn run(self, cx: &Context) -> Result<()> {
        let dir = match &self.dir {
            Some(dir) => dir.clone(),
            None => match cx.registry_if_any()? {
                Some(found) => found.root().into(),
                None => cx.named_dir()?.map_or_else(|| cx.home.user_registry(), Ok)?,
            },
        };
        let (registry, mut done) = init::start(cx, &dir, None, false)?;
        // Only a new registry gets the examples.
        if done.created {
            done.events.extend(init::start(cx, &dir, None, true)?.1.events);
        }
        let becomes_users = self.dir.is_some() && cx.home.settings()?.registry.is_none();
        if becomes_users {
            cx.home.update_settings(|settings| {
                settings.registry.get_or_insert(registry.root().into());
                Ok(())
            })?;
        }

        let cx = &cx.pointing_at(&registry);
        let (steps, watcher) = (init::next_steps(cx, &registry)?, soul::watch::running(&registry)?);
        let data = json!({
            "event": "up", "skill": null, "path": registry.root().to_string_lossy(), "created": done.created,
            "registry": done.registry, "next": steps, "watcher": watcher,
        });
        cx.output(&data, |page| {
            init::describe(page, &registry, &done);
            if becomes_users {
                page.say("it is now your user-tier registry");
            }
            if let Some(watcher) = watcher {
                page.say(format_args!("a watcher is already running ({})", process(watcher)));
            }
            init::list_steps(page, &steps);
            page.say("");
        })?;
        if watcher.is_some() || self.manner.detach {
            cx.advise("`soul ui` opens the dashboard");
        }
        if watcher.is_some() {
            return Ok(());
        }
        // The watcher comes first, as it has the better claim to the kernel's watches.
        let root = registry.root().to_owned();
        let serve = || if self.no_ui { Ok(()) } else { self.ui.start(cx, &Registry::open(&root, &cx.home)?) };
        match self.manner.start(cx, registry, serve) {
            // Another one got there first, which is just as good.
            Err(error) if error.code == Code::Exists => {
                cx.advise(&error.message);
                Ok(())
            }
            outcome => outcome,
        }
    }
}
