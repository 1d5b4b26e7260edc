//! Every knot of a least-angle path must meet the optimality conditions.

use factorwood::Data;
use factorwood::lars::{Knot, LarsMethod, LarsParams};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
struct Problem {
    x: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
    rows: usize,
}

impl Problem {
    fn width(&self) -> usize {
        self.weights.len()
    }

    /// For each feature and target, x'r / (rows * weight).
    fn correlations(&self, knot: &Knot) -> Vec<Vec<f64>> {
        let targets = knot.coefficients.len();
        let mut sums = vec![vec![0.0; targets]; self.width()];
        for (x, y) in self.x.chunks(self.width()).zip(self.y.chunks(targets)) {
            for (t, b) in knot.coefficients.iter().enumerate() {
                let fitted: f64 = knot.active.iter().zip(b).map(|(&j, b)| x[j] * b).sum();
                for (j, sums) in sums.iter_mut().enumerate() {
                    sums[t] += x[j] * (y[t] - fitted) / self.rows as f64 / self.weights[j];
                }
            }
        }
        sums
    }

    fn path(&self, method: LarsMethod, sparse: bool) -> Vec<Knot> {
        let width = self.width() as i64;
        let starts: Vec<i64> = (0..=self.rows as i64).map(|row| row * width).collect();
        let indices: Vec<i64> = (0..self.x.len() as i64).map(|at| at % width).collect();
        let x = match sparse {
            true => Data::sparse(starts, indices, &self.x[..], Some(self.width())),
            false => Data::dense(&self.x, self.width()),
        };
        let params = LarsParams::default().method(method).penalty_weights(self.weights.clone());
        params.path(&x.unwrap(), &self.y).unwrap()
    }

    fn assert_optimal(&self, path: &[Knot], method: LarsMethod) {
        let slack = 1e-6 * path[0].alpha + 1e-12;
        assert!(path.is_sorted_by(|a, b| a.alpha >= b.alpha));
        assert!(path[path.len() - 1].alpha <= slack, "the path ends early");
        for knot in path {
            let correlations = self.correlations(knot);
            for (j, targets) in correlations.iter().enumerate() {
                let norm = targets.iter().map(|c| c * c).sum::<f64>().sqrt();
                assert!(norm <= knot.alpha + slack, "{norm} is above {}", knot.alpha);
                assert!(!knot.active.contains(&j) || norm >= knot.alpha - slack);
            }
            for (&j, b) in knot.active.iter().zip(&knot.coefficients[0]) {
                assert!(method == LarsMethod::Lar || b * correlations[j][0] >= -slack);
            }
        }
    }
}

/// Tall or wide, half zeros, and correlated through a shared term.
fn problems(targets: usize) -> impl Strategy<Value = Problem> {
    (1..40usize, 1..90usize).prop_flat_map(move |(rows, width)| {
        let cell = prop_oneof![Just(0.0), -1.0..1.0];
        let x = prop::collection::vec(cell, rows * width);
        let y = prop::collection::vec(-1.0..1.0, rows * targets);
        (x, y, prop::collection::vec(0.5..2.0, width)).prop_map(move |(mut x, y, weights)| {
            for row in x.chunks_mut(width) {
                let shared: f64 = row[0];
                row.iter_mut().step_by(3).for_each(|x| *x += shared);
            }
            Problem { x, y, weights, rows }
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn lar_is_optimal_for_many_targets(problem in (1..4usize).prop_flat_map(problems), sparse: bool) {
        problem.assert_optimal(&problem.path(LarsMethod::Lar, sparse), LarsMethod::Lar);
    }

    #[test]
    fn the_lasso_is_optimal(problem in problems(1), sparse: bool) {
        problem.assert_optimal(&problem.path(LarsMethod::Lasso, sparse), LarsMethod::Lasso);
    }

    #[test]
    fn repeated_columns_change_nothing(mut problem in problems(1), lasso: bool) {
        let method = if lasso { LarsMethod::Lasso } else { LarsMethod::Lar };
        problem.x = problem.x.chunks(problem.width()).flat_map(|row| row.repeat(2)).collect();
        problem.weights = problem.weights.repeat(2);
        problem.assert_optimal(&problem.path(method, false), method);
    }
}

#[test]
fn a_target_equal_to_a_column_takes_that_column_alone() {
    let x = [1.0, 0.5, 1.0, -1.0, 0.2, -1.0, 2.0, -0.3, 2.0, 0.5, 0.9, 0.5];
    let y = [1.0, -1.0, 2.0, 0.5];
    let path = LarsParams::default().path(&Data::dense(&x, 3).unwrap(), &y).unwrap();
    assert_eq!(path.len(), 2);
    assert_eq!((path[1].alpha, &path[1].active[..]), (0.0, &[0][..]));
    assert!((path[1].coefficients[0][0] - 1.0).abs() < 1e-12);
}
