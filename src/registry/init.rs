//! Starting a registry, and giving it its first policy.

use std::{fs, path::Path};

use include_dir::{Dir, include_dir};
use serde::Serialize;

use super::{
    Action, Drafts, Event, Registry, Scope, arrival::Arrival, layout, nonce, pins::Pins, survey::Survey,
    transaction::Transaction,
};
use crate::{
    At, Code, Error, Home, Result,
    error::if_present,
    git::{Node, Repo},
    skill::{self, Files, Name, Notes, Provenance},
    trust::{Key, Policy, RegistryId},
};

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills-candidates");
const DEFAULT_CONFIG: &str = include_str!("../../.soul/config.yaml");
/// `-working-tree-encoding` would mean the same to git, but gitoxide, and so cargo, fails on it.
const ATTRIBUTES: &str = "* -text -filter -ident !working-tree-encoding !eol\n";

/// The first approver and admin of a registry.
#[derive(Clone, Debug)]
pub struct Founder {
    /// Their public key.
    pub key: Key,
    /// Their name in the policy. By default it is their name in git, or their login.
    pub name: Option<Name>,
}

/// What `init` found and did.
#[derive(Clone, Debug, Serialize)]
pub struct Initialised {
    /// Whether this made the registry, rather than finding one.
    pub created: bool,
    /// The id, once there is a policy.
    pub registry: Option<RegistryId>,
    /// What was committed, such as drafts of the skills that were already there.
    pub events: Vec<Event>,
}

impl Registry {
    /// Makes `root` a registry, in the repository around it or else a new one. Doing so again changes nothing.
    ///
    /// Skills that are already there become candidates. A registry that somebody else made is not trusted.
    pub fn init(
        root: &Path,
        home: &Home,
        founder: Option<&Founder>,
        examples: bool,
    ) -> Result<(Self, Initialised)> {
        let root = fs::create_dir_all(root).and_then(|()| root.canonicalize()).at(root)?;
        // A repository that ignores this folder, such as one for dotfiles, does not want it.
        let around = Repo::discover(&root)?
            .filter(|repo| repo.work_dir() == root || !repo.ignores(&root.join(layout::SOUL)));
        let is_shared = around.is_some();
        let registry = Self::within(around.map_or_else(|| Repo::create(&root), Ok)?, root, home)?;

        let signed = registry.checked_out()?;
        let claimed = registry.claimed_id(signed.commit)?;
        let is_laid_out = signed.node(&format!("{}/{}", layout::SOUL, layout::ATTRIBUTES))?.is_some();
        // Trust that is recorded for this path may be that of a registry which has since been deleted.
        let created = claimed.is_none() && (!is_laid_out || registry.trust_record()?.is_none());
        let mut events = Vec::new();
        if created {
            registry.record_trust(None, &registry.branch_to_trust()?)?;
            let drafts =
                if is_shared && registry.holds_other_work() { Drafts::Journal } else { Drafts::Branch };
            registry.transact(|transaction| transaction.lay_out(drafts))?;
        }
        if let Some(founder) = founder {
            events.extend(registry.found_policy_if_none(founder)?);
        }
        if created || examples {
            events.extend(registry.transact(|transaction| transaction.adopt(examples))?.1);
        }
        let id = registry.checked_out()?.id;
        Ok((registry, Initialised { created, registry: id, events }))
    }

    /// Creates and trusts policy 1, if this registry has never had a policy.
    pub fn found_policy_if_none(&self, founder: &Founder) -> Result<Vec<Event>> {
        if self.checked_out()?.id.is_some() {
            return Ok(Vec::new());
        }
        let branch = self.branch_to_trust()?;
        if let Some(trust) = self.trust_record()?.filter(|trust| trust.branch != branch) {
            return Err(Error::new(Code::Usage, format!("the first policy belongs on `{}`", trust.branch))
                .hint("switch to that branch"));
        }
        let own_name = || {
            self.repo.user_name().into_iter().chain(std::env::var("USER")).find_map(|name| Name::slug(&name))
        };
        let name = founder.name.clone().or_else(own_name).map_or_else(|| "owner".parse(), Ok)?;
        let text = Policy::first(name, founder.key.clone(), nonce()?).to_text();
        let id = RegistryId::of(&text);
        let ((), events) = self.transact(|transaction| {
            if transaction.signed.id.is_none() {
                transaction.write_file(&layout::policy(1), &text);
                transaction.report(Event { digest: Some(id), ..Event::new(Action::Policy, 1) });
            }
            transaction.commit("")
        })?;
        if !events.is_empty() {
            Pins::open(Some(&self.pins_path(id)))?;
            self.record_trust(Some(id), &branch)?;
        }
        Ok(events)
    }
}

impl Transaction<'_> {
    fn lay_out(&mut self, drafts: Drafts) -> Result<()> {
        let existing = |path: &str| {
            self.registry.ensure_unlinked(path)?;
            let path = self.registry.root.join(path);
            if_present(fs::read(&path)).at(&path)
        };
        let mut files = Vec::new();
        for folder in [layout::SOUL, layout::SKILLS, layout::CANDIDATES] {
            let path = format!("{folder}/{}", layout::ATTRIBUTES);
            let old = existing(&path)?.unwrap_or_default();
            // The last line that matches wins, so the user's own can stay above it.
            let gap: &[u8] = if old.last().is_none_or(|&byte| byte == b'\n') { b"" } else { b"\n" };
            let new = if old.ends_with(ATTRIBUTES.as_bytes()) {
                old.clone()
            } else {
                [&old, gap, ATTRIBUTES.as_bytes()].concat()
            };
            files.push((path, old, new));
        }
        let default = if drafts == Drafts::Journal {
            DEFAULT_CONFIG.replace("\ndrafts: branch", "\ndrafts: journal")
        } else {
            DEFAULT_CONFIG.into()
        };
        let config = existing(layout::CONFIG)?.unwrap_or(default.into_bytes());
        files.push((layout::CONFIG.into(), config.clone(), config));

        for (path, old, new) in files {
            self.vouch(&path, Node::of_file(&skill::File::new("", old)));
            self.write_file(&path, new);
        }
        self.commit_as(Drafts::Branch, "start a Soul registry\n")
    }

    /// Records what is already on disk, and lays out the examples beside it.
    fn adopt(&mut self, examples: bool) -> Result<()> {
        let survey = Survey::take(self.signed, &Scope::all())?;
        self.record(survey.found.values())?;
        let notes = Notes {
            provenance: Some(Provenance::Ported),
            origin: Some("Soul's examples".into()),
            ..Notes::default()
        };
        let mut arrivals = Vec::new();
        for example in EXAMPLES.dirs().filter(|_| examples) {
            let name = skill::stem(example.path());
            if survey.is_free(&name) && survey.standing(&name)?.is_none() {
                arrivals.push(Arrival::new(self.signed.objects(), Files::embedded(example), &notes, &name)?);
            }
        }
        self.enqueue(&survey, &arrivals)?;
        self.commit("")
    }
}
