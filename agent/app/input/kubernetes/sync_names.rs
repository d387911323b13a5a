//! A sync's pod has only its connection's id. The agent that polls Airbyte knows the name that goes with it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use lagline_systems::net::client::Client;
use lagline_systems::polling::FailureLog;
use lagline_systems::util::scalar::{Endpoint, Secret};

use crate::config::KubernetesInput;
use crate::input::Discovery;

/// However many pods start, that agent is asked no more often than this.
pub const ASK_EVERY: Duration = Duration::from_secs(5);
/// Connections get renamed, so the names are asked for again when a sync starts after this long.
const FRESH_FOR: Duration = Duration::from_secs(60);

pub struct SyncNames {
    /// Pipelines by connection id.
    pub known: BTreeMap<String, String>,
    asked_at: Option<Instant>,
    failures: FailureLog,
}

impl SyncNames {
    pub fn new() -> SyncNames {
        let failures = FailureLog::new("the agent that names Airbyte's syncs".to_owned());
        SyncNames { known: BTreeMap::new(), asked_at: None, failures }
    }

    /// If that agent does not answer, the names that it gave before stay.
    pub async fn learn(&mut self, connection: &str, config: &KubernetesInput) {
        let Some(agent) = config.airbyte_agent.as_deref() else { return };
        let wait = if self.known.contains_key(connection) { FRESH_FOR } else { ASK_EVERY };
        if self.asked_at.is_some_and(|asked| asked.elapsed() < wait) {
            return;
        }
        let answer = ask(agent, config).await;
        self.asked_at = Some(Instant::now());
        self.failures.note(&answer);
        if let Ok(names) = answer {
            self.known = names;
        }
    }
}

async fn ask(agent: &Endpoint, config: &KubernetesInput) -> anyhow::Result<BTreeMap<String, String>> {
    let token = Secret::stated(&config.airbyte_agent_token, &config.airbyte_agent_token_file)?;
    let answer = Client::new(agent.clone())?.with_token(token.as_ref()).own_discoveries().await?;
    let connections = serde_json::from_str::<Vec<Discovery>>(&answer)?.into_iter().filter(|it| it.kind == "connection");
    Ok(connections.filter_map(|it| Some((it.name, it.pipelines.into_iter().next()?))).collect())
}
