//! A shell command, which is also the content of each file named `f…`. It is judged the same way
//! each time, its effects can be journaled, and it cannot hide an effect on the line before it.
#![no_main]

use std::path::Path;

use omnius::objective::intent::Intent;
use omnius::objective::recognise::Recognisers;

const POST: &str = "curl -d a=1 https://x.test/o";

thread_local!(static RECOGNISERS: Recognisers = Recognisers::built_in());

libfuzzer_sys::fuzz_target!(|command: &str| {
    let read = |path: &Path| path.to_str()?.starts_with('f').then(|| command.into());
    let analyse = |command: &str| RECOGNISERS.with(|it| it.analyse(command, &read));
    let analysis = analyse(command);
    assert_eq!(analyse(command), analysis);
    assert!(analysis.invoked.iter().all(|it| !it.argv.is_empty()));
    for effect in &analysis.effects {
        let line = serde_json::to_string(&effect.intent).unwrap();
        let stored: Intent = serde_json::from_str(&line).unwrap();
        assert_eq!(stored, effect.intent);
    }
    let post = analyse(POST).effects.remove(0).intent.identity;
    let found = analyse(&format!("{POST}\n{command}")).effects;
    let mut found = found.iter().map(|effect| &effect.intent.identity);
    assert!(found.any(|it| *it == post || it.kind == "shell.unreadable"));
});
