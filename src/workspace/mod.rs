//! The files that a run works on: paths, byte-exact edits, what changed, and what must not.

mod changes;
pub mod edit;
mod protect;
mod repository;
mod save;

use std::io;
use std::path::{Component, Path, PathBuf};

pub use changes::{is_generated_name, is_test, walk};
pub use protect::{Guard, Guarded};
pub use repository::Repository;
pub use save::save;

/// More than any real chain of links, and what the kernel allows.
const MOST_LINKS: usize = 40;

/// The real path that `path` leads to from `root`, even if its end does not exist yet.
pub fn resolve(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut real = root.to_path_buf();
    follow(&mut real, path, &mut 0)?;
    Ok(real)
}

fn follow(real: &mut PathBuf, path: &Path, links: &mut usize) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            _ => real.push(component),
        }
        if let Ok(target) = real.read_link() {
            *links += 1;
            if *links > MOST_LINKS {
                return Err(nix::errno::Errno::ELOOP.into());
            }
            real.pop();
            follow(real, &target, links)?;
        }
    }
    Ok(())
}

/// The path as the user would name it: from the workspace, if it lies within.
pub fn name(root: &Path, path: &Path) -> String {
    let inside = path.strip_prefix(root).unwrap_or(path);
    inside.to_string_lossy().into()
}
