//! Bounds the work of one check. The validator has no limit of its own, and with `anyOf` in a recursive schema its
//! errors multiply at each level. It reaches the content only through us, so the content ends where the effort does.

use std::cell::Cell;

/// Enough for each value to be tried against some hundreds of alternatives.
const STEPS_PER_BYTE: usize = 40;
const LEAST_STEPS: usize = 500_000;
const MOST_STEPS: usize = 200_000_000;
/// The errors of alternatives count too, although they are never shown.
const MOST_ERRORS: usize = 5000;
const MOST_MATCHING: usize = 200_000_000;

#[derive(Clone, Copy)]
pub(super) enum Effort {
    /// Looks at a member or an item.
    Steps,
    Errors,
    /// Bytes of text times the size of the pattern that they are held against.
    Matching,
}

thread_local! {
    /// What is left of each effort, or else the one that ran out.
    static LEFT: Cell<Result<[usize; 3], Effort>> = const { Cell::new(Ok([usize::MAX; 3])) };
    /// The size of the patterns that a member's name may be held against.
    static NAME_COST: Cell<usize> = const { Cell::new(0) };
}

/// Runs a check of content that has this weight. If an effort ran out, its verdict means nothing from that point on.
pub(super) fn bounded<T>(weight: usize, name_cost: usize, check: impl FnOnce() -> T) -> (T, Option<Effort>) {
    let steps = weight.saturating_mul(STEPS_PER_BYTE).clamp(LEAST_STEPS, MOST_STEPS);
    LEFT.set(Ok([steps, MOST_ERRORS, MOST_MATCHING]));
    NAME_COST.set(name_cost);
    let verdict = check();
    NAME_COST.set(0);
    (verdict, LEFT.replace(Ok([usize::MAX; 3])).err())
}

/// The validator matches `patternProperties` by itself, so each name is paid for as it is handed over.
pub(super) fn spend_on_name(name: &str) -> bool {
    spend(Effort::Steps, 1) && spend(Effort::Matching, name.len().saturating_mul(NAME_COST.get()))
}

/// Gives whether the check may go on.
pub(super) fn spend(effort: Effort, amount: usize) -> bool {
    let left = LEFT.get().and_then(|mut left| {
        left[effort as usize] = left[effort as usize].checked_sub(amount).ok_or(effort)?;
        Ok(left)
    });
    LEFT.set(left);
    left.is_ok()
}
