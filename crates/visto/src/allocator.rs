//! The allocator keeps freed memory for a second, which is quick for small work. Large work frees so much in that time
//! that the node would pass its budget, so while there is any, memory goes back to the system at once.

use std::time::Duration;

use mimalloc::{option_get, option_set, sys::mi_option_purge_delay};
use visto_gate::capacity::Capacity;

const INTERVAL: Duration = Duration::from_millis(250);
const LARGE_WORK_BYTES: usize = 16 << 20;

pub async fn follow(capacity: Capacity) {
    let usual = option_get(mi_option_purge_delay);
    loop {
        tokio::time::sleep(INTERVAL).await;
        option_set(mi_option_purge_delay, if capacity.used() > LARGE_WORK_BYTES { 0 } else { usual });
    }
}
