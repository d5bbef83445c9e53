//! Places outside the workspace that the sandbox opens or hides.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::which;
use crate::config::dirs;

const DEVICES: [&str; 11] = [
    "null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "fd", "stdout", "stderr",
];

/// A program, the variable that moves its cache, and where that is under the home folder.
const CACHES: [(&str, &str, &str); 17] = [
    ("bun", "BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    ("ccache", "CCACHE_DIR", ".cache/ccache"),
    ("composer", "COMPOSER_CACHE_DIR", ".cache/composer"),
    ("deno", "", ".cache/deno"),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages"),
    ("go", "GOCACHE", ".cache/go-build"),
    ("go", "GOMODCACHE", "go/pkg/mod"),
    ("go", "", "go/pkg/sumdb"),
    ("gradle", "", ".gradle/caches"),
    ("mvn", "", ".m2/repository"),
    ("npm", "npm_config_cache", ".npm"),
    ("pnpm", "", ".cache/pnpm"),
    ("pnpm", "", ".local/share/pnpm/store"),
    ("poetry", "POETRY_CACHE_DIR", ".cache/pypoetry"),
    ("python3", "PIP_CACHE_DIR", ".cache/pip"),
    ("uv", "UV_CACHE_DIR", ".cache/uv"),
    ("yarn", "YARN_CACHE_FOLDER", ".cache/yarn"),
];
const CARGO_FOLDERS: [&str; 2] = ["registry", "git"];
const CARGO_LOCKS: [&str; 2] = [".package-cache", ".package-cache-mutate"];

/// Under the home folder.
const CREDENTIALS: [&str; 27] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".oci",
    ".netrc",
    ".git-credentials",
    ".pgpass",
    ".pypirc",
    ".vault-token",
    ".password-store",
    ".docker/config.json",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".cache/huggingface/token",
    ".config/gcloud",
    ".config/gh",
    ".config/glab-cli",
    ".config/git/credentials",
    ".config/doctl",
    ".config/rclone",
    ".config/sops",
    ".local/share/keyrings",
    "Library/Keychains",
];
const CREDENTIAL_VARIABLES: [&str; 4] = [
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "GH_CONFIG_DIR",
];
/// Whoever can talk to one of these has the network, and the whole machine.
const DAEMONS: [&str; 2] = ["/run/docker.sock", "/run/podman/podman.sock"];

pub fn devices() -> impl Iterator<Item = PathBuf> {
    DEVICES.iter().map(|name| Path::new("/dev").join(name))
}

/// Package managers' caches, without their programs and settings. That of an installed program is
/// made if it is missing, since a first fetch could not make it from within the sandbox.
pub fn caches() -> Vec<PathBuf> {
    let home = std::env::home_dir().filter(|home| home.is_dir());
    let place = |(program, moved, usual): (&'static str, &str, &str)| {
        let path = variable(moved).or_else(|| Some(under(home.as_deref()?, usual)))?;
        Some((program, path))
    };
    let mut wanted: Vec<(&str, PathBuf)> = CACHES.into_iter().filter_map(place).collect();
    if let Some(cargo) = cargo_home() {
        let names = CARGO_FOLDERS.iter().chain(&CARGO_LOCKS);
        wanted.extend(names.map(|name| ("cargo", cargo.join(name))));
    }
    wanted.extend(variable("CARGO_TARGET_DIR").map(|target| ("cargo", target)));
    let real = |(program, path): (&str, PathBuf)| {
        if !path.exists() && which(program).is_some() {
            let _ = match CARGO_LOCKS.iter().any(|lock| path.ends_with(lock)) {
                true => File::create_new(&path).map(drop),
                false => fs::create_dir_all(&path),
            };
        }
        path.canonicalize().ok()
    };
    wanted.into_iter().filter_map(real).collect()
}

/// Those that exist, by their real paths.
pub fn credential_stores(network: bool) -> impl Iterator<Item = PathBuf> {
    let home = std::env::home_dir();
    let usual = |name: &&str| Some(under(home.as_deref()?, name));
    let mut stores: Vec<PathBuf> = CREDENTIALS.iter().filter_map(usual).collect();
    stores.extend(CREDENTIAL_VARIABLES.into_iter().filter_map(variable));
    let cargo = cargo_home().map(|home| ["credentials.toml", "credentials"].map(|f| home.join(f)));
    stores.extend(cargo.into_iter().flatten().chain(dirs::config()));
    stores.extend(DAEMONS.iter().filter(|_| !network).map(PathBuf::from));
    let mut real: Vec<PathBuf> = stores.iter().flat_map(|it| it.canonicalize()).collect();
    // People point such a variable at /dev/null to turn it off.
    real.retain(|store| !devices().any(|device| *store == device));
    real.sort();
    real.dedup_by(|inner, outer| inner.starts_with(outer));
    real.into_iter()
}

fn cargo_home() -> Option<PathBuf> {
    let home = || std::env::home_dir().filter(|home| home.is_dir());
    variable("CARGO_HOME").or_else(|| Some(home()?.join(".cargo")))
}

fn under(home: &Path, usual: &str) -> PathBuf {
    let moved = |(folder, name)| Some(variable(name)?.join(usual.strip_prefix(folder)?));
    let bases = [
        (".cache/", "XDG_CACHE_HOME"),
        (".config/", "XDG_CONFIG_HOME"),
    ];
    bases
        .into_iter()
        .find_map(moved)
        .unwrap_or(home.join(usual))
}

fn variable(name: &str) -> Option<PathBuf> {
    let value = (!name.is_empty()).then(|| std::env::var_os(name))??;
    Some(PathBuf::from(value)).filter(|path| path.is_absolute())
}
