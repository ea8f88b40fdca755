//! An action of the proxy. The other trials propose its content directly, and this one makes the call as an SDK would.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use visto_connect::outbound::Outbound;

use super::{
    Script,
    stage::{REQUESTER, Stage, Tuning},
};
use crate::config::Config;

const PATIENCE: Duration = Duration::from_secs(60);

impl Script {
    /// Adds the fields that the call's path has to the content.
    pub fn read_path(&mut self) -> Result<()> {
        if let Some(action) = Config::load(&self.config)?.actions.get_mut(&self.action) {
            self.content = action.play(self.call.as_deref(), &self.content).map_err(anyhow::Error::msg)?;
            let is_read = action.played_call(&self.content).is_some_and(|call| call.method == "GET");
            ensure!(!is_read, "a rehearsal cannot tell a GET from the gate's own questions. Try it with `visto check`");
        }
        Ok(())
    }
}

pub(super) async fn trial(script: &Script) -> Result<String> {
    let (stage, (_, action)) = (Stage::open(script, Tuning::default()).await?, script.load()?);
    let (call, via) = action.played_call(&script.content).zip(action.destination()).context("it is not proxied")?;
    let (url, key) = stage.access();
    let make_call = async || {
        let client = Outbound::default().client(PATIENCE);
        let headers = [
            ("Content-Type", call.content_type.as_str()),
            ("Idempotency-Key", "rehearsal"),
            ("Visto-Requested-By", REQUESTER),
            ("Visto-Scope", script.scope.as_ref().map_or("", |scope| scope.as_str())),
        ];
        let start = client.request(call.method.parse()?, format!("{url}/proxy/{via}{}", call.path)).bearer_auth(key);
        let answer =
            headers.iter().fold(start, |call, (name, value)| call.header(*name, *value)).body(call.body.clone());
        let answer = answer.send().await?;
        let status = answer.status();
        ensure!(status.is_success() || status == 409, "the call got {status}: {}", answer.text().await?);
        Ok(status)
    };
    let approval = async {
        loop {
            if let Some(request) = stage.agent.list(&Default::default()).await?.items.pop() {
                ensure!(stage.receiver.arrivals().is_empty(), "the receiver got the call before its approval");
                return stage.approve(&request).await.map(|_| request);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let (_, request) = tokio::try_join!(make_call(), approval)?;
    stage.settled(&request).await?;
    let status = make_call().await?;
    ensure!(status.is_success(), "the repeat got {status}, and not the receiver's answer");
    Ok(format!("the repeat got the stored answer; {}", stage.expect_once(&request).await?))
}
