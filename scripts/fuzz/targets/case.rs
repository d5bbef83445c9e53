//! A case. Admitted or not, it gets a receipt that verifies and a folder with a plain name, and each
//! passage that is offered as a quote is accepted as one.
#![no_main]

use std::fs::File;
use std::io;
use std::time::{Duration, SystemTime};

use omnius::adjudication::admission::{Frozen, Resolver, freeze};
use omnius::adjudication::case::Case;
use omnius::adjudication::proceedings::Proceedings;
use omnius::adjudication::receipt::{Receipt, Run};
use omnius::adjudication::{quote, store, verify};

struct NoFiles;

impl Resolver for NoFiles {
    fn open(&self, _: &str) -> io::Result<File> {
        Err(io::ErrorKind::NotFound.into())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(case) = Case::parse(&omnius::text::decode(bytes)) else {
        return;
    };
    let Frozen { record, faults } = freeze(case, &NoFiles);
    let folder = store::case_folder(&record);
    assert!(folder.starts_with(char::is_alphanumeric) && !folder.contains(['/', '\0']));
    assert!(folder.len() <= 255);
    for text in record.evidence.iter().map(|item| &item.content) {
        let passages = quote::passages(text);
        assert!(passages.iter().all(|it| quote::occurs(it, text)));
    }
    let proceedings = Proceedings {
        interrupted: faults.is_empty(),
        admission: faults,
        ..Proceedings::default()
    };
    let run = Run::starting(SystemTime::UNIX_EPOCH);
    let usage = Default::default();
    let (receipt, _) = Receipt::issue(&run, Duration::ZERO, record, proceedings, usage);
    let checked = verify::text(&serde_json::to_string(&receipt).unwrap());
    assert_eq!(checked.problems, []);
    assert_eq!(checked.receipt, Some(receipt));
});
