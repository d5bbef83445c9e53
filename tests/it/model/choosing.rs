//! From settings and the environment to a model, a URL and a key.

use std::time::Duration;

use omnius::model::{ModelErrorKind, key_variables};

use super::*;

fn named(model: &str, base_url: Option<&str>) -> Settings {
    Settings {
        model: Some(model.into()),
        base_url: base_url.map(String::from),
        ..Settings::default()
    }
}

#[tokio::test]
async fn bad_settings_are_usage_errors_that_say_what_to_do() {
    let url = closed_url();
    let at = |url| named("openai-compatible/m", Some(url));
    let cases = [
        (named("gpt", None), "is not PROVIDER/NAME"),
        (named("ollama/", None), "add the model"),
        (named("antropic/m", None), "did you mean `anthropic`"),
        (
            named("meta-llama/Llama-3", None),
            "one of: anthropic, openai",
        ),
        (named("openai/m", None), "set OPENAI_API_KEY"),
        (named("openai-compatible/m", None), "--base-url"),
        (named("azure/m", None), "AZURE_OPENAI_ENDPOINT"),
        (at("localhost:1/v1"), "does not start with http"),
        (at("http://me:hunter2@[oops/v1"), "not usable"),
        (named(" ", Some(&url)), "no model is named"),
        (
            Settings {
                idle_timeout: Some(Duration::ZERO),
                ..at(&url)
            },
            "`idle_timeout` cannot be 0",
        ),
    ];
    for (settings, expected) in cases {
        let error = open_with(&settings, &[("OPENAI_API_KEY", " ")])
            .await
            .unwrap_err();
        let told = format!("{error}\n{}", error.hint.as_ref().unwrap());
        assert_eq!(error.kind, ModelErrorKind::Usage);
        assert!(
            told.contains(expected) && !told.contains("hunter2"),
            "{told}"
        );
    }
}

#[tokio::test]
async fn with_no_model_named_a_set_key_picks_its_provider() {
    let server = Server::script([Response::hang_up()]);
    let url = server.url();
    let variables = [
        ("OPENAI_API_KEY", "k"),
        ("OPENAI_BASE_URL", &url),
        ("OLLAMA_HOST", &url),
    ];
    let model = open_with(&Settings::default(), &variables).await.unwrap();
    assert!(model.name().starts_with("openai/gpt-"));
    assert_eq!(model.chosen_because(), Some("OPENAI_API_KEY is set"));
    assert_eq!(model.settings().model.as_deref(), Some(model.name()));
    assert_eq!(model.settings().base_url, Some(server.base_url()));
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn with_no_key_the_largest_local_ollama_model_that_calls_tools_is_picked() {
    let server = Server::with(|request| {
        let capabilities = match request.json()["model"].as_str() {
            Some("vectors") => json!(["embedding"]),
            Some("plain") => json!(["completion"]),
            _ => json!(["completion", "tools"]),
        };
        let models = json!([
            {"name": "small", "size": 1}, {"name": "right", "size": 2}, {"name": "plain", "size": 3},
            {"name": "vectors", "size": 4}, {"name": "cloud", "size": 5, "remote_host": "elsewhere"},
        ]);
        Response::status(200, json!({"models": models, "capabilities": capabilities}))
    });
    let port = server.url().rsplit_once(':').unwrap().1.to_owned();
    for host in [
        format!(":{port}"),
        format!(" \"localhost:{port}/\"\r"),
        server.url(),
    ] {
        let model = open_with(&Settings::default(), &[("OLLAMA_HOST", &host)])
            .await
            .unwrap();
        assert_eq!(model.name(), "ollama/right");
        assert!(model.chosen_because().unwrap().contains(&port));
    }
}

#[tokio::test]
async fn with_nothing_to_pick_the_error_lists_the_ways_to_get_a_model() {
    let empty = Server::script([Response::status(200, json!({"models": []}))]);
    for (host, expected) in [(closed_url(), "start Ollama"), (empty.url(), "ollama pull")] {
        let error = open_with(&Settings::default(), &[("OLLAMA_HOST", &host)])
            .await
            .unwrap_err();
        assert_eq!(error.kind, ModelErrorKind::Usage);
        assert!(error.hint.unwrap().contains(expected));
    }
}

#[tokio::test]
async fn each_provider_gets_its_own_key_and_no_other() {
    let variables: Vec<(&str, &str)> = key_variables().map(|name| (name, name)).collect();
    let cases = [
        (
            "openai-compatible",
            "/v1",
            "/v1/chat/completions",
            "authorization",
            "Bearer OMNIUS_API_KEY",
        ),
        (
            "vllm",
            "",
            "/v1/chat/completions",
            "authorization",
            "Bearer VLLM_API_KEY",
        ),
        (
            "groq",
            "/v1/chat/completions/",
            "/v1/chat/completions",
            "authorization",
            "Bearer GROQ_API_KEY",
        ),
        (
            "OpenAI",
            "/v1/",
            "/v1/responses",
            "authorization",
            "Bearer OPENAI_API_KEY",
        ),
        (
            "azure",
            "/?api-version=preview",
            "/openai/v1/responses?api-version=preview",
            "api-key",
            "AZURE_OPENAI_API_KEY",
        ),
        (
            "anthropic",
            "/v1",
            "/v1/messages",
            "x-api-key",
            "ANTHROPIC_API_KEY",
        ),
        (
            "gemini",
            "",
            "/v1beta/models/..%2Fm%3F:streamGenerateContent?alt=sse",
            "x-goog-api-key",
            "GEMINI_API_KEY",
        ),
    ];
    for (provider, base, path, header, value) in cases {
        let server = Server::script([Response::status(400, "")]);
        let settings = named(&format!("{provider}/../m?"), Some(&(server.url() + base)));
        ask(&open_with(&settings, &variables).await.unwrap())
            .await
            .unwrap_err();
        let sent = &server.requests()[0];
        assert_eq!(
            (sent.path.as_str(), sent.header(header)),
            (path, Some(value))
        );
        assert_eq!(
            sent.headers.values().filter(|v| v.contains("_KEY")).count(),
            1
        );
    }
}

#[tokio::test]
async fn credentials_stay_out_of_errors_and_recorded_settings() {
    let echo = json!({"error": {"message": "bad key sk-secret for hunter2 \u{1b}[2J"}});
    let server = Server::script([Response::status(401, echo)]);
    let url = server.base_url().replace("//", "//me:hunter2@") + "?token=t0ps3cret&v=2";
    let settings = named("openai-compatible/m", Some(&url));
    let model = open_with(&settings, &[("OMNIUS_API_KEY", "sk-secret\r\n")])
        .await
        .unwrap();
    let error = ask(&model).await.unwrap_err();
    let shown = format!("{error} {error:?} {model:?} {}", json!(model.settings()));
    for secret in ["sk-secret", "hunter2", "t0ps3cret", "\u{1b}"] {
        assert!(!shown.contains(secret), "{shown}");
    }
    assert_eq!(model.settings().base_url, Some(server.base_url() + "?v=2"));
    assert!(error.hint.unwrap().contains("OMNIUS_API_KEY"));
}

#[tokio::test]
async fn a_key_that_cannot_be_a_header_is_a_usage_error() {
    let settings = named("vllm/m", Some(&closed_url()));
    for key in ["sk-a\nx-evil: 1", "sk-a\u{200b}"] {
        let error = open_with(&settings, &[("VLLM_API_KEY", key)])
            .await
            .unwrap_err();
        assert!(error.message.contains("VLLM_API_KEY") && !error.message.contains("sk-a"));
    }
}

#[tokio::test]
async fn a_users_provider_has_its_headers_and_key_command() {
    let server = Server::script([Response::text("Hi")]);
    let with_command = |command: &str| -> Settings {
        let row = json!({"protocol": "chat-completions", "base_url": server.base_url(),
            "key_variables": ["CORP_KEY"], "key_command": command, "headers": {"x-team": "s3cret"}});
        serde_json::from_value(json!({"model": "corp/m", "providers": {"corp": row}})).unwrap()
    };
    let model = open(with_command("echo from-vault; echo notes")).await;
    ask(&model).await.unwrap();
    let sent = &server.requests()[0];
    assert_eq!(sent.header("authorization"), Some("Bearer from-vault"));
    assert_eq!(sent.header("x-team"), Some("s3cret"));
    assert!(!json!(model.settings()).to_string().contains("s3cret"));
    assert!(
        model
            .settings()
            .key_variables()
            .any(|name| name == "CORP_KEY")
    );
    for (command, expected) in [("echo key; exit 3", "failed"), ("true", "printed nothing")] {
        let error = open_with(&with_command(command), &[]).await.unwrap_err();
        assert!(error.message.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_bad_file_of_certificates_matters_only_to_https() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let variables = [("SSL_CERT_FILE", file.path().to_str().unwrap())];
    let url = closed_url();
    open_with(&named("vllm/m", Some(&url)), &variables)
        .await
        .unwrap();
    let secure = named("vllm/m", Some(&url.replace("http", "https")));
    let error = open_with(&secure, &variables).await.unwrap_err();
    assert!(error.hint.unwrap().contains("SSL_CERT_FILE"));
}
