//! Room for what becomes of a text once it is parsed as JSON.

use visto_core::{Code, Refusal, weight};
use visto_gate::capacity;

/// A shorter text is not worth weighing.
const WEIGHED_BYTES: usize = 2 << 10;
/// Content is parsed, checked, sealed with its message, stored and shown.
const COPIES_OF_TEXT: usize = 12;
const COPIES_OF_STRUCTURE: usize = 4;
const MOST_STRUCTURE: usize = 64 << 20;

/// It is held until the call ends.
pub async fn make_room(text: &[u8]) -> Result<(), Refusal> {
    if text.len() <= WEIGHED_BYTES {
        return Ok(());
    }
    let structure = weight::of_structure(text);
    if structure > MOST_STRUCTURE {
        let detail = "The JSON has too many parts. The limit is about 130,000 small objects or 380,000 small lists.";
        return Err(Refusal::new(Code::TooLarge, detail));
    }
    Ok(capacity::keep(text.len() * COPIES_OF_TEXT + structure * COPIES_OF_STRUCTURE).await?)
}
