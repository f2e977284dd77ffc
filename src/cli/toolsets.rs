//! The option by which commands learn what an agent can do.

#[derive(clap::Args)]
pub struct Toolsets {
    /// A toolset that the agent has; repeat it, or put commas between several
    #[arg(id = "toolsets", long = "toolset", value_name = "NAME", value_delimiter = ',')]
    pub names: Vec<String>,
}

impl Toolsets {
    pub fn to_set(&self) -> soul::shelf::Toolsets {
        self.names.iter().collect()
    }
}
