//! What an error of rmcp means: why the request failed, and whether it may have acted.

use std::error::Error;
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use crate::objective::Fate;

/// Errors of JSON-RPC that come before a tool is run.
const UNRUN: [ErrorCode; 4] = [
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_PARAMS,
];
/// How the errors start that rmcp gives in a server's name when it has lost the answer.
const LOST: [&str; 2] = ["Session expired", "streamable HTTP session"];

/// Why a call has no result.
pub enum Fault {
    TimedOut(Duration),
    /// The server said no, which leaves the call's effect with this fate.
    Refused(Fate, String),
    /// The link is of no more use.
    Broke(Fate, String),
}

pub struct Unopened {
    pub why: String,
    /// The server answered, and may take another handshake.
    pub declined: bool,
}

impl From<String> for Unopened {
    fn from(why: String) -> Self {
        let declined = false;
        Self { why, declined }
    }
}

pub fn unopened(error: &ClientInitializeError) -> Unopened {
    use ClientInitializeError::*;
    let why = match error {
        TransportError { error, .. } => explain_transport(&*error.error).1,
        ConnectionClosed(_) => "it ended before it answered".into(),
        JsonRpcError(error) => format!("it refused to start: {}", error.message),
        other => other.to_string(),
    };
    let declined = matches!(
        error,
        JsonRpcError(_) | UncorrelatedErrorResponse { .. } | NoCompatibleProtocolVersion { .. }
    );
    Unopened { why, declined }
}

/// What became of the request, and why.
pub fn explain(error: &ServiceError) -> (Fate, String) {
    match error {
        ServiceError::McpError(error) => {
            let fate = match UNRUN.contains(&error.code) {
                true => Fate::Failed,
                false if LOST.iter().any(|it| error.message.starts_with(it)) => Fate::Lost,
                false => Fate::ToolError,
            };
            (fate, format!("{} (code {})", error.message, error.code.0))
        }
        ServiceError::TransportSend(error) => explain_transport(&*error.error),
        ServiceError::TransportClosed => (Fate::Lost, "it ended before it answered".into()),
        ServiceError::ResponseTooLarge { .. } => (Fate::Lost, "its answer is over 16 MiB".into()),
        other => (Fate::Lost, format!("its answer cannot be used: {other}")),
    }
}

fn explain_transport(error: &(dyn Error + 'static)) -> (Fate, String) {
    use StreamableHttpError::*;
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(Client(error)) if error.is_connect() => {
            let why = format!("it cannot be reached: {}", root_cause(error));
            (Fate::Failed, why)
        }
        Some(Client(error)) => (Fate::Lost, root_cause(error)),
        Some(AuthRequired(_) | InsufficientScope(_)) => {
            let why = "it refused the credentials; give it a token in `headers`";
            (Fate::Failed, why.into())
        }
        Some(HttpStatus(error)) => {
            let fate = Fate::of_program(None, &[], &[error.status]);
            (fate, format!("it answered {error}"))
        }
        // rmcp has the status of a 4xx only at the start of this text.
        Some(UnexpectedServerResponse(text)) if text.starts_with("HTTP 4") => {
            (Fate::Failed, format!("it answered {text}"))
        }
        _ => (Fate::Lost, error.to_string()),
    }
}

/// reqwest's own message has the whole URL in it.
pub fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    (causes.last()).map_or_else(|| "the request failed".into(), ToString::to_string)
}
