//! Forges, registries, tunnels, mail and containers.

use super::*;
use crate::objective::intent::Probe;

#[test]
fn each_family_names_its_kind_and_target() {
    assert_named(&[
        ("gh issue create -t T -b B", "github.issue", "acme/app"),
        (
            "cd sub && gh pr create --fill",
            "github.pr",
            "acme/app from fix",
        ),
        (
            "gh pr comment feature/x -b B",
            "github.comment",
            "acme/app#feature/x",
        ),
        ("gh pr merge -s -d 7", "github.merge", "acme/app#7"),
        (
            "gh release create -d v1 -n N",
            "github.release",
            "acme/app v1",
        ),
        (
            "glab mr create -s topic -t T -R a/b/c",
            "gitlab.mr",
            "a/b/c from topic",
        ),
        ("glab issue note 3 -m M", "gitlab.comment", "acme/app#3"),
        ("npm publish", "package.publish", "npm left@1.0.0"),
        (
            "npm publish out/left-2.0.0.tgz",
            "package.publish",
            "npm left-2.0.0.tgz",
        ),
        ("cargo publish", "package.publish", "crate top@0.3.0"),
        (
            "cargo +stable publish -p leaf",
            "package.publish",
            "crate leaf@0.1.0",
        ),
        (
            "python3.12 -m twine upload -r test dist/a.whl",
            "package.publish",
            "python a.whl",
        ),
        ("uv publish", "package.publish", "python snake@2.0"),
        ("gem push pkg/a-1.gem", "package.publish", "gem a-1.gem"),
        (
            "cloudflared tunnel --url ssh://localhost",
            "tunnel",
            "127.0.0.1:22",
        ),
        (
            "cloudflared tunnel run --token secret",
            "tunnel",
            "cloudflared named tunnel",
        ),
        (
            "echo hi | mail -s S b@x.test A@x.test",
            "mail",
            "a@x.test b@x.test",
        ),
        ("docker run -dp 80:80 --name web nginx", "container", "web"),
        ("podman run --detach redis", "container", "redis"),
        (
            "kubectl -n qa create deploy web --image nginx",
            "kubernetes.create",
            "qa/deployment/web",
        ),
    ]);
}

#[test]
fn spellings_of_one_effect_agree_and_other_effects_differ() {
    assert_groups(&[
        &[
            "gh issue create -t T -b 'It broke.'",
            "gh issue new --body-file note.md --title=T -l bug --repo https://github.com/acme/app",
            "gh issue create -t T -F - <<< 'It broke.'",
            "gh issue create -t T -b \"$(cat <<'END'\nIt broke.\nEND\n)\"",
        ],
        &["gh issue create -t T -b Other"],
        &[
            "gh pr comment 7 -b B",
            "gh issue comment https://github.com/acme/app/pull/7 -b B",
        ],
        &["gh pr merge 7 --squash", "gh pr merge -m 7"],
        &[
            "npm publish",
            "pnpm publish --access public",
            "yarn npm publish --otp 1",
            "cd sub; npm publish",
        ],
        &[
            "npm publish next",
            "cd next && npm publish",
            "npm --prefix next publish --dry-run=false",
        ],
        &[
            "cloudflared tunnel --url http://localhost:8080",
            "cloudflared tunnel --no-autoupdate --url=127.0.0.1:8080 --logfile t.log",
            "ngrok http 8080 --log stdout",
            "ngrok tcp localhost:8080",
            "ssh -o A=b -NR 80:localhost:8080 x.test",
            "ssh x.test -R name:80:[::1]:8080",
            "autossh -M 0 -R0:127.0.0.1:8080 x.test",
            "npx localtunnel --port 8080",
            "bore local 8080 --to x.test",
        ],
        &["ngrok http 8081"],
        &["ngrok http db:8080"],
        &["echo hi | mail -s S a@x.test", "mailx -s S A@x.test <<< hi"],
        &["echo bye | mail -s S a@x.test"],
        &[
            "docker run -d -p 1:1 -e A=1 app go",
            "podman container run --env=A=1 --publish 1:1 --detach app go",
        ],
        &["docker run -d -p 2:1 -e A=1 app go"],
    ]);
}

#[test]
fn rehearsals_and_queries_are_not_effects() {
    assert_no_effect(&[
        "gh pr create --dry-run",
        "gh issue create --help",
        "gh issue list --search create",
        "npm publish --dry-run",
        "npm run publish",
        "cargo publish -n",
        "cargo test publish",
        "cloudflared access ssh --hostname x.test --url localhost:2222",
        "cloudflared tunnel list",
        "ssh -L 1:localhost:2 x.test",
        "ssh x.test ls -R /srv",
        "ssh -O cancel -R 80:localhost:1 x.test",
        "docker run --rm app ls -d",
        "docker run --detach=false app",
        "kubectl create ns a --dry-run=client -o yaml",
        "kubectl create token app",
        "kubectl apply -f a.yaml",
        "mail",
        "sendmail -bp",
    ]);
}

#[test]
fn an_inverse_names_the_target_of_its_effect() {
    for (create, undo) in [
        ("docker run -d --name web nginx", "docker rm -f web"),
        (
            "podman run -d --name web nginx",
            "podman container stop -t 1 web",
        ),
        (
            "kubectl create deployment web --image a",
            "kubectl delete deploy/web",
        ),
        (
            "kubectl create secret generic s -n qa",
            "kubectl -n qa delete secrets s",
        ),
        ("kubectl create -f ./a.yaml", "kubectl delete -f a.yaml"),
    ] {
        let made = identity(create);
        let inverses = analyse(undo).inverses;
        let named: Vec<_> = inverses.iter().map(|one| (&one.kind, &one.name)).collect();
        assert_eq!(named, [(&made.kind, &made.target)], "{undo}");
    }
    assert!(effect("docker run -d nginx").prints_handle);
    assert_eq!(
        analyse("kubectl delete ns a --dry-run=server; docker rm $X").inverses,
        []
    );
}

#[test]
fn inverses_are_split_at_the_last_effect() {
    let analysis =
        analyse("trap 'docker rm d' EXIT; docker rm a b; docker run -d app; docker rm c");
    let names = |list: &[crate::objective::intent::Inverse]| {
        list.iter().map(|one| one.name.clone()).collect::<String>()
    };
    assert_eq!(
        (names(&analysis.inverses), names(&analysis.later_inverses)),
        ("ab".into(), "cd".into())
    );
}

#[test]
fn the_announced_url_is_not_a_link_from_the_banner() {
    let banner = "INF Terms (https://www.cloudflare.com/website-terms/), see https://developers.cloudflare.com\n\
        INF Settings: map[url:http://localhost:8080]\nERR Post \"https://api.trycloudflare.com/tunnel\": EOF\n";
    for (command, noise, line, url) in [
        (
            "cloudflared tunnel --url localhost:8080",
            banner,
            "INF |  https://a-b.trycloudflare.com  |",
            "https://a-b.trycloudflare.com",
        ),
        (
            "ngrok tcp 22",
            "Web Interface http://127.0.0.1:4040\n",
            "addr=//localhost:22 url=tcp://0.tcp.ngrok.io:123\n",
            "tcp://0.tcp.ngrok.io:123",
        ),
        (
            "ngrok http 80",
            "addr=http://localhost:80\n",
            "url=http://a.ngrok.app\nurl=https://a.ngrok.app",
            "https://a.ngrok.app",
        ),
        (
            "ssh -R 80:localhost:1 x.test",
            "go to https://admin.localhost.run/\n",
            "\x1b[32mhttps://a.lhr.life\x1b[0m",
            "https://a.lhr.life",
        ),
        (
            "bore local 22 --to x.test",
            "connected\n",
            "listening at x.test:41\n",
            "tcp://x.test:41",
        ),
    ] {
        let endpoint = effect(command).endpoint.unwrap();
        assert_eq!(endpoint.announced(noise), None, "{command}");
        assert_eq!(
            endpoint.announced(&format!("{noise}{line}")).as_deref(),
            Some(url)
        );
    }
}

#[test]
fn the_probe_fits_the_origin_and_the_edge() {
    let greeting = |address: &str, expect: &str| Probe::Tcp {
        address: address.into(),
        expect: expect.into(),
    };
    for (command, url, port, probe) in [
        (
            "ngrok http 80",
            "https://a.test",
            80,
            Probe::Http("https://a.test".into()),
        ),
        (
            "ngrok tcp 22",
            "tcp://a.test:9",
            22,
            greeting("a.test:9", "SSH-"),
        ),
        (
            "ngrok tcp 25",
            "tcp://a.test:9",
            25,
            greeting("a.test:9", ""),
        ),
        (
            "ngrok tcp 2222",
            "ssh://a.test",
            2222,
            greeting("a.test:22", "SSH-"),
        ),
        (
            "cloudflared tunnel --url ssh://localhost:2222",
            "https://a.test",
            2222,
            greeting("127.0.0.1:2222", "SSH-"),
        ),
    ] {
        let endpoint = effect(command).endpoint.unwrap();
        assert_eq!(
            (endpoint.origin_port(), endpoint.probe(url)),
            (Some(port), probe)
        );
    }
}
