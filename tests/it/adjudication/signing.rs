//! Signatures, against the real `ssh-keygen`.

use std::process::Command;

use super::*;

/// Makes the key `NAME`, and a file `NAME.allowed` that allows it.
fn make_key(scratch: &Scratch, name: &str) {
    let mut keygen = Command::new("ssh-keygen");
    Ran::of(
        keygen
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(scratch.path(name)),
    )
    .exits(0);
    let public = scratch.read(&format!("{name}.pub"));
    scratch.write(
        &format!("{name}.allowed"),
        format!("{name}@example.com {public}"),
    );
}

fn signed() -> Heard {
    let scratch = Scratch::new();
    make_key(&scratch, "ci");
    hear_in(scratch, &agreeing(), &assigned(), &["--sign", "ci"], 0)
}

#[track_caller]
fn assert_signature_fails(heard: &Heard, flags: &[&str]) {
    let problems = verified(&heard.scratch, &heard.path, flags).exits(1).json()["problems"].take();
    assert_eq!(
        (&problems[0]["check"], &problems[1]),
        (&json!("signature"), &Value::Null)
    );
}

#[test]
fn ssh_keygen_accepts_the_signature() {
    let heard = signed();
    let mut keygen = Command::new("ssh-keygen");
    keygen
        .args(["-Y", "verify", "-n", "omnius", "-I", "ci@example.com", "-f"])
        .arg(heard.scratch.path("ci.allowed"))
        .arg("-s")
        .arg(heard.path.with_extension("json.sig"))
        .stdin(fs::File::open(&heard.path).unwrap());
    Ran::of(&mut keygen).exits(0);
}

#[test]
fn a_signature_catches_a_change_whose_hashes_were_made_again() {
    let heard = signed();
    let mut forged = with(heard.receipt.clone(), "model", json!("a better one"));
    forged["receipt_hash"] = json!(omnius::adjudication::receipt::seal(forged.clone()));
    fs::write(&heard.path, forged.to_string()).unwrap();
    assert_signature_fails(&heard, &[]);
}

#[test]
fn allowed_signers_require_a_signature_by_one_of_them() {
    let heard = signed();
    let ours = ["--allowed-signers", "ci.allowed"];
    let result = verified(&heard.scratch, &heard.path, &ours).exits(0).json();
    assert_eq!(result["signer"]["principal"], "ci@example.com");
    make_key(&heard.scratch, "other");
    assert_signature_fails(&heard, &["--allowed-signers", "other.allowed"]);
    fs::remove_file(heard.path.with_extension("json.sig")).unwrap();
    assert_signature_fails(&heard, &ours);
}

#[test]
fn a_key_that_is_none_is_refused_before_any_call() {
    let (scratch, server) = (Scratch::new(), agreeing());
    scratch.write("case.json", assigned().to_string());
    for key in ["missing", "case.json"] {
        scratch
            .run(&server, &["adjudicate", "case.json", "--sign", key])
            .exits(2)
            .warns("cannot sign with");
    }
    assert_eq!(roles(&server), []);
}

#[test]
fn a_signing_batch_skips_only_what_its_key_signed() {
    let (scratch, server) = (Scratch::new(), agreeing());
    make_key(&scratch, "ci");
    scratch.write("cases.jsonl", assigned().to_string());
    let batch = [
        "adjudicate",
        "--batch",
        "cases.jsonl",
        "--json",
        "--sign",
        "ci",
    ];
    scratch.run(&server, &batch[..4]).exits(0);
    assert_eq!(
        scratch.run(&server, &batch).exits(0).json()["skipped"],
        false
    );
    assert_eq!(
        scratch.run(&server, &batch).exits(0).json()["skipped"],
        true
    );
}
