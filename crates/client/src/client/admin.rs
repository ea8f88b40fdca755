//! The calls of administrators, and those with which people manage their own tokens.

use reqwest::Method;

use super::{Client, Error, read, send};
use crate::types::*;

impl Client {
    pub async fn people(&self) -> Result<Vec<Person>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["people"])).await?.items)
    }

    pub async fn invite(&self, invite: &Invite) -> Result<Invitation, Error> {
        self.post(&["people"], invite).await
    }

    /// Replaces the link of someone who has not signed in yet.
    pub async fn invite_again(&self, email: &str) -> Result<Invitation, Error> {
        read(self.call(Method::POST, &["people", email, "invitation"])).await
    }

    pub async fn change_person(&self, email: &str, change: &ChangePerson) -> Result<Person, Error> {
        self.post(&["people", email], change).await
    }

    /// Disconnects the person's account at a sign-in provider, and ends their sign-ins.
    pub async fn disconnect(&self, email: &str, account: &Disconnect) -> Result<Person, Error> {
        self.post(&["people", email, "disconnect"], account).await
    }

    /// Lets another person's passkey count for approvals.
    pub async fn confirm_passkey(&self, email: &str, id: &str) -> Result<Person, Error> {
        read(self.call(Method::POST, &["people", email, "passkeys", id, "confirm"])).await
    }

    /// Ends their sign-ins too.
    pub async fn remove_passkey(&self, email: &str, id: &str) -> Result<Person, Error> {
        read(self.call(Method::POST, &["people", email, "passkeys", id, "remove"])).await
    }

    pub async fn remove_person(&self, email: &str) -> Result<(), Error> {
        send(self.call(Method::POST, &["people", email, "remove"])).await.map(drop)
    }

    pub async fn agents(&self) -> Result<Vec<Agent>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["agents"])).await?.items)
    }

    pub async fn add_agent(&self, agent: &AddAgent) -> Result<AgentSecrets, Error> {
        self.post(&["agents"], agent).await
    }

    pub async fn change_agent(&self, name: &str, change: &ChangeAgent) -> Result<Agent, Error> {
        self.post(&["agents", name], change).await
    }

    pub async fn rotate_agent(&self, name: &str, rotate: &Rotate) -> Result<AgentSecrets, Error> {
        self.post(&["agents", name, "rotate"], rotate).await
    }

    pub async fn remove_agent(&self, name: &str) -> Result<(), Error> {
        send(self.call(Method::POST, &["agents", name, "remove"])).await.map(drop)
    }

    /// The MCP clients that may act as an agent.
    pub async fn clients(&self) -> Result<Vec<ConnectedClient>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["clients"])).await?.items)
    }

    pub async fn disconnect_client(&self, id: &str) -> Result<(), Error> {
        send(self.call(Method::POST, &["clients", id, "disconnect"])).await.map(drop)
    }

    /// Up to 100 calls that passed through, newest first, from before the one with the id `before` if given.
    pub async fn calls(&self, before: Option<&str>) -> Result<Vec<PassedCall>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["calls"]).query(&[("before", before)])).await?.items)
    }

    /// Those in force, oldest first.
    pub async fn pauses(&self) -> Result<Vec<Pause>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["pauses"])).await?.items)
    }

    /// Once this has returned, no attempt or claim that it covers begins.
    pub async fn pause(&self, pause: &AddPause) -> Result<Pause, Error> {
        self.post(&["pauses"], pause).await
    }

    /// What would go out if the pause ended now.
    pub async fn preview_resume(&self, id: &str) -> Result<PausePreview, Error> {
        read(self.call(Method::GET, &["pauses", id])).await
    }

    pub async fn resume(&self, id: &str, resume: &Resume) -> Result<Resumed, Error> {
        self.post(&["pauses", id, "resume"], resume).await
    }

    /// Up to 100 entries, newest first, from before the one with the id `before` if given.
    pub async fn journal(&self, before: Option<&str>) -> Result<Vec<JournalEntry>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["journal"]).query(&[("before", before)])).await?.items)
    }

    pub async fn erase(&self, erase: &Erase) -> Result<Erasure, Error> {
        self.post(&["erasures"], erase).await
    }

    /// Exchanges the application's token, which this client holds, for a link into the inbox.
    pub async fn sign_in_link(&self, ask: &AskForLink) -> Result<SignInLink, Error> {
        self.post(&["sign-in-links"], ask).await
    }

    pub async fn tokens(&self) -> Result<Vec<Token>, Error> {
        Ok(read::<Items<_>>(self.call(Method::GET, &["tokens"])).await?.items)
    }

    pub async fn add_token(&self, token: &AddToken) -> Result<TokenSecret, Error> {
        self.post(&["tokens"], token).await
    }

    pub async fn revoke_token(&self, id: &str) -> Result<(), Error> {
        send(self.call(Method::POST, &["tokens", id, "revoke"])).await.map(drop)
    }
}
