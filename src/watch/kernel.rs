//! Signals from the kernel's file events.
//!
//! Each folder gets a watch of its own, as a recursive one would spend thousands on a `node_modules`.

use std::{collections::BTreeSet, fs, iter, path::PathBuf, time::Instant};

use notify::{
    Config, ErrorKind, Event, EventKind, EventKindMask, PathOp, RecommendedWatcher, RecursiveMode,
    WatchPathConfig, Watcher,
    event::{CreateKind, ModifyKind},
};
use tokio::sync::mpsc::UnboundedSender;

use super::source::{Places, Signal, Timed};
use crate::{
    Code, Error, Registry, Result,
    export::Target,
    skill::{is_junk, limits},
};

/// FSEvents watches a whole tree at no extra cost, and is slow to take many paths.
const WATCHES_TREES: bool = cfg!(target_os = "macos");

pub struct Kernel(RecommendedWatcher);

impl Kernel {
    /// Watches everything that exists now. An error means that the kernel cannot be relied on.
    pub fn watch(places: &Places, sender: UnboundedSender<Timed>) -> Result<Self> {
        let config = Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let map = places.clone();
        let handle = move |event| {
            signals(&map, event).into_iter().for_each(|signal| drop(sender.send((signal, Instant::now()))));
        };
        let watcher = RecommendedWatcher::new(handle, config).map_err(|error| {
            Error::new(Code::Limit, format!("the kernel gives no file events: {error}"))
                .hint("on Linux, raise `fs.inotify.max_user_instances` with sysctl")
        })?;
        let mut kernel = Self(watcher);
        kernel.add(&places.fixed(), RecursiveMode::NonRecursive)?;
        kernel.add(&places.branches, RecursiveMode::Recursive)?;
        match WATCHES_TREES {
            true => kernel.add(&places.areas(), RecursiveMode::Recursive)?,
            false => kernel.descend(places.areas())?,
        }
        Ok(kernel)
    }

    /// Watches these folders and those below. Each is watched before it is listed, so none slips through.
    pub fn descend(&mut self, mut level: Vec<PathBuf>) -> Result<()> {
        level.retain(|path| !WATCHES_TREES && fs::symlink_metadata(path).is_ok_and(|stat| stat.is_dir()));
        for _ in 0..=limits::DEPTH + 1 {
            self.add(&level, RecursiveMode::NonRecursive)?;
            level = below(&level);
        }
        Ok(())
    }

    fn add(&mut self, folders: &[PathBuf], mode: RecursiveMode) -> Result<()> {
        let config = WatchPathConfig::new(mode).with_dereference_symlinks(false);
        // A failure hands back all that remains, so small batches keep many failures from being quadratic.
        for batch in folders.chunks(256) {
            let mut rest: Vec<_> = batch.iter().map(|it| PathOp::Watch(it.clone(), config.clone())).collect();
            while let Err(failure) = self.0.update_paths(rest) {
                rest = match failure.source.kind {
                    ErrorKind::MaxFilesWatch => {
                        return Err(Error::new(Code::Limit, "the kernel allows too few watches")
                            .hint("raise `fs.inotify.max_user_watches` with sysctl: each folder takes one"));
                    }
                    // A folder that is gone or unreadable is for the scan to judge.
                    _ if failure.origin.is_some() => failure.remaining,
                    _ => return Err(Error::new(Code::Io, format!("no file events: {}", failure.source))),
                };
            }
        }
        Ok(())
    }
}

/// How many watches the watcher of `registry` takes.
pub fn watches_needed(registry: &Registry, targets: &[Target]) -> usize {
    let places = Places::of(registry, targets.iter().map(|target| target.path.clone()).collect());
    let levels =
        iter::successors(Some([places.areas(), places.branches.clone()].concat()), |it| Some(below(it)));
    let folders: BTreeSet<_> = levels.take(limits::DEPTH + 2).flatten().chain(places.fixed()).collect();
    folders.len()
}

/// The folders directly inside those of `level` that can hold part of a skill.
fn below(level: &[PathBuf]) -> Vec<PathBuf> {
    let children = level.iter().flat_map(fs::read_dir).flatten().flatten();
    let folders = children.filter(|child| child.file_type().is_ok_and(|kind| kind.is_dir()));
    folders.filter(|child| !is_junk(&child.file_name())).map(|child| child.path()).collect()
}

fn signals(places: &Places, event: notify::Result<Event>) -> Vec<Signal> {
    let Some(Event { kind, paths, .. }) = event.ok().filter(|event| !event.need_rescan()) else {
        return vec![Signal::Lost];
    };
    let may_be_folder = match kind {
        EventKind::Create(created) => created != CreateKind::File,
        // A change of mode can open a folder that could not be watched.
        EventKind::Modify(ModifyKind::Name(_) | ModifyKind::Metadata(_)) => true,
        _ => false,
    };
    let signal = |path: PathBuf| match places.signal(&path)? {
        Signal::Changed(place) if may_be_folder => Some(Signal::Folder(place, path)),
        other => Some(other),
    };
    paths.into_iter().filter_map(signal).collect()
}
