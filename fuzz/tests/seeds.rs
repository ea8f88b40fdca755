//! Runs the targets without libFuzzer, so that they keep up with the code.

use std::{fs, panic, path::Path};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use visto_fuzz::TARGETS;

const VARIATIONS: usize = 1500;

/// One seed, with a short stretch replaced by a stretch of another.
fn variation(seeds: &[Vec<u8>], random: &mut StdRng) -> Vec<u8> {
    let mut stretch = || {
        let seed = &seeds[random.random_range(0..seeds.len())];
        let start = random.random_range(0..=seed.len());
        (seed, start..seed.len().min(start + random.random_range(0..8)))
    };
    let ((one, gap), (other, filling)) = (stretch(), stretch());
    [&one[..gap.start], &other[filling], &one[gap.end..]].concat()
}

#[test]
fn the_properties_hold_for_the_seeds_and_their_variations() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), TARGETS.len(), "each folder of seeds needs a target");
    for (name, target) in TARGETS {
        let files = fs::read_dir(folder.join(name)).unwrap();
        let mut seeds: Vec<_> = files.map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
        seeds.sort();
        let mut random = StdRng::seed_from_u64(0);
        let variations = (0..VARIATIONS).map(|_| variation(&seeds, &mut random));
        let is_accepted = |input: &Vec<u8>| match panic::catch_unwind(|| target(input)) {
            Ok(result) => result.is_some(),
            Err(_) => panic!("`{name}` fails on \"{}\"", input.escape_ascii()),
        };
        let accepted = seeds.iter().cloned().chain(variations).filter(is_accepted).count();
        assert!(accepted > VARIATIONS / 50, "`{name}` accepts only {accepted} inputs, so it checks too little");
    }
}
