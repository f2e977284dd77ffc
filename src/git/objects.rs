//! Reading and staging git objects, from any thread. Bytes pass through with no conversion.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use git2::{ObjectType, Odb, OdbLookupFlags};

use super::{Id, Node, Tree, store, tree};
use crate::{
    Code, Error, Result,
    skill::{self, File, Files, limits},
};

/// New nodes by path; `None` deletes.
pub type Edits = BTreeMap<String, Option<Node>>;

/// A path, with its old node and its new one.
pub type Difference = (String, Option<Node>, Option<Node>);

/// Staged objects go to disk early past this size, so that a large import needs no more memory.
const STAGE_BYTES: usize = 32 << 20;
/// Trees smaller than this are cheaper to read again than to keep.
const LARGE_TREE: usize = 16;
/// How many entries the kept trees may have in all.
const KEPT_ENTRIES: usize = 1 << 19;

/// The last few stored trees of this many entries outlive their reader, since a server opens the repository
/// for each request.
const HUGE_TREE: usize = 500;
const RECENT_TREES: usize = 4;

static RECENT: Mutex<Vec<(Id, PathBuf, Arc<Tree>)>> = Mutex::new(Vec::new());

/// A repository's objects, plus those that are staged for its next commit.
pub struct Objects {
    folder: PathBuf,
    odb: Odb<'static>,
    staged: Mutex<(usize, store::Batch)>,
    trees: Mutex<(usize, HashMap<Id, Arc<Tree>>)>,
}

impl Objects {
    pub(super) fn open(common_dir: &Path) -> Result<Self> {
        let (odb, folder) = (Odb::new()?, common_dir.join("objects"));
        odb.add_disk_alternate(&folder.to_string_lossy())?;
        Ok(Self { folder, odb, staged: Mutex::default(), trees: Mutex::default() })
    }

    /// The size of an object, which must be a `kind` of at most `max` bytes.
    fn size(&self, id: Id, kind: ObjectType, max: usize) -> Result<usize> {
        if let Some((_, bytes)) = lock(&self.staged).1.get(&id) {
            return Ok(bytes.len());
        }
        match self.odb.read_header(id.0)? {
            (_, found) if found != kind => Err(Error::new(Code::Git, format!("object {id} is not a {kind}"))),
            (size, _) if size > max => {
                Err(Error::new(Code::Limit, format!("object {id} is over {max} bytes")))
            }
            (size, _) => Ok(size),
        }
    }

    /// The content of an object whose size has been checked.
    fn content(&self, id: Id) -> Result<Vec<u8>> {
        let staged = lock(&self.staged).1.get(&id).map(|(_, bytes)| bytes.clone());
        staged.map_or_else(|| Ok(self.odb.read(id.0)?.data().to_vec()), Ok)
    }

    fn read(&self, id: Id, kind: ObjectType, max: usize) -> Result<Vec<u8>> {
        self.size(id, kind, max).and_then(|_| self.content(id))
    }

    /// A file's bytes, refused unread if there are more than `max`.
    pub fn blob(&self, id: Id, max: usize) -> Result<Vec<u8>> {
        self.read(id, ObjectType::Blob, max)
    }

    /// A folder's entries. No folder reads as an empty one.
    pub fn tree(&self, id: Option<Id>) -> Result<Arc<Tree>> {
        self.tree_kept_from(LARGE_TREE, id)
    }

    /// [`Objects::tree`], keeping it if it has at least `size` entries.
    fn tree_kept_from(&self, size: usize, id: Option<Id>) -> Result<Arc<Tree>> {
        let Some(id) = id else { return Ok(Arc::default()) };
        if let Some(tree) = lock(&self.trees).1.get(&id) {
            return Ok(tree.clone());
        }
        let recent = lock(&RECENT).iter().find(|it| it.0 == id && it.1 == self.folder).map(|it| it.2.clone());
        if let Some(tree) = recent {
            return Ok(self.keep(size, id, tree));
        }
        let tree = Tree::parse(&self.read(id, ObjectType::Tree, limits::BYTES as usize)?);
        let tree = Arc::new(tree.ok_or_else(|| Error::new(Code::Git, format!("tree {id} is malformed")))?);
        if tree.0.len() >= HUGE_TREE && !lock(&self.staged).1.contains_key(&id) {
            let mut recent = lock(&RECENT);
            recent.truncate(RECENT_TREES - 1);
            recent.insert(0, (id, self.folder.clone(), tree.clone()));
        }
        Ok(self.keep(size, id, tree))
    }

    fn keep(&self, size: usize, id: Id, tree: Arc<Tree>) -> Arc<Tree> {
        if tree.0.len() >= size {
            let mut kept = lock(&self.trees);
            if kept.0 > KEPT_ENTRIES {
                *kept = Default::default();
            }
            kept.0 += tree.0.len();
            kept.1.insert(id, tree.clone());
        }
        tree
    }

    /// What is at `path` below `root`.
    pub fn find(&self, root: Option<Id>, path: &str) -> Result<Option<Node>> {
        let mut node = root.map(Node::folder);
        for name in path.split('/').filter(|name| !name.is_empty()) {
            // However small, the folders on the way are those that the next look-up passes too.
            node = self.tree_kept_from(1, node.and_then(Node::as_folder))?.get(name);
        }
        Ok(node)
    }

    /// The entries `depth` levels below `folder` that differ between two roots.
    pub fn differences(
        &self,
        old: Option<Id>,
        new: Option<Id>,
        folder: &str,
        depth: usize,
    ) -> Result<Vec<Difference>> {
        let mut level = vec![(folder.to_owned(), self.find(old, folder)?, self.find(new, folder)?)];
        for _ in 0..depth {
            let mut next = Vec::new();
            for (path, old, new) in level.into_iter().filter(|(_, old, new)| old != new) {
                let [old, new] = [old, new].map(|node| self.tree(node.and_then(Node::as_folder)));
                let changes = old?.changes(&*new?).into_iter();
                next.extend(changes.map(|(name, old, new)| (format!("{path}/{name}"), old, new)));
            }
            level = next;
        }
        Ok(level)
    }

    /// The folder at `path`, if it is one.
    pub fn folder(&self, root: Option<Id>, path: &str) -> Result<Option<Id>> {
        Ok(self.find(root, path)?.and_then(Node::as_folder))
    }

    /// What the folder at `path` holds, which is nothing if it is no folder.
    pub fn list(&self, root: Option<Id>, path: &str) -> Result<Arc<Tree>> {
        self.tree(self.folder(root, path)?)
    }

    /// The bytes at `path`, if it is a regular file.
    pub fn file(&self, root: Option<Id>, path: &str, max: usize) -> Result<Option<Vec<u8>>> {
        let named = |error: Error| Error { message: format!("{path}: {}", error.message), ..error };
        let node = self.find(root, path)?.filter(|node| node.is_file());
        node.map(|node| self.blob(node.id, max).map_err(named)).transpose()
    }

    /// Everything but folders at or below `node`, by path. A lone file has the empty path.
    ///
    /// Trees can name one subtree many times over, so the walk stops at a skill's limits.
    pub fn leaves(&self, node: Node) -> Result<BTreeMap<String, Node>> {
        let (mut leaves, mut stack, mut steps) = (BTreeMap::new(), vec![(String::new(), node)], 0);
        while let Some((path, node)) = stack.pop() {
            steps += 1;
            // One more than the limit leaves room for a candidate's notes.
            if leaves.len() > limits::FILES + 1 || steps > (limits::FILES + 1) * (limits::DEPTH + 1) {
                return Err(Error::new(Code::Limit, format!("a folder has over {} files", limits::FILES)));
            }
            let Some(folder) = node.as_folder() else {
                leaves.insert(path, node);
                continue;
            };
            for (name, child) in self.tree(Some(folder))?.entries() {
                let child_path = if path.is_empty() { name } else { format!("{path}/{name}") };
                skill::check_path(&child_path)
                    .map_err(|why| Error::new(Code::Git, format!("{child_path}: {why}")))?;
                stack.push((child_path, child));
            }
        }
        Ok(leaves)
    }

    /// Reads a skill: a folder, or a loose file as its `SKILL.md`.
    pub fn files(&self, node: Node) -> Result<Files> {
        let (leaves, mut room) = (Vec::from_iter(self.leaves(node)?), limits::BYTES as usize);
        for (path, node) in &leaves {
            if !node.is_file() {
                return Err(Error::new(Code::Git, format!("{path} is not a regular file")));
            }
            room = room.saturating_sub(self.size(node.id, ObjectType::Blob, room)?);
        }
        let read = |(path, node): &(String, Node)| {
            let path = if path.is_empty() { "SKILL.md".into() } else { path.clone() };
            Ok(File { path, executable: node.is_executable(), bytes: self.content(node.id)? })
        };
        skill::per_file(&leaves, read).into_iter().collect()
    }

    pub(super) fn put(&self, kind: ObjectType, bytes: &[u8]) -> Id {
        let id = Id::of(kind, bytes);
        if !self.odb.exists_ext(id.0, OdbLookupFlags::NO_REFRESH) {
            let mut staged = lock(&self.staged);
            staged.0 += bytes.len();
            staged.1.insert(id, (kind, bytes.to_vec()));
        }
        id
    }

    /// Stages one file.
    pub fn put_file(&self, bytes: &[u8], executable: bool) -> Node {
        Node::file(self.put(ObjectType::Blob, bytes), executable)
    }

    /// Stages a folder.
    pub fn put_folder(&self, files: &[File]) -> Result<Node> {
        let id = tree::build(files, 0, &mut |kind, bytes| self.put(kind, bytes));
        if lock(&self.staged).0 > STAGE_BYTES {
            self.flush()?;
        }
        Ok(Node::folder(id))
    }

    /// Stages `root` with `edits` applied. Only the trees on the way to an edit are read.
    pub fn edit(&self, root: Option<Id>, edits: &Edits) -> Result<Id> {
        let edits: Vec<_> = edits.iter().map(|(path, node)| (path.as_str(), *node)).collect();
        Ok(self.edit_below(root, &edits)?.unwrap_or_else(|| self.put(ObjectType::Tree, &[])))
    }

    fn edit_below(&self, root: Option<Id>, edits: &[(&str, Option<Node>)]) -> Result<Option<Id>> {
        let mut tree = Arc::unwrap_or_clone(self.tree(root)?);
        let mut set = |name: &str, node: Option<Node>| match node {
            Some(node) => tree.0.insert(name.as_bytes().into(), node),
            None => tree.0.remove(name.as_bytes()),
        };
        let mut deeper = BTreeMap::<&str, Vec<_>>::new();
        for &(path, node) in edits {
            match path.split_once('/') {
                Some((name, rest)) => deeper.entry(name).or_default().push((rest, node)),
                None => drop(set(path, node)),
            }
        }
        for (name, edits) in deeper {
            let old = set(name, None);
            let new = self.edit_below(old.and_then(Node::as_folder), &edits)?.map(Node::folder);
            // Deleting below a file deletes nothing.
            set(name, new.or(old.filter(|old| old.as_folder().is_none())));
        }
        if tree.0.is_empty() {
            return Ok(None);
        }
        let id = self.put(ObjectType::Tree, &tree.to_bytes());
        self.keep(LARGE_TREE, id, Arc::new(tree));
        Ok(Some(id))
    }

    /// Writes the staged objects durably.
    pub(super) fn flush(&self) -> Result<()> {
        let mut staged = lock(&self.staged);
        if !staged.1.is_empty() {
            store::write(&self.folder, &staged.1)?;
            *staged = Default::default();
            self.odb.refresh()?;
        }
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
