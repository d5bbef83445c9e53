//! A journal, with its checksums put right so that the fold is reached. Whatever opens can be
//! replayed and written again, a cut loses only the end, and a changed byte is noticed.
#![no_main]

use omnius::journal::{Entry, parse, replay};
use omnius::objective::reconcile;

const PREFIX: usize = r#"{"crc":"01234567","#.len();

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = parse(bytes);
    let mut sealed = seal(bytes);
    let Ok(contents) = parse(&sealed) else {
        return;
    };
    let entries = contents.entries;
    for entry in &entries {
        let line = serde_json::to_string(entry).unwrap();
        assert_eq!(serde_json::from_str::<Entry>(&line).unwrap(), *entry);
    }
    let at = crc32fast::hash(bytes) as usize % sealed.len();
    match parse(&sealed[..at]) {
        Ok(cut) => assert!(entries.starts_with(&cut.entries)),
        Err(_) => assert!(!sealed[..at].contains(&b'\n')),
    }
    sealed[at] ^= 1;
    if let Ok(changed) = parse(&sealed) {
        let in_the_last_line = !sealed[at + 1..].contains(&b'\n');
        assert!(in_the_last_line || entries.is_empty());
        assert!(entries.starts_with(&changed.entries));
    }
    reconcile(&replay(entries).objective);
});

fn seal(bytes: &[u8]) -> Vec<u8> {
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
    let mut sealed = lines.next().unwrap_or_default().to_vec();
    let mut chain = crc32fast::Hasher::new();
    chain.update(&sealed);
    for rest in lines.filter_map(|line| line.get(PREFIX..)) {
        chain.update(rest);
        sealed.extend(format!(r#"{{"crc":"{:08x}","#, chain.clone().finalize()).bytes());
        sealed.extend(rest);
    }
    sealed
}
