//! Text with parts that are known only at run time.
//!
//! Such a part is a label between two NULs, which no real argument can hold. It passes unharmed
//! through joining, option parsing and `sh -c`, and equal source text gives equal labels.

use crate::digest::Digest;

const EDGE: char = '\0';

/// The stand-in for a value; `label` holds nothing that a shell would act on.
pub fn mark(label: &str) -> String {
    format!("{EDGE}{label}{EDGE}")
}

/// The stand-in for whatever `source` yields. It does not reveal the source, which may be secret.
pub fn result_of(source: &str) -> String {
    mark(&Digest::of(source).short()[..8])
}

pub fn is_in(text: &str) -> bool {
    text.contains(EDGE)
}

/// The text for a reader, with each unknown part as `${label}`.
pub fn show(text: &str) -> String {
    let parts = text.split(EDGE).enumerate();
    parts
        .map(|(n, part)| match n % 2 {
            0 => part.to_owned(),
            _ => format!("${{{part}}}"),
        })
        .collect()
}

pub fn starts(text: &str) -> bool {
    text.starts_with(EDGE)
}
