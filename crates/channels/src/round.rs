//! One run of one job: how it reaches its recipients, and how that went.

use visto_gate::Holding;

use crate::{
    channel::{Channel, Context},
    fault::Fault,
    retry::Retry,
    trouble::Side,
};

pub struct Round<'a> {
    pub context: &'a Context,
    pub channel: &'a Channel,
    pub holding: &'a Holding,
    pub retry: Retry,
    pub has_reached: bool,
    pub has_complained: bool,
}

impl Round<'_> {
    /// Waits until the recipient may be called again.
    pub async fn take_turn(&self, recipient: &String) -> Result<(), Fault> {
        while let Err(wait) = self.channel.pace.try_turn(recipient)
            && self.context.rest(wait).await
        {}
        if self.context.is_stopping() || !self.holding.liveness()() { Err(Fault::Interrupted) } else { Ok(()) }
    }

    /// A recipient is one of the channel's own addresses, or else a person's email.
    pub async fn address_of(&self, recipient: &String) -> Result<Option<String>, Fault> {
        let gate = &self.context.gate;
        if !self.channel.service.places().is_empty() {
            return Ok(self.channel.service.places().contains(recipient).then(|| recipient.clone()));
        }
        let Some(person) = gate.person(recipient).await? else { return Ok(None) };
        match self.channel.service.address_of(gate, &person).await {
            Err(Fault::NoPlace(_) | Fault::Refused(_)) => Ok(None),
            address => address,
        }
    }

    /// Shows what went wrong for good, without keeping the job from its end.
    pub async fn complain(&mut self, fault: Fault) {
        self.has_complained = true;
        Side::Posting.complain(&self.context.gate, self.channel, &fault).await;
    }

    /// Leaves one message's trouble for a later round, so that it holds up no other. The channel's own is passed on.
    pub async fn defer(&mut self, done: Result<(), Fault>) -> Result<(), Fault> {
        match done {
            Err(fault @ (Fault::Deferred(_) | Fault::NoPlace(_))) => {
                self.retry.left.has_failed = true;
                self.complain(fault).await;
                Ok(())
            }
            Err(Fault::Later(wait)) => {
                self.retry.left.look_in = self.retry.left.look_in.into_iter().chain([wait]).min();
                Ok(())
            }
            done => done,
        }
    }

    /// Whether a plainer message should be tried.
    pub fn calls_for_fallback(&self, fault: &Fault) -> bool {
        matches!(fault, Fault::Refused(_)) || (matches!(fault, Fault::Deferred(_)) && self.retry.keeps_failing())
    }

    /// Gives the posted message, or nothing if it is given up on. The channel's own address is never given up on.
    pub async fn accept(&mut self, recipient: &str, posted: Result<String, Fault>) -> Result<Option<String>, Fault> {
        match posted {
            Ok(message) => {
                self.has_reached = true;
                Ok(Some(message))
            }
            Err(fault @ Fault::NoPlace(_)) if !self.channel.service.places().is_empty() => Err(fault),
            Err(fault @ (Fault::NoPlace(_) | Fault::Refused(_))) => {
                self.complain(Fault::Refused(format!("{recipient} was not reached. {fault}"))).await;
                Ok(None)
            }
            Err(fault) => Err(fault),
        }
    }
}
