//! The file tools change the bytes that they are asked to, and no others.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use super::*;

/// The file after one edit, and what the model was told.
fn edited(before: &[u8], old: &str, new: &str) -> (Vec<u8>, String) {
    let scratch = Scratch::new();
    scratch.write("f", before);
    let (ran, model) = task(&scratch, &[], [edit("f", old, new), done()]);
    ran.exits(0);
    (
        fs::read(scratch.path("f")).unwrap(),
        results(&model).remove(0),
    )
}

#[test]
fn new_lines_follow_their_neighbours() {
    assert_eq!(
        edited(b"a\r\nb\r\n", "a\nb", "a\nnew\nb").0,
        b"a\r\nnew\r\nb\r\n"
    );
    assert_eq!(
        edited(b"a\nb\r\nc\n", "b", "b\nnew").0,
        b"a\nb\r\nnew\r\nc\n"
    );
    assert_eq!(
        edited(b"a\nb\r\nc\n", "a\nb\nc", "A\nb\nC").0,
        b"A\nb\r\nC\n"
    );
}

#[test]
fn a_bom_and_bytes_that_are_not_utf8_survive() {
    assert_eq!(
        edited(b"caf\xE9\nx = 1\n", "x = 1", "x = 2").0,
        b"caf\xE9\nx = 2\n"
    );
    assert_eq!(
        edited(b"\xEF\xBB\xBFx = 1", "x = 1", "x = 2").0,
        b"\xEF\xBB\xBFx = 2"
    );
}

#[test]
fn a_miss_shows_the_nearest_text_and_an_ambiguous_match_changes_nothing() {
    let before = b"start\n    total = price * 2\nend\nend\n";
    let (after, told) = edited(before, "total = price*2", "x");
    assert_eq!(after, before);
    assert_has(&told, "line 2:\n    total = price * 2");
    let (after, told) = edited(before, "end", "x");
    assert_eq!(after, before);
    assert_has(&told, "lines 3, 4");
}

#[test]
fn links_and_modes_survive() {
    let scratch = Scratch::new();
    scratch
        .write("target", "one")
        .write("first", "one")
        .script("run.sh", "one");
    symlink("target", scratch.path("soft")).unwrap();
    fs::hard_link(scratch.path("first"), scratch.path("hard")).unwrap();
    let replies = [
        edit("soft", "one", "two"),
        write("hard", "2"),
        edit("run.sh", "one", "two"),
        done(),
    ];
    task(&scratch, &[], replies).0.exits(0);
    assert!(scratch.path("soft").is_symlink());
    assert_eq!(
        [scratch.read("target"), scratch.read("first")],
        ["two", "2"]
    );
    assert_eq!(
        scratch
            .path("run.sh")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o755
    );
}

#[test]
fn a_write_that_runs_out_of_room_leaves_the_file_as_it_was() {
    const ROOM: usize = 200_000;
    let (scratch, before) = (Scratch::new(), "x".repeat(ROOM - 100) + "END");
    scratch.write("plain", &before).write("linked", &before);
    fs::hard_link(scratch.path("linked"), scratch.path("twin")).unwrap();
    let grow = |path| edit(path, "xEND", &"y".repeat(1_000));
    let model = Server::script([grow("plain"), grow("linked"), done()]);
    let mut command = scratch.against(&model, &["go"]);
    let limit = nix::libc::rlimit {
        rlim_cur: ROOM as u64,
        rlim_max: ROOM as u64,
    };
    // SAFETY: the closure makes one system call, on a value that it owns.
    unsafe {
        command.pre_exec(move || {
            nix::libc::setrlimit(nix::libc::RLIMIT_FSIZE, &limit);
            Ok(())
        })
    };
    Ran::of(&mut command).exits(0);
    assert!(
        results(&model)
            .iter()
            .all(|result| result.contains("error"))
    );
    assert!(scratch.read("plain") == before && scratch.read("linked") == before);
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 3);
}

#[test]
fn read_pages_a_file_lists_a_folder_and_does_not_hang_on_a_pipe() {
    let scratch = Scratch::new();
    scratch
        .write("long", "line\r\n".repeat(10_000))
        .write("d/inner/x", "")
        .write("binary", b"\0\x01");
    nix::unistd::mkfifo(&scratch.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let reads =
        ["long", "d", "binary", "pipe", "absent"].map(|path| ("read", json!({"path": path})));
    let (ran, model) = task(&scratch, &[], [Response::calls(reads), done()]);
    ran.exits(0);
    let parts = [
        "line\n[there is more",
        "inner/",
        "binary",
        "not a regular file",
        "No such file",
    ];
    for (result, part) in results(&model).iter().zip(parts) {
        assert_has(result, part);
    }
}
