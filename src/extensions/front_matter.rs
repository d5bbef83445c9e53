//! The settings at the top of a `SKILL.md`. They are meant to be YAML, but other agents take much
//! that is not, such as `description: Use when: …` and `globs: **/*.ts`.

use serde::Deserialize;

const DENIALS: [&str; 4] = ["false", "no", "off", "0"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct FrontMatter {
    pub name: Option<String>,
    pub description: Option<String>,
    pub disable_model_invocation: bool,
}

impl FrontMatter {
    /// The front matter, and all that follows it.
    pub fn split(text: &str) -> Result<(Self, &str), String> {
        let text = text.trim_start();
        let is_rule = |line: &str| line.trim_end() == "---";
        let Some((_, rest)) = text.split_once('\n').filter(|(first, _)| is_rule(first)) else {
            return Ok((Self::default(), text));
        };
        let inside = rest.split_inclusive('\n').take_while(|line| !is_rule(line));
        let (yaml, rest) = rest.split_at(inside.map(str::len).sum());
        if rest.is_empty() {
            return Err("its front matter has no closing `---`".into());
        }
        let body = rest.split_once('\n').map_or("", |(_, body)| body);
        // Text that was copied from a web page has no-break spaces.
        let yaml = &yaml.replace('\u{a0}', " ");
        let front = serde_saphyr::from_str(yaml).unwrap_or_else(|_| Self::key_by_key(yaml));
        Ok((front, body.trim_start_matches('\n')))
    }

    fn key_by_key(yaml: &str) -> Self {
        let is_on = |word: String| !DENIALS.contains(&word.to_lowercase().as_str());
        Self {
            name: value(yaml, "name"),
            description: value(yaml, "description"),
            disable_model_invocation: value(yaml, "disable-model-invocation").is_some_and(is_on),
        }
    }
}

/// All from the key to the next: as YAML if that much is a YAML string, and else as it stands.
fn value(yaml: &str, key: &str) -> Option<String> {
    let starts_a_key = |line: &str| {
        let name = line.split_once(':').map_or("", |(name, _)| name);
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    let mut lines = yaml.lines().filter(|line| !line.starts_with('#'));
    let first = lines.find_map(|line| line.trim_start().strip_prefix(key)?.strip_prefix(':'))?;
    let rest = lines.take_while(|line| !starts_a_key(line));
    let text = Vec::from_iter([first].into_iter().chain(rest)).join("\n");
    let text = text.trim();
    Some(serde_saphyr::from_str(text).unwrap_or_else(|_| text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::one_line;

    fn read(yaml: &str) -> FrontMatter {
        FrontMatter::split(&format!("---\n{yaml}\n---\nBody"))
            .unwrap()
            .0
    }

    #[test]
    fn a_description_is_read_however_it_or_its_neighbours_break_yaml() {
        for (yaml, description) in [
            (
                "description: Use when: a\n  and: b\nlicense: MIT",
                "Use when: a and: b",
            ),
            (
                "description:\n  Use when: a\n  and on",
                "Use when: a and on",
            ),
            ("description: One\nand two", "One and two"),
            ("description: \"Quoted\" and more", "\"Quoted\" and more"),
            ("description: 'It's mine'", "'It's mine'"),
            ("description: >\n  One\n  two\nglobs: **/*.ts", "One two"),
            ("name: A: b\ndescription: \"One: two\"", "One: two"),
            ("description: One\nmetadata:\n\tauthor: me", "One"),
            ("description: One\ndescription: Two", "One"),
        ] {
            let found = read(yaml).description.unwrap();
            assert_eq!(one_line(&found, 80), description, "{yaml}");
        }
    }

    #[test]
    fn a_skill_is_kept_from_the_model_unless_the_word_is_a_no() {
        for (word, is_kept) in [
            ("\"true\"", true),
            ("True # mine", true),
            ("\"false\"", false),
        ] {
            let front = read(&format!("globs: *\ndisable-model-invocation: {word}"));
            assert_eq!(front.disable_model_invocation, is_kept, "{word}");
        }
    }
}
