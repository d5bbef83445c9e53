//! Writing a file so that its links, mode and owner survive, and a full disk does not lose it.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::Path;

use tempfile::NamedTempFile;

/// `path` is a real path.
pub fn save(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let metadata = match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => metadata,
        Ok(_) => return Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            let written = File::create_new(path)?.write_all(content);
            return written.inspect_err(|_| _ = fs::remove_file(path));
        }
        Err(error) => return Err(error),
    };
    // Opened even to be replaced, so that a read-only file stays read-only.
    let file = File::options().write(true).open(path)?;
    match twin(folder, &metadata) {
        Some(mut twin) => {
            twin.as_file_mut().write_all(content)?;
            Ok(twin.persist(path).map(drop).or_else(|_| {
                // A file that is a mount point cannot be replaced.
                overwrite(&file, metadata.len(), content)
            })?)
        }
        None => overwrite(&file, metadata.len(), content),
    }
}

/// A new file that can take the old one's place unnoticed, unless that has other names or an owner
/// whom we cannot give it to.
fn twin(folder: &Path, old: &Metadata) -> Option<NamedTempFile> {
    let twin = (old.nlink() == 1).then(|| NamedTempFile::new_in(folder).ok())??;
    fchown(twin.as_file(), Some(old.uid()), Some(old.gid())).ok()?;
    twin.as_file().set_permissions(old.permissions()).ok()?;
    Some(twin)
}

/// The part that needs new space goes first, while the old content is still whole.
fn overwrite(file: &File, length: u64, content: &[u8]) -> io::Result<()> {
    let (within, beyond) = content.split_at(content.len().min(length as usize));
    (file.write_all_at(beyond, length)).inspect_err(|_| _ = file.set_len(length))?;
    file.write_all_at(within, 0)?;
    file.set_len(content.len() as u64)
}
