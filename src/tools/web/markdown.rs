//! HTML as Markdown for a model: without scripts and pictures, and with links that can be fetched.

use std::collections::HashMap;
use std::io;

use htmd::element_handler::{HandlerResult, Handlers};
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};
use url::Url;

use crate::exec::Worker;
use crate::http::is_web;

const DEEPEST: usize = 256;
/// The parser takes time by the square of this, so it is counted first, roughly.
const MOST_UNCLOSED: usize = 5_000;
const UNREAD: [&str; 5] = ["script", "style", "svg", "template", "iframe"];
/// These need no end tag.
const CLOSE_THEMSELVES: &str =
    "area br col dd dt hr img input li link meta option p param source td th tr track wbr";

/// A page can be made to take the parser hours, or gigabytes.
pub const CONVERTER: Worker = Worker {
    name: "omnius-markdown",
    work: convert,
};

pub async fn of(html: &str, url: &Url) -> io::Result<String> {
    CONVERTER.run(&format!("{url}\n{html}")).await
}

fn convert(input: &str) -> io::Result<String> {
    let (url, html) = input.split_once('\n').unwrap_or_default();
    let url = Url::parse(url).map_err(io::Error::other)?;
    let too_deep = || io::Error::other(format!("its elements nest more than {DEEPEST} deep"));
    if leaves_too_much_open(html) {
        return Err(too_deep());
    }
    let tree = (HtmlToMarkdown::builder().scripting_enabled(false).build()).html_to_tree(html)?;
    let base = tree.root().find(|node| node.tag_name() == Some("base"));
    let base = base.and_then(|base| url.join(&base.attr("href")?).ok());
    let base = base.unwrap_or(url);
    let converter = HtmlToMarkdown::builder()
        .options(Options {
            bullet_list_marker: BulletListMarker::Dash,
            ul_bullet_spacing: 1,
            ol_number_spacing: 1,
            pad_table_cells: false,
            bare_pre_as_code_block: true,
            nesting_depth_limit: NestingDepthLimit::Error(DEEPEST),
            ..Options::default()
        })
        .skip_tags(UNREAD.into())
        .add_handler(vec!["img"], |_: &dyn Handlers, image: &Element| {
            Some(HandlerResult::from(&*image.node.attr("alt")?))
        })
        .add_handler(vec!["a"], move |all: &dyn Handlers, anchor: &Element| {
            Some(HandlerResult::from(link(all, anchor, &base)))
        });
    converter.build().convert(&tree).map_err(|_| too_deep())
}

/// A link within the page, or to no page, is left as its text.
fn link(handlers: &dyn Handlers, anchor: &Element, base: &Url) -> String {
    let text = handlers.walk_children_content(anchor.node, anchor.context);
    let href = anchor.node.attr("href").filter(|it| !it.starts_with('#'));
    let target = href.and_then(|href| base.join(&href).ok());
    let target = target.filter(|url| is_web(url) || url.scheme() == "mailto");
    let words = text.trim();
    match target.filter(|_| !words.is_empty() && !anchor.context.literal) {
        // Markdown has no link around blocks.
        Some(url) if words.contains('\n') => format!("\n\n{words}\n<{url}>\n\n"),
        Some(url) => text.replacen(words, &format!("[{words}]({url})"), 1),
        None => text,
    }
}

fn leaves_too_much_open(html: &str) -> bool {
    let mut open: HashMap<String, usize> = HashMap::new();
    html.split('<').skip(1).any(|rest| {
        let tag = rest.split_once('>').map(|(tag, _)| tag);
        let tag = tag.filter(|tag| !tag.ends_with('/')).unwrap_or_default();
        let name = tag
            .split_whitespace()
            .next()
            .unwrap_or_default()
            .to_lowercase();
        // A script's strings escape the slash.
        if let Some(name) = name.trim_start_matches('\\').strip_prefix('/') {
            open.entry(name.into())
                .and_modify(|n| *n = n.saturating_sub(1));
            return false;
        }
        let counts = name.starts_with(char::is_alphabetic)
            && !CLOSE_THEMSELVES.split(' ').any(|known| known == name);
        counts && *open.entry(name).and_modify(|n| *n += 1).or_insert(1) > MOST_UNCLOSED
    })
}
