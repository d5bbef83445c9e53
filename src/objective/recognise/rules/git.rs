//! The repository and branch that `gh` and `glab` act on when the command names none.

use super::call::{Call, MAX_PARENTS};
use crate::objective::recognise::unknown;

/// `owner/name` from that form, a remote's address, or the URL of an issue or a request.
pub fn repository(text: &str) -> Option<String> {
    if unknown::is_in(text) {
        return Some(text.to_owned());
    }
    let path = match text.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?.1,
        None => text.rsplit(':').next()?,
    };
    let ends = ["/-/", "/issues/", "/pull/"];
    let path = ends
        .iter()
        .find_map(|end| Some(path.split_once(end)?.0))
        .unwrap_or(path);
    let path = path
        .trim_start_matches("github.com/")
        .trim_start_matches("gitlab.com/");
    let path = path.trim_end_matches('/').trim_end_matches(".git");
    path.contains('/').then(|| path.to_lowercase())
}

pub fn origin(call: &Call) -> Option<String> {
    let folder = folder(call)?;
    let shared = folder.split("/worktrees/").next()?;
    let config = call.existing(&format!("{shared}/config"))?;
    let section = config.split_once("[remote \"origin\"]")?.1;
    let settings = section.lines().filter_map(|line| line.split_once('='));
    let mut urls = settings.filter(|(name, _)| name.trim() == "url");
    repository(urls.next()?.1.trim())
}

pub fn branch(call: &Call) -> Option<String> {
    let head = call.existing(&format!("{}/HEAD", folder(call)?))?;
    Some(
        head.trim()
            .trim_start_matches("ref: refs/heads/")
            .to_owned(),
    )
}

/// The nearest `.git`, or the folder that it points to.
fn folder(call: &Call) -> Option<String> {
    (0..=MAX_PARENTS).map(|n| "../".repeat(n)).find_map(|up| {
        if call.existing(&format!("{up}.git/HEAD")).is_some() {
            return Some(format!("{up}.git"));
        }
        let link = call.existing(&format!("{up}.git"))?;
        let target = link.strip_prefix("gitdir:")?.trim();
        Some(if target.starts_with('/') {
            target.to_owned()
        } else {
            up + target
        })
    })
}
