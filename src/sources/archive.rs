//! Unpacking a `.zip` or `.skill` archive. The sizes that it declares are not believed.

use std::{
    fmt::Display,
    fs,
    io::{BufReader, Read},
    path::Path,
};

use zip::ZipArchive;

use super::folder::{BYTES, Folder, Unpacker, check_entries};
use crate::{At, Code, Error, Result, skill::limits};

pub fn unpack(path: &Path, workspace: &Path) -> Result<Folder> {
    let refused = |code, why: &str| Error::new(code, format!("{} {why}", path.display()));
    let damaged = |cause: &dyn Display| {
        refused(Code::Format, &format!("is damaged, or not a zip archive that Soul can read: {cause}"))
            .hint("download it again, or unpack it yourself and add the folder")
    };
    let file = fs::File::open(path).at(path)?;
    if file.metadata().at(path)?.len() > BYTES {
        return Err(refused(Code::Limit, &format!("is larger than {} MiB", BYTES >> 20)));
    }
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(|error| damaged(&error))?;
    check_entries(archive.len())?;
    if archive.has_duplicate_names() {
        return Err(damaged(&"two entries have the same name"));
    }
    let mut unpacker = Unpacker::new(workspace, &path.file_stem().unwrap_or_default().to_string_lossy())?;
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(|error| damaged(&error))?;
        // Some Windows tools write their own separator.
        let name = entry.name().map_err(|error| damaged(&error))?.replace('\\', "/");
        if name.starts_with('/') || name.split('/').any(|part| part == "..") {
            return Err(refused(Code::Blocked, &format!("has the entry `{name}`, which leads out of it")));
        }
        if entry.encrypted() {
            return Err(refused(Code::Format, "is encrypted").hint("unpack it yourself, and add the folder"));
        }
        let (is_link, executable) = (entry.is_symlink(), entry.unix_mode().is_some_and(|it| it & 0o100 != 0));
        let inside = name.trim_start_matches("./").trim_end_matches('/');
        if inside.is_empty() || !unpacker.admits(inside)? || name.ends_with('/') {
            continue;
        }
        if is_link {
            unpacker.gap(inside, "a symbolic link (symlink)")?;
            continue;
        }
        let (content, mut bytes) = (archive.by_index(index).map_err(|error| damaged(&error))?, Vec::new());
        content.take(limits::BYTES + 1).read_to_end(&mut bytes).map_err(|error| damaged(&error))?;
        unpacker.file(inside, &bytes, executable)?;
    }
    Ok(unpacker.finish())
}
