//! The native skills: a few trusted ways to touch the world, each behind a narrow contract.
//!
//! To add one, implement [`Capability`] for the struct of its input, and list it in [`ALL`]. Each is a
//! skill of the built-in tier, and is unavailable until the user's own settings grant it.

mod compose;
mod contract;
mod files;
mod grant;
mod network;
mod previews;
mod repository;
mod research;
mod root;
mod secrets;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

pub use self::contract::{Contract, Rule, Stop};
use self::grant::Grant;
#[cfg(feature = "ui")]
pub(crate) use self::previews::folder as previews_folder;
pub use self::previews::{Moment, Preview, confirm, discard, pending, preview};
use crate::{Code, Error, Home, Result, sandbox::limits::INPUT_BYTES};

/// Every capability, by id.
pub const ALL: &[Native] = &[
    Native::of::<files::Inspect>(),
    Native::of::<network::Diagnose>(),
    Native::of::<repository::Inspect>(),
    Native::of::<research::Research>(),
    Native::of::<compose::Compose>(),
];

/// One call's input. The fields' doc comments are what a model reads about them.
trait Capability: DeserializeOwned + JsonSchema {
    const CONTRACT: Contract;
    /// What the user's settings must say.
    type Grant: Grant;

    fn call(self, grant: Self::Grant, home: &Home) -> Result<impl Serialize, Stop>;
}

/// A capability with its type erased.
pub struct Native {
    /// What it promises.
    pub contract: Contract,
    schema: fn() -> Map<String, Value>,
    grant: grant::Erased,
    call: fn(&Value, &serde_yaml::Value, &Home) -> Result<Value, Stop>,
}

impl Native {
    const fn of<C: Capability>() -> Self {
        Self {
            contract: C::CONTRACT,
            schema: schema::<C>,
            grant: grant::Erased::of::<C::Grant>(),
            call: |input, grant, home| {
                let input = C::deserialize(input).map_err(|cause| C::CONTRACT.refuse_input(input, cause))?;
                let grant = C::Grant::deserialize(grant).map_err(Stop::failed)?;
                serde_json::to_value(input.call(grant, home)?).map_err(Stop::failed)
            },
        }
    }

    /// The capability with this id.
    pub fn named(id: &str) -> Option<&'static Self> {
        ALL.iter().find(|native| native.contract.id == id)
    }

    /// [`Native::named`], where there must be one.
    pub fn require(id: &str) -> Result<&'static Self> {
        let ids = ALL.iter().map(|native| native.contract.id);
        Self::named(id).ok_or_else(|| Error::not_found("capability", id, ids, "grant"))
    }

    /// The JSON Schema of its input.
    pub fn schema(&self) -> Map<String, Value> {
        (self.schema)()
    }

    /// Runs it on JSON text, within what the user has granted. The shelf decides whether it may run at all.
    pub(crate) fn call(&self, input: &str, home: &Home) -> Result<Result<Value, Stop>> {
        let settings = home.settings()?;
        let grant = self.granted(&settings).map_err(|why| Error::new(Code::Inactive, why))?;
        Ok(parse(input).and_then(|input| (self.call)(&input, grant, home)))
    }
}

fn parse(input: &str) -> Result<Value, Stop> {
    if input.len() > INPUT_BYTES {
        return Err(Rule::INPUT.refuse(format!("the input is over {} MiB", INPUT_BYTES >> 20)));
    }
    let input = if input.trim().is_empty() { "{}" } else { input };
    let fields = serde_json::from_str(input);
    fields.map(Value::Object).map_err(|cause| Rule::INPUT.refuse(format!("it is no JSON object: {cause}")))
}

/// Flat and self-contained, as models' APIs want a tool's schema.
fn schema<C: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<C>();
    let mut schema = std::mem::take(schema.ensure_object());
    schema.retain(|key, _| !["$schema", "title", "description"].contains(&key.as_str()));
    schema
}
