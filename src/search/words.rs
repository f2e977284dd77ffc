//! What counts as a word, in skills and in queries alike.

use tantivy::tokenizer::{Language, RemoveLongFilter, Stemmer, TextAnalyzer, WhitespaceTokenizer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Longer runs of letters are encoded data, which nobody searches for.
const WORD_BYTES: usize = 100;

/// The words of a text in order: in lower case, without accents, and not yet stemmed.
#[derive(Default)]
pub struct Words {
    /// Each word, followed by a space.
    pub spaced: String,
    pub count: u64,
}

impl Words {
    pub fn of(text: &str) -> Self {
        let mut words = Self::default();
        let letters: Vec<char> = if text.is_ascii() { text.chars().collect() } else { unaccented(text) };
        for run in letters.chunk_by(|a, b| Class::of(*a) == Class::of(*b)) {
            match Class::of(run[0]) {
                Class::Gap => {}
                Class::Spaced => words.push_with_humps(run),
                // With no dictionary, pairs stand in for words. Single characters can be words too.
                Class::Unspaced => run.windows(1).chain(run.windows(2)).for_each(|word| words.push(word)),
            }
        }
        words
    }

    /// `GitHub` must be found both as `github` and as `git hub`.
    fn push_with_humps(&mut self, word: &[char]) {
        self.push(word);
        let humps = || word.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase()));
        if humps().nth(1).is_some() {
            humps().for_each(|hump| self.push(hump));
        }
    }

    fn push(&mut self, word: &[char]) {
        self.spaced.extend(word.iter().flat_map(|letter| letter.to_lowercase()).chain([' ']));
        self.count += 1;
    }
}

/// Turns [`Words::spaced`] into the terms of the index.
pub fn stemmer() -> TextAnalyzer {
    TextAnalyzer::builder(WhitespaceTokenizer::default())
        .filter(RemoveLongFilter::limit(WORD_BYTES))
        .filter(Stemmer::new(Language::English))
        .build()
}

/// Drops accents and variant forms. The marks of scripts in which they make another letter stay.
fn unaccented(text: &str) -> Vec<char> {
    let mut letters = Vec::with_capacity(text.len());
    for letter in text.nfkd().filter(|it| !matches!(it, '\u{300}'..='\u{36f}')).nfc() {
        // Such as ß, ø and ł, which do not decompose.
        let is_latin = matches!(letter, 'À'..='ɏ') && letter.is_alphabetic();
        match is_latin.then(|| deunicode::deunicode_char(letter)).flatten() {
            Some(plain) => letters.extend(plain.chars()),
            None => letters.push(letter),
        }
    }
    letters
}

#[derive(PartialEq)]
enum Class {
    Gap,
    Spaced,
    /// A letter of a script whose words are not set apart by spaces, or carry their particles.
    Unspaced,
}

impl Class {
    fn of(letter: char) -> Self {
        match letter {
            _ if letter.is_ascii_alphanumeric() => Self::Spaced,
            _ if letter.is_ascii() || !(letter.is_alphanumeric() || is_combining_mark(letter)) => Self::Gap,
            '\u{fe00}'..='\u{fe0f}' => Self::Gap, // Variation selectors, as after an emoji
            '\u{e00}'..='\u{eff}' // Thai and Lao
            | '\u{3005}'..='\u{9fff}' // Kana and Han
            | '\u{ac00}'..='\u{d7af}' // Hangul
            | '\u{f900}'..='\u{faff}'
            | '\u{20000}'..='\u{3ffff}' => Self::Unspaced,
            _ => Self::Spaced,
        }
    }
}
