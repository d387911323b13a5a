//! `lagline discover`.

use anyhow::Context;
use lagline_systems::util::terminal::plain;

use super::{AgentFlag, print};
use crate::input::Discovery;

#[derive(clap::Args)]
pub struct Discover {
    #[command(flatten)]
    agent: AgentFlag,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

impl Discover {
    pub async fn execute(self) -> anyhow::Result<()> {
        let answer = self.agent.client()?.get("/api/v1/discovery").await?;
        let found: Vec<Discovery> = serde_json::from_str(&answer).context("the answer is not lagline's")?;
        if self.json {
            return Ok(print(&answer)?);
        }
        let entry = |found: &Discovery| {
            let verb = match (found.read, found.failing) {
                (true, _) => console::style("read   ").green(),
                (_, true) => console::style("failing").red(),
                _ => console::style("skipped").yellow(),
            };
            let pipelines =
                if found.pipelines.is_empty() { String::new() } else { format!(" as {}", found.pipelines.join(", ")) };
            let node = found.node.as_deref().map_or(String::new(), |node| format!(" on {}", plain(node)));
            format!(
                "{verb} {} {}{node}{}\n        {}\n",
                plain(&found.kind),
                plain(&found.name),
                plain(&pipelines),
                plain(&found.reason)
            )
        };
        let list: String = found.iter().map(entry).collect();
        Ok(print(if list.is_empty() { "The agent has no files, pods or servers to look at.\n" } else { &list })?)
    }
}
