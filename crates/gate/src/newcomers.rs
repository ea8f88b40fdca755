//! Whoever is added under the address of someone who was removed is another person.

use visto_core::authority::{Person, PersonId};
use visto_store::{Conflict, Error, Result, Store};

/// The person as they are to be added. Conflicts if the address is taken.
pub(crate) async fn newcomer(store: &Store, person: Person) -> Result<Person> {
    // In this order, or a removal between the two reads would go uncounted.
    if store.listing(person.name()).await?.is_some() {
        return Err(Error::Conflict(Conflict::Row));
    }
    Ok(match store.removals_of(person.name()).await? {
        0 => person,
        removed => Person { id: PersonId::Successor { email: person.name().into(), number: removed + 1 }, ..person },
    })
}
