//! Shapley values against their definition.

use rand::RngExt;

use super::kernel::Kernel;
use super::quadrature::gauss_legendre;
use super::splits::PreparedTrees;
use super::*;
use crate::random::{Rng, stream};
use crate::tree::{CodeSet, MISSING_CODE, SplitRule};

/// Features 0 to 2 are one column, and 6 and 7 belong to the pair of two columns.
const SOURCES: [[usize; 2]; 8] = [[4, 4], [4, 4], [4, 4], [0, 0], [9, 9], [2, 2], [0, 9], [9, 0]];

fn code(rng: &mut Rng) -> u8 {
    if rng.random_bool(0.15) { MISSING_CODE } else { rng.random_range(0..6) }
}

fn grow(trees: &mut TreeEnsemble, node: u32, depth: usize, rng: &mut Rng) {
    if depth > 0 && rng.random_bool(0.85) {
        let rule = match rng.random_bool(0.3) {
            true => SplitRule::Categories(CodeSet::new(&[code(rng), code(rng)], rng.random())),
            false => SplitRule::Threshold {
                threshold: rng.random_range(0..5),
                missing_left: rng.random(),
            },
        };
        let left = trees.split(node, rng.random_range(0..SOURCES.len() as u32), &rule);
        return [left, left + 1].into_iter().for_each(|child| grow(trees, child, depth - 1, rng));
    }
    match (trees.classifies(), rng.random_range(0..3)) {
        (false, _) => trees.set_values(node, &[rng.random(), rng.random_range(-5.0..5.0), 0.0]),
        (true, 0) => trees.set_shares(node, [(1, 0.25), (2, 0.75)].into_iter()),
        (true, _) => trees.set_class(node, rng.random_range(0..3)),
    }
    trees.set_cover(node, rng.random_range(0..6) as f32);
}

/// A subtree's cover, and its expected output 1 if only the players in `present` are known.
fn worth(
    trees: &TreeEnsemble,
    index: u32,
    (row, present): (&[u8], &dyn Fn(usize) -> bool),
) -> (f64, f64) {
    let node = trees.node(index);
    let Some((_, left)) = trees.rule(node) else {
        let mut outputs = vec![0.0; trees.outputs()];
        trees.add_leaf(node, &mut outputs);
        return (trees.cover(index), outputs[1]);
    };
    let [a, b] = [left, left + 1].map(|child| worth(trees, child, (row, present)));
    let share = match present(node.feature()) {
        true => f64::from(trees.child_of(node, row[node.feature()]).1 == left),
        false if a.0 + b.0 > 0.0 => a.0 / (a.0 + b.0),
        false => 0.5,
    };
    (a.0 + b.0, share * a.1 + (1.0 - share) * b.1)
}

/// The worth of no player, and each player's gain averaged over all orders of the players.
fn brute_force(trees: &TreeEnsemble, players: &Players, row: &[u8]) -> (f64, Vec<f64>) {
    let of_set = |set: usize| {
        let present = |feature| set >> players.of(feature) & 1 == 1;
        trees.root_indices().iter().map(|&root| worth(trees, root, (row, &present)).1).sum()
    };
    let (n, factorial) = (players.len(), |k: usize| (1..=k).product::<usize>() as f64);
    let worths: Vec<f64> = (0..1 << n).map(of_set).collect();
    let value = |player: usize| {
        let gain = |set: usize| {
            let size = set.count_ones() as usize;
            let orders = factorial(size) * factorial(n - 1 - size) / factorial(n);
            orders * (worths[set | 1 << player] - worths[set])
        };
        (0..1 << n).filter(|set| set >> player & 1 == 0).map(gain).sum()
    };
    (worths[0], (0..n).map(value).collect())
}

#[test]
fn values_equal_the_mean_gain_over_all_orders() {
    let players = Players::new(&SOURCES);
    assert_eq!((players.positions(), players.len()), (&[0, 2, 4, 9][..], 5));
    for case in 0..60 {
        let (mut rng, mut trees) = (stream(case, 0, 0), TreeEnsemble::new(case % 2 == 0, 3));
        for _ in 0..3 {
            let root = trees.add_root();
            grow(&mut trees, root, case as usize % 9, &mut rng);
        }
        let codes: Vec<u8> = (0..11 * SOURCES.len()).map(|_| code(&mut rng)).collect();
        let prepared = PreparedTrees::new(&trees, 1, &players).unwrap();
        let mut kernel = Kernel::<ROW_GROUP>::new(&trees, &prepared, &players);
        let mut alone = Kernel::<SMALL_GROUP>::new(&trees, &prepared, &players);
        let values = kernel.run(&codes, &Control::default()).unwrap();
        for (row, codes) in codes.chunks(SOURCES.len()).enumerate() {
            let (bias, expected) = brute_force(&trees, &players, codes);
            assert!((prepared.expected_sum - bias).abs() < 1e-13);
            let single = alone.run(codes, &Control::default()).unwrap();
            for (player, expected) in expected.iter().enumerate() {
                assert!((values[player][row] - expected).abs() < 1e-13, "case {case}");
                assert_eq!(values[player][row], single[player][0]);
            }
            let shared = [expected[0] + expected[4] / 2.0, expected[3] + expected[4] / 2.0];
            let columns = players.by_column(single);
            assert!((columns[0][0] - shared[0]).abs() + (columns[3][0] - shared[1]).abs() < 1e-13);
        }
    }
}

/// A chain of splits on distinct columns, each of which keeps the share `kept` of the cover on its
/// left. Only the last left leaf has a value, so a row of zeros gives all columns the same share.
#[test]
fn a_path_of_thousands_of_players_is_exact() {
    for (depth, kept) in [(60, 0.5), (90, 0.9), (400, 0.85), (3000, 0.999)] {
        let mut trees = TreeEnsemble::new(false, 1);
        let (mut node, mut cover) = (trees.add_root(), 1.0);
        for feature in 0..depth as u32 {
            let rule = SplitRule::Threshold { threshold: 0, missing_left: false };
            node = trees.split(node, feature, &rule);
            trees.set_values(node + 1, &[0.0]);
            trees.set_cover(node + 1, (cover * (1.0 - kept)) as f32);
            cover *= kept;
        }
        trees.set_values(node, &[1.0]);
        trees.set_cover(node, cover as f32);
        let players = Players::new(&Vec::from_iter((0..depth).map(|column| [column; 2])));
        let prepared = PreparedTrees::new(&trees, 0, &players).unwrap();
        let mut codes = vec![0; 2 * depth];
        codes[depth..].iter_mut().step_by(7).for_each(|code| *code = 1);
        let mut kernel = Kernel::<SMALL_GROUP>::new(&trees, &prepared, &players);
        let values = kernel.run(&codes, &Control::default()).unwrap();
        for (row, score) in [1.0, 0.0].into_iter().enumerate() {
            let sum: f64 = values.iter().map(|values| values[row]).sum();
            assert!((prepared.expected_sum + sum - score).abs() < 1e-11, "depth {depth}: {sum}");
        }
        // The covers are rounded to 32 bits, so the shares are equal only to that precision.
        let share = (1.0 - prepared.expected_sum) / depth as f64;
        assert!(values.iter().all(|values| (values[0] / share - 1.0).abs() < 1e-6));
    }
}

#[test]
fn n_points_integrate_powers_below_2n() {
    for n in [1, 2, 3, 8, 9, 40, 250] {
        let rule = gauss_legendre(n);
        for power in 0..2 * n as i32 {
            let integral: f64 = rule.iter().map(|point| point.weight * point.t.powi(power)).sum();
            assert!((integral - 1.0 / f64::from(power + 1)).abs() < 1e-14, "{n} points");
        }
    }
}
