//! Room for what becomes of a text once it is parsed into content.

use visto_core::{Code, Refusal, weight::Bulk};
use visto_store::capacity;

/// A shorter text is not worth weighing.
const WEIGHED_BYTES: usize = 2 << 10;
/// Content is parsed, checked, sealed with its message, stored and shown.
const COPIES_OF_TEXT: usize = 12;
const COPIES_OF_STRUCTURE: usize = 4;
const MOST_STRUCTURE: usize = 64 << 20;

/// For JSON. It is held until the call ends.
pub async fn make_room(text: &[u8]) -> Result<(), Refusal> {
    if text.len() <= WEIGHED_BYTES {
        return Ok(());
    }
    Ok(capacity::keep(room_for(Bulk::of_json(text))?).await?)
}

pub(crate) fn room_for(Bulk { text, structure }: Bulk) -> Result<usize, Refusal> {
    if structure > MOST_STRUCTURE {
        let detail = "The JSON has too many parts. The limit is about 130,000 small objects or 380,000 small lists.";
        return Err(Refusal::new(Code::TooLarge, detail));
    }
    Ok(if text <= WEIGHED_BYTES { 0 } else { text * COPIES_OF_TEXT + structure * COPIES_OF_STRUCTURE })
}
