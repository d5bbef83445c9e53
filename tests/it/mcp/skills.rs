use super::*;

const PDF: &str = "---\nname: pdf\ndescription: >\n  Fill in forms and\n  split documents.\n---\n\
                   # PDF\n\nRun fill.sh, and see notes.md.\n";

fn shown(scratch: &Scratch, id: &str) -> Value {
    omnius(scratch, &["show", id, "--json"]).exits(0).json()
}

#[test]
fn a_skill_is_named_at_the_start_and_loaded_on_demand_with_its_files() {
    let (scratch, folder) = (Scratch::new(), "../home/.claude/skills/pdf");
    scratch.write("../home/.claude/.credentials.json", "{}");
    scratch.write(&format!("{folder}/SKILL.md"), PDF);
    scratch.write(&format!("{folder}/notes.md"), "mind the margins");
    scratch.script(&format!("{folder}/fill.sh"), "echo filled");
    let replies = [
        discover("split a document"),
        call("skill.pdf", json!({})),
        Response::call("read", json!({"path": "~/.claude/skills/pdf/notes.md"})),
        Response::shell("~/.claude/skills/pdf/fill.sh"),
        done(),
    ];
    let (_, model) = task(&scratch, &[], replies);
    let (first, results) = (model.requests()[0].text(), results(&model));
    assert!(first.contains("skill.pdf") && !first.contains("fill.sh"));
    assert_has(&results[0], "skill.pdf: Fill in forms and split documents.");
    assert_has(
        &results[1],
        "home/.claude/skills/pdf\n\n# PDF\n\nRun fill.sh",
    );
    assert_has(&results[2], "mind the margins");
    assert_has(&results[3], "filled");
}

#[test]
fn the_nearest_skill_of_a_name_counts_and_instructions_apply_from_the_root_down() {
    let scratch = Scratch::new();
    let skill = |text: &str| format!("---\ndescription: {text}\n---\nBody.");
    scratch.write(".git/HEAD", "ref: refs/heads/main\n");
    scratch.write("../home/.agents/skills/a/SKILL.md", skill("the user's"));
    scratch.write(".claude/skills/a/SKILL.md", skill("the root's"));
    scratch.write("app/.agents/skills/b/SKILL.md", skill("the app's"));
    scratch
        .write("AGENTS.md", "Use tabs.")
        .write("app/AGENTS.md", "Here, spaces.");
    let found = omnius(
        &scratch,
        &["discover", "-C", "app", "--kind=skill", "--json"],
    );
    assert_eq!(
        column(&found, "results", "summary"),
        ["the app's", "the root's"]
    );
    let first = task(&scratch, &["-C", "app"], [done()]).1.requests()[0].text();
    assert!(first.find("Use tabs.").unwrap() < first.find("Here, spaces.").unwrap());
}

#[test]
fn a_bad_skill_costs_only_itself() {
    let scratch = Scratch::new();
    let put =
        |name: &str, text: &str| scratch.write(&format!(".agents/skills/{name}/SKILL.md"), text);
    put("pdf", PDF);
    put(
        "loose",
        "---\ndescription: Use when: a release is due\nargument-hint: [a] [b]\n---\nTag.",
    );
    put("bare", "# Bare\n\nIt has no front matter.");
    put("unclosed", "---\nname: unclosed\n");
    put("team/grouped", "Body.");
    put(".old/retired", "Body.");
    put("huge", &"word ".repeat(60_000));
    put("empty", "");
    scratch.write("../home/private.txt", "the user's diary");
    scratch.write(".agents/skills/link/other", "");
    let link = scratch.path(".agents/skills/link/SKILL.md");
    std::os::unix::fs::symlink(scratch.outside("home/private.txt"), link).unwrap();
    let found = omnius(&scratch, &["discover", "--kind=skill", "--json"]).exits(0);
    assert_eq!(
        column(&found, "results", "id"),
        ["skill.bare", "skill.loose", "skill.pdf", "skill.grouped"]
    );
    assert_eq!(found.stderr.matches("warning: skipping").count(), 4);
    assert_eq!(
        shown(&scratch, "loose")["summary"],
        "Use when: a release is due"
    );
    let [bad, good] = ["skill.link", "pdf"].map(|id| call(id, json!({})));
    let (_, model) = task(&scratch, &[], [bad, good, done()]);
    assert_has(&results(&model)[0], "a link to a file of another name");
    assert_has(&results(&model)[1], "Run fill.sh");
}

#[test]
fn a_skill_can_be_denied_or_kept_for_tasks_that_name_it() {
    let scratch = Scratch::new();
    let manual = "---\ndescription: Ship it.\ndisable-model-invocation: true\n---\nPush the tag.";
    scratch.write(".claude/skills/deploy/SKILL.md", manual);
    scratch.write("ci.log", "the deploy failed");
    let cases: [(&[&str], bool); 4] = [
        (&["what went wrong?", "-f", "ci.log"], false),
        (&["ship it"], false),
        (&["run /deploy", "--profile=read"], true),
        (&["run /deploy", "--deny-tool=skill.*"], false),
    ];
    for (args, is_loaded) in cases {
        let model = Server::script([call("skill.deploy", json!({})), done()]);
        scratch.run(&model, args);
        assert_eq!(
            model.requests()[0].text().contains("skill.deploy"),
            is_loaded
        );
        assert_eq!(results(&model)[0].contains("Push the tag"), is_loaded);
    }
}

#[test]
fn a_long_skill_says_where_to_read_on() {
    let scratch = Scratch::new();
    let steps = String::from_iter((6..3_000).map(|line| format!("this is line {line}\n")));
    let text = format!("\n---\ndescription: Long.\n---\n\n{steps}");
    scratch.write(".agents/skills/long/SKILL.md", text);
    let (_, model) = task(&scratch, &[], [call("skill.long", json!({})), done()]);
    let result = &results(&model)[0];
    let next = result.trim_end_matches(']').rsplit(' ').next().unwrap();
    let last = next.parse::<usize>().unwrap() - 1;
    assert_has(result, &format!("this is line {last}\n[there is more"));
}

#[test]
fn a_skill_works_as_windows_saves_it() {
    let scratch = Scratch::new();
    let expected = shown(
        scratch.write(".agents/skills/pdf/SKILL.md", PDF),
        "skill.pdf",
    );
    for bytes in windows_forms(PDF) {
        scratch.write(".agents/skills/pdf/SKILL.md", bytes);
        assert_eq!(shown(&scratch, "skill.pdf"), expected);
    }
}
