//! A skill's name, checked once so that it is safe in any path, trailer or URL.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Code, Error};

/// At most 64 of `[a-z0-9-]`, with no leading, trailing or double hyphen. Only native skills have dots.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Name(String);

impl Name {
    /// The most characters in a name.
    pub const MAX_LEN: usize = 64;

    /// The name nearest to `text`, in any script, or `None` if it has no letter or digit.
    pub fn slug(text: &str) -> Option<Self> {
        let ascii = deunicode::deunicode_with_tofu(text, " ");
        let words = ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut slug = words.take(Self::MAX_LEN).collect::<Vec<_>>().join("-");
        slug.truncate(Self::MAX_LEN);
        let slug = slug.trim_end_matches('-').to_ascii_lowercase();
        (!slug.is_empty()).then_some(Self(slug))
    }

    /// Stands in for the name of a skill that has none.
    pub(super) fn unnamed() -> Self {
        Self("unnamed".into())
    }

    /// The id of a native skill. Parsing refuses a dot, so no other skill can have it.
    #[cfg(any(feature = "capabilities", feature = "search"))]
    pub(crate) fn dotted(id: &str) -> Self {
        Self(id.into())
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let rule = if !text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
            "has only lower-case letters a-z, digits and hyphens"
        } else if text.is_empty() || text.len() > Self::MAX_LEN {
            "has 1 to 64 characters"
        } else if text.split('-').any(str::is_empty) {
            "has no hyphen at either end, nor two in a row"
        } else {
            return Ok(Self(text.into()));
        };
        let error = Error::new(Code::Usage, format!("`{text}` is not a skill name: a name {rule}"));
        Err(match Self::slug(text) {
            Some(slug) => error.hint(format!("the nearest name is `{slug}`")),
            None => error,
        })
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self
    }
}
