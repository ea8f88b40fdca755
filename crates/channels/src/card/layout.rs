//! JSON laid out for reading.

use std::io;

use visto_core::Json;

/// Indentation grows with depth, so that 64 levels would make a text 65 times as long.
const MOST_GROWTH: usize = 4;
const ALLOWANCE: usize = 256;

/// Indented, unless that would make it many times longer.
pub fn laid_out(value: &Json) -> String {
    let compact = value.to_string();
    let mut room = io::Cursor::new(vec![0; compact.len() * MOST_GROWTH + ALLOWANCE].into_boxed_slice());
    let written = serde_json::to_writer_pretty(&mut room, value).ok().map(|()| room.position() as usize);
    written.and_then(|length| str::from_utf8(room.get_ref().get(..length)?).ok()).map_or(compact, String::from)
}
