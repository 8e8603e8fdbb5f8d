//! Arbitrary trees are restored exactly.

use fastrand::Rng;

use crate::support::Fixture;
use crate::support::random::{generate_bytes, mutate_tree};

const CHUNK_BYTES: usize = 1 << 20;

#[test]
pub fn random_trees_round_trip() {
    for seed in 0..20 {
        let fixture = Fixture::new();
        let mut rng = Rng::with_seed(seed);
        mutate_tree(&mut rng, &fixture.project, 3);
        let first_tree = fixture.read_project_tree();
        fixture.create_snapshot("first");
        let summary = fixture.record_run(|| mutate_tree(&mut rng, &fixture.project, 3));
        let second_tree = fixture.read_project_tree();
        assert_eq!(summary.run.is_some(), first_tree != second_tree, "seed {seed}");

        let report = fixture.restore_snapshot("first");
        assert_eq!(fixture.read_project_tree(), first_tree, "seed {seed}");
        assert_eq!(report.skipped, [], "seed {seed}");
        assert!(fixture.store.diff_snapshot("first").unwrap().paths.is_empty(), "seed {seed}");
        if let Some(run) = summary.run {
            fixture.undo_run(report.run);
            assert_eq!(fixture.read_project_tree(), second_tree, "seed {seed}");
            fixture.store.collect_garbage().unwrap();
            fixture.undo_run(Some(run.id));
            assert_eq!(fixture.read_project_tree(), first_tree, "seed {seed}");
        }
        assert_eq!(fixture.read_snapshot_tree("first"), first_tree, "seed {seed}");
    }
}

#[test]
fn sizes_around_the_chunk_boundary_round_trip() {
    let fixture = Fixture::new();
    let sizes =
        [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES, 3 * CHUNK_BYTES + 7];
    for size in sizes {
        fixture.write_file(format!("random{size}"), generate_bytes(size as u64, size));
        fixture.write_file(format!("zeros{size}"), vec![0; size]);
    }
    fixture.create_snapshot("sizes");
    fixture.store.collect_garbage().unwrap();
    assert_eq!(fixture.read_snapshot_tree("sizes"), fixture.read_project_tree());
}
