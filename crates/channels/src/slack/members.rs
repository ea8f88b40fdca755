//! Who is who. An account is `TEAM:USER`. On Enterprise Grid one user has several workspaces, and a click may name
//! any of them, or their organisation.

use serde_json::Value;
use visto_core::authority::Person;
use visto_gate::Gate;

use super::{NAME, Slack, text};
use crate::{channel::Presser, fault::Fault};

/// Where the app is installed.
pub struct Home {
    team: String,
    organisation: Option<String>,
}

/// A user of the app's workspace or organisation, who may be a guest.
struct Member {
    /// Every id that can stand before theirs in an account.
    teams: Vec<String>,
    /// Only a full member's, since others can choose theirs too freely.
    email: Option<String>,
}

impl Home {
    fn member(&self, user: &Value) -> Option<Member> {
        let grid = &user["enterprise_user"];
        let lists = [&grid["teams"], &user["teams"]].into_iter().filter_map(Value::as_array).flatten();
        let listed: Vec<_> = lists.filter_map(Value::as_str).collect();
        let organisations = [&grid["enterprise_id"], &user["enterprise_id"], &user["team_id"]];
        let is_in_grid = listed.contains(&&*self.team)
            || self.organisation.as_ref().is_some_and(|own| organisations.iter().any(|id| **id == **own));
        if !is_in_grid && user["team_id"] != *self.team {
            return None;
        }
        let own = [Some(&*self.team), self.organisation.as_deref(), user["team_id"].as_str()];
        let flags = ["deleted", "is_bot", "is_restricted", "is_ultra_restricted", "is_stranger"];
        // An organisation's single sign-on sets the address, so Slack never asks to have it confirmed.
        let is_confirmed = user["is_email_confirmed"].as_bool().unwrap_or(is_in_grid);
        let is_believed = is_confirmed && flags.iter().all(|flag| user[flag] != true);
        Some(Member {
            teams: own.into_iter().flatten().chain(listed).map(String::from).collect(),
            // Only ASCII is folded, or a look-alike such as the Kelvin sign would become somebody else's letter.
            email: user["profile"]["email"].as_str().filter(|_| is_believed).map(str::to_ascii_lowercase),
        })
    }
}

impl Member {
    fn is_in(&self, team: &str) -> bool {
        self.teams.iter().any(|own| own == team)
    }

    /// Whether the person is linked to any account in one of this member's workspaces.
    fn shares_a_team_with(&self, person: &Person) -> bool {
        link_of(person).is_some_and(|(team, _)| self.is_in(team))
    }
}

fn link_of(person: &Person) -> Option<(&str, &str)> {
    person.chat_account(NAME)?.split_once(':')
}

impl Slack {
    async fn home(&self) -> Result<&Home, Fault> {
        let ask = || async {
            let bot = self.ask("auth.test", &[]).await?;
            let organisation = bot["enterprise_id"].as_str().filter(|id| !id.is_empty()).map(String::from);
            Ok(Home { team: text(&bot["team_id"]).into(), organisation })
        };
        self.api.home.get_or_try_init(ask).await
    }

    async fn member(&self, team: &str, user: &str) -> Result<Option<Member>, Fault> {
        let home = self.home().await?;
        match self.ask("users.info", &[("user", user)]).await {
            Err(Fault::NoPlace(_)) => Ok(None),
            info => Ok(home.member(&info?["user"]).filter(|member| member.is_in(team))),
        }
    }

    pub(super) async fn presser(&self, gate: &Gate, account: &str) -> Result<Presser, Fault> {
        let (team, user) = account.split_once(':').unwrap_or_default();
        let people = gate.people_with_chat_account(NAME, account).await?;
        let stranger = |why| Ok(Presser::Stranger(why));
        let is_exact = |person: &&Person| person.chat_account(NAME) == Some(account);
        let mut linked: Vec<_> =
            people.iter().filter(|person| link_of(person).is_some_and(|link| link.1 == user)).collect();
        let member =
            if !linked.is_empty() && linked.iter().all(is_exact) { None } else { self.member(team, user).await? };
        linked.retain(|person| {
            is_exact(person) || member.as_ref().is_some_and(|member| member.shares_a_team_with(person))
        });
        match linked[..] {
            [] => {}
            [person] => return Ok(Presser::Known(person.clone())),
            _ => return stranger("press-slack-shared"),
        }
        let Some(member) = member.filter(|member| member.email.is_some()) else {
            return stranger("press-slack-outsider");
        };
        // Someone who is linked to an account here is known by that one alone.
        let with_address = gate.people_with_address(member.email.as_deref().unwrap_or("")).await?;
        let person = with_address.into_iter().min_by_key(|person| (person.grants.is_empty(), person.id.is_guest()));
        match person.filter(|person| !member.shares_a_team_with(person)) {
            Some(person) => Ok(Presser::Known(person)),
            None => stranger("press-slack-unlisted"),
        }
    }

    /// The id of the user whose clicks would count as this person's.
    pub(super) async fn user_of(&self, person: &Person) -> Result<Option<String>, Fault> {
        let home = self.home().await?;
        if let Some((team, user)) = link_of(person)
            && (team == home.team || (home.organisation.is_some() && self.member(team, user).await?.is_some()))
        {
            return Ok(Some(user.into()));
        }
        let Some(email) = &person.email else { return Ok(None) };
        let user = &self.ask("users.lookupByEmail", &[("email", email)]).await?["user"];
        let is_theirs = |member: Member| member.email == person.email && !member.shares_a_team_with(person);
        Ok(home.member(user).is_some_and(is_theirs).then(|| text(&user["id"]).into()))
    }
}
