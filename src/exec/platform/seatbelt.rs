//! macOS: a Seatbelt profile for `sandbox-exec`. UNTESTED: it has never run on a Mac.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use crate::exec::places;
use crate::exec::policy::Policy;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub fn can_confine() -> io::Result<()> {
    match Path::new(PROGRAM).exists() {
        true => Ok(()),
        false => Err(io::Error::other("there is no sandbox for this system")),
    }
}

#[derive(Debug)]
pub struct Confinement(Vec<OsString>);

impl Confinement {
    /// The last rule that fits decides. Paths go in as parameters, so none can break the syntax.
    pub fn new(policy: &Policy, _survivor: Option<i32>) -> io::Result<Self> {
        let mut arguments = vec![OsString::from(PROGRAM)];
        let mut rule = |head: &str, filter: &str, paths: &[PathBuf]| {
            let one = |path: &PathBuf| {
                let name = format!("P{}", arguments.len());
                let mut definition = OsString::from(format!("-D{name}="));
                definition.push(path);
                arguments.push(definition);
                format!("({head} ({filter} (param \"{name}\")))\n")
            };
            paths.iter().map(one).collect::<String>()
        };
        let mut profile = String::from("(version 1)\n(allow default)\n(deny file-write*)\n");
        profile += "(allow file-write* (regex #\"^/dev/ttys[0-9]+$\"))\n";
        profile += &rule(
            "allow file-write*",
            "subpath",
            &Vec::from_iter(places::devices()),
        );
        profile += &rule("allow file-write*", "subpath", &policy.writable);
        let fixed = [&policy.guarded[..], &policy.sealed].concat();
        profile += &rule("deny file-write*", "subpath", &fixed);
        profile += &rule("deny file-write-unlink", "literal", &policy.pinned());
        profile += &rule("deny file-read* file-write*", "subpath", &policy.hidden);
        if !policy.network {
            profile += "(deny network*)\n";
            profile += &rule("allow network*", "subpath", &policy.writable);
            for port in &policy.ports {
                profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
            }
        }
        arguments.extend(["-p".into(), profile.into()]);
        Ok(Self(arguments))
    }

    pub fn wrapper(&self) -> &[OsString] {
        &self.0
    }

    pub fn enter(&self) -> io::Result<()> {
        Ok(())
    }

    pub fn shortfall(&self) -> Option<&str> {
        Some("the macOS sandbox is untested, and gives commands no loopback without --network")
    }

    pub fn subtracts(&self) -> bool {
        true
    }

    pub fn protects(&self, _: &Path) -> bool {
        true
    }

    pub fn has_own_loopback(&self) -> bool {
        false
    }

    pub fn socket(&self, _v6: bool) -> io::Result<OwnedFd> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn denials_follow_the_grants_and_no_path_enters_the_profile() {
        let policy = Policy {
            writable: vec!["/w\")".into()],
            guarded: vec!["/w\")/.git/hooks".into()],
            hidden: vec!["/home/.ssh".into()],
            ports: vec![5432],
            ..Policy::default()
        };
        let Confinement(arguments) = Confinement::new(&policy, None).unwrap();
        let words: Vec<&str> = arguments.iter().flat_map(|word| word.to_str()).collect();
        let profile = words.last().unwrap();
        let at = |head: &str, path: &str| {
            let mut names = words
                .iter()
                .filter_map(|it| it.strip_suffix(&format!("={path}")));
            let name = &names.next().unwrap()[2..];
            profile
                .find(&format!("({head} (param \"{name}\")))"))
                .unwrap()
        };
        let granted = at("allow file-write* (subpath", "/w\")");
        assert!(granted < at("deny file-write* (subpath", "/w\")/.git/hooks"));
        assert!(granted < at("deny file-write-unlink (literal", "/w\")/.git"));
        assert!(granted < at("deny file-read* file-write* (subpath", "/home/.ssh"));
        assert!(profile.ends_with("(remote tcp \"localhost:5432\"))\n"));
        assert!(profile.contains("(deny network*)") && !profile.contains("/w"));
    }
}
