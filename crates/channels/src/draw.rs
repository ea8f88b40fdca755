//! Draws a notice from a request: its card, a reminder or an alert.

use visto_core::{
    attention::missing_grants,
    cards::{CardState, Occasion, Reason},
    cause::Cause,
    literal::{mark, marked},
    request::{Decider, Decision, Request, State, Verdict, Via},
    revision::Sealed,
    steps::Step,
    words,
};
use visto_gate::admin::COMMAND_LINE;

use crate::{
    card::{Card, Comparison, Field, Part, Record, Recorded, Value, lookalikes, standing},
    channel::{Channel, Context},
    cover::{NEXT_HOUR, coverage},
    notice::{Button, Entry, Label, Line, Notice, Subject, brief, in_utc},
    ticket::Ticket,
};

/// In bytes. It bounds what an outcome adds to a card.
const BRIEF: usize = 200;

words! {
    /// How much of its revision a card shows. That is settled when it is posted, and only a whole one has Approve.
    pub enum Extent {
        Whole = "whole",
        WithoutFiles = "without_files",
        Title = "title",
        Link = "link",
    }
}

impl Notice {
    fn about(context: &Context, channel: &Channel, request: &Request, occasion: Occasion, lead: &str) -> Self {
        let state = (occasion.revision == request.sealed().revision).then(|| CardState::of(request).state);
        let subject = Some(Subject { request: request.id.clone(), occasion, version: request.version, state });
        let url = format!("{}/requests/{}", context.channels.public_url, request.id);
        Self { subject, ..Self::new(channel.language, channel.language.say(lead, &[]), url) }
    }

    /// The card of one revision, as the request stands now. Without `sealed` it is only a link.
    pub(crate) fn card(
        context: &Context,
        channel: &Channel,
        request: &Request,
        occasion: Occasion,
        sealed: Option<&Sealed>,
        extent: Extent,
    ) -> Self {
        let shown = Some(CardState::of(request)).filter(|shown| shown.revision == occasion.revision);
        let lead = match shown.map(|shown| shown.state) {
            None => "card-replaced".into(),
            Some(State::Pending) => format!("card-{}", occasion.reason),
            Some(state) => format!("state-{state}"),
        };
        let mut notice = Self::about(context, channel, request, occasion, &lead);
        let sealed = sealed.filter(|_| channel.shows(request) && extent != Extent::Link);
        match sealed {
            Some(sealed) if extent == Extent::Title => {
                notice.title = Some(brief(&sealed.heading(), BRIEF));
                notice.warnings.push(notice.say("card-too-long"));
            }
            Some(sealed) => notice.show(&Card::new(sealed).with_texts_once(channel.language), &request.agent_name),
            None => {}
        }
        notice.tell_decisions(request, occasion.revision, sealed.is_some());
        notice.status.extend(request.erased.as_ref().map(|_| notice.say("card-erased").into()));
        let Some(shown) = shown else {
            notice.status.push(notice.with("card-replaced-text", &request.sealed().revision.to_string()).into());
            return notice;
        };
        notice.tell_standing(request, shown, sealed.is_some());
        if extent == Extent::WithoutFiles && shown.state == State::Pending {
            notice.warnings.push(notice.say("card-without-files"));
        }
        if shown.state == State::Pending && channel.withholds(request) {
            notice.status.push(notice.say("card-withheld").into());
        }
        let needs_passkey = request.sealed().needs_passkey();
        if shown.state == State::Pending && needs_passkey {
            notice.status.push(notice.say("card-passkey").into());
        }
        let is_whole = extent == Extent::Whole && sealed.is_some();
        notice.ticket = Some(Ticket::write(context.gate.secret(), request, is_whole));
        notice.buttons = match shown.state {
            _ if sealed.is_none() => Vec::new(),
            State::Pending if is_whole && !needs_passkey => {
                vec![Button::Approve, Button::Reject, Button::RequestChanges]
            }
            State::Pending => vec![Button::Reject, Button::RequestChanges],
            State::Approved => vec![Button::Undo],
            _ => Vec::new(),
        };
        if notice.buttons.contains(&Button::Approve) && channel.service.is_chat() {
            notice.offer_standing(request);
        }
        notice
    }

    /// A reminder or an alert. It is never redrawn, so it has no buttons.
    pub(crate) fn nudge(context: &Context, channel: &Channel, request: &Request, occasion: Occasion) -> Self {
        let lead = match (occasion.reason, occasion.cause) {
            (_, Some(cause)) if cause.is_retry() => "card-alert-delayed".into(),
            (_, Some(cause)) => format!("card-alert-{cause}"),
            (Reason::Alert, None) => format!("card-alert-{}", request.state),
            (Reason::Voided, None) => "card-voided".into(),
            _ => "card-reminder".into(),
        };
        let mut notice = Self::about(context, channel, request, occasion, &lead);
        let may_quote = channel.shows(request) && !occasion.is_for_admins();
        notice.title = may_quote.then(|| brief(&request.sealed().heading(), BRIEF));
        match occasion.cause {
            None | Some(Cause::Failed | Cause::Unknown) => {
                notice.tell_standing(request, CardState::of(request), may_quote)
            }
            Some(cause) => notice.tell_cause(request, cause, may_quote),
        }
        if occasion.is_for_admins() {
            notice.url = format!("{}/?show=attention", context.channels.public_url);
        }
        notice
    }

    fn offer_standing(&mut self, request: &Request) {
        let Some(terms) = request.sealed().standing.as_ref().filter(|terms| NEXT_HOUR <= terms.max_for) else { return };
        let covers = coverage(request.sealed(), &request.agent_name, terms.max, self.language);
        self.status.push(Line { words: self.say("card-standing"), quote: Some(covers) });
        self.buttons.push(Button::ApproveStanding);
    }

    fn tell_cause(&mut self, request: &Request, cause: Cause, may_quote: bool) {
        let words = self.with(&format!("cause-{cause}"), &brief(&missing_grants(request, None), BRIEF));
        let error = request.delivery.answer.error.as_deref().filter(|_| may_quote && cause.is_of_delivery());
        self.status.push(Line { words, quote: quote(error) });
        self.moment = request.deadline().map(|deadline| (self.say("expires"), deadline));
    }

    fn with(&self, key: &str, x: &str) -> String {
        self.language.say(key, &[("x", x.into())])
    }

    fn show(&mut self, card: &Card<'_>, agent: &str) {
        let sealed = card.sealed;
        self.title = Some(marked(&sealed.heading())).filter(|title| !title.trim().is_empty());
        for (key, _) in [("hidden", card.has_hidden()), ("lookalike", card.has_lookalikes())].iter().filter(|w| w.1) {
            self.warnings.push(format!("{} {}", self.say(key), self.say(&format!("{key}-text"))));
        }
        if !sealed.changed_facts().is_empty() {
            self.warnings.push(format!("{} {}", self.say("facts-changed"), self.say("facts-changed-text")));
        }
        for field in card.fields_beside_mail() {
            if let Some(parts) = card.parts_of(field) {
                parts.iter().for_each(|part| self.show_part(part));
                continue;
            }
            for (index, value) in field.values.iter().enumerate() {
                let number = if field.values.len() > 1 { format!(" {}", index + 1) } else { String::new() };
                let label = match field.kind {
                    Some(_) => Label::Ours(marked(&field.label) + &number),
                    None if field.label.trim().is_empty() => Label::Agents(format!("{:?}", field.label)),
                    None => Label::Agents(marked(&field.label)),
                };
                self.add(label, if field.is_address(value) { address(&value.text) } else { marked(&value.text) });
            }
            card.comparison(field).inspect(|comparison| self.show_comparison(field, comparison));
        }
        if let Some(link) = &sealed.link {
            let label = self.say("card-record");
            if link.chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/?#=&%+".contains(c)) {
                self.entries.push(Entry::Link { label, url: link.clone() });
            } else {
                self.add(Label::Ours(label), address(link));
            }
        }
        let scope = sealed.scope.as_ref().map(|scope| scope.as_str());
        let about = [(self.say("reference"), sealed.reference.as_deref()), (self.say("scope"), scope)];
        for (label, text) in about.into_iter().chain([(self.with("reasons", agent), sealed.summary.as_deref())]) {
            text.inspect(|text| self.add(Label::Ours(label), marked(text)));
        }
        self.status.extend(sealed.title_by_agent.then(|| self.with("title-by-agent", agent).into()));
        for fired in &sealed.rules {
            let label = self.say(&format!("rule-{}", card.effect_of(fired))).trim_end_matches(':').into();
            let note = fired.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
            self.add(Label::Ours(label), marked(&format!("{}{note}", fired.rule)));
        }
        card.records.iter().for_each(|record| self.show_record(record));
        self.entries.push(Entry::Heading(self.say(if card.message.is_empty() { "effect-agent" } else { "exact" })));
        for (part, text) in &card.message {
            let label = self.language.find(&format!("part-{part}"), &[]).unwrap_or_else(|| part.to_string());
            self.add(
                Label::Ours(label),
                if card.addresses().iter().any(|(list, _)| list == part) { address(text) } else { marked(text) },
            );
        }
    }

    fn show_part(&mut self, part: &Part) {
        let (name, text) = (marked(&part.label), marked(&part.text()));
        match part.syntax.filter(|_| !text.trim().is_empty()) {
            Some(syntax) => self.entries.push(Entry::Code { name, text, syntax }),
            None => self.add(Label::Agents(name), text),
        }
    }

    fn show_comparison(&mut self, field: &Field<'_>, comparison: &Comparison) {
        let words = || self.say(if comparison.differs() { "fact-differs" } else { "fact-same" });
        let text =
            format!("{} ({})", self.recorded(&comparison.text), comparison.gap().map_or_else(words, String::from));
        self.add(Label::Ours(self.with("fact-beside", &marked(&field.label))), text);
    }

    fn show_record(&mut self, record: &Record<'_>) {
        self.entries.push(Entry::Heading(self.with("fact-heading", &marked(&record.label))));
        for Recorded { field, was, is_rechecked } in &record.entries {
            let show =
                |value: &Value<'_>| if field.is_address(value) { address(&value.text) } else { marked(&value.text) };
            let (label, text) = (marked(&field.label), field.values.iter().map(show).collect::<Vec<_>>().join("\n"));
            let note = if *is_rechecked { String::new() } else { format!(" ({})", self.say("fact-informs")) };
            self.add(Label::Ours(format!("{label}{note}")), self.recorded(&text));
            was.iter().for_each(|was| self.add(Label::Ours(self.with("fact-before", &label)), self.recorded(was)));
        }
        self.add(
            Label::Ours(self.say("fact-source")),
            marked(&format!("{}, {}", record.source, in_utc(record.fact.read_at))),
        );
    }

    fn recorded(&self, text: &str) -> String {
        if text.is_empty() { self.say("fact-none") } else { marked(text) }
    }

    fn tell_decisions(&mut self, request: &Request, revision: u32, may_quote: bool) {
        let name = |decision: &Decision| match &decision.by {
            Decider::Person { name, .. } if decision.via == Via::Standing => {
                self.with("by-standing", &brief(name, BRIEF / 2))
            }
            Decider::Person { name, .. } => match &decision.on_behalf_of {
                Some(giver) => {
                    let names = [("x", brief(name, BRIEF / 2).into()), ("y", brief(giver.name(), BRIEF / 2).into())];
                    self.language.say("in-place-of", &names)
                }
                None => brief(name, BRIEF / 2),
            },
            Decider::Rule(rule) => self.with("card-rule", &brief(rule, BRIEF / 2)),
        };
        let decisions = || request.decisions.iter().filter(|decision| decision.revision == revision);
        let counts = |decision: &&Decision| !decision.fills.is_empty() || matches!(decision.by, Decider::Rule(_));
        let approvals = decisions().filter(|decision| decision.verdict == Verdict::Approve).filter(counts);
        let approvers = Some(approvals.map(name).collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
        let approved = approvers.map(|names| Line::from(self.with("approved-by", &brief(&names, BRIEF))));
        let declined = decisions().rfind(|decision| decision.verdict != Verdict::Approve).map(|decision| Line {
            words: self.with(&format!("card-{}-by", decision.verdict), &name(decision)),
            quote: quote(decision.comment.as_deref().filter(|_| may_quote)),
        });
        self.status.extend(approved.into_iter().chain(declined));
        if request.standing.as_ref().is_some_and(|standing| standing.revision == revision) {
            self.status.push(self.say("card-standing-given").into());
        }
    }

    /// The chain is one line, which a card has room for however many steps there are.
    fn tell_steps(&mut self, request: &Request) {
        let Some(turn) = request.turn().filter(|_| request.has_steps()) else { return };
        let link = |step: Step| {
            let needs = request.sealed().needs.iter().filter(|need| need.step == step.number);
            let permissions: Vec<_> = needs.map(|need| need.permissions.join(" + ")).collect();
            let key = match step.number {
                _ if step.given == step.needed => "card-step-done",
                number if number == turn => "card-step-now",
                _ => "card-step-later",
            };
            self.language.say(key, &[("n", step.number.into()), ("x", permissions.join(", ").into())])
        };
        let chain: Vec<_> = request.steps().into_iter().map(link).collect();
        // An agent may name a permission of its own, so the chain is quoted like its other text.
        let words = self.language.say("card-turn-text", &[("n", turn.into())]);
        self.status.push(Line { words, quote: quote(Some(&chain.join(" → "))) });
    }

    fn tell_standing(&mut self, request: &Request, shown: CardState, may_quote: bool) {
        let delivery = &request.delivery;
        if request.may_have_gone_out() {
            self.warnings.push(format!("{} {}", self.say("restored"), self.say("restored-text")));
        }
        if let Some(pause) = &request.held {
            let by = if pause.by == COMMAND_LINE {
                self.say("by-command-line")
            } else {
                self.with("by", &brief(&pause.by, BRIEF / 2))
            };
            let words = self.with(if request.is_held_back() { "card-held" } else { "card-held-pending" }, &by);
            self.status.push(Line { words, quote: quote(pause.reason.as_deref().filter(|_| may_quote)) });
            if request.is_held_back() {
                self.moment = Some((self.say("expires"), request.last_call()));
                return;
            }
        }
        if shown.state == State::Pending {
            let (given, needed) = (request.approvals_given().to_string(), request.approvals_needed());
            if needed > 1 {
                let counts = [("x", given.into()), ("y", needed.to_string().into())];
                self.status.push(self.language.say("approvals", &counts).into());
            }
            self.tell_steps(request);
            self.status.extend((request.approvals_voided() > 0).then(|| self.say("voided").into()));
            self.moment = Some((self.say("expires"), request.sealed().expires_at));
            return;
        }
        let words = if shown.is_retrying && !delivery.is_stopped_by_facts() {
            self.say("card-retrying")
        } else {
            self.say(&format!("standing-{}", standing(request, shown.state)))
        };
        let has_error = may_quote && matches!(shown.state, State::Failed | State::Unknown);
        self.status.push(Line { words, quote: quote(delivery.answer.error.as_deref().filter(|_| has_error)) });
        if let Some(check) = delivery.last_check().filter(|_| shown.state == State::Unknown) {
            let said = check.answer.error.as_deref().or(check.answer.response.as_deref()).filter(|_| may_quote);
            self.status.push(Line { words: self.say(&format!("finding-{}", check.finding)), quote: quote(said) });
        }
        let is_settled = matches!(shown.state, State::Sent | State::Failed);
        let resolved = delivery.resolutions.last().filter(|last| is_settled && last.attempt == delivery.attempts);
        if let Some((Decider::Person { name, .. }, resolution)) = resolved.map(|last| (&last.by, last.resolution)) {
            self.status.push(self.with(&format!("event-resolved-{resolution}"), &brief(name, BRIEF / 2)).into());
        }
        if shown.state == State::Approved && !shown.is_retrying && request.sealed().undo_window.0 > 0 {
            self.moment = request.ready_at.map(|at| (self.say("undo-goes"), at));
        }
    }
}

fn quote(text: Option<&str>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty()).map(|text| brief(text, BRIEF))
}

/// Marks hidden characters, and each letter that passes for another.
fn address(text: &str) -> String {
    let (mut shown, mut from) = (String::new(), 0);
    for at in lookalikes(text) {
        let Some(letter) = text[at..].chars().next() else { continue };
        shown.extend([marked(&text[from..at]), letter.into(), mark(letter)]);
        from = at + letter.len_utf8();
    }
    shown + &marked(&text[from..])
}
