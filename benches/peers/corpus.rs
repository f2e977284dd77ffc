//! Seeded, synthetic skills of about 4 KB.

use std::{fs, io::Write, ops::Range, path::Path};

pub fn name(number: usize) -> String {
    format!("skill-{number:06}")
}

/// Writes `count` skills into `folder`.
pub fn write(folder: &Path, count: usize) {
    write_range(folder, 0..count);
}

pub fn write_range(folder: &Path, numbers: Range<usize>) {
    let mut prose = Prose::new(7 + numbers.start as u64);
    for name in numbers.map(name) {
        let (purpose, title) = (prose.words(20), prose.words(3));
        let head =
            format!("---\nname: {name}\ndescription: Use when {purpose}.\nlicense: MIT\n---\n\n# {title}\n");
        fs::create_dir_all(folder.join(&name)).unwrap();
        fs::write(folder.join(name).join("SKILL.md"), prose.fill(head, 3900)).unwrap();
    }
}

/// Gives a skill `count` more files, each of about `bytes`.
pub fn write_references(skill: &Path, count: usize, bytes: usize) {
    let mut prose = Prose::new(11);
    for number in 0..count {
        let folder = skill.join(format!("references/{}", number / 100));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("{number}.md")), prose.fill(String::new(), bytes)).unwrap();
    }
}

/// Adds a line to a skill.
pub fn append(skill: &Path, line: &str) {
    let mut file = fs::OpenOptions::new().append(true).open(skill.join("SKILL.md")).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

struct Prose {
    random: fastrand::Rng,
    vocabulary: Vec<String>,
}

impl Prose {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let word = |_| (0..random.usize(3..10)).map(|_| random.lowercase()).collect();
        Self { vocabulary: (0..5000).map(word).collect(), random }
    }

    fn words(&mut self, count: usize) -> String {
        // Squaring skews the choice, so that some words are common, as in real text.
        let word = |_| &*self.vocabulary[(self.random.f64().powi(2) * 5000.0) as usize];
        (0..count).map(word).collect::<Vec<_>>().join(" ")
    }

    fn fill(&mut self, mut text: String, bytes: usize) -> String {
        while text.len() < bytes {
            let [heading, sentence, item, code] = [2, 30, 8, 3].map(|count| self.words(count));
            text += &format!("\n## {heading}\n\n{sentence}.\n\n- {item}\n- `{code}`\n");
        }
        text
    }
}
