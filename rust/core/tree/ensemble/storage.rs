//! Trees in a model file: every node in preorder, so that no link is stored and none can be wrong.
//!
//! `kinds` has a byte for each node. `fields` has what follows from it, with whole numbers in
//! LEB128: a split's feature and its threshold, or its list of codes; a leaf's class, or its number
//! of classes and each of them. `shares` and `values` hold the leaves' floats. The upper five bits
//! of a leaf's kind are the tag of its cover (see [`covers`]).

use super::TreeEnsemble;
use super::covers::{self, CoverReader};
use crate::file::{Reader, Writer, check};
use crate::tree::{CodeSet, MAX_FEATURES, SplitRule};
use crate::{Error, Result};

const MISSING_RIGHT: u8 = 0;
const MISSING_LEFT: u8 = 1;
const LISTED_RIGHT: u8 = 2;
const LISTED_LEFT: u8 = 3;
const PURE: u8 = 4;
const MIXED: u8 = 5;
const VALUES: u8 = 6;
const KIND_BITS: u32 = 3;

impl TreeEnsemble {
    pub(crate) fn write(&self, w: &mut Writer) {
        // The arrays take about what the nodes and the leaves do, and growing doubles that.
        if !w.has_room(
            2 * (8 * self.nodes() + size_of_val(&self.values[..]) + size_of_val(&self.shares[..])),
        ) {
            return;
        }
        let (mut kinds, mut fields) = (Vec::with_capacity(self.nodes()), Vec::new());
        let (mut shares, mut values, mut covers) = (Vec::new(), Vec::new(), Vec::new());
        let mut pending: Vec<_> = self.roots.iter().rev().copied().collect();
        while let Some(index) = pending.pop() {
            let node = self.nodes.as_slice()[index as usize];
            let content = node.content() as usize;
            if let Some((rule, left)) = self.nodes.rule(node) {
                write_varint(&mut fields, node.feature());
                kinds.push(write_rule(&mut fields, &rule));
                pending.extend([left + 1, left]);
                continue;
            }
            covers.extend(self.covers.get(index as usize));
            if !self.classifies {
                kinds.push(VALUES);
                values.extend_from_slice(&self.values[content * self.outputs..][..self.outputs]);
            } else if content < self.outputs {
                kinds.push(PURE);
                write_varint(&mut fields, content);
            } else {
                kinds.push(MIXED);
                let classes = self.mixed(content);
                write_varint(&mut fields, classes.len());
                for share in classes {
                    write_varint(&mut fields, share.class.into());
                    shares.push(share.share);
                }
            }
        }
        if self.has_covers() {
            let leaves = kinds.iter_mut().filter(|kind| **kind >= PURE);
            leaves.zip(covers::write(w, &covers)).for_each(|(kind, tag)| *kind |= tag << KIND_BITS);
        }
        w.array("kinds", &kinds);
        w.array("fields", &fields);
        if self.classifies { w.array("shares", &shares) } else { w.array("values", &values) }
    }

    /// Reads one or more trees over `width` features.
    pub(crate) fn read(r: &Reader, width: usize, outputs: usize) -> Result<Self> {
        let trees = Self::read_any(r, width, outputs)?;
        check(trees.len() > 0, "a forest's size")?;
        Ok(trees)
    }

    /// Like [`read`](Self::read), but there may be no tree. Then only sums make sense, not means.
    pub(crate) fn read_any(r: &Reader, width: usize, outputs: usize) -> Result<Self> {
        let classifies = r.has("shares");
        let (kinds, fields) = (r.array::<u8>("kinds")?, r.array::<u8>("fields")?);
        let shares: Vec<f32> = if classifies { r.array("shares")? } else { Vec::new() };
        let values: Vec<f64> = if classifies { Vec::new() } else { r.array("values")? };
        check(shares.iter().all(|&share| share > 0.0 && share <= 1.0), "a leaf's share")?;
        check(values.iter().all(|value| value.abs() < 1e200), "a leaf's value")?;
        check(outputs > 0 && (!classifies || outputs <= 1 << 16), "a forest's outputs")?;
        let links = kinds.len().max(outputs.saturating_add(shares.len()));
        check(links < u32::MAX as usize / 2, "a forest's size")?;

        let width = width.min(MAX_FEATURES);
        let (mut fields, mut shares, mut values) = (&fields[..], &shares[..], &values[..]);
        let mut trees = Self::new(classifies, outputs);
        let (mut pending, mut classes) = (Vec::new(), Vec::new());
        let mut covers = CoverReader::new(r)?;
        for byte in kinds {
            let (kind, tag) = (byte % (1 << KIND_BITS), byte >> KIND_BITS);
            let node = pending.pop().unwrap_or_else(|| trees.add_root());
            match kind {
                MISSING_RIGHT..=LISTED_LEFT => {
                    let feature = read_varint(&mut fields, width)? as u32;
                    let byte = take(&mut fields, 1)?[0];
                    let rule = if kind <= MISSING_LEFT {
                        check(byte < u8::MAX, "a split's cut")?;
                        SplitRule::Threshold { threshold: byte, missing_left: kind == MISSING_LEFT }
                    } else {
                        let listed = take(&mut fields, byte.into())?;
                        SplitRule::Categories(CodeSet::new(listed, kind == LISTED_LEFT))
                    };
                    let left = trees.split(node, feature, &rule);
                    pending.extend([left + 1, left]);
                }
                PURE if classifies => {
                    trees.set_class(node, read_varint(&mut fields, outputs)? as u16)
                }
                MIXED if classifies => {
                    classes.clear();
                    for _ in 0..read_varint(&mut fields, outputs + 1)? {
                        classes.push(read_varint(&mut fields, outputs)? as u16);
                    }
                    check(!classes.is_empty(), "an empty leaf")?;
                    let shares = take(&mut shares, classes.len())?;
                    trees.set_shares(node, classes.iter().copied().zip(shares.iter().copied()));
                }
                VALUES if !classifies => trees.set_values(node, take(&mut values, outputs)?),
                _ => return Err(damaged()),
            }
            match covers.as_mut().filter(|_| kind >= PURE) {
                Some(covers) => trees.set_cover(node, covers.next(tag).ok_or_else(damaged)?),
                None => check(tag == 0, "a leaf's cover")?,
            }
        }
        let unread = fields.len() + shares.len() + values.len() + covers.map_or(0, |c| c.unread());
        if pending.len() + unread == 0 { Ok(trees) } else { Err(damaged()) }
    }
}

fn damaged() -> Error {
    Error::model_file("the file is damaged (a tree's nodes)")
}

/// Writes a split's rule, and returns its node kind.
fn write_rule(fields: &mut Vec<u8>, rule: &SplitRule) -> u8 {
    match *rule {
        SplitRule::Threshold { threshold, missing_left } => {
            fields.push(threshold);
            if missing_left { MISSING_LEFT } else { MISSING_RIGHT }
        }
        SplitRule::Categories(set) => {
            let right = set.len() <= 128;
            fields.push(set.len().min(256 - set.len()) as u8);
            fields.extend((0..=255).filter(|&code| set.contains(code) == right));
            if right { LISTED_RIGHT } else { LISTED_LEFT }
        }
    }
}

fn write_varint(bytes: &mut Vec<u8>, mut value: usize) {
    while value >= 128 {
        bytes.push(value as u8 | 128);
        value >>= 7;
    }
    bytes.push(value as u8);
}

fn take<'a, T>(items: &mut &'a [T], count: usize) -> Result<&'a [T]> {
    items.split_off(..count).ok_or_else(damaged)
}

/// Reads one LEB128 integer, which must be below `limit`.
fn read_varint(bytes: &mut &[u8], limit: usize) -> Result<usize> {
    let mut value = 0;
    for shift in [0, 7, 14, 21] {
        let byte = take(bytes, 1)?[0];
        value |= (byte as usize & 127) << shift;
        if byte < 128 {
            return if value < limit { Ok(value) } else { Err(damaged()) };
        }
    }
    Err(damaged())
}
