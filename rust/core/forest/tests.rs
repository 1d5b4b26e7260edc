//! The trees against plain references, on every way of storing codes.

use std::sync::Arc;

use rand::RngExt;

use super::grow::BootstrapSampler;
use super::*;
use crate::file::{Archive, Writer};
use crate::random::{keyed, stream};
use crate::tree::{BinMapper, BinnedMatrix, Node, TreeEnsemble};
use crate::{Column, Control, Data, Dataset, Encoding, Examples, Task};

const ROWS: usize = 300;
const WIDTH: usize = 6;
const KINDS: [ForestKind; 3] =
    [ForestKind::Random, ForestKind::Extra, ForestKind::CompletelyRandom];

/// Columns that are wide, narrow, binary, mostly zero, rarely set and partly missing.
fn table(seed: u64) -> Vec<f64> {
    let mut rng = stream(seed, 0, 0);
    let cell = |at: usize| {
        let (x, chance) = (rng.random::<f64>(), rng.random::<f64>());
        match at % WIDTH {
            0 => x.powi(3),
            1 => (x * 7.0).floor(),
            2 => x.round(),
            3 => f64::from(chance < 0.3) * (x - 0.3),
            4 => f64::from(chance < 0.08) * (x - 0.5),
            _ => [x, f64::NAN][usize::from(chance < 0.2)],
        }
    };
    (0..ROWS * WIDTH).map(cell).collect()
}

fn bin(x: &[f64]) -> (BinMapper, BinnedMatrix) {
    let fill = |column: usize, out: &mut [f64]| {
        out.iter_mut().zip(x.chunks(WIDTH)).for_each(|(out, row)| *out = row[column]);
    };
    bin_columns(ROWS, WIDTH, fill)
}

fn labels(x: &[f64], classes: usize) -> Vec<u16> {
    let mut rng = stream(1, 1, 1);
    let label = |row: &[f64]| {
        let signal = row[0] + row[1] / 7.0 + row[3] + f64::from(row[5].is_nan());
        ((signal + rng.random::<f64>()).abs() * classes as f64 / 2.0) as u16 % classes as u16
    };
    x.chunks(WIDTH).map(label).collect()
}

fn grow(training: TrainingSet, tree_params: &TreeParams, trees: usize) -> FittedTrees {
    training.grow(tree_params, 0..trees, &Control::default()).unwrap()
}

fn rows_of(binned: &BinnedMatrix) -> Vec<u8> {
    let mut codes = vec![0; binned.rows() * binned.width()];
    binned.copy_rows(&(0..binned.rows() as u32).collect::<Vec<_>>(), &mut codes);
    codes
}

fn plain_leaf(trees: &TreeEnsemble, tree: usize, codes: &[u8]) -> Node {
    let mut node = trees.root(tree);
    while !node.is_leaf() {
        node = trees.child_of(node, codes[node.feature()]).0;
    }
    node
}

/// Checks a tree against its definition, with every target as a vector of floats.
struct Reference<'a> {
    trees: &'a TreeEnsemble,
    tree_params: &'a TreeParams,
    codes: &'a [u8],
    targets: Vec<Vec<f64>>,
    weights: Vec<f64>,
}

impl Reference<'_> {
    fn means(&self, rows: &[usize]) -> (f64, Vec<f64>) {
        let weight: f64 = rows.iter().map(|&row| self.weights[row]).sum();
        let sum = |c| rows.iter().map(|&r| self.weights[r] * self.targets[r][c]).sum::<f64>();
        (weight, (0..self.trees.outputs()).map(|c| sum(c) / weight).collect())
    }

    /// Weight times impurity, less a term that no split changes.
    fn cost(&self, rows: &[usize]) -> f64 {
        let (weight, means) = self.means(rows);
        let term =
            |&p: &f64| if self.tree_params.entropy { p * p.max(1e-300).log2() } else { p * p };
        -weight * means.iter().map(term).sum::<f64>()
    }

    fn decrease(&self, rows: &[usize], left: impl Fn(&[u8]) -> bool) -> Option<f64> {
        let (a, b): (Vec<_>, Vec<_>) = rows.iter().partition(|&&r| left(&self.codes[r * WIDTH..]));
        let allowed = a.len().min(b.len()) >= self.tree_params.min_samples_leaf;
        allowed.then(|| self.cost(rows) - self.cost(&a) - self.cost(&b))
    }

    fn best(&self, rows: &[usize]) -> Option<f64> {
        let candidates =
            (0..WIDTH).flat_map(|f| rows.iter().flat_map(move |&r| [(f, r, 0), (f, r, 1)]));
        let decrease = |(f, row, shift): (usize, usize, u8)| {
            let threshold = self.codes[row * WIDTH + f].wrapping_add(shift);
            self.decrease(rows, |codes| codes[f].wrapping_add(shift) <= threshold)
        };
        candidates.filter_map(decrease).reduce(f64::max)
    }

    fn check(&self, node: Node, rows: &[usize], impurity_decreases: &mut [f64]) {
        let searched = self.tree_params.kind == ForestKind::Random;
        if node.is_leaf() {
            let mut held = vec![0.0; self.trees.outputs()];
            self.trees.add_leaf(node, &mut held);
            assert!(held.iter().zip(self.means(rows).1).all(|(a, b)| (a - b).abs() < 1e-6));
            let pure = rows.iter().all(|&row| self.targets[row] == self.targets[rows[0]]);
            let may_refuse = !searched && self.tree_params.min_samples_leaf > 1;
            return assert!(pure || may_refuse || self.best(rows).is_none());
        }
        let child = |codes: &[u8]| self.trees.child_of(node, codes[node.feature()]);
        let children = || rows.iter().map(|row| child(&self.codes[row * WIDTH..]));
        let left = children().map(|child| child.1).min().unwrap();
        let decrease = self.decrease(rows, |codes| child(codes).1 == left).unwrap();
        assert!(!searched || decrease >= self.best(rows).unwrap() * (1.0 - 1e-3) - 1e-9);
        impurity_decreases[node.feature()] += decrease;
        for side in [left, left + 1] {
            let members = rows.iter().zip(children()).filter(|(_, child)| child.1 == side);
            let (rows, nodes): (Vec<usize>, Vec<_>) = members.unzip();
            self.check(nodes[0].0, &rows, impurity_decreases);
        }
    }
}

#[test]
fn trees_follow_their_definition() {
    for (case, outputs) in [2, 3, 11, 70, 1, 2, 9, 2, 5].into_iter().cycle().take(36).enumerate() {
        let x = table(case as u64);
        let (binned, classifies) = (bin(&x).1, !(4..7).contains(&(case % 9)));
        let labels = labels(&x, if classifies { outputs } else { 40 });
        let target = |row: usize, c: usize| match classifies {
            true => f64::from(labels[row] as usize == c),
            false => f64::from(labels[row] % (41 - 4 * c as u16)) - 5.0,
        };
        let targets: Vec<Vec<_>> =
            (0..ROWS).map(|row| (0..outputs).map(|c| target(row, c)).collect()).collect();
        let (values, given): (_, Vec<_>) =
            (targets.concat(), (0..ROWS).map(|row| 0.1 + (row % 7) as f32).collect());
        let training = TrainingSet {
            binned: &binned,
            targets: match classifies {
                true => TargetsRef::Classes { labels: &labels, classes: outputs },
                false => TargetsRef::Values { values: &values, outputs },
            },
            clusters: &[],
            held_out: &[],
            weights: (case % 2 == 1).then_some(&given[..]),
            rows: Some(
                &(0..if outputs > 20 { 80 } else { 150 }).map(|i| 2 * i).collect::<Vec<_>>(),
            ),
        };
        let tree_params = TreeParams {
            bootstrap: case % 4 < 2,
            entropy: case % 9 >= 7,
            min_samples_leaf: if case % 5 == 0 { 4 } else { 1 },
            ..TreeParams::new(KINDS[(case / 9).saturating_sub(1)], WIDTH, 7)
        };
        let mut weights = vec![0.0; ROWS];
        BootstrapSampler::new(&training, &tree_params).draw(0, |index| {
            let row = training.row(index);
            weights[row] += if tree_params.bootstrap { 1.0 } else { training.weight(row) };
        });
        let rows: Vec<_> = (0..ROWS).filter(|&row| weights[row] > 0.0).collect();
        let (fitted, codes, mut impurity_decreases) =
            (grow(training, &tree_params, 1), rows_of(&binned), [0.0; WIDTH]);
        let reference = Reference {
            trees: &fitted.trees,
            tree_params: &tree_params,
            codes: &codes,
            targets,
            weights,
        };
        reference.check(fitted.trees.root(0), &rows, &mut impurity_decreases);
        for (importance, decrease) in fitted.importances().iter().zip(impurity_decreases) {
            let total = impurity_decreases.iter().sum::<f64>().max(1e-300);
            assert!((importance - decrease / total).abs() < 1e-3, "case {case}");
        }
    }
}

#[test]
fn every_storage_gives_the_same_codes_and_trees() {
    let x = table(0);
    let ((bins, dense), labels) = (bin(&x), labels(&x, 4));
    let starts: Vec<_> = (0..=ROWS as i64).map(|row| row * WIDTH as i64).collect();
    let indices: Vec<_> = (0..x.len()).map(|at| (at % WIDTH) as i64).collect();
    let data = Data::sparse(starts, indices, &x[..], Some(WIDTH)).unwrap();
    let examples = Examples::new(data, Column::floats(vec![0.0; ROWS]));
    let data = Dataset::new(examples, Task::Regression, &Encoding::default()).unwrap();
    let sparse = BinMapper::fit(&data, 0, &Control::default()).unwrap().1;
    assert_eq!(sparse.groups.len(), 2);
    let all: Vec<_> = (0..WIDTH as u32).collect();
    let starts = (0..ROWS as u32).map(|row| row * WIDTH as u32).collect();
    let windows =
        BinnedMatrix::windows(&bins, &all, Arc::new(rows_of(&dense)), starts, all.clone());
    let joined = windows.select(&[0, 1]).join(&dense.select(&[2])).join(&sparse.select(&[3, 4, 5]));

    let targets = TargetsRef::Classes { labels: &labels, classes: 4 };
    let trees = |binned: &BinnedMatrix| {
        let training = TrainingSet::new(binned, targets);
        grow(training, &TreeParams::new(ForestKind::Random, WIDTH, 3), 3).trees
    };
    for other in [&sparse, &windows, &joined] {
        assert_eq!(rows_of(other), rows_of(&dense));
        let (mut ours, mut theirs) = ([0; ROWS], [0; ROWS]);
        other.column(4, &mut ours);
        dense.column(4, &mut theirs);
        assert_eq!((ours, other.centres(4)), (theirs, dense.centres(4)));
    }
    assert_eq!(trees(&windows), trees(&dense));
    assert_eq!(trees(&joined), trees(&sparse));
}

#[test]
fn a_tall_tree_that_packs_its_subtrees_equals_one_that_packs_nothing() {
    let rows = 300_000;
    let value = |row: usize, column: usize| (keyed(column as u64, row as u64) % 200) as f64;
    let fill = |column, out: &mut [f64]| {
        out.iter_mut().zip(0..).for_each(|(x, row)| *x = value(row, column))
    };
    let binned = bin_columns(rows, 60, fill).1;
    let labels: Vec<_> =
        (0..rows).map(|row| (value(row, 0) + value(row, 7)) as u16 / 150).collect();
    let targets = TargetsRef::Classes { labels: &labels, classes: 3 };
    let training = TrainingSet::new(&binned, targets);
    let tree_params =
        TreeParams { draws: Some(60_000), ..TreeParams::new(ForestKind::Random, 60, 0) };
    // Growing the best split first packs nothing, and with all features only ties differ.
    let unpacked = TreeParams { max_leaf_nodes: Some(usize::MAX), ..tree_params };
    let [ours, plain] = [tree_params, unpacked].map(|tree_params| grow(training, &tree_params, 1));
    assert!(ours.trees.nodes().abs_diff(plain.trees.nodes()) < plain.trees.nodes() / 20);
    assert!(ours.importances().iter().zip(plain.importances()).all(|(a, b)| (a - b).abs() < 1e-3));
}

#[test]
fn predictions_agree_with_a_plain_walk() {
    let x = table(5);
    let (binned, labels, control) = (bin(&x).1, labels(&x, 5), Control::default());
    let targets = TargetsRef::Classes { labels: &labels, classes: 5 };
    let training = TrainingSet::new(&binned, targets);
    let tree_params =
        TreeParams { min_samples_split: 5, ..TreeParams::new(ForestKind::Extra, 2, 0) };
    let (trees, codes) = (grow(training, &tree_params, 140).trees, rows_of(&binned));
    let (mut all, mut left_out) = (vec![0.0; ROWS * 5], vec![0.0; ROWS * 5]);
    for tree in 0..trees.len() {
        let mut drawn = [false; ROWS];
        BootstrapSampler::new(&training, &tree_params).draw(tree, |row| drawn[row] = true);
        for row in 0..ROWS {
            let leaf = plain_leaf(&trees, tree, &codes[row * WIDTH..]);
            trees.add_leaf(leaf, &mut all[row * 5..][..5]);
            if !drawn[row] {
                trees.add_leaf(leaf, &mut left_out[row * 5..][..5]);
            }
        }
    }
    all.chunks_mut(5).chain(left_out.chunks_mut(5)).for_each(|sums| trees.average(sums, 0));

    let rows: Vec<_> = (0..ROWS as u32).collect();
    assert_eq!(trees.predict_binned(&binned, &rows, &control).unwrap(), all);
    assert_eq!(trees.predict_binned(&binned, &[7], &control).unwrap(), all[35..40]);
    assert_eq!(training.out_of_bag(&tree_params, &trees, &control).unwrap().vectors, left_out);

    let mut writer = Writer::default();
    trees.write(&mut writer);
    let bytes = writer.finish("trees").unwrap();
    let archive = Archive::open(&bytes).unwrap();
    assert_eq!(TreeEnsemble::read(&archive.reader(), WIDTH, 5).unwrap(), trees);
    assert!(TreeEnsemble::read(&archive.reader(), WIDTH - 1, 5).is_err());
    assert!(TreeEnsemble::read(&archive.reader(), WIDTH, 4).is_err());
}

#[test]
fn altered_nodes_are_refused_or_safe_to_walk() {
    let x = table(2);
    let (binned, labels) = (bin(&x).1, labels(&x, 3));
    let targets = TargetsRef::Classes { labels: &labels, classes: 3 };
    let tree_params = TreeParams { max_depth: 4, ..TreeParams::new(ForestKind::Random, 2, 0) };
    let mut writer = Writer::default();
    grow(TrainingSet::new(&binned, targets), &tree_params, 2).trees.write(&mut writer);
    let bytes = writer.finish("trees").unwrap();
    let archive = Archive::open(&bytes).unwrap();
    let (original, mut rng, mut refused) = (archive.reader(), stream(0, 0, 0), 0);
    for _ in 0..1000 {
        let mut writer = Writer::default();
        let mut arrays = ["kinds", "fields"].map(|name| original.array::<u8>(name).unwrap());
        let array = &mut arrays[rng.random_range(0..2)];
        let at = rng.random_range(0..array.len());
        array[at] = rng.random::<u8>() >> rng.random_range(0..8);
        writer.array("kinds", &arrays[0]);
        writer.array("fields", &arrays[1]);
        writer.array("shares", &original.array::<f32>("shares").unwrap());
        let bytes = writer.finish("trees").unwrap();
        match TreeEnsemble::read(&Archive::open(&bytes).unwrap().reader(), WIDTH, 3) {
            Ok(trees) => {
                let scores =
                    trees.predict_binned(&binned, &[0, 1, 2], &Control::default()).unwrap();
                assert!((scores.iter().sum::<f64>() - 3.0).abs() < 1e-9);
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 500);
}

/// `fill(column, out)` writes a column's values.
fn bin_columns(
    rows: usize,
    columns: usize,
    fill: impl Fn(usize, &mut [f64]),
) -> (BinMapper, BinnedMatrix) {
    let mut values = vec![0.0; rows * columns];
    values.chunks_mut(rows).enumerate().for_each(|(column, out)| fill(column, out));
    let bins = BinMapper::from_samples(columns, |column| values[column * rows..][..rows].to_vec());
    let codes = values.iter().enumerate().map(|(at, &x)| bins.code(at / rows, x)).collect();
    let binned = BinnedMatrix::from_codes(&bins, rows, codes);
    (bins, binned)
}
