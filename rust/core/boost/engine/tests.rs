//! The engine beside a plain search through every split.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::tree::{FeatureShape, MISSING_CODE};

const BINS: u8 = 6;

fn settings(min_samples_leaf: usize) -> Settings {
    Settings {
        objective: Objective::Squared,
        rounds: 1,
        learning_rate: 1.0,
        max_leaf_nodes: 2,
        max_depth: 1,
        min_samples_leaf,
        l2: 0.0,
        max_features: 1.0,
        subsample: 1.0,
        thresholds: 255,
        stops_early: true,
        keeps_scores: false,
        patience: 1,
        overrun: 1.0,
        monotone: Vec::new(),
        seed: 0,
    }
}

/// The RMSE after one stump on row-major `codes`, which are stored as sparse if `density` is low.
fn stump_error(codes: &[u8], targets: &[f64], density: f32, min_samples_leaf: usize) -> f64 {
    let (width, control) = (codes.len() / targets.len(), &Control::default());
    let bins = 1 + codes.iter().filter(|&&code| code != MISSING_CODE).max().unwrap_or(&1).max(&1);
    let shapes = vec![FeatureShape { bins: bins.into(), default: 1, density }; width];
    let mut builder = CodeGroupBuilder::new(shapes, targets.len()).unwrap();
    let copy = |rows: std::ops::Range<usize>, out: &mut [u8]| {
        out.copy_from_slice(&codes[rows.start * width..rows.end * width]);
    };
    builder.add_rows(targets.len(), &copy, control).unwrap();
    let matrix = &CodeMatrix::new(vec![builder.finish().into()]);
    let rows = Rows { matrix, targets, weights: None, held_out: &[] };
    train(&settings(min_samples_leaf), rows, 2, control).unwrap().history[0][0]
}

fn least_error(codes: &[u8], targets: &[f64], min_samples_leaf: usize) -> f64 {
    let width = codes.len() / targets.len();
    let squares = |side: &[f64]| {
        let mean = side.iter().sum::<f64>() / side.len() as f64;
        side.iter().map(|y| (y - mean).powi(2)).sum::<f64>()
    };
    let mut least = squares(targets);
    for (feature, threshold) in (0..width).flat_map(|f| (0..BINS).map(move |code| (f, code))) {
        for missing_left in [false, true] {
            let mut sides = [Vec::new(), Vec::new()];
            for (row, &y) in codes.chunks(width).zip(targets) {
                let code = row[feature];
                let is_right = if code == MISSING_CODE { !missing_left } else { code > threshold };
                sides[usize::from(is_right)].push(y);
            }
            if sides.iter().all(|side| side.len() >= min_samples_leaf) {
                least = least.min(squares(&sides[0]) + squares(&sides[1]));
            }
        }
    }
    (least / targets.len() as f64).sqrt()
}

proptest! {
    #[test]
    fn a_stump_takes_the_best_split(
        targets in vec(-5.0..5.0, 4..90),
        codes in vec(prop_oneof![6 => 0..BINS, 1 => Just(MISSING_CODE)], 90 * 40),
        (width, bins, has_missing) in (1..=40usize, prop_oneof![Just(2), Just(BINS)], any::<bool>()),
        density in prop_oneof![Just(0.01f32), Just(1.0)],
        min_samples_leaf in 1..12usize,
    ) {
        let code = |&code: &u8| if code == MISSING_CODE && has_missing { code } else { code % bins };
        let codes = &Vec::from_iter(codes[..width * targets.len()].iter().map(code));
        let found = stump_error(codes, &targets, density, min_samples_leaf);
        prop_assert!((found - least_error(codes, &targets, min_samples_leaf)).abs() < 2e-3);
    }
}

#[test]
fn counts_that_wrap_round_neither_hide_a_split_nor_allow_a_small_leaf() {
    // With five rows in a leaf, counts have ten bits.
    let codes =
        Vec::from_iter((0..20_000).map(|row| u8::from(row >= 4096) + u8::from(row >= 19_996)));
    let targets = Vec::from_iter(codes.iter().map(|&code| [0.0, 1.0, 90.0][usize::from(code)]));
    let found = stump_error(&codes, &targets, 1.0, 5);
    assert!((found - least_error(&codes, &targets, 5)).abs() < 1e-3);
    assert!(found > 1.0 && stump_error(&codes, &targets, 1.0, 4) < 0.5);
}

#[test]
fn columns_beyond_the_copied_ones_give_the_same_codes() {
    let (rows, width) = (1 << 20, 20);
    let code = |row: usize, feature: usize| u8::from((row + feature).is_multiple_of(31));
    for density in [0.03, 1.0] {
        let shapes = vec![FeatureShape { bins: 2, default: 0, density }; width];
        let mut builder = CodeGroupBuilder::new(shapes, rows).unwrap();
        let encode = |rows: std::ops::Range<usize>, out: &mut [u8]| {
            (0..).zip(out).for_each(|(at, out)| *out = code(rows.start + at / width, at % width));
        };
        builder.add_rows(rows, &encode, &Control::default()).unwrap();
        let (group, listed, mut found) = (builder.finish(), Vec::from_iter(0..40), [0; 40]);
        for feature in 0..width {
            group.gather(feature, (500..600, &listed), &mut Vec::new(), &mut found);
            assert_eq!(found, std::array::from_fn(|row| 1 + code(500 + row, feature)));
        }
    }
}
