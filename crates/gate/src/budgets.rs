//! Reads what has been spent, under the budgets of the configuration and under those that it has replaced.

use visto_core::{
    Refusal, Timestamp,
    action::{Action, Adoption, Draw, FormerBudget, Tally},
    json::Object,
};

use crate::gate::{Edition, Gate};

#[derive(Default)]
pub(crate) struct Spent {
    pub draws: Vec<Draw>,
    pub tallies: Vec<Tally>,
}

impl Gate {
    /// Has the ledgers of version 0.1 count from now on, whatever becomes of the file. Call it before serving.
    pub async fn adopt_ledgers(&self) -> Result<(), Refusal> {
        let records: Vec<_> = self.unadopted(&self.catalog()).await?.into_iter().map(|former| former.record).collect();
        if !records.is_empty() {
            self.store.put_budgets(&records).await?;
        }
        Ok(())
    }

    /// What [`Self::adopt_ledgers`] would store.
    pub(crate) async fn unadopted(&self, catalog: &Edition) -> Result<Vec<FormerBudget>, Refusal> {
        let actions = catalog.all_settings();
        if actions.iter().all(|action| action.budgets().next().is_none()) {
            return Ok(Vec::new());
        }
        let ledgers = self.store.unadopted_ledgers().await?;
        let Some(&(_, last_spent_at)) = ledgers.first() else { return Ok(Vec::new()) };
        let mut adoption = Adoption::new(&actions);
        for (ledger, at) in &ledgers {
            self.store.requests_made_at(*at).await?.iter().for_each(|request| adoption.hear(ledger, request));
        }
        Ok(adoption.records().into_iter().map(|record| FormerBudget { record, last_spent_at }).collect())
    }

    /// `former` are budgets to count beside those that the store knows of.
    pub(crate) async fn spent(
        &self,
        catalog: &Edition,
        action: &Action,
        content: &Object,
        mut former: Vec<FormerBudget>,
        now: Timestamp,
    ) -> Result<Spent, Refusal> {
        let Some(first) = action.budgets().next() else { return Ok(Spent::default()) };
        let mut all: Vec<_> = catalog.all_settings().into_iter().flat_map(Action::budgets).collect();
        all.retain(|budget| budget.owner() == first.owner());
        let unlisted: Vec<_> = action.budgets().filter(|own| all.iter().all(|other| other.key != own.key)).collect();
        all.extend(unlisted);
        former.extend(self.store.former_budgets(&all, now).await?);
        let (draws, mut tallies) = (action.draws(content, &all, &former, self.secret(), now), Vec::new());
        for query in draws.iter().flat_map(Draw::queries).cloned().collect::<Vec<_>>() {
            tallies.push(self.store.tally(query, now).await?);
        }
        Ok(Spent { draws, tallies })
    }
}
