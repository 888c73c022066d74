//! Safetensors files, read one tensor at a time so that loading needs little spare memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::files::read_json;
use crate::{Error, InFile};

pub const INDEX: &str = "model.safetensors.index.json";
/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;

/// The names of the files that hold the weights.
pub fn shards(folder: &Path) -> Result<BTreeSet<String>, Error> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let path = folder.join(INDEX);
    if !path.exists() {
        return Ok(["model.safetensors".to_owned()].into());
    }
    let names: BTreeSet<_> = read_json::<Index>(&path)?.weight_map.into_values().collect();
    match names.iter().find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
        Some(name) => Err(Error::file(&path, format!("the shard {name:?} is not in this folder"))),
        None => Ok(names),
    }
}

/// Where each tensor is.
#[derive(Clone, Debug)]
pub struct Weights {
    folder: PathBuf,
    entries: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    /// From the start of the file, once read.
    data_offsets: [u64; 2],
    #[serde(skip)]
    path: PathBuf,
}

impl Weights {
    /// Reads the headers only.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let mut entries = BTreeMap::new();
        for shard in shards(folder)? {
            entries.extend(header(&folder.join(shard))?);
        }
        let folder = folder.to_owned();
        Ok(Self { folder, entries })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub fn forget(&mut self, name: &str) {
        self.entries.remove(name);
    }

    pub fn count(&self) -> u64 {
        let sizes = self.entries.values().map(|entry| entry.shape.iter().product::<usize>());
        sizes.sum::<usize>() as u64
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Tensor, Error> {
        Ok(self.load(name, &[length])?.to_dtype(DType::F32)?)
    }

    /// Stays bf16 if it is, which halves the memory that every token must read. Otherwise f32.
    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Tensor, Error> {
        match self.load(name, &[rows, columns])? {
            matrix if matrix.dtype() == DType::BF16 => Ok(matrix),
            matrix => Ok(matrix.to_dtype(DType::F32)?),
        }
    }

    fn load(&self, name: &str, shape: &[usize]) -> Result<Tensor, Error> {
        let missing = || Error::file(&self.folder, format!("the weights lack `{name}`"));
        let entry = self.entries.get(name).ok_or_else(missing)?;
        let path = &entry.path;
        if entry.shape != shape {
            let cause = format!(
                "`{name}` has the shape {:?}, but config.json implies {shape:?}",
                entry.shape
            );
            return Err(Error::file(path, cause));
        }
        let dtype = match entry.dtype.as_str() {
            "F32" => DType::F32,
            "F16" => DType::F16,
            "BF16" => DType::BF16,
            other => {
                return Err(Error::file(
                    path,
                    format!("`{name}` is {other}, not F32, F16 or BF16"),
                ));
            }
        };
        let [start, end] = entry.data_offsets;
        let mut bytes = vec![0; (end - start) as usize];
        let mut file = File::open(path).in_file(path)?;
        file.seek(SeekFrom::Start(start)).in_file(path)?;
        file.read_exact(&mut bytes).in_file(path)?;
        Tensor::from_raw_buffer(&bytes, dtype, shape, &Device::Cpu).in_file(path)
    }
}

fn header(path: &Path) -> Result<Vec<(String, Entry)>, Error> {
    let broken = || {
        Error::file(
            path,
            "this is not a whole safetensors file; download it again (with Git LFS, if it is a clone)",
        )
    };
    let mut file = File::open(path).in_file(path)?;
    let size = file.metadata().in_file(path)?.len();
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|_| broken())?;
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER {
        return Err(broken());
    }
    let mut json = vec![0; length as usize];
    file.read_exact(&mut json).map_err(|_| broken())?;
    let mut tensors: Map<String, Value> = serde_json::from_slice(&json).map_err(|_| broken())?;
    tensors.remove("__metadata__");
    let locate = |(name, entry)| {
        let mut entry = Entry::deserialize::<Value>(entry).in_file(path)?;
        entry.path = path.to_owned();
        entry.data_offsets = entry.data_offsets.map(|offset| offset.saturating_add(8 + length));
        let [start, end] = entry.data_offsets;
        (start <= end && end <= size).then_some((name, entry)).ok_or_else(broken)
    };
    tensors.into_iter().map(locate).collect()
}
