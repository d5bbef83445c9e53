//! `omnius discover`: the entries that answer a need, as a table, as rows or as JSON.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use comfy_table::{Attribute, Cell, ColumnConstraint, ContentArrangement, Table, presets};
use console::measure_text_width;

use super::exit::Exit;
use super::mcp::Place;
use super::{extended, out, waiting};
use crate::catalog::render::SUMMARY_WIDTH;
use crate::catalog::{Catalog, EntryId, Found, Hit, Query};
use crate::config::dirs;
use crate::error::{Error, Result};
use crate::extensions::Stock;
use crate::model::search_by_meaning;
use crate::surface::block_on;
use crate::text::one_line;

/// Lines longer than this are hard to read, however wide the terminal.
const MAX_WIDTH: usize = 120;
/// The borders and padding of two columns.
const FRAME_WIDTH: usize = 7;
const MIN_TEXT_WIDTH: usize = 24;
/// The starting points of a user's catalog are its first entries.
const FIRST_ENTRIES: usize = 20;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// What you want to do, in your own words. Without it, the starting points are listed
    #[arg(allow_hyphen_values = true)]
    need: Option<OsString>,
    /// The rest of a need without quotes. Were these to allow hyphens too, they would take the flags
    #[arg(hide = true)]
    more: Vec<OsString>,
    /// List at most N entries [default: 5 for a need]
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// List only entries of this kind, such as command, tool, provider, workflow, guide, api, mcp or skill
    #[arg(long)]
    kind: Option<String>,
    /// Match by meaning as well as by words. The first use downloads a model of 91 MB
    #[arg(long)]
    semantic: bool,
    #[command(flatten)]
    source: Source,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

// Which catalog a command reads.
#[derive(Debug, Default, clap::Args)]
pub struct Source {
    /// Use this JSON array of entries in place of omnius's own catalog
    #[arg(long, value_name = "FILE", conflicts_with = "mcp_config")]
    catalog: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
}

impl From<Place> for Source {
    fn from(place: Place) -> Self {
        Self {
            catalog: None,
            place,
        }
    }
}

impl Source {
    /// All that there is to search.
    fn whole(&self) -> Result<Catalog> {
        self.extended()?
            .map_or_else(|| self.open(), |it| it.catalog(|_| true))
    }

    pub fn is_embedded(&self) -> bool {
        self.catalog.is_none()
    }

    /// The workspace's MCP servers and skills, which a user's catalog goes without.
    pub fn extended(&self) -> Result<Option<Stock>> {
        (self.is_embedded().then(|| extended::stock(&self.place))).transpose()
    }

    pub fn open(&self) -> Result<Catalog> {
        let Some(file) = &self.catalog else {
            return Catalog::embedded();
        };
        let cache = dirs::cache().ok();
        let catalog = Catalog::open(file, cache.as_deref())?;
        if let (Some(error), Some(cache)) = (catalog.cache_error(), cache) {
            out::note(&format!(
                "note: cannot keep the index in {} ({}), so each search builds it again; \
                 set OMNIUS_CACHE_DIR to a folder that you can write",
                cache.display(),
                error.kind()
            ));
        }
        Ok(catalog)
    }

    /// A command line that reads the same catalog, ready to paste into a shell.
    pub fn command(&self, name: &str, argument: Option<&str>) -> String {
        let paths = (self.catalog.iter().map(|file| ("--catalog", file)))
            .chain(self.place.workspace.dir.iter().map(|dir| ("-C", dir)))
            .chain(self.place.mcp_config.iter().map(|it| ("--mcp-config", it)));
        let paths = Vec::from_iter(paths.map(|(flag, path)| (flag, path.to_string_lossy())));
        let mut words = vec!["omnius", name];
        words.extend(paths.iter().flat_map(|(flag, path)| [*flag, path]));
        words.extend(argument.filter(|it| it.starts_with('-')).map(|_| "--"));
        words.extend(argument);
        let quoter = shlex::Quoter::new().allow_nul(true);
        quoter.join(words).unwrap_or_default()
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let found = find(&args.source.whole()?, &args)?;
    if args.json {
        out::json(&found)?;
    }
    let Some(best) = found.results.first() else {
        return Err(no_match(&args.source.command("discover", None)));
    };
    if !args.json {
        match terminal_width() {
            Some(width) => {
                out::styled(&table(&found, width))?;
                let next = args.source.command("show", Some(best.id.as_str()));
                out::text(&format!("\nNext: {next}"))?;
            }
            None => out::text(&rows(&found))?,
        }
    }
    Ok(Exit::Success)
}

/// What `/discover` shows in a session.
pub fn page(source: Source, need: &str) -> Result<String> {
    let args = Args {
        need: Some(need.into()),
        source,
        ..Args::default()
    };
    let found = find(&args.source.whole()?, &args)?;
    let best = found.results.first().ok_or_else(|| no_match("/discover"))?;
    let table = table(&found, terminal_width().unwrap_or(MAX_WIDTH));
    Ok(format!("{table}\nNext: /show {}", best.id))
}

fn no_match(browse: &str) -> Error {
    let hint = format!("say it in other words, or see what there is with `{browse}`");
    Error::failed("no match").hint(hint)
}

/// The width to fill, if stdout is a terminal.
pub fn terminal_width() -> Option<usize> {
    let terminal = console::Term::stdout();
    terminal
        .is_term()
        .then(|| usize::from(terminal.size().1).min(MAX_WIDTH))
}

fn find(catalog: &Catalog, args: &Args) -> Result<Found> {
    let words = args.need.iter().chain(&args.more);
    let need = Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ");
    let kind = args.kind.as_deref();
    let limit = |default| args.limit.map_or(default, NonZeroUsize::get);
    let limit = match kind {
        _ if !need.trim().is_empty() => limit(Query::DEFAULT_LIMIT),
        Some(_) => limit(usize::MAX),
        None if args.source.is_embedded() => return catalog.starting_points(limit(usize::MAX)),
        None => limit(FIRST_ENTRIES),
    };
    let query = Query {
        need: &need,
        kind,
        limit,
    };
    let results = match args.semantic {
        true => block_on(search_by_meaning(catalog, query, &waiting::audience()))?,
        false => catalog.search(query)?,
    };
    if let Some(kind) = kind.filter(|_| results.is_empty()) {
        check_kind(catalog, kind)?;
    }
    Ok(Found {
        results,
        intents: Vec::new(),
    })
}

fn check_kind(catalog: &Catalog, kind: &str) -> Result<()> {
    let kinds = catalog.kinds()?;
    if kinds.is_empty() || kinds.contains(&kind.trim().to_lowercase()) {
        return Ok(());
    }
    Err(
        Error::usage(format!("no entry is of the kind {kind:?}")).hint(format!(
            "the kinds are {}",
            one_line(&kinds.join(", "), SUMMARY_WIDTH)
        )),
    )
}

/// ID, kind, title and summary, with a tab between them and in none of them.
fn rows(found: &Found) -> String {
    let row = |(position, hit): (usize, &Hit)| {
        let title = found
            .intents
            .get(position)
            .map_or(&hit.title, |it| &it.intent);
        let [kind, title, summary] =
            [&hit.kind, title, &hit.summary].map(|it| one_line(it, usize::MAX));
        format!("{}\t{kind}\t{title}\t{summary}\n", hit.id)
    };
    found.results.iter().enumerate().map(row).collect()
}

fn table(found: &Found, width: usize) -> String {
    let (heading, rows): (_, Vec<(&EntryId, _)>) = if found.intents.is_empty() {
        let rows = found.results.iter().map(|hit| (&hit.id, &hit.summary));
        ("What it does", rows.collect())
    } else {
        let rows = found.intents.iter().map(|it| (&it.expand, &it.intent));
        ("Start here to", rows.collect())
    };
    let bold = |text: &str| match console::colors_enabled() {
        true => Cell::new(text).add_attribute(Attribute::Bold),
        false => Cell::new(text),
    };
    let mut table = Table::new();
    table
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(width as u16);
    // An ID is there to be copied, so it is not broken to make room: the columns are stacked.
    let id_width = rows
        .iter()
        .map(|(id, _)| measure_text_width(id.as_str()))
        .max();
    let side_by_side = id_width.unwrap_or(0) + FRAME_WIDTH + MIN_TEXT_WIDTH <= width;
    if side_by_side {
        table
            .load_style(presets::UTF8_FULL)
            .set_header(["ID", heading]);
        table.set_constraints([ColumnConstraint::ContentWidth]);
    } else {
        table.load_style(presets::NOTHING);
    }
    for (id, text) in rows {
        let (id, text) = (bold(id.as_str()), one_line(text, SUMMARY_WIDTH));
        if side_by_side {
            table.add_row([id, Cell::new(text)]);
        } else {
            table.add_row([id]).add_row([text + "\n"]);
        }
    }
    if !side_by_side {
        table
            .column_iter_mut()
            .for_each(|column| _ = column.set_padding((0, 0)));
    }
    table.trim_fmt()
}
