//! One real CLI with a made-up login, pointed at a model server of its own.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const ACCOUNT: &str = "00000000-0000-4000-8000-000000000001";

pub struct Rig {
    pub world: World,
    pub login: PathBuf,
    server: Child,
}

impl Rig {
    /// Only `engine` is installed, so lanelog has to find it.
    pub fn new(engine: &str, steps: Value) -> Self {
        let world = World::new();
        // The CLIs also call hosts that no option redirects.
        let links = world.command("ip").args(["-json", "link", "show", "up"]).ran().ok().json();
        let up: Vec<_> =
            links.as_array().unwrap().iter().filter_map(|link| link["ifname"].as_str()).collect();
        assert_eq!(
            up,
            ["lo"],
            "these tests run only through tests/engines/run, in a loopback-only network"
        );

        write(&world.root.join("script.json"), &json!({"steps": steps}).to_string());
        let mut server = world.command("python3");
        server
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/engines/model_server.py"))
            .current_dir(&world.root);
        let mut server = server
            .args(["script.json", "--log", "requests.jsonl"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (url, real) = (
            format!("http://127.0.0.1:{port}"),
            std::env::var(format!("REAL_{}", engine.to_uppercase())).unwrap(),
        );
        let login = if engine == "claude" {
            claude(&world, &real, &url)
        } else {
            codex(&world, &real, &url)
        };
        Self { world, login, server }
    }

    /// Every request, headers included.
    pub fn log(&self) -> String {
        read(self.world.root.join("requests.jsonl"))
    }

    /// The bodies of the requests that took a step.
    pub fn model_requests(&self) -> Vec<Value> {
        let log = self.log();
        let bodies =
            log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["body"].take());
        bodies.filter(|body| body["input"].is_array() || body["tools"][0].is_object()).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

// lanelog would keep these variables from a worker, so a wrapper sets them after its allowlist.

fn claude(world: &World, real: &str, url: &str) -> PathBuf {
    let variables = format!(
        "ANTHROPIC_BASE_URL={url} CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_MAX_RETRIES=1"
    );
    world.script("claude", &format!("{variables} exec '{real}' \"$@\""));
    let login = json!({"claudeAiOauth": {
        "accessToken": "dummy", "refreshToken": "dummy", "expiresAt": 4_102_444_800_000_u64,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "max",
    }});
    store(world.root.join(".claude/.credentials.json"), &login)
}

fn codex(world: &World, real: &str, url: &str) -> PathBuf {
    let options = format!(
        r#"-c 'openai_base_url="{url}/v1"' -c 'chatgpt_base_url="{url}/backend-api"' -c analytics.enabled=false --disable enable_request_compression"#
    );
    let refresh = format!("CODEX_REFRESH_TOKEN_URL_OVERRIDE={url}/oauth/token");
    world.script(
        "codex",
        &format!("verb=$1; shift; {refresh} exec '{real}' \"$verb\" {options} \"$@\""),
    );
    let claims = json!({"email": "dev@example.com", "exp": 4_102_444_800_u64, "https://api.openai.com/auth":
        {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT, "chatgpt_user_id": "user-dummy"}});
    let encode = r#"printf %s "$1" | base64 -w0 | tr '+/' '-_' | tr -d ="#;
    let unsigned = format!(
        "e30.{}.dummy",
        world.command("sh").args(["-c", encode, "sh", &claims.to_string()]).ran().ok().stdout
    );
    let login = json!({
        "auth_mode": "chatgpt", "last_refresh": lanelog::platform::clock::Timestamp::now(),
        "tokens": {"id_token": unsigned, "access_token": unsigned, "refresh_token": "dummy", "account_id": ACCOUNT},
    });
    store(world.root.join(".codex/auth.json"), &login)
}

fn store(path: PathBuf, login: &Value) -> PathBuf {
    write(&path, &login.to_string());
    path
}
