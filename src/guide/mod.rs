//! The guide: whole workflows in human terms, each with whether it can be followed here and now.
//!
//! Opening it is the only thing that loads workflows. It writes nothing, records no use and runs no example.

mod needs;

use serde::Serialize;

pub use self::needs::{Obstacle, Reader};
use crate::{
    Result, Shelf,
    registry::{Entry, Tier},
    shelf::standing,
    skill::{Name, Workflow},
};

/// Soul's own jobs. They belong to no skill, so they cost an agent's prompt nothing, and nothing shadows them.
const OWN: &[u8] = include_bytes!("../../skills/workflow.yaml");

/// The workflows of one shelf at one moment.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Guide {
    /// By id.
    pub workflows: Vec<Article>,
    /// The skills whose file gives no workflow, by name.
    pub broken: Vec<Broken>,
}

/// One workflow, where it comes from, and what stands in its way.
#[derive(Clone, Debug, Serialize)]
pub struct Article {
    /// `SKILL/NAME`, or only the name for one of Soul's own, so that no skill can pose as those.
    pub id: String,
    /// The skill that holds it, and which it therefore needs.
    pub skill: Option<Name>,
    /// That skill's tier.
    pub tier: Tier,
    /// What its file says.
    #[serde(flatten)]
    pub workflow: Workflow,
    /// The toolsets that an agent must have for its skills.
    pub toolsets: Vec<String>,
    /// Whether there is no obstacle.
    pub available: bool,
    /// Why it is unavailable.
    pub obstacles: Vec<Obstacle>,
}

/// A signed `workflow.yaml` that cannot be read. Its skill is none the worse.
#[derive(Clone, Debug, Serialize)]
pub struct Broken {
    /// The skill that holds it.
    pub skill: Name,
    /// The cause.
    pub reason: String,
}

impl Guide {
    /// Reads Soul's own workflows, and those of the skills on `shelf` that have any.
    pub fn open(shelf: &Shelf, reader: Reader) -> Result<Self> {
        let entries = shelf.entries()?;
        let has_model = shelf.home().settings()?.model.is_some();
        let means = needs::Means { entries: &entries, has_model, reader };

        let mut guide = Self::default();
        let own = Workflow::parse_all(OWN).expect("the built-in workflows are valid");
        guide.workflows.extend(own.into_iter().map(|workflow| Article::new(workflow, None, &means)));
        for (skill, file) in shelf.workflow_files(&entries)? {
            let Some(holder) = standing(&entries, &skill) else { continue };
            match file.map_err(|error| error.message).and_then(|bytes| Workflow::parse_all(&bytes)) {
                Ok(all) => {
                    guide.workflows.extend(all.into_iter().map(|it| Article::new(it, Some(holder), &means)))
                }
                // The cause may quote the file.
                Err(reason) if reader.may_read(holder) => guide.broken.push(Broken { skill, reason }),
                Err(_) => {}
            }
        }
        guide.workflows.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(guide)
    }

    /// Keeps the workflow whose id is `filter`, or else those that have all its words, in any case.
    #[must_use]
    pub fn matching(mut self, filter: &str) -> Self {
        let filter = filter.trim().to_lowercase();
        let has_words = |text: &str| filter.split_whitespace().all(|word| text.contains(word));
        if self.workflows.iter().any(|article| article.id == filter) {
            self.workflows.retain(|article| article.id == filter);
        } else if !filter.is_empty() {
            self.workflows.retain(|article| has_words(&article.searched_text()));
        }
        self.broken.retain(|broken| has_words(&broken.skill));
        self
    }
}

impl Article {
    fn new(workflow: Workflow, holder: Option<&Entry>, means: &needs::Means) -> Self {
        let name = &workflow.name;
        let is_readable = holder.is_none_or(|holder| means.reader.may_read(holder));
        let mut article = Self {
            id: holder.map_or_else(|| name.to_string(), |holder| format!("{}/{name}", holder.name)),
            skill: holder.map(|holder| holder.name.clone()),
            tier: holder.map_or(Tier::BuiltIn, |holder| holder.tier),
            workflow: if is_readable { workflow } else { workflow.blank() },
            toolsets: Vec::new(),
            available: false,
            obstacles: Vec::new(),
        };
        article.toolsets = means.toolsets(article.needed_skills());
        article.obstacles = means.obstacles(article.needed_skills(), article.workflow.needs_model);
        article.available = article.obstacles.is_empty();
        article
    }

    /// The skill that holds it, then those that it names.
    pub fn needed_skills(&self) -> impl Iterator<Item = &str> {
        let holder = self.skill.as_deref();
        let named = self.workflow.skills.iter().map(String::as_str);
        holder.into_iter().chain(named.filter(move |name| Some(*name) != holder))
    }

    fn searched_text(&self) -> String {
        let Workflow { title, summary, skills, steps, examples, .. } = &self.workflow;
        let parts = [&self.id, title, summary].into_iter().chain(skills).chain(steps).chain(examples);
        parts.map(|part| part.to_lowercase() + "\n").collect()
    }
}
