//! A restored backup cannot know what was decided or sent after it was made, so nothing goes out on its word.

use super::Transition;
use crate::{
    Timestamp,
    delivery::Answer,
    event::Actor,
    request::State,
    standing::{ENDED, End},
};

impl Transition<'_> {
    /// Comes before deadlines are applied: an approved request that has since run out may well have been sent.
    pub(super) fn restore(&mut self, backup: Timestamp) {
        // A slow node may repeat what another has finished, and must not undo what was decided since.
        if self.request.has_taken_in_restore(backup) {
            return;
        }
        self.end_standing(End::Restored, Actor::gate());
        if self.has_recorded(ENDED)
            && let Some(standing) = &mut self.request.standing
        {
            standing.restored_from = Some(backup);
        }
        if self.request.state.is_closed() {
            return;
        }
        self.request.restored_from = Some(backup);
        // It may have been sent again since the receiver was asked.
        self.request.delivery.confirmation = None;
        self.record("restored", Actor::gate());
        if matches!(self.request.state, State::Approved | State::Sending) {
            let doubt = "The database was restored from a backup. This may have been sent after the backup was made.";
            self.request.delivery.answer = Answer::error(doubt);
            // This doubt is a new one under an old attempt's number, and its resolution is no repeat.
            self.request.delivery.resolutions.clear();
            self.close_delivery(State::Unknown, Actor::gate());
        }
    }
}
