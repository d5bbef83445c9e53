//! What looks like a secret, by its name or by its value.

/// A name with one of these as a word.
const WORDS: [&str; 12] = [
    "KEY",
    "KEYS",
    "SECRETS",
    "AUTH",
    "AUTHORIZATION",
    "PASS",
    "PAT",
    "CREDENTIAL",
    "CREDENTIALS",
    "COOKIE",
    "WEBHOOK",
    "DSN",
];
/// A name with a word that ends so, as `PGPASSWORD` does.
const ENDINGS: [&str; 10] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "APIKEY",
    "ACCESSKEY",
    "SECRETKEY",
    "PRIVATEKEY",
    "JWT",
];
/// With such a last word, the variable tells about a secret and does not hold one.
const ABOUT: [&str; 10] = [
    "FILE", "PATH", "DIR", "SOCK", "NAME", "TYPE", "HOST", "DOMAIN", "URL", "URI",
];
/// How well-known services start their tokens.
const PREFIXES: [&str; 12] = [
    "sk-",
    "sk_live_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "AIza",
];

pub fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let telling =
        |word: &str| WORDS.contains(&word) || ENDINGS.iter().any(|end| word.ends_with(end));
    // Git takes its settings from numbered keys, and `PWD` alone is the working folder.
    let password = name.ends_with("_PWD");
    !name.starts_with("GIT_CONFIG_KEY_") && (password || words(&name).any(telling))
}

/// The part of a setting's value that must not be shown.
pub fn secret_part<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let upper = name.to_ascii_uppercase();
    let last = words(&upper).next_back().unwrap_or_default();
    let about = ABOUT.contains(&last) && !upper.contains("WEBHOOK");
    let is_path = value.starts_with('/') && std::path::Path::new(value).exists();
    let holds = is_secret(name) && !about && !is_path;
    if let Some(credential) = in_url(value) {
        Some(credential)
    } else if let Some(token) = in_header(value) {
        Some(token)
    } else {
        (holds || is_token(value)).then_some(value)
    }
}

/// The lines of a value. A key in PEM form is often set on one line, with `\n` or a space for each
/// break, and may be printed either way.
pub fn lines(value: &str) -> impl Iterator<Item = &str> {
    let body = value.split("-----BEGIN ").skip(1);
    let body = body.filter_map(|block| block.split("-----").nth(1));
    let body = body
        .flat_map(|it| it.split("\\n"))
        .map(|it| it.trim_end_matches("\\r"));
    (value.lines().map(str::trim)).chain(body.flat_map(str::split_whitespace))
}

/// A short word or number turns up in ordinary text, which replacing it would ruin.
pub fn is_distinctive(value: &str) -> bool {
    let all = |kind: fn(char) -> bool| value.chars().all(kind);
    let plain = all(char::is_lowercase) || all(char::is_numeric);
    value.len() >= if plain { 12 } else { 6 } && !value.starts_with("-----")
}

/// Long, with capitals, small letters and digits, and nothing that a path or a sentence has.
pub fn looks_random(value: &str) -> bool {
    let kinds = [
        u8::is_ascii_uppercase,
        u8::is_ascii_lowercase,
        u8::is_ascii_digit,
    ];
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"+=_-".contains(&byte);
    value.len() >= 24
        && value.bytes().all(fits)
        && kinds.iter().all(|kind| value.as_bytes().iter().any(kind))
}

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphabetic())
}

fn is_token(value: &str) -> bool {
    value.len() >= 20
        && PREFIXES.iter().any(|prefix| value.starts_with(prefix))
        && !value.contains([' ', '/'])
}

/// The password of a URL, or a user name that is long enough to be a token.
pub fn in_url(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split(['/', ' ']).next()?;
    let login = authority.rsplit_once('@')?.0;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    match password {
        "" | "x-oauth-basic" => (user.len() >= 16).then_some(user),
        _ => Some(password),
    }
}

/// As in git's `extraheader = AUTHORIZATION: basic …`.
fn in_header(value: &str) -> Option<&str> {
    let (header, rest) = value.split_once(": ")?;
    let is_name = header.chars().all(|c| c.is_alphabetic() || c == '-');
    (is_name && is_secret(header)).then(|| rest.split_whitespace().next_back())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_by_whole_words() {
        let secret = "GH_TOKEN PGPASSWORD aws_secret_access_key SSH_AUTH_SOCK npm_config__authToken DB_PWD API_KEYS secretKey";
        let plain = "GIT_AUTHOR_NAME PWD OLDPWD PATH MAX_TOKENS KEYBOARD GIT_CONFIG_KEY_0 BYPASS";
        assert!(secret.split(' ').all(is_secret));
        assert!(!plain.split(' ').any(is_secret));
    }

    #[test]
    fn only_the_secret_part_of_a_value_is_taken() {
        let cases = [
            ("DATABASE_URL", "pg://app:pw-1234@db/app", Some("pw-1234")),
            ("url", "ssh://git@example.com/a.git", None),
            ("extraheader", "AUTHORIZATION: basic eDp5", Some("eDp5")),
            ("TOKEN_FILE", "secrets/token.txt", None),
            ("AUTH_URL", "https://example.com/login", None),
        ];
        for (name, value, part) in cases {
            assert_eq!(secret_part(name, value), part, "{name}");
        }
    }
}
