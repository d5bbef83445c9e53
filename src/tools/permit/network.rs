//! Which invocations need the network.

use url::Url;

use crate::objective::intent::Intent;
use crate::objective::recognise::Invoked;
use crate::tools::Host;
use crate::workspace::Repository;

/// How the kinds of the built-in remote effects start. A user's own kind may well be local.
const REMOTE_KINDS: [&str; 8] = [
    "http.",
    "github.",
    "gitlab.",
    "kubernetes.",
    "package.",
    "container",
    "mail",
    "tunnel",
];
const FETCHERS: [&str; 6] = ["curl", "wget", "http", "https", "xh", "xhs"];
const FORGES: [&str; 2] = ["gh", "glab"];
/// What a forge's program does by itself.
const OFFLINE: [&str; 5] = ["help", "version", "completion", "config", "alias"];
/// These work without the network if they have all that they need already.
const LIKELY: [(&str, &str); 10] = [
    ("npm pnpm yarn bun", "install i ci add update view"),
    ("pip pip3", "install download"),
    ("uv poetry pdm pipx", "add sync lock install"),
    ("cargo", "fetch add install update search"),
    ("go", "get install"),
    ("gem bundle composer", "install update require"),
    ("apt apt-get dnf apk brew", "install update add"),
    ("docker podman", "pull push build ps compose"),
    ("git", "clone fetch pull push ls-remote"),
    ("ssh scp sftp ping dig nslookup kubectl aws gcloud az", ""),
];

pub enum Need {
    Remote,
    Loopback(u16),
    Likely,
}

pub fn need_of_effect(intent: &Intent) -> Option<Need> {
    let (kind, target) = (&intent.identity.kind, &intent.identity.target);
    if intent.loopback {
        return Url::parse(target).ok().and_then(of_url);
    }
    // Such a host is known only at run time, and may be this machine.
    let unknown = target
        .split("://")
        .last()
        .is_some_and(|it| it.starts_with("${"));
    let remote = REMOTE_KINDS.iter().any(|start| kind.starts_with(start));
    (remote && !(unknown && kind.starts_with("http."))).then_some(Need::Remote)
}

pub fn need(host: &Host, invoked: &Invoked, effect: Option<&Intent>) -> Option<Need> {
    let (program, operands) = (invoked.program(), Vec::from_iter(invoked.operands()));
    if let Some(intent) = effect {
        return need_of_effect(intent);
    } else if operands.is_empty() || invoked.has(&["--help", "--version", "--offline"]) {
        return None;
    }
    let urls = || operands.iter().filter_map(|word| url(word));
    match program {
        _ if FETCHERS.contains(&program) => {
            // Any other URL may be the value of an option, such as a referrer.
            let mut needs = Vec::from_iter(urls().filter_map(of_url));
            needs.sort_by_key(|need| matches!(need, Need::Remote));
            needs
                .into_iter()
                .next()
                .filter(|_| !invoked.has(&["--unix-socket"]))
        }
        _ if FORGES.contains(&program) => (!OFFLINE.contains(&operands[0])).then_some(Need::Remote),
        _ => {
            let listed = |names: &str, name: &str| names.split(' ').any(|known| known == name);
            let (_, commands) = LIKELY
                .iter()
                .find(|(programs, _)| listed(programs, program))?;
            if !commands.is_empty() && !listed(commands, operands[0]) {
                return None;
            }
            match program {
                "git" => of_git(host, invoked, &operands),
                _ => Some(Need::Likely),
            }
        }
    }
}

/// By the URL that the command gives, or else by those of the repository's remotes.
fn of_git(host: &Host, invoked: &Invoked, operands: &[&str]) -> Option<Need> {
    let of = |address: &str| match Url::parse(address) {
        Ok(url) if url.has_host() => of_url(url),
        // As in `git@example.com:a/b`.
        _ => (address
            .split_once(':')
            .is_some_and(|(login, _)| login.contains('@')))
        .then_some(Need::Remote),
    };
    let given = operands[1..].iter().find_map(|word| of(word));
    let by_path = operands
        .get(1)
        .is_some_and(|word| word.starts_with(['.', '/', '$']));
    if given.is_some() || by_path || operands[0] == "clone" {
        return given;
    }
    let repository = Repository::around(&host.root.join(&invoked.folder))?;
    let settings = std::fs::read_to_string(repository.common.join("config")).ok()?;
    let pairs = settings.lines().filter_map(|line| line.split_once('='));
    let remotes = pairs.filter(|(name, _)| name.trim() == "url");
    let needs: Option<Vec<Need>> = remotes.map(|(_, address)| of(address.trim())).collect();
    needs?.pop()
}

fn url(word: &str) -> Option<Url> {
    let local = ["localhost", "127.0.0.1"]
        .iter()
        .any(|name| word.starts_with(name));
    let url = Url::parse(&if local {
        format!("http://{word}")
    } else {
        word.into()
    });
    url.ok()
        .filter(|url| url.host_str().is_some_and(|name| !name.contains('$')))
}

fn of_url(url: Url) -> Option<Need> {
    match crate::http::is_loopback(&url) {
        true => url.port_or_known_default().map(Need::Loopback),
        false => Some(Need::Remote),
    }
}
