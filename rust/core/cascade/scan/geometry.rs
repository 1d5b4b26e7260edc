//! Where the windows of a sequence or an image lie, and which region each is pooled into.
//!
//! A row holds its values line by line, with the channels of a position side by side. A sequence
//! is an image of one line.

use serde::{Deserialize, Serialize};

use super::kernels::WindowLayout;
use crate::error::require;
use crate::file::{Reader, Writer, check};
use crate::{Error, Result};

/// The shape of a row: `sides` is its height and width, and `channels` the values at each position.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Shape {
    pub(super) sides: [usize; 2],
    pub(super) channels: usize,
}

impl Shape {
    /// Checks a scanner's `shape` and `channels` against the number of columns.
    pub(super) fn new(shape: &[usize], channels: usize, columns: usize) -> Result<Self> {
        require(channels >= 1, "channels", channels, "at least 1")?;
        let (sides, channels) = match *shape {
            [] => ([1, columns / channels], channels),
            [length] => ([1, length], channels),
            [height, width] => ([height, width], channels),
            [height, width, last] if channels == 1 || channels == last => ([height, width], last),
            _ => {
                let expected = "(length,), (height, width) or (height, width, channels)";
                return Err(Error::parameter("shape", tuple(shape), expected));
            }
        };
        let size = sides[0].saturating_mul(sides[1]).saturating_mul(channels);
        if size != columns || size == 0 {
            return Err(Error::data(format!(
                "shape {} with {channels} channel(s) describes {size} values a row, but X has \
                 {columns} feature(s)",
                tuple(shape)
            )));
        }
        Ok(Self { sides, channels })
    }

    pub(super) fn is_sequence(self) -> bool {
        self.sides.contains(&1)
    }

    /// A window that covers one `parts`-th of the row.
    pub(super) fn fraction(self, parts: f64) -> [usize; 2] {
        let by = if self.is_sequence() { parts } else { parts.sqrt() };
        self.sides.map(|side| ((side as f64 / by) as usize).max(2).min(side))
    }

    /// The window that covers a sixteenth of a row of this `shape`, as a parameter, and whether
    /// the row is a sequence.
    pub(super) fn sixteenth(shape: &[usize]) -> Result<(Vec<usize>, bool)> {
        let columns = shape.iter().fold(1, |size: usize, &side| size.saturating_mul(side));
        let (checked, axes) = (Self::new(shape, 1, columns)?, shape.len().clamp(1, 2));
        Ok((checked.fraction(16.0)[2 - axes..].to_vec(), checked.is_sequence()))
    }

    /// A parameter with one number for each axis, or one for both.
    pub(super) fn per_axis(self, name: &str, given: &[usize]) -> Result<[usize; 2]> {
        require(!given.contains(&0), name, tuple(given), "at least 1")?;
        match *given {
            [both] => Ok(self.sides.map(|side| if side == 1 { 1 } else { both })),
            [down, across] => Ok([down, across]),
            _ => Err(Error::parameter(name, tuple(given), "one number, or one for each axis")),
        }
    }

    pub(super) fn window(self, name: &str, given: &[usize]) -> Result<[usize; 2]> {
        let window = self.per_axis(name, given)?;
        let sides = if self.sides[0] == 1 { &self.sides[1..] } else { &self.sides };
        let fits = window[0] <= self.sides[0] && window[1] <= self.sides[1];
        require(fits, name, tuple(given), &format!("within the shape {}", tuple(sides)))?;
        Ok(window)
    }

    /// The number of window positions along each axis.
    pub(super) fn positions(self, window: [usize; 2], stride: usize) -> [usize; 2] {
        [0, 1].map(|axis| (self.sides[axis] - window[axis]) / stride + 1)
    }
}

fn tuple(numbers: &[usize]) -> String {
    let numbers: Vec<String> = numbers.iter().map(usize::to_string).collect();
    format!("({}{})", numbers.join(", "), if numbers.len() == 1 { "," } else { "" })
}

/// The fields of a [`Geometry`] that the model file stores.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Plan {
    shape: Shape,
    window: [usize; 2],
    stride: usize,
    regions: [usize; 2],
}

#[derive(Clone, Debug)]
pub(super) struct Geometry {
    plan: Plan,
    runs: Vec<u32>,
    starts: Vec<u32>,
    groups: Vec<u32>,
}

impl Geometry {
    /// Position j of r along an axis belongs to region floor(j * regions / r). There are never more
    /// regions than positions.
    pub(super) fn new(
        shape: Shape,
        window: [usize; 2],
        stride: usize,
        regions: [usize; 2],
    ) -> Self {
        let positions = shape.positions(window, stride);
        let regions = [0, 1].map(|axis| regions[axis].min(positions[axis]));
        let line = shape.sides[1] * shape.channels;
        let region = |axis: usize, position: usize| position * regions[axis] / positions[axis];
        let all = (0..positions[0]).flat_map(|i| (0..positions[1]).map(move |j| (i, j)));
        let start = |i: usize, j: usize| i * stride * line + j * stride * shape.channels;
        let group = |i: usize, j: usize| region(0, i) * regions[1] + region(1, j);
        let (starts, groups) = all.map(|(i, j)| (start(i, j) as u32, group(i, j) as u32)).unzip();
        let runs = (0..window[0]).map(|i| (i * line) as u32).collect();
        Self { plan: Plan { shape, window, stride, regions }, runs, starts, groups }
    }

    pub(super) fn with_stride(&self, stride: usize) -> Self {
        Self::new(self.plan.shape, self.plan.window, stride, self.plan.regions)
    }

    pub(super) fn signal_len(&self) -> usize {
        self.plan.shape.sides.iter().product::<usize>() * self.plan.shape.channels
    }

    pub(super) fn layout(&self) -> WindowLayout<'_> {
        WindowLayout {
            runs: &self.runs,
            run: self.run(),
            starts: &self.starts,
            groups: &self.groups,
        }
    }

    fn run(&self) -> usize {
        self.plan.window[1] * self.plan.shape.channels
    }

    /// The number of values in a window.
    pub(super) fn window_len(&self) -> usize {
        self.runs.len() * self.run()
    }

    pub(super) fn regions(&self) -> usize {
        self.plan.regions[0] * self.plan.regions[1]
    }

    /// The offset of each value of a window from the window's start.
    pub(super) fn offsets(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().flat_map(|&first| first as usize..first as usize + self.run())
    }

    /// Appends the window that starts at `signal[0]`.
    pub(super) fn gather<T: Copy>(&self, signal: &[T], out: &mut Vec<T>) {
        for &first in &self.runs {
            out.extend_from_slice(&signal[first as usize..][..self.run()]);
        }
    }

    /// The number of windows in each region.
    pub(super) fn region_sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.regions()];
        self.groups.iter().for_each(|&group| sizes[group as usize] += 1);
        sizes
    }

    /// Divides each region's importance evenly among the values of its windows, and adds it to
    /// `out`.
    pub(super) fn distribute(&self, importances: &[f64], out: &mut [f64]) {
        let sizes = self.region_sizes();
        for (&start, &group) in self.starts.iter().zip(&self.groups) {
            let each =
                importances[group as usize] / (sizes[group as usize] * self.window_len()) as f64;
            self.offsets().for_each(|offset| out[start as usize + offset] += each);
        }
    }

    pub(super) fn write(&self, writer: &mut Writer) {
        writer.entry("geometry", &self.plan);
    }

    pub(super) fn read(reader: &Reader, columns: usize) -> Result<Self> {
        let Plan { shape, window, stride, regions } = reader.entry("geometry")?;
        let fits =
            |axis: usize| (1..=shape.sides[axis]).contains(&window[axis]) && regions[axis] > 0;
        let valid_shape = Shape::new(&shape.sides, shape.channels, columns).is_ok();
        check(valid_shape && fits(0) && fits(1) && stride > 0, "a scanner's windows")?;
        Ok(Self::new(shape, window, stride, regions))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_of_a_colour_image_take_every_channel() {
        let shape = Shape::new(&[3, 4, 2], 1, 24).unwrap();
        let geometry = Geometry::new(shape, [2, 2], 1, [1, 2]);
        assert_eq!(geometry.starts, [0, 2, 4, 8, 10, 12]);
        assert_eq!(geometry.groups, [0, 0, 1, 0, 0, 1]);
        let (row, mut window) = (Vec::from_iter(0..24), Vec::new());
        geometry.gather(&row[10..], &mut window);
        assert_eq!(window, [10, 11, 12, 13, 18, 19, 20, 21]);
        assert!(geometry.offsets().map(|offset| 10 + offset).eq(window));
    }

    #[test]
    fn distributing_keeps_the_total() {
        let geometry = Geometry::new(Shape::new(&[], 1, 20).unwrap(), [1, 4], 2, [1, 3]);
        let mut out = [0.0; 20];
        geometry.distribute(&[1.0, 0.0, 2.0], &mut out);
        assert!((out.iter().sum::<f64>() - 3.0).abs() < 1e-12);
        assert_eq!(out[9], 0.0);
    }
}
