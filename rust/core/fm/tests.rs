//! The SIMD loops against the plain formula, and their gradients against finite differences.

use proptest::prelude::*;

use super::records::{self, FACTOR_SUM, Geometry, WEIGHT, WEIGHT_SUM};
use super::step::{RowTrainer, StepSettings, Workspace};
use crate::random::{normal, stream};
use crate::sgd::{Objective, Rows, approx_rsqrt};

const FEATURES: usize = 7;
/// With sums this large, a step of `sqrt(SUM)` is plain gradient descent with a step of 1.
const SUM: f32 = 1e12;

fn table(shape: Geometry, seed: u64) -> Vec<f32> {
    let (mut rng, mut table) = (stream(seed, 0, 0), vec![0.0; FEATURES * 8 * shape.stride()]);
    for record in table.chunks_exact_mut(8 * shape.stride()) {
        for output in 0..shape.outputs {
            (0..shape.rank).for_each(|f| record[shape.factor(output, f)] = 0.2 * normal(&mut rng));
            record[shape.tail(output, 0) + WEIGHT] = normal(&mut rng);
            for tail in (0..shape.tiles).map(|tile| shape.tail(output, tile)) {
                (record[tail + WEIGHT_SUM], record[tail + FACTOR_SUM]) = (SUM, SUM);
            }
        }
    }
    table
}

/// The sum over every pair, in f64.
fn plain_scores(table: &[f64], shape: Geometry, row: &Rows) -> Vec<f64> {
    let entries: Vec<_> =
        row.entries(0).map(|(id, x)| (&table[id * 8 * shape.stride()..], f64::from(x))).collect();
    let score = |output| {
        let mut sum = 0.0;
        for (at, (a, x)) in entries.iter().enumerate() {
            sum += a[shape.tail(output, 0) + WEIGHT] * x;
            for (b, z) in &entries[..at] {
                let offsets = (0..shape.rank).map(|f| shape.factor(output, f));
                sum += x * z * offsets.map(|offset| a[offset] * b[offset]).sum::<f64>();
            }
        }
        sum
    };
    (0..shape.outputs).map(score).collect()
}

fn plain_loss(objective: Objective, scores: &[f64]) -> f64 {
    match objective {
        Objective::SquaredError { .. } => 0.5 * (scores[0] - 1.0).powi(2),
        Objective::Logistic => (-scores[0]).exp().ln_1p(),
        Objective::Softmax(_) => {
            scores.iter().map(|score| score.exp()).sum::<f64>().ln() - scores[1]
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn scores_and_gradients_match_the_formula(
        rank in prop::sample::select(vec![0, 1, 8, 13, 24, 32, 40]),
        objective in prop::sample::select(vec![Objective::SquaredError { mean: 0.0, scale: 1.0 }, Objective::Logistic, Objective::Softmax(3)]),
        ids in prop::sample::subsequence((0..FEATURES as u32).collect::<Vec<_>>(), 0..=FEATURES),
        (valued, seed) in any::<(bool, u64)>(),
    ) {
        let shape = Geometry::new(rank, objective.outputs());
        let values = ids.iter().filter(|_| valued).map(|&id| 0.3 * id as f32 - 0.8).collect();
        let row = Rows { ends: vec![ids.len()], ids, values, targets: vec![1.0], weights: vec![2.0] };
        let mut table = table(shape, seed);
        let mut bias = [vec![0.0; shape.outputs], vec![SUM; shape.outputs]].concat();
        let before: Vec<f64> = table.iter().map(|&x| f64::from(x)).collect();

        let mut scores = vec![0.0; shape.outputs];
        records::score(table.as_chunks().0, &bias, shape, &row, &mut scores);
        let expected = plain_scores(&before, shape, &row);
        prop_assert!(scores.iter().zip(&expected).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-4));

        let step = approx_rsqrt(SUM).recip();
        prop_assert!((step / SUM.sqrt() - 1.0).abs() < 0.035);
        let steps = StepSettings { factors: step, linear: step, l2: 0.0 };
        let mut trainer = RowTrainer { table: table.as_chunks_mut().0, bias: &mut bias, shape, steps, objective };
        let loss = trainer.train(&row, 0..1, &mut Workspace::default());
        prop_assert!((loss - 2.0 * plain_loss(objective, &expected)).abs() < 1e-3);
        let parameters = (0..shape.outputs).flat_map(|output| {
            (0..rank).map(move |f| shape.factor(output, f)).chain([shape.tail(output, 0) + WEIGHT])
        });
        for offset in parameters {
            for at in (offset..before.len()).step_by(8 * shape.stride()) {
                let nudged = |by: f64| {
                    let mut table = before.clone();
                    table[at] += by;
                    2.0 * plain_loss(objective, &plain_scores(&table, shape, &row))
                };
                let slope = (nudged(1e-6) - nudged(-1e-6)) / 2e-6;
                prop_assert!((before[at] - f64::from(table[at]) - slope).abs() < 1e-3, "offset {offset}");
            }
        }
    }
}
