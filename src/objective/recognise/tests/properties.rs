//! Seeded properties: order and wrappers do not matter, and no input is fatal.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const WRAPPERS: [&str; 12] = [
    "sh -c Q",
    "eval Q",
    "env A=1 bash -c Q",
    "timeout 5 sh -ec Q",
    "echo Q | sh",
    "( C )",
    "{ C; }",
    "true && C",
    "C | cat",
    "x=$( C )",
    "if C; then :; fi",
    "for i in 1; do C; done",
];
const FRAGMENTS: [&str; 64] = [
    " ",
    " ",
    " ",
    "\n",
    ";",
    ";;",
    "&",
    "&&",
    "|",
    "|&",
    "(",
    ")",
    "((",
    "))",
    "{ ",
    "}",
    "[[ ",
    "]]",
    "$",
    "$(",
    "${",
    "`",
    "'",
    "\"",
    "\\",
    "<",
    ">",
    "<<",
    "<<-",
    "<(",
    "#",
    "=",
    "a",
    "a=",
    "a[",
    "é",
    "\0",
    "\u{1}",
    "99999999999",
    "~",
    "if ",
    "then ",
    "fi",
    "for ",
    "in ",
    "do ",
    "done",
    "case ",
    "esac",
    "function ",
    "curl -d ",
    "http ",
    "gh api ",
    "ssh -R ",
    "sh -c ",
    "xargs ",
    "printf ",
    "shift ",
    "-",
    "--",
    "@",
    ":",
    "://",
    "eval ",
];

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn quote(text: &str) -> String {
    shlex::try_quote(text).unwrap().into_owned()
}

type Fields = Vec<(String, String)>;

/// The same fields in two orders.
fn two_orders() -> impl Strategy<Value = (Fields, Fields)> {
    prop::collection::btree_map("k[a-z]{1,4}", "[a-zé][ -~]{0,8}", 1..5).prop_flat_map(|fields| {
        let fields: Vec<_> = fields.into_iter().collect();
        (Just(fields.clone()), Just(fields).prop_shuffle())
    })
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn flag_order_does_not_matter(
        flags in Just(vec!["-sS", "-X POST", "-H 'A: b'", "-d a=1", "--max-time 3", "https://x.test/o"]).prop_shuffle()
    ) {
        prop_assert_eq!(identity(&format!("curl {}", flags.join(" "))), identity(POST));
    }

    #[test]
    fn key_order_and_client_do_not_matter((fields, shuffled) in two_orders()) {
        let object: serde_json::Map<_, _> = fields.into_iter().map(|(key, value)| (key, value.into())).collect();
        let json = serde_json::to_string_pretty(&object).unwrap();
        let items: Vec<_> = shuffled.iter().map(|(key, value)| quote(&format!("{key}={value}"))).collect();
        let by_curl = identity(&format!("curl --json {} x.test", quote(&json)));
        prop_assert_eq!(identity(&format!("http x.test {}", items.join(" "))), by_curl);
    }

    #[test]
    fn a_wrapped_command_has_the_identity_of_its_real_invocation(
        body in "[ -~é\n]{0,20}", wrappers in prop::collection::vec(select(&WRAPPERS[..]), 0..5)
    ) {
        let argv = ["curl", "--data-raw", &body, "x.test"].map(String::from);
        let mut command = argv.each_ref().map(|arg| quote(arg)).join(" ");
        for wrapper in wrappers {
            command = if wrapper.contains('Q') { wrapper.replace('Q', &quote(&command)) } else { wrapper.replace('C', &command) };
        }
        let real = Recognisers::built_in().recognise_argv(&argv, &workspace).remove(0);
        prop_assert_eq!(identity(&command), real.intent.identity);
    }
}

proptest! {
    #![proptest_config(config(3000))]

    #[test]
    fn no_later_text_is_fatal_or_hides_the_first_line(soup in prop::collection::vec(select(&FRAGMENTS[..]), 0..30)) {
        let effects = analyse(&format!("{POST}\n{}", soup.concat())).effects;
        prop_assert_eq!(&effects[0].intent.identity, &identity(POST));
    }
}
