//! Git sources: fetching each once, and unpacking their exact bytes with no checkout.

use std::{collections::HashMap, path::PathBuf};

use super::{
    folder::{Folder, Unpacker, workspace},
    location::Location,
};
use crate::{
    Code, Home, Result,
    git::{Download, Id},
    skill::limits,
};

/// One command's downloads.
pub struct Fetcher {
    workspace: PathBuf,
    download: Download,
    /// By address and ref. Failures are kept too, so that a dead host is waited for once.
    fetched: HashMap<(String, String), Result<(Id, Id)>>,
}

impl Fetcher {
    pub fn new(home: &Home) -> Result<Self> {
        let workspace = workspace(home)?;
        Ok(Self { download: Download::new(&workspace)?, workspace, fetched: HashMap::new() })
    }

    /// `location`, with no doubt left about where its ref ends.
    pub fn resolve(&self, location: &Location) -> Result<Location> {
        if !location.is_link || location.subfolder.is_empty() {
            return Ok(location.clone());
        }
        Ok(location.divided(&self.download.references(&location.address)?))
    }

    /// The commit that `location` stands at.
    pub fn commit(&mut self, location: &Location) -> Result<String> {
        self.fetch(location).map(|(commit, _)| commit.to_string())
    }

    /// A folder for the whole repository, which holds only `location`'s subfolder.
    pub fn unpack(&mut self, location: &Location) -> Result<Folder> {
        let (_, tree) = self.fetch(location)?;
        let objects = &self.download.objects;
        let mut unpacker = Unpacker::new(&self.workspace, &location.repository_name())?;
        let start = objects.find(Some(tree), &location.subfolder)?;
        let mut stack = Vec::from_iter(start.map(|node| (location.subfolder.clone(), node)));
        while let Some((path, node)) = stack.pop() {
            if let Some(folder) = node.as_folder() {
                for (name, child) in objects.tree(Some(folder))?.entries() {
                    let child_path = if path.is_empty() { name } else { format!("{path}/{name}") };
                    if unpacker.admits(&child_path)? {
                        stack.push((child_path, child));
                    }
                }
            } else if node.is_file() {
                match objects.blob(node.id, limits::BYTES as usize) {
                    Err(error) if error.code == Code::Limit => unpacker.oversize(&path)?,
                    bytes => unpacker.file(&path, &bytes?, node.is_executable())?,
                }
            } else {
                unpacker.gap(&path, "a symbolic link or a submodule (symlink)")?;
            }
        }
        Ok(unpacker.finish())
    }

    fn fetch(&mut self, Location { address, reference, .. }: &Location) -> Result<(Id, Id)> {
        let reference = reference.as_deref().unwrap_or("HEAD");
        let key = (address.expose().into(), reference.into());
        self.fetched.entry(key).or_insert_with(|| self.download.fetch(address, reference)).clone()
    }
}
