//! Reading YAML that anybody may have written, in time and memory that its size bounds.

use std::{cell::Cell, collections::HashMap, fmt};

use gray_matter::Pod;
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

use super::{decode, text::line_at};

/// The parser's work on each token grows with the brackets open around it, and it sees them all before it
/// applies its own depth limit. Telling open brackets from quoted ones takes a parser, so all are counted.
const MAX_BRACKETS: usize = 1024;
/// A value costs hundreds of bytes, however short it is. The parser holds them all before it gives out one,
/// so the marks that can start one are counted first.
const MAX_VALUES: usize = 250_000;
/// How many times larger aliases may make a document.
const MAX_GROWTH: usize = 8;

/// Reads untrusted YAML of at most `max_bytes`. Refuses repeated keys, deep nesting and aliases that
/// multiply. The error names the cause and the line.
pub fn from_yaml<T: DeserializeOwned>(bytes: &[u8], max_bytes: usize) -> Result<T, String> {
    if bytes.len() > max_bytes {
        return Err(format!("it is larger than {max_bytes} bytes"));
    }
    let text = decode(bytes).ok_or("it is not Unicode text; save it as UTF-8")?;
    tree(&text, |_| false)?;
    serde_yaml::from_str(&text).map_err(|error| error.to_string())
}

/// Parses `text` within bounds. Under a top-level key that `is_text`, a scalar is kept as it was written
/// (`1.10`, `true`), and a list or map is an error.
pub(super) fn tree(text: &str, is_text: fn(&str) -> bool) -> Result<Pod, String> {
    let bytes = text.as_bytes();
    let is_empty_pair = |&at: &usize| matches!(bytes.get(at + 1), Some(b']' | b'}'));
    if let Some(at) =
        memchr::memchr2_iter(b'[', b'{', bytes).filter(|at| !is_empty_pair(at)).nth(MAX_BRACKETS)
    {
        return Err(format!("more than {MAX_BRACKETS} opening brackets at line {}", line_at(bytes, at)));
    }
    let is_mark = |&at: &usize| match bytes[at] {
        b'-' | b'?' | b':' => !bytes.get(at + 1).is_some_and(u8::is_ascii_graphic),
        byte => byte == b',',
    };
    if let Some(at) = (0..bytes.len()).filter(is_mark).nth(MAX_VALUES) {
        return Err(format!("more than {MAX_VALUES} values at line {}", line_at(bytes, at)));
    }
    let budget = Cell::new((MAX_GROWTH * text.len() + 1024, MAX_VALUES + MAX_BRACKETS));
    let root = Node { budget: &budget, is_text };
    root.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| error.to_string())
}

/// Builds one value, and charges its size to the document's budget.
#[derive(Clone, Copy)]
struct Node<'a> {
    /// The bytes and the values that are left.
    budget: &'a Cell<(usize, usize)>,
    is_text: fn(&str) -> bool,
}

impl Node<'_> {
    fn spend<E: de::Error>(self, bytes: usize, values: usize) -> Result<(), E> {
        let left = self.budget.get();
        let left = left.0.checked_sub(bytes).zip(left.1.checked_sub(values));
        left.map(|left| self.budget.set(left)).ok_or_else(|| E::custom("aliases expand too far"))
    }

    fn child(self) -> Self {
        Self { is_text: |_| false, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Pod;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Pod, D::Error> {
        self.spend(1, 1)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Pod;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Pod, E> {
        Ok(Pod::Null)
    }

    fn visit_none<E>(self) -> Result<Pod, E> {
        Ok(Pod::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Pod, E> {
        Ok(Pod::Boolean(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Pod, E> {
        Ok(Pod::Integer(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Pod, E> {
        self.visit_u128(value.into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Pod, E> {
        Ok(value.try_into().map_or_else(|_| Pod::String(value.to_string()), Pod::Integer))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Pod, E> {
        Ok(Pod::String(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Pod, E> {
        Ok(Pod::Float(value))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Pod, E> {
        self.spend(value.len(), 0)?;
        Ok(Pod::String(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Pod, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(self.child())? {
            list.push(item);
        }
        Ok(Pod::Array(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Pod, A::Error> {
        let mut map = HashMap::new();
        while let Some(key) = entries.next_key_seed(NewKey(&map))? {
            self.spend(key.len(), 0)?;
            let value = if (self.is_text)(&key) {
                entries.next_value::<Option<String>>()?.map_or(Ok(Pod::Null), |text| self.visit_str(&text))?
            } else {
                entries.next_value_seed(self.child())?
            };
            map.insert(key, value);
        }
        Ok(Pod::Hash(map))
    }

    /// A `!tag` is dropped, and its value kept.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Pod, A::Error> {
        tagged.variant::<de::IgnoredAny>()?.1.newtype_variant_seed(self.child())
    }
}

/// A key that its map does not have yet. Refusing while the key is read gives the error the key's line.
struct NewKey<'a>(&'a HashMap<String, Pod>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if self.0.contains_key(key) {
            Err(E::custom(format!("`{key}` is given twice")))
        } else {
            Ok(key.into())
        }
    }
}
