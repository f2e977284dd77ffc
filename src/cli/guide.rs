//! `soul guide`: the list of workflows, or all about those that fit some words.

use soul::{
    Result,
    guide::{self, Article, Reader},
    skill::WORKFLOW_FILE,
};

use super::{
    Context, render,
    terminal::{self, BAD, GOOD, HEADING, PLAIN, Page, STRONG, WARN, line, paint},
};

/// Explain whole workflows: what each needs, asks for and leaves behind
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul guide\n  soul guide review-and-approve\n  soul guide pull request")]
pub struct Guide {
    /// A workflow's id, or words that it must have. Without any, list them all
    filter: Vec<String>,
}

impl Guide {
    pub fn run(self, cx: &Context) -> Result<()> {
        let shelf = cx.shelf()?;
        let guide = terminal::working("Reading the guide", || guide::Guide::open(&shelf, Reader::Person))?;
        let guide = guide.matching(&self.filter.join(" "));
        cx.output_paged(&guide, |page| {
            if self.filter.is_empty() {
                page.table(guide.workflows.iter().map(row));
            } else {
                guide.workflows.iter().for_each(|article| describe(page, article));
            }
            for broken in &guide.broken {
                let (label, skill) = (paint(BAD, "broken:"), &broken.skill);
                page.say(format_args!("{label} {skill}/{WORKFLOW_FILE}: {}", line(&broken.reason)));
            }
        })?;
        if self.filter.is_empty() {
            cx.advise("`soul guide ID` describes one");
        } else if guide.workflows.is_empty() {
            cx.advise("no workflow has all these words; `soul guide` lists them all");
        }
        Ok(())
    }
}

fn state(article: &Article) -> (anstyle::Style, String) {
    if article.available { (GOOD, "available".into()) } else { (WARN, "unavailable".into()) }
}

fn row(article: &Article) -> [(anstyle::Style, String); 3] {
    let reasons: String = article.obstacles.iter().map(|it| format!("({}) ", it.reason)).collect();
    [(STRONG, article.id.clone()), state(article), (PLAIN, reasons + article.workflow.title.as_str())]
}

fn describe(page: &mut Page, article: &Article) {
    let workflow = &article.workflow;
    page.say(paint(HEADING, line(&workflow.title)));
    page.say(line(&workflow.summary));
    page.field("id", format_args!("{} ({})", article.id, article.tier));
    page.field("state", state(article).1);
    for obstacle in &article.obstacles {
        page.field("because", &obstacle.reason);
        page.field("remedy", obstacle.hint.as_deref().unwrap_or_default());
    }
    list(page, "required", &workflow.required_inputs);
    list(page, "optional", &workflow.optional_inputs);
    page.field("skills", render::commas(article.needed_skills()));
    page.field("toolsets", render::commas(&article.toolsets));
    page.field("model", if workflow.needs_model { "needed" } else { "not needed" });
    list(page, "steps", workflow.steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}")));
    page.field("approval", &workflow.approval);
    page.field("result", &workflow.result);
    page.field("boundary", &workflow.boundary);
    list(page, "examples", &workflow.examples);
    page.say("");
}

/// One field whose value takes many lines.
fn list(page: &mut Page, mut label: &str, items: impl IntoIterator<Item = impl AsRef<str>>) {
    for item in items {
        item.as_ref().lines().for_each(|text| page.field(std::mem::take(&mut label), text));
    }
}
