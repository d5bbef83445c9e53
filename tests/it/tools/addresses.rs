//! Judging addresses, as pure functions. Nothing here is connected to.

use omnius::address::{Scope, is_loopback};
use omnius::config::{AllowedHost, WebSearch};
use url::{Host, Url};

#[test]
fn each_range_has_its_scope() {
    let ranges = [
        (
            Scope::Loopback,
            "127.0.0.1 127.255.0.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1 ::ffff:0.0.0.0",
        ),
        (
            Scope::LinkLocal,
            "169.254.0.1 169.254.255.255 fe80::1 febf::1 ::ffff:169.254.1.1",
        ),
        (Scope::LinkLocal, "64:ff9b::169.254.1.1 2002:a9fe:101::"),
        (
            Scope::Private,
            "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 100.127.0.1",
        ),
        (
            Scope::Private,
            "0.1.2.3 192.0.0.8 198.19.0.1 203.0.113.5 224.0.0.1 255.255.255.255",
        ),
        (
            Scope::Private,
            "fc00::1 fd12::1 fec0::1 ff02::1 2001::1 2001:db8::1 64:ff9b:1::1",
        ),
        (
            Scope::Private,
            "::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::127.0.0.1 2002:c0a8:101::1",
        ),
        (
            Scope::Public,
            "9.255.255.255 11.0.0.0 172.15.0.1 172.32.0.1 100.63.0.1 100.128.0.1",
        ),
        (
            Scope::Public,
            "169.253.0.1 192.0.1.1 223.0.0.1 2600::1 ::ffff:11.0.0.1 64:ff9b::b00:1",
        ),
    ];
    for (scope, addresses) in ranges {
        for address in addresses.split(' ') {
            assert_eq!(Scope::of(address.parse().unwrap()), scope, "{address}");
        }
    }
}

#[test]
fn this_machine_is_known_in_each_spelling() {
    let is_own = |name| is_loopback(&Host::parse(name).unwrap());
    let own = "LocalHost localhost. app.localhost 127.1 0x7f.1 2130706433 0 [::ffff:7f00:1]";
    assert!(own.split(' ').all(is_own));
    assert!(
        !"localhost.example notlocalhost 10.0.0.1"
            .split(' ')
            .any(is_own)
    );
}

#[test]
fn an_allowed_host_covers_its_name_or_address_and_no_other() {
    let cases = [
        (
            "Wiki.Internal",
            "https://wiki.internal./a",
            "10.0.0.7",
            true,
        ),
        (
            "wiki.internal:443",
            "https://wiki.internal",
            "10.0.0.7",
            true,
        ),
        (
            "wiki.internal:443",
            "http://wiki.internal",
            "10.0.0.7",
            false,
        ),
        ("wiki.internal", "http://a.wiki.internal", "10.0.0.7", false),
        (
            "wiki.internal",
            "http://wiki.internal@b.internal",
            "10.0.0.7",
            false,
        ),
        ("10.0.0.7", "http://wiki.internal", "::ffff:10.0.0.7", true),
        ("10.0.0.7", "http://wiki.internal", "10.0.0.8", false),
        ("[fd00::1]:81", "http://[fd00::1]:81", "fd00::1", true),
    ];
    for (allowed, url, address, covered) in cases {
        let (host, url) = (
            allowed.parse::<AllowedHost>().unwrap(),
            Url::parse(url).unwrap(),
        );
        assert_eq!(
            host.covers(&url, address.parse().unwrap()),
            covered,
            "{allowed} {url}"
        );
        assert_eq!(host.to_string().parse(), Ok(host));
    }
}

#[test]
fn a_setting_that_would_never_match_is_an_error() {
    for host in [
        "",
        "*",
        "*.internal",
        "http://a",
        "a/b",
        "a:99999",
        "10.0.0.0/8",
        "a,b",
        "::1",
    ] {
        assert!(host.parse::<AllowedHost>().is_err(), "{host}");
    }
    let engines = "bing searxng searxng=localhost:8888 searxng=http://me:pw@a brave=http://a?key=1";
    for engine in engines.split(' ') {
        assert!(engine.parse::<WebSearch>().is_err(), "{engine}");
    }
    assert_eq!("Brave".parse::<WebSearch>().unwrap().url.scheme(), "https");
}
