//! Why a command was not carried out: a stable code, and what to do about it.

use crate::{Period, id::RequestId, question::Question, state::State, words};

words! {
    pub enum Code {
        Malformed = "malformed",
        Unauthenticated = "unauthenticated",
        Forbidden = "forbidden",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        Expired = "expired",
        StaleDigest = "stale_digest",
        WrongState = "wrong_state",
        KeyConflict = "key_conflict",
        LeaseLost = "lease_lost",
        Paused = "paused",
        AwaitingApproval = "awaiting_approval",
        TooLarge = "too_large",
        Invalid = "invalid",
        RateLimited = "rate_limited",
        Unavailable = "unavailable",
        Corrupt = "corrupt",
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    pub code: Code,
    pub detail: String,
    pub flaws: Vec<Flaw>,
    /// The request's state, so that the loser of a race learns who won.
    pub state: Option<State>,
    pub retry_after: Option<Period>,
    /// The request in which an administrator's change waits for another.
    pub request: Option<RequestId>,
    /// If there are any, the command is to be given again with their replies.
    pub questions: Vec<Question>,
}

impl Refusal {
    pub(crate) const SAFE_TO_REPEAT: &str = "It is safe to repeat the call.";

    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        let (detail, flaws, questions) = (detail.into(), Vec::new(), Vec::new());
        Self { code, detail, flaws, state: None, retry_after: None, request: None, questions }
    }

    /// The one answer for a request that does not exist and for one that the caller may not see.
    pub fn no_such_request() -> Self {
        Self::new(Code::NotFound, "There is no such request, or you may not see it. Check the id and your grants.")
    }

    /// For someone whose grants from a provider have lapsed.
    pub fn unconfirmed() -> Self {
        let detail = "Your sign-in provider has not confirmed your grants lately, so they have lapsed. \
            Sign in to the inbox through it again, then repeat the call.";
        Self::new(Code::Forbidden, detail)
    }

    /// For an approval in a step that has not come, or that is complete.
    pub fn out_of_turn() -> Self {
        let detail = "It is not your turn: this request waits for the approvals of another step, which `step` gives. \
            You can reject it or ask for changes at any time.";
        Self { state: Some(State::Pending), ..Self::new(Code::WrongState, detail) }
    }

    /// For an approval, an edit or a resend that came without a good assertion.
    pub fn passkey_needed() -> Self {
        let detail = "This must be signed with a confirmed passkey, which is possible only in the inbox. \
            Open the request's `url`. Rejecting needs no passkey.";
        Self::new(Code::Forbidden, detail)
    }

    pub fn unavailable(detail: &str) -> Self {
        let detail = format!("{detail} {}", Self::SAFE_TO_REPEAT);
        Self { retry_after: Some(Period::seconds(1)), ..Self::new(Code::Unavailable, detail) }
    }

    /// The core asks for facts only once nothing else stands in the way, so no refused or repeated call reads any.
    pub(crate) fn until_answered(questions: Vec<Question>) -> Self {
        Self { questions, ..Self::unavailable("The request's facts could not be read in time.") }
    }

    /// For a writer that has lost its race against others too often.
    pub fn too_busy() -> Self {
        Self::unavailable("Too many calls are changing the same thing.")
    }

    pub fn invalid(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Flaws(vec![Flaw::new(field, problem)]).into_refusal()
    }
}

/// One bad field. `problem` continues a sentence that starts with the field's name.
#[derive(Debug, Clone, PartialEq)]
pub struct Flaw {
    pub field: String,
    pub problem: String,
}

impl Flaw {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }

    /// The list and the index, if the field is one such as `grants[2]`.
    pub fn item(&self) -> Option<(&str, usize)> {
        let (list, index) = self.field.strip_suffix(']')?.rsplit_once('[')?;
        Some((list, index.parse().ok()?))
    }
}

/// Gathers flaws, so that one refusal names every bad field.
#[derive(Debug, Default)]
pub struct Flaws(Vec<Flaw>);

impl Flaws {
    /// Keeps a refusal small when the input is nothing but mistakes.
    const MOST: usize = 100;

    pub fn add(&mut self, field: impl Into<String>, problem: impl Into<String>) {
        if self.0.len() < Self::MOST {
            let mut flaw = Flaw::new(field, problem);
            flaw.field.truncate(flaw.field.floor_char_boundary(200));
            self.0.push(flaw);
        }
    }

    /// Unwraps a result, noting its error against `field`.
    pub fn note<T>(&mut self, field: &str, result: Result<T, String>) -> Option<T> {
        result.map_err(|problem| self.add(field, problem)).ok()
    }

    pub fn has(&self, field: &str) -> bool {
        self.0.iter().any(|flaw| flaw.field == field)
    }

    pub fn absorb(&mut self, refusal: Refusal) {
        refusal.flaws.into_iter().for_each(|flaw| self.add(flaw.field, flaw.problem));
    }

    /// Refuses if anything has been noted.
    pub fn check(&mut self) -> Result<(), Refusal> {
        if self.0.is_empty() { Ok(()) } else { Err(std::mem::take(self).into_refusal()) }
    }

    pub fn into_refusal(self) -> Refusal {
        let sentences: Vec<_> = self.0.iter().map(|flaw| format!("`{}` {}.", flaw.field, flaw.problem)).collect();
        Refusal { flaws: self.0, ..Refusal::new(Code::Invalid, sentences.join(" ")) }
    }
}
