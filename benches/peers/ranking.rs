//! How often `soul search` puts the right skill first, beside plain BM25 over each whole `SKILL.md`.
//!
//! `SOUL_BENCH_SKILLS` is a folder of skills. Each line of the file `SOUL_BENCH_QUERIES` is
//! `{"query": "…", "relevant": ["name", …]}`. Without both, the group is skipped.

use std::{
    collections::HashMap,
    env, fs,
    path::{self, Path},
};

use serde::Deserialize;
use serde_json::Value;

use crate::{bench::Bench, measure::time};

/// The least share of the baseline's misses that Soul must avoid, in percent.
const TARGET: f64 = 15.0;

#[derive(Deserialize)]
struct Case {
    query: String,
    relevant: Vec<String>,
}

pub fn run(bench: &Bench) {
    let path = |name| env::var_os(name).map(|path| path::absolute(path).unwrap());
    let Some((skills, queries)) = path("SOUL_BENCH_SKILLS").zip(path("SOUL_BENCH_QUERIES")) else {
        return eprintln!("ranking: skipped, since SOUL_BENCH_SKILLS or SOUL_BENCH_QUERIES is not set");
    };
    let json = |args: &[&str]| -> Vec<Value> {
        let output = bench.soul("registry").arg("--json").args(args).output().unwrap();
        assert!(output.status.success(), "{args:?}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    };
    time(bench.soul("registry").arg("init"));
    time(bench.soul("registry").arg("add").arg(skills));
    let queue = json(&["list"]);
    let findings = queue.iter().flat_map(|candidate| candidate["findings"].as_array().unwrap());
    let holds = findings.filter(|it| it["level"] == "hold").map(|it| it["code"].as_str().unwrap());
    let allow = holds.map(|code| format!("--allow={code}"));
    time(bench.soul("registry").args(["approve", "--all", "--yes"]).args(allow));

    let baseline = Bm25::of(&bench.dir("registry/skills"));
    eprintln!("ranking: {} of {} skills are live", baseline.files.len(), queue.len());
    let judge = |line: &str| {
        let Case { query, relevant } = serde_json::from_str(line).unwrap();
        let hits = json(&["search", "-n", "1", "--", &query]);
        let firsts = [hits.first().and_then(|hit| hit["name"].as_str()), baseline.first(&query)];
        firsts.map(|first| relevant.iter().any(|name| Some(name.as_str()) == first))
    };
    let outcomes: Vec<_> = fs::read_to_string(queries).unwrap().lines().map(judge).collect();
    report("odd lines", outcomes.iter().step_by(2));
    report("even lines", outcomes.iter().skip(1).step_by(2));
    report("all", outcomes.iter());
}

fn report<'a>(which: &str, outcomes: impl ExactSizeIterator<Item = &'a [bool; 2]> + Clone) {
    let total = outcomes.len();
    let [ours, theirs] =
        [0, 1].map(|side| outcomes.clone().filter(|right| right[side]).count() as f64 * 100.0 / total as f64);
    let fewer = (ours - theirs) / (100.0 - theirs) * 100.0;
    let missed = if fewer < TARGET { ", **missed**" } else { "" };
    println!(
        "| right at rank 1, {which} ({total} queries) | {ours:.1}% | | plain BM25 | {theirs:.1}% | | {fewer:.0}% fewer misses | {TARGET}%{missed} |"
    );
}

/// Textbook BM25 on lower-case words, with no stemming and no fields.
struct Bm25 {
    /// Each skill's name and length.
    files: Vec<(String, f64)>,
    /// For each word, how often each file has it.
    postings: HashMap<String, HashMap<usize, f64>>,
}

impl Bm25 {
    const K1: f64 = 1.2;
    const B: f64 = 0.75;

    fn of(skills: &Path) -> Self {
        let mut folders: Vec<_> = fs::read_dir(skills).unwrap().map(|it| it.unwrap().path()).collect();
        folders.sort();
        let mut index = Self { files: Vec::new(), postings: HashMap::new() };
        for folder in folders {
            let Ok(text) = fs::read_to_string(folder.join("SKILL.md")) else { continue };
            for word in words(&text) {
                *index.postings.entry(word).or_default().entry(index.files.len()).or_default() += 1.0;
            }
            index
                .files
                .push((folder.file_name().unwrap().display().to_string(), words(&text).count() as f64));
        }
        index
    }

    fn first(&self, query: &str) -> Option<&str> {
        let total = self.files.len() as f64;
        let usual = self.files.iter().map(|(_, length)| length).sum::<f64>() / total;
        let mut scores = vec![0.0; self.files.len()];
        for counts in words(query).filter_map(|word| self.postings.get(&word)) {
            let rarity = ((total - counts.len() as f64 + 0.5) / (counts.len() as f64 + 0.5)).ln_1p();
            for (&file, count) in counts {
                let damping = Self::K1 * (1.0 - Self::B + Self::B * self.files[file].1 / usual);
                scores[file] += rarity * count / (count + damping);
            }
        }
        self.files.iter().zip(scores).min_by(|a, b| b.1.total_cmp(&a.1)).map(|((name, _), _)| name.as_str())
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}
