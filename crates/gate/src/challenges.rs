//! Asks a browser for a passkey's signature, and checks its answer.
//!
//! Nothing is stored for a challenge. Its statement goes out in a ticket, under a keyed hash that ties it to one
//! sign-in, and comes back with the answer to whichever node.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use visto_core::{
    Code, Period, Refusal,
    authority::{Caller, Person},
    passkey::{Act, Assertion, Passkey, Statement, Touch},
    secret::equal_in_constant_time,
};
use visto_store::Error;

use crate::{
    gate::{Gate, split_public_url},
    webauthn::{self, ALGORITHMS, Created, hash_of, relying_party},
};

const LASTS: Period = Period::minutes(5);
const MAX_ANSWER_BYTES: usize = 12 << 10;

#[derive(Serialize)]
pub struct Challenge {
    /// To send back with the answer.
    ticket: String,
    /// The method of `navigator.credentials` to call.
    call: &'static str,
    /// Its `publicKey`, with bytes in base64url.
    options: Value,
}

/// What the browser sends back. Bytes are in base64url.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Answer {
    ticket: String,
    /// The credential's.
    pub id: String,
    #[serde(rename = "clientDataJSON")]
    client_data: String,
    authenticator_data: String,
    signature: String,
    attestation_object: String,
}

impl Answer {
    pub fn read(text: &str) -> Option<Self> {
        serde_json::from_str(Some(text).filter(|text| text.len() <= MAX_ANSWER_BYTES)?).ok()
    }
}

/// The caller is told only that a touch is needed, and the log has why this one was no good.
fn if_sound<T>(checked: anyhow::Result<T>) -> Option<T> {
    checked.inspect_err(|why| tracing::warn!("a passkey's answer was not accepted: {why}")).ok()
}

fn descriptors<'a>(passkeys: impl Iterator<Item = &'a Passkey>) -> Vec<Value> {
    passkeys.map(|passkey| json!({ "type": "public-key", "id": passkey.credential })).collect()
}

impl Gate {
    /// For one of the passkeys that can do this. Nothing if the person has none.
    pub async fn challenge(&self, person: &Person, act: Act) -> Result<Option<Challenge>, Refusal> {
        let decides = matches!(act, Act::Approve { .. } | Act::Retry { .. });
        let allowed = descriptors(person.passkeys.iter().filter(|passkey| !decides || passkey.is_confirmed()));
        if allowed.is_empty() {
            return Ok(None);
        }
        self.ask_for_signature(Some(person), act, allowed).await.map(Some)
    }

    /// For any passkey of this site, so that it tells nobody who has one.
    pub async fn challenge_to_sign_in(&self) -> Result<Challenge, Refusal> {
        self.ask_for_signature(None, Act::SignIn, Vec::new()).await
    }

    async fn ask_for_signature(
        &self,
        person: Option<&Person>,
        act: Act,
        allowed: Vec<Value>,
    ) -> Result<Challenge, Refusal> {
        let (party, statement) = self.new_statement(person, act).await?;
        let options = json!({ "rpId": party, "allowCredentials": allowed, "userVerification": "required" });
        Ok(self.hand_out(person, &statement, "get", options))
    }

    pub(crate) async fn challenge_to_create(&self, person: &Person) -> Result<Challenge, Refusal> {
        let (party, statement) = self.new_statement(Some(person), Act::CreatePasskey).await?;
        let (handle, name) =
            (hash_of(&format!("{} {}", statement.installation, person.name_on_record())), &statement.person);
        let options = json!({
            "rp": { "id": party, "name": "Visto" },
            "user": { "id": handle, "name": name, "displayName": name },
            "pubKeyCredParams": ALGORITHMS.map(|algorithm| json!({ "type": "public-key", "alg": algorithm as i64 })),
            "excludeCredentials": descriptors(person.passkeys.iter()),
            "authenticatorSelection": { "residentKey": "preferred", "userVerification": "required" },
            "attestation": "none",
        });
        Ok(self.hand_out(Some(person), &statement, "create", options))
    }

    /// Gives the relying party, and a statement with a new nonce.
    async fn new_statement(&self, person: Option<&Person>, act: Act) -> Result<(String, Statement), Refusal> {
        let origin = split_public_url(self.catalog().public_url()).0.to_owned();
        let party = relying_party(&origin).ok_or_else(|| {
            Refusal::new(Code::WrongState, "Passkeys need a `public_url` with https and a host's name, or localhost.")
        })?;
        let random = || hex::encode(rand::random::<[u8; 16]>());
        let installation = match self.store.installation().await? {
            Some(name) => name,
            None => self.store.name_installation(&random()).await?,
        };
        let (person, expires_at) = (person.map(Person::name_in_history).unwrap_or_default(), self.now().await? + LASTS);
        let format = Statement::FORMAT.into();
        Ok((party, Statement { format, installation, origin, person, act, nonce: random(), expires_at }))
    }

    fn hand_out(
        &self,
        person: Option<&Person>,
        statement: &Statement,
        call: &'static str,
        mut options: Value,
    ) -> Challenge {
        let text = serde_json::to_string(statement).unwrap_or_default();
        (options["challenge"], options["timeout"]) = (hash_of(&text).into(), LASTS.0.into());
        Challenge { ticket: format!("{}.{}", webauthn::encode(&text), self.ticket_hash(person, &text)), call, options }
    }

    fn ticket_hash(&self, person: Option<&Person>, statement: &str) -> String {
        let sign_in = person.and_then(|person| person.key.as_ref()).map_or("", |key| &key.selector);
        self.secret().hash("passkey challenge", &[statement.as_bytes(), sign_in.as_bytes()])
    }

    /// The statement and its text, if this gate handed it to this sign-in and its time is not up.
    async fn open_ticket(&self, person: Option<&Person>, ticket: &str) -> Result<Option<(Statement, String)>, Refusal> {
        let now = self.now().await?;
        let open = || {
            let (text, stamp) = ticket.split_once('.').context("it has no ticket")?;
            let text = String::from_utf8(webauthn::decode(text)?)?;
            ensure!(
                equal_in_constant_time(stamp, self.ticket_hash(person, &text)),
                "its challenge is not this sign-in's"
            );
            let statement: Statement = serde_json::from_str(&text)?;
            ensure!(now < statement.expires_at, "its challenge has run out");
            Ok((statement, text))
        };
        Ok(if_sound(open()))
    }

    /// The new passkey in an answer to [`Self::challenge_to_create`], with the statement that it answers.
    pub(crate) async fn read_created(
        &self,
        person: &Person,
        answer: &str,
    ) -> Result<Option<(Created, Statement)>, Refusal> {
        let Some(answer) = Answer::read(answer) else { return Ok(None) };
        let opened = self.open_ticket(Some(person), &answer.ticket).await?;
        Ok(opened.filter(|(statement, _)| statement.act == Act::CreatePasskey).and_then(|(statement, text)| {
            let created =
                webauthn::read_creation(&text, &statement.origin, &answer.client_data, &answer.attestation_object);
            Some((if_sound(created)?, statement))
        }))
    }

    /// Checks that one of `owner`'s passkeys has signed a challenge that `asked` was given.
    pub(crate) async fn read_touch(
        &self,
        owner: &Person,
        asked: Option<&Person>,
        answer: Answer,
    ) -> Result<Option<Touch>, Refusal> {
        let Some((statement, text)) = self.open_ticket(asked, &answer.ticket).await? else { return Ok(None) };
        let passkey = owner.passkeys.iter().find(|passkey| passkey.credential == answer.id);
        let Some(passkey) = if_sound(passkey.context("its passkey is not this person's")) else { return Ok(None) };
        let assertion = Assertion {
            id: passkey.id.clone(),
            credential_id: answer.id,
            public_key: passkey.public_key.clone(),
            statement: text,
            client_data_json: answer.client_data,
            authenticator_data: answer.authenticator_data,
            signature: answer.signature,
        };
        let Some(counter) = if_sound(webauthn::verify(&assertion, &statement.origin)) else { return Ok(None) };
        match self.store.count_passkey_use(&passkey.credential, counter).await {
            Err(Error::Conflict(_)) => {
                tracing::warn!(passkey = passkey.id, "a passkey's counter has gone back, so it may have been copied");
                Ok(None)
            }
            counted => Ok(counted.map(|()| Some(Touch { statement, assertion }))?),
        }
    }

    /// The person as a caller, with their touch if `answer` is a sound one. The core says what it is good for, and
    /// puts its refusal on record.
    pub async fn signing(&self, person: &Person, answer: &str) -> Result<Caller, Refusal> {
        let touch = match Answer::read(answer) {
            Some(answer) => self.read_touch(person, Some(person), answer).await?,
            None => None,
        };
        Ok(Caller::Person(Person { touch: touch.map(Box::new), ..person.clone() }))
    }

    /// Whether this is the nonce's first use, on any node. A request keeps the nonces of its own decisions.
    pub(crate) async fn spend_nonce(&self, statement: &Statement) -> Result<bool, Refusal> {
        match self.store.add_submission(&format!("passkey {}", statement.nonce)).await {
            Err(Error::Conflict(_)) => Ok(false),
            added => Ok(added.map(|()| true)?),
        }
    }
}
