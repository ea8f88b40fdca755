//! Reads an action's facts for a revision that is about to be sealed.

use super::{Action, Circumstances, Values, source::Source};
use crate::{
    Code, Refusal,
    fact::Reply,
    refusal::Flaws,
    revision::{Fact, Sealed},
};

impl Action {
    /// The names of the destinations that its facts are read from.
    pub fn fact_sources(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().map(|source| source.via.as_str())
    }

    /// For each fact, its name and the name and pointer of each field.
    pub fn fact_pointers(&self) -> impl Iterator<Item = (&str, Vec<(&str, &str)>)> {
        self.sources.iter().map(Source::pointers)
    }

    /// What belongs in `sealed.facts` before [`Self::prepare`]. A draft has none, and reads none.
    pub(crate) fn read_facts(
        &self,
        sealed: &Sealed,
        circumstances: &Circumstances<'_>,
        replies: &[Reply],
    ) -> Result<Vec<Fact>, Refusal> {
        let Some(content) = sealed.content.as_object().filter(|_| !self.sources.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut flaws = Flaws::default();
        let missing = self.shape.check(content, &mut flaws);
        flaws.check()?;
        if !missing.is_empty() {
            return Ok(Vec::new());
        }
        let values = Values {
            asker: circumstances.asker(sealed.scope.as_ref(), sealed.proxied_call()),
            ..Values::of(&self.shape, content)
        };
        let questions: Option<Vec<_>> = self.sources.iter().map(|source| source.question(values, &mut flaws)).collect();
        flaws.check()?;
        let questions = questions
            .ok_or_else(|| Refusal::invalid("content", "lacks a value that is needed to look up the action's facts"))?;

        // A record that is not there is worth hearing of even while another source is down.
        let (mut facts, mut outage) = (Vec::new(), None);
        for (source, reply) in self.sources.iter().zip(Reply::find_all(questions, replies, circumstances.now)?) {
            match source.read(reply) {
                Ok(fact) => facts.push(fact),
                Err(refusal) if refusal.code == Code::Invalid => flaws.absorb(refusal),
                Err(refusal) => outage = Some(refusal),
            }
        }
        flaws.check()?;
        outage.map_or(Ok(facts), Err)
    }
}
