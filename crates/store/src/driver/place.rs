//! Where a database lives, in a form that a copy of it does not share.

use std::{path::Path, time::SystemTime};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kinship {
    Same,
    /// The same PostgreSQL cluster on another timeline: a replica that took over, or a point-in-time recovery.
    Promoted,
    Other,
}

/// When the file was made, if the system says, and its number.
pub(super) fn of_file(path: &Path) -> std::io::Result<String> {
    let file = path.metadata()?;
    let made = file.created().ok().and_then(|made| made.duration_since(SystemTime::UNIX_EPOCH).ok());
    #[cfg(unix)]
    let number = std::os::unix::fs::MetadataExt::ino(&file);
    #[cfg(not(unix))]
    let number = 0;
    Ok(format!("file {} {number}", made.map_or(0, |made| made.as_nanos())))
}

pub fn kinship(then: &str, now: &str) -> Kinship {
    let same_if = |is_same, otherwise| if is_same { Kinship::Same } else { otherwise };
    match [then, now].map(|place| place.split(' ').collect::<Vec<_>>()).each_ref().map(Vec::as_slice) {
        [["file", "0", one], ["file", _, other]] | [["file", _, one], ["file", "0", other]] => {
            same_if(one == other, Kinship::Other)
        }
        // Some file systems number their files anew with each mount, and others reuse a number at once.
        [["file", one, _], ["file", other, _]] => same_if(one == other, Kinship::Other),
        [["postgres", one, timeline], ["postgres", other, new]] if one == other => {
            same_if(timeline == new, Kinship::Promoted)
        }
        _ => Kinship::Other,
    }
}
