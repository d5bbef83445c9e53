//! Every setting, defined once: as a flag, as a key of `config.toml` and as a field of the journal.
//! A field stays unset until some layer sets it, so that layers can be laid over each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::money::{Cost, Price};
use super::output_schema::OutputSchema;
use super::provider::{self, Provider};
use super::span::Span;
use super::web::{AllowedHost, WebSearch};

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[command(next_help_heading = "Model")]
#[serde(default)]
pub struct ModelOptions {
    /// The model, such as ollama/qwen3:8b or openai-compatible/NAME
    #[arg(short, long, value_name = "PROVIDER/NAME", env = "OMNIUS_MODEL")]
    pub model: Option<String>,

    /// Where the model is served; for openai-compatible it ends in /v1
    #[arg(
        long,
        value_name = "URL",
        env = "OMNIUS_BASE_URL",
        hide_env_values = true
    )]
    pub base_url: Option<String>,

    /// How long the server may take to start a reply [default: 15m]
    #[arg(long, value_name = "DURATION")]
    pub first_byte_timeout: Option<Span>,

    /// How long a reply that has begun may be silent [default: 10m]
    #[arg(long, value_name = "DURATION")]
    pub idle_timeout: Option<Span>,

    /// How many times a failed request is tried again [default: up to 5]
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,

    /// The model's context window [default: what its server tells]
    #[arg(long, value_name = "TOKENS")]
    pub context_size: Option<u32>,

    /// How hard the model thinks [default: as its provider has it]
    #[arg(long, value_name = "EFFORT", ignore_case = true)]
    pub reasoning: Option<Effort>,

    /// By `PROVIDER/NAME`, or by `PROVIDER` for all of its models.
    #[arg(skip)]
    pub prices: BTreeMap<String, Price>,

    /// Their headers may hold secrets, so they are never written out.
    #[arg(skip)]
    #[serde(skip_serializing, deserialize_with = "provider::tables")]
    pub providers: BTreeMap<String, Provider>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl ModelOptions {
    /// The settings that have no flag.
    pub const TABLES: [&str; 2] = ["prices", "providers"];

    /// These settings, with `lower` filling in what they leave unset.
    pub fn over(self, lower: Self) -> Self {
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let model = given(self.model);
        // A URL belongs to the provider that it was set beside, and must not get another's key.
        let provider = |model: &str| model.split('/').next().map(str::to_lowercase);
        let same_provider = match (&model, &lower.model) {
            (Some(upper), Some(lower)) => provider(upper) == provider(lower),
            _ => true,
        };
        Self {
            model: model.or(lower.model),
            base_url: given(self.base_url).or(lower.base_url.filter(|_| same_provider)),
            first_byte_timeout: self.first_byte_timeout.or(lower.first_byte_timeout),
            idle_timeout: self.idle_timeout.or(lower.idle_timeout),
            retries: self.retries.or(lower.retries),
            context_size: self.context_size.or(lower.context_size),
            reasoning: self.reasoning.or(lower.reasoning),
            prices: lower.prices.into_iter().chain(self.prices).collect(),
            providers: lower.providers.into_iter().chain(self.providers).collect(),
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    /// Tools write only to their temporary folder
    ReadOnly,
    /// Tools also write to the workspace
    #[default]
    WorkspaceWrite,
    /// Tools do whatever you can, and have the network
    None,
}

/// How the model is asked for its actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Actions {
    /// Through the protocol's tool calls
    Tools,
    /// As JSON that a schema constrains, for a model with no tool calling
    Schema,
}

#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    /// A command that must pass on the final files (repeats)
    #[arg(long, value_name = "CMD", help_heading = "Proof")]
    pub check: Vec<String>,

    /// A command whose passing ends the work, even before it starts (repeats)
    #[arg(long, value_name = "CMD", help_heading = "Proof")]
    pub until: Vec<String>,

    /// No check counts while such a file is changed, added or deleted; `!` negates (repeats)
    #[arg(long, value_name = "GLOB", help_heading = "Proof")]
    pub protect: Vec<String>,

    /// How long one check may take [default: 30m]
    #[arg(long, value_name = "DURATION", help_heading = "Proof")]
    pub check_timeout: Option<Span>,

    /// Withhold each URL in the answer that has no receipt
    #[arg(long, help_heading = "Proof")]
    pub strict_urls: bool,

    /// The schema itself, so that a run resumes without its file.
    #[arg(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<OutputSchema>,

    /// Pause after this many replies of the model [default: 200]
    #[arg(long, value_name = "N", help_heading = "Bounds")]
    pub max_turns: Option<std::num::NonZeroU32>,

    /// Pause after this long, such as 90s or 1h30m
    #[arg(long, value_name = "DURATION", help_heading = "Bounds")]
    pub max_time: Option<Span>,

    /// Pause once this many tokens, in and out, are spent
    #[arg(long, value_name = "N", help_heading = "Bounds")]
    pub max_tokens: Option<std::num::NonZeroU64>,

    /// Pause once this many US dollars are spent; the model's price must be known
    #[arg(long, value_name = "USD", value_parser = Cost::bound, help_heading = "Bounds")]
    #[serde(deserialize_with = "Cost::written_bound")]
    pub max_cost: Option<Cost>,

    /// How long a command may take when the model sets no limit [default: 10m]
    #[arg(long, value_name = "DURATION", help_heading = "Bounds")]
    pub command_timeout: Option<Span>,

    /// Repetitions before scrutiny, a required change of action, and a pause [default: 2,4,6]
    #[arg(
        long,
        value_name = "A,B,C",
        value_delimiter = ',',
        help_heading = "Bounds"
    )]
    pub stall_limits: Vec<u32>,

    /// Where tools and checks may write [default: workspace-write]
    #[arg(
        long,
        value_name = "MODE",
        ignore_case = true,
        help_heading = "Permissions"
    )]
    pub sandbox: Option<SandboxMode>,

    /// Another folder that tools may write to (repeats)
    #[arg(long, value_name = "DIR", help_heading = "Permissions")]
    pub add_dir: Vec<PathBuf>,

    /// A credential store that tools may read, such as ~/.ssh (repeats)
    #[arg(long, value_name = "PATH", help_heading = "Permissions")]
    pub allow_read: Vec<PathBuf>,

    /// Let tools and checks use the network
    #[arg(long, help_heading = "Permissions")]
    pub network: bool,

    /// Let tools and checks reach your server on this loopback port (repeats)
    #[arg(long, value_name = "N", help_heading = "Permissions", value_parser = clap::value_parser!(u16).range(1..))]
    pub allow_port: Vec<u16>,

    /// Let `fetch` reach this host although its address is private or local (repeats)
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Permissions")]
    pub allow_host: Vec<AllowedHost>,

    /// Let the model search the web with brave, or with searxng=URL
    #[arg(long, value_name = "ENGINE", help_heading = "Permissions")]
    pub web_search: Option<WebSearch>,

    /// Pass this secret-looking variable on to tools and checks (repeats)
    #[arg(long, value_name = "NAME", help_heading = "Permissions", value_parser = variable)]
    pub env: Vec<String>,

    /// Let the model run a command as root, outside the sandbox, through sudo or pkexec
    #[arg(long, help_heading = "Permissions")]
    pub allow_elevation: bool,

    /// MCP servers from this file, in the format of .mcp.json (repeats)
    #[arg(long, value_name = "FILE", help_heading = "Permissions")]
    pub mcp_config: Vec<PathBuf>,

    /// A named set of tools: read, edit, full, or one of your own [default: full]
    #[arg(long, value_name = "NAME", help_heading = "Permissions")]
    pub profile: Option<String>,

    /// Give the model only the tools named so, beside those of its profile (repeats)
    #[arg(
        long,
        value_name = "TOOL",
        value_delimiter = ',',
        help_heading = "Permissions"
    )]
    pub allow_tool: Vec<String>,

    /// Take this tool from the model (repeats)
    #[arg(
        long,
        value_name = "TOOL",
        value_delimiter = ',',
        help_heading = "Permissions"
    )]
    pub deny_tool: Vec<String>,

    /// Tools cannot read the records of other runs, which may be other people's.
    #[arg(skip)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secluded: bool,

    /// The tools of each profile of the user's own.
    #[arg(skip)]
    pub profiles: BTreeMap<String, Vec<String>>,

    /// Let effects on this URL, MCP server or other target, or below it, happen again (repeats)
    #[arg(long, value_name = "TARGET", help_heading = "Permissions")]
    pub repeatable: Vec<String>,

    /// How the model gives its actions [default: tools, if it has them]
    #[arg(long, value_name = "HOW", ignore_case = true, help_heading = "Model")]
    pub actions: Option<Actions>,

    /// Match the model's catalog searches by meaning too; the first downloads 91 MB
    #[arg(long, help_heading = "Model")]
    pub semantic_search: bool,
}

fn variable(name: &str) -> Result<String, &'static str> {
    match name.is_empty() || name.contains(['=', ' ']) {
        true => Err("give the name alone, and set its value in the environment"),
        false => Ok(name.into()),
    }
}

impl RunOptions {
    /// These settings, with `lower` filling in what they leave unset. A list replaces a list.
    pub fn over(self, lower: Self) -> Self {
        fn list<T>(upper: Vec<T>, lower: Vec<T>) -> Vec<T> {
            if upper.is_empty() { lower } else { upper }
        }
        // Denials add up, so that no layer drops one by making another. To allow a tool that a lower
        // layer denies lifts that denial, and is no new choice of tools.
        let (lifted, kept): (Vec<_>, Vec<_>) =
            (lower.deny_tool.into_iter()).partition(|tool| self.allow_tool.contains(tool));
        let all_before =
            lower.allow_tool.is_empty() && lower.profile.is_none() && self.profile.is_none();
        let mut allow_tool = self.allow_tool;
        allow_tool.retain(|tool| !(all_before && lifted.contains(tool)));
        let joined = |lower: Vec<String>, upper: Vec<String>| {
            Vec::from_iter(BTreeSet::from_iter(lower.into_iter().chain(upper)))
        };
        let (allow_tool, deny_tool) = (
            joined(lower.allow_tool, allow_tool),
            joined(kept, self.deny_tool),
        );
        Self {
            check: list(self.check, lower.check),
            until: list(self.until, lower.until),
            protect: list(self.protect, lower.protect),
            check_timeout: self.check_timeout.or(lower.check_timeout),
            strict_urls: self.strict_urls || lower.strict_urls,
            output_schema: self.output_schema.or(lower.output_schema),
            max_turns: self.max_turns.or(lower.max_turns),
            max_time: self.max_time.or(lower.max_time),
            max_tokens: self.max_tokens.or(lower.max_tokens),
            max_cost: self.max_cost.or(lower.max_cost),
            command_timeout: self.command_timeout.or(lower.command_timeout),
            stall_limits: list(self.stall_limits, lower.stall_limits),
            sandbox: self.sandbox.or(lower.sandbox),
            add_dir: list(self.add_dir, lower.add_dir),
            allow_read: list(self.allow_read, lower.allow_read),
            network: self.network || lower.network,
            allow_port: list(self.allow_port, lower.allow_port),
            allow_host: list(self.allow_host, lower.allow_host),
            web_search: self.web_search.or(lower.web_search),
            env: list(self.env, lower.env),
            allow_elevation: self.allow_elevation || lower.allow_elevation,
            mcp_config: list(self.mcp_config, lower.mcp_config),
            secluded: self.secluded || lower.secluded,
            profile: self.profile.or(lower.profile),
            allow_tool,
            deny_tool,
            profiles: lower.profiles.into_iter().chain(self.profiles).collect(),
            repeatable: list(self.repeatable, lower.repeatable),
            actions: self.actions.or(lower.actions),
            semantic_search: self.semantic_search || lower.semantic_search,
        }
    }

    /// Whether tools may do just the same under both.
    pub fn permits_as(&self, other: &Self) -> bool {
        let paths = |it: &Self| (it.sandbox, it.add_dir.clone(), it.allow_read.clone());
        let reach = |it: &Self| (it.network, it.allow_port.clone(), it.env.clone());
        let tools = |it: &Self| {
            (
                it.allow_elevation,
                it.allow_host.clone(),
                it.mcp_config.clone(),
                it.profile.clone(),
                it.allow_tool.clone(),
                it.deny_tool.clone(),
            )
        };
        tools(self) == tools(other) && paths(self) == paths(other) && reach(self) == reach(other)
    }

    pub fn max_turns(&self) -> u32 {
        self.max_turns.map_or(200, Into::into)
    }

    pub fn check_timeout(&self) -> Duration {
        self.check_timeout
            .map_or(Duration::from_secs(30 * 60), Into::into)
    }

    pub fn command_timeout(&self) -> Duration {
        self.command_timeout
            .map_or(Duration::from_secs(10 * 60), Into::into)
    }
}
