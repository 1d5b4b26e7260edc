//! The structs of <https://arrow.apache.org/docs/format/CDataInterface.html>, and all access to
//! their memory.

use std::any::Any;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::null;
use std::rc::Rc;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

#[repr(C)]
pub struct Schema {
    format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    n_children: i64,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
pub struct Array {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const *const u8,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct Stream {
    get_schema: unsafe extern "C" fn(*mut Self, *mut Schema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Self, *mut Array) -> c_int,
    rest: [*mut c_void; 3],
}

/// What an exported struct points into.
type Owned = Vec<Box<dyn Any>>;

macro_rules! releasable {
    ($($type:ident),*) => {$(
        impl Drop for $type {
            fn drop(&mut self) {
                // SAFETY: a struct with a callback is live. One that was moved or released has none.
                self.release.inspect(|release| unsafe { release(self) });
            }
        }

        // SAFETY: the memory is never written, and the interface lets any thread release it.
        unsafe impl Send for $type {}

        impl $type {
            /// A released struct, for a producer to fill.
            fn empty() -> Self {
                // SAFETY: every field is an integer, a raw pointer or an optional function.
                unsafe { std::mem::zeroed() }
            }

            /// Makes this a live struct that has `child`, and keeps `owned` until it is released.
            fn owning(mut self, child: Option<Self>, mut owned: Owned) -> Self {
                unsafe extern "C" fn release(this: *mut $type) {
                    // SAFETY: it is called once, on a struct from `owning`.
                    unsafe {
                        drop(Box::from_raw((*this).private_data.cast::<Owned>()));
                        (*this).release = None;
                    }
                }
                if let Some(child) = child {
                    let mut children = vec![child];
                    let mut pointers = vec![children.as_mut_ptr()];
                    (self.n_children, self.children) = (1, pointers.as_mut_ptr());
                    owned.push(Box::new((children, pointers)));
                }
                self.release = Some(release);
                self.private_data = Box::into_raw(Box::new(owned)).cast();
                self
            }
        }
    )*};
}
releasable!(Schema, Array);

impl Schema {
    /// The schema of a nullable column. A list has the schema of its items as `child`.
    pub fn new(format: &'static CStr, child: Option<Self>) -> Self {
        let mut schema = Self::empty();
        (schema.format, schema.name, schema.flags) = (format.as_ptr(), c"".as_ptr(), 2);
        schema.owning(child, Vec::new())
    }

    pub fn format(&self) -> &str {
        // SAFETY: a live schema's format is a C string.
        unsafe { CStr::from_ptr(self.format) }.to_str().unwrap_or("")
    }

    pub fn child(&self) -> Option<&Self> {
        // SAFETY: a live schema has `n_children` live children.
        (self.n_children > 0).then(|| unsafe { &**self.children })
    }

    pub fn dictionary(&self) -> Option<&Self> {
        // SAFETY: it is null or live.
        unsafe { self.dictionary.as_ref() }
    }
}

/// The memory of one buffer of an exported array.
pub struct Buffer(*const u8, Box<dyn Any>);

impl<T: Copy + 'static> From<Vec<T>> for Buffer {
    fn from(values: Vec<T>) -> Self {
        Self(values.as_ptr().cast(), Box::new(values))
    }
}

/// Flags as Arrow packs them, eight to a byte.
pub fn bits(flags: &[bool]) -> Buffer {
    let byte = |eight: &[bool]| eight.iter().rfold(0u8, |byte, &flag| byte << 1 | u8::from(flag));
    Vec::from_iter(flags.chunks(8).map(byte)).into()
}

impl Array {
    /// An array of `rows` rows. `buffers` are those that its format has after the validity bits.
    pub fn new(
        rows: usize,
        present: Option<Vec<bool>>,
        buffers: Vec<Buffer>,
        child: Option<Self>,
    ) -> Self {
        let validity = present.as_deref().map_or(Buffer(null(), Box::new(())), bits);
        let all = [validity].into_iter().chain(buffers);
        let (pointers, mut owned): (Vec<_>, Owned) = all.map(|buffer| (buffer.0, buffer.1)).unzip();
        let mut array = Self::empty();
        array.length = rows as i64;
        array.null_count = present.iter().flatten().filter(|&&present| !present).count() as i64;
        (array.n_buffers, array.buffers) = (pointers.len() as i64, pointers.as_ptr());
        owned.push(Box::new(pointers));
        array.owning(child, owned)
    }
}

/// The schema and the chunks of a Series, unless polars reports an error.
pub fn read_stream(series: &Bound<'_, PyAny>) -> PyResult<Option<(Schema, Vec<Chunk>)>> {
    let capsule = series.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<Stream>().as_ptr();
    let (mut schema, mut chunks) = (Schema::empty(), Vec::new());
    // SAFETY: a capsule of this name holds a live stream, which it releases when it is dropped.
    let mut failed = unsafe { ((*stream).get_schema)(stream, &mut schema) } != 0;
    while !failed {
        let mut array = Array::empty();
        // SAFETY: as above.
        failed = unsafe { ((*stream).get_next)(stream, &mut array) } != 0;
        if array.release.is_none() {
            break;
        }
        let root = Rc::new(array);
        chunks.push(Chunk::whole(&root, Rc::as_ptr(&root)));
    }
    Ok((!failed).then_some((schema, chunks)))
}

/// Some rows of an imported array, which it keeps alive.
///
/// Its methods trust that the array has the layout that its schema states, and that the caller has
/// chosen them by that schema.
#[derive(Clone)]
pub struct Chunk {
    root: Rc<Array>,
    /// `root`, or an array within it.
    array: *const Array,
    /// The rows' positions in the buffers, the array's offset included.
    rows: Range<usize>,
}

impl Chunk {
    fn whole(root: &Rc<Array>, array: *const Array) -> Self {
        let chunk = Self { root: root.clone(), array, rows: 0..0 };
        let Array { offset, length, .. } = *chunk.array();
        Self { rows: offset as usize..(offset + length) as usize, ..chunk }
    }

    fn array(&self) -> &Array {
        // SAFETY: `root` keeps it alive.
        unsafe { &*self.array }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The position of the first row in the buffers.
    pub fn start(&self) -> usize {
        self.rows.start
    }

    fn buffer<T>(&self, number: usize, range: Range<usize>) -> &[T] {
        if range.is_empty() {
            return &[];
        }
        assert!(number < self.array().n_buffers as usize, "an Arrow array lacks a buffer");
        // SAFETY: the buffer exists, and holds `T` for each row of the array.
        unsafe {
            let first = (*self.array().buffers.add(number)).cast::<T>();
            assert!(first.is_aligned() && !first.is_null(), "an Arrow buffer is misaligned");
            std::slice::from_raw_parts(first.add(range.start), range.len())
        }
    }

    /// The values of a primitive array, or the keys of a dictionary.
    pub fn values<T: Copy>(&self) -> &[T] {
        self.buffer(1, self.rows.clone())
    }

    /// Where each row of a list array starts among its items, and where the last one ends.
    pub fn offsets(&self) -> &[i64] {
        self.buffer(1, self.rows.start..self.rows.end + 1)
    }

    /// The bits of a buffer: 0 for the validity, and 1 for a boolean array's values.
    pub fn bits(&self, number: usize) -> impl Iterator<Item = bool> {
        let bytes: &[u8] = self.buffer(number, 0..self.rows.end.div_ceil(8));
        self.rows.clone().map(move |at| bytes[at / 8] >> (at % 8) & 1 == 1)
    }

    pub fn has_nulls(&self) -> bool {
        // SAFETY: the first buffer is the validity, or null if every row is valid.
        self.array().null_count != 0
            && self.array().n_buffers > 0
            && unsafe { !(*self.array().buffers).is_null() }
    }

    /// These items of a list array.
    pub fn items(&self, range: Range<usize>) -> Option<Self> {
        // SAFETY: a live array has `n_children` live children.
        let child = (self.array().n_children > 0).then(|| unsafe { *self.array().children })?;
        let all = Self::whole(&self.root, child);
        let rows = all.rows.start + range.start..all.rows.start + range.end;
        (rows.end <= all.rows.end).then_some(Self { rows, ..all })
    }

    /// Gives the text at a row of an array of string views, or of this array's dictionary of them.
    #[inline]
    pub fn text_reader<'a>(&'a self) -> impl Fn(usize) -> &'a str {
        // SAFETY: the dictionary is null or live.
        let dictionary = unsafe { self.array().dictionary.as_ref() };
        let array = dictionary.unwrap_or(self.array());
        let rows = dictionary.map_or(self.rows.clone(), |all| {
            all.offset as usize..(all.offset + all.length) as usize
        });
        move |row| {
            assert!(row < rows.len(), "an Arrow key is outside its dictionary");
            // SAFETY: buffer 1 has a view for each row: a length, and then up to 12 bytes of UTF-8, or
            // else a prefix and the number of a later buffer and an offset in it.
            unsafe {
                let view = (*array.buffers.add(1)).add(16 * (rows.start + row));
                let [length, _, buffer, offset] =
                    view.cast::<[u32; 4]>().read_unaligned().map(|n| n as usize);
                let start = if length <= 12 {
                    view.add(4)
                } else {
                    (*array.buffers.add(2 + buffer)).add(offset)
                };
                std::str::from_utf8_unchecked(std::slice::from_raw_parts(start, length))
            }
        }
    }
}

/// The values of one chunk, without a copy.
pub struct Borrowed<T>(pub Chunk, pub PhantomData<T>);

impl<T: Copy> AsRef<[T]> for Borrowed<T> {
    fn as_ref(&self) -> &[T] {
        self.0.values()
    }
}
