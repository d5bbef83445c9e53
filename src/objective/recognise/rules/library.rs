//! The files of recognisers: the user's, checked when added, and the built-in ones, read on demand.

use std::sync::OnceLock;

use memchr::memmem::Finder;

use super::row::{File, Row};

/// Far above any real file.
const MAX_FILE: usize = 1 << 20;

macro_rules! embedded {
    ($($name:literal),*) => {
        [$(include_str!(concat!("../../../../catalog/effects/", $name, ".json"))),*]
    };
}

const BUILT_IN: [&str; 9] = embedded!(
    "files",
    "wrappers",
    "tools",
    "http",
    "forges",
    "publish",
    "tunnels",
    "mail",
    "containers"
);

static PARSED: [OnceLock<Vec<Row>>; BUILT_IN.len()] = [const { OnceLock::new() }; BUILT_IN.len()];

#[derive(Debug, Default)]
pub struct Library {
    /// The last added comes first.
    own: Vec<Row>,
}

impl Library {
    pub fn add(&mut self, json: &str) -> Result<(), String> {
        if json.len() > MAX_FILE {
            return Err("a file of recognisers may hold at most 1 MiB".into());
        }
        let mut reader = serde_json::Deserializer::from_str(json.trim_start_matches('\u{feff}'));
        let file: File =
            serde_path_to_error::deserialize(&mut reader).map_err(|error| {
                match error.path().iter().next() {
                    Some(_) => error.to_string(),
                    None => format!(
                        "{}; the file should be {{\"recognisers\": […]}}",
                        error.inner()
                    ),
                }
            })?;
        reader.end().map_err(|error| error.to_string())?;
        for (n, row) in file.recognisers.iter().enumerate() {
            row.validate()
                .map_err(|error| format!("recognisers[{n}].{error}"))?;
        }
        self.own.splice(..0, file.recognisers);
        Ok(())
    }

    /// The rows for a program, in order of rank.
    pub(super) fn rows<'a>(&'a self, program: &'a str) -> impl Iterator<Item = &'a Row> {
        // A search of the text is far cheaper than a parse, and a false hit costs only that parse.
        let finder = Finder::new(&format!("\"{program}\"")).into_owned();
        let built_in = BUILT_IN.iter().zip(&PARSED);
        let built_in = built_in.filter(move |(json, _)| finder.find(json.as_bytes()).is_some());
        let built_in = built_in.flat_map(|(json, rows)| {
            rows.get_or_init(|| {
                serde_json::from_str::<File>(json)
                    .map(|file| file.recognisers)
                    .unwrap_or_default()
            })
        });
        self.own
            .iter()
            .chain(built_in)
            .filter(move |row| row.programs.iter().any(|name| name == program))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_files_pass_the_checks_for_a_users_file() {
        for json in BUILT_IN {
            assert_eq!(Library::default().add(json), Ok(()));
        }
    }
}
