//! A chat message has little room, so a long text that the outgoing message holds unchanged is shown only once.

use visto_core::{Json, revision::Message};
use visto_locale::Language;

use super::Card;

/// In bytes. Shorter texts cost little, and read best in both places.
const LONG: usize = 200;

impl Card<'_> {
    /// Every character of every field stays on the card. Where the message has a text as it is, the field points there.
    /// Where it has it escaped, the field is easier to read, and the message gets the field's label in brackets.
    pub fn with_texts_once(mut self, language: Language) -> Self {
        let long_text = |card: &Self, index: usize| {
            let field = &card.fields[index];
            let [value] = &field.values[..] else { return None };
            let text = card.sealed.content.get(field.name)?.as_str()?;
            (text == value.text && text.len() >= LONG && !field.is_address(value)).then(|| text.to_owned())
        };
        // A text that is a whole mail is left out as it is.
        let beside_mail: Vec<_> = self.fields_beside_mail().iter().map(|field| field.name).collect();
        let texts = (0..self.fields.len()).filter_map(|index| Some((index, long_text(&self, index)?)));
        let texts: Vec<_> = texts.filter(|(index, _)| beside_mail.contains(&self.fields[*index].name)).collect();
        let shortened = self.shorten_body(&texts);
        for (index, text) in texts.iter().filter(|(index, _)| !shortened.contains(index)) {
            if self.message.iter().any(|(_, part)| part.contains(text)) {
                let length = [("n", text.chars().count().into())];
                self.fields[*index].values[0].text = language.say("card-in-message", &length);
            }
        }
        self
    }

    /// Gives the fields whose labels now stand in the body.
    fn shorten_body(&mut self, texts: &[(usize, String)]) -> Vec<usize> {
        let escape = match &self.sealed.message {
            Some(Message::Http(http)) if http.content_type.contains("json") => as_json,
            Some(Message::Http(http)) if http.content_type.contains("x-www-form-urlencoded") => as_form,
            Some(Message::Mcp(_)) => as_json,
            _ => return Vec::new(),
        };
        // Brackets of the agent's own could pass for ours.
        let is_body = |(part, text): &&mut (&str, String)| matches!(*part, "Body" | "Arguments") && !text.contains('⟦');
        let Some((part, body)) = self.message.iter_mut().find(is_body) else { return Vec::new() };
        let mut shortened = Vec::new();
        for (index, text) in texts {
            let (label, escaped) = (&self.fields[*index].label, escape(text));
            let is_clear = label.chars().all(|c| c.is_alphanumeric() || " _-".contains(c))
                && self.fields.iter().filter(|field| field.label.eq_ignore_ascii_case(label)).count() == 1;
            let is_within_escape = |(at, _): (usize, &str)| body[..at].ends_with(['\\', '%']);
            if is_clear
                && escaped != *text
                && body.contains(&escaped)
                && !body.match_indices(&escaped).any(is_within_escape)
            {
                *body = body.replace(&escaped, &format!("⟦{label}⟧"));
                shortened.push(*index);
            }
        }
        if !shortened.is_empty() {
            *part = if *part == "Body" { "Body-short" } else { "Arguments-short" };
        }
        shortened
    }
}

fn as_json(text: &str) -> String {
    let quoted = Json::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

fn as_form(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
