//! Landlock can only allow, and what it allows for a folder holds for all below. So a path is denied by allowing
//! whatever lies beside the way to it.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File, Metadata},
    io,
    os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt},
    path::{Component, Path, PathBuf},
};

use rustix::fs::OFlags;

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

/// Real paths, with no link among their folders.
#[derive(Clone, Default)]
pub(super) struct Denied(BTreeSet<PathBuf>);

impl Denied {
    /// Denies what `path` leads to. Gives the links on the way, since replacing one would replace the file.
    pub fn add(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut links = Vec::new();
        self.0.insert(resolve(PathBuf::from("/"), path, &mut links));
        links
    }

    pub fn add_with_links(&mut self, path: &Path) {
        let links = self.add(path);
        self.0.extend(links);
    }

    /// Whether the folder is denied or leads to something that is, so that no rule covers a new file in it.
    pub fn bears_on(&self, folder: &Path) -> bool {
        let folder = resolve(PathBuf::from("/"), folder, &mut Vec::new());
        self.0.iter().any(|denied| denied.starts_with(&folder) || folder.starts_with(denied))
    }

    /// Calls `allow` with each file and folder that together make up all the rest.
    pub fn allow_the_rest(&self, mut allow: impl FnMut(File, bool) -> io::Result<()>) -> io::Result<()> {
        if self.0.is_empty() {
            return allow(File::open("/")?, true);
        }
        let all: BTreeSet<_> = self.0.iter().flat_map(|denied| denied.ancestors()).collect();
        // A rule belongs to an inode, so one for a hard link or a second mount would hold for the denied name too.
        let inode = |metadata: &Metadata| (metadata.dev(), metadata.ino());
        let inodes: HashSet<_> = all.iter().filter_map(|path| Some(inode(&fs::symlink_metadata(path).ok()?))).collect();
        let on_the_way = all.iter().filter(|folder| !self.0.iter().any(|denied| folder.starts_with(denied)));
        for entry in on_the_way.flat_map(fs::read_dir).flatten().flatten().filter(|entry| !all.contains(&*entry.path()))
        {
            let flags = (OFlags::PATH | OFlags::NOFOLLOW).bits().cast_signed();
            let Ok(file) = File::options().read(true).custom_flags(flags).open(entry.path()) else { continue };
            let Ok(metadata) = file.metadata() else { continue };
            // A link is judged by where it leads, and a disk holds the denied files too.
            if !(metadata.is_symlink() || metadata.file_type().is_block_device() || inodes.contains(&inode(&metadata)))
            {
                allow(file, metadata.is_dir())?;
            }
        }
        Ok(())
    }
}

/// The path itself, and the entries beside it and beside its target whose names start with theirs: a database's log,
/// or an editor's copy. The marks that a node leaves beside its key count too.
pub(super) fn with_side_files(path: &Path) -> Vec<PathBuf> {
    let beside = |path: &Path| {
        let (folder, name) = path.parent().zip(path.file_name().filter(|_| !path.is_dir()))?;
        let is_side_file = |entry: &fs::DirEntry| {
            let other = entry.file_name();
            let other = other.as_encoded_bytes();
            let rest = other.strip_prefix(b".").unwrap_or(other).strip_prefix(name.as_encoded_bytes());
            let is_mark = other.starts_with(b"visto-") && other.windows(6).any(|part| part == b".mark-");
            (is_mark || rest.is_some_and(|rest| rest.first().is_some_and(|next| b".-~".contains(next))))
                && !entry.path().is_dir()
        };
        Some(fs::read_dir(folder).ok()?.flatten().filter(is_side_file).map(|entry| entry.path()).collect::<Vec<_>>())
    };
    let side_files = [path.to_owned()].into_iter().chain(path.canonicalize()).filter_map(|path| beside(&path));
    side_files.flatten().chain([path.to_owned()]).collect()
}

/// Like `canonicalize`, but it notes the links, and takes a path that does not exist.
fn resolve(mut real: PathBuf, path: &Path, links: &mut Vec<PathBuf>) -> PathBuf {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            _ => real.push(component),
        }
        if let Some(target) = fs::read_link(&real).ok().filter(|_| links.len() < MOST_LINKS) {
            links.push(real.clone());
            real.pop();
            real = resolve(real, &target, links);
        }
    }
    real
}
