//! Jobs as JSON that people can edit.

use crate::data::MAX_BYTES;
use crate::job::{MAX_JOB_BYTES, TOO_MANY_BYTES};
use crate::{Data, Dimension, Error, Field, Job, Number, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// The version of the job files that [`Job::to_json`] writes. Each holds all that the one before did.
pub const JOB_FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct JobFile<J> {
    version: u32,
    job: J,
}

/// The part of a job that says how much memory reading the rest takes.
#[derive(Deserialize)]
struct Sizes {
    resources: Vec<ResourceSize>,
}

#[derive(Deserialize)]
struct ResourceSize {
    data: Option<DataSize>,
}

#[derive(Deserialize)]
struct DataSize {
    size: u64,
}

impl Job {
    /// The job file.
    pub fn to_json(&self) -> String {
        let file = JobFile { version: JOB_FORMAT_VERSION, job: self };
        serde_json::to_string_pretty(&file).expect("a job is plain data") + "\n"
    }

    /// Reads and checks a job file.
    pub fn from_json(text: &[u8]) -> Result<Job> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let malformed = |error: serde_json::Error| Error::Job(format!("not a job file: {error}"));
        let JobFile::<serde::de::IgnoredAny> { version, .. } = serde_json::from_slice(text).map_err(malformed)?;
        if !(1..=JOB_FORMAT_VERSION).contains(&version) {
            let known = JOB_FORMAT_VERSION;
            return Err(Error::Job(format!(
                "the job has format version {version}, and this spirel reads 1 to {known}"
            )));
        }
        // A file that has no sizes to add up gets its message from the full reading.
        if let Ok(JobFile::<Sizes> { job, .. }) = serde_json::from_slice(text) {
            let sizes = job.resources.iter().flat_map(|resource| &resource.data).map(|data| data.size.min(MAX_BYTES));
            if sizes.sum::<u64>() > MAX_JOB_BYTES {
                return Err(Error::Job(TOO_MANY_BYTES.into()));
            }
        }
        let JobFile::<Job> { job, .. } = serde_json::from_slice(text).map_err(malformed)?;
        job.check()?;
        Ok(job)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct DataFile<V> {
    size: u64,
    fields: Vec<FieldFile<V>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FieldFile<V> {
    #[serde(default)]
    name: String,
    #[serde(rename = "type")]
    number: Number,
    offset: usize,
    strides: V,
    values: V,
}

impl Data {
    /// A field's values as nested JSON arrays on one line. A scalar whose offset `shown` rejects is `null`.
    pub fn to_json(&self, field: &Field, shown: impl Fn(usize) -> bool) -> Box<RawValue> {
        let scalar = |offset| match (field.number, self.get(field.number, offset)) {
            _ if !shown(offset) => "null".into(),
            (number, bits) if number == Number::Address || !number.scalar().to_f64(bits).is_finite() => {
                format!("\"{bits:#x}\"")
            }
            (number, bits) => number.format(bits),
        };
        let mut items: Vec<String> = field.offsets().map(scalar).collect();
        for dimension in field.dimensions.iter().rev() {
            items = items.chunks(dimension.count.max(1)).map(|row| format!("[{}]", row.join(", "))).collect();
        }
        raw(items.pop().unwrap_or("[]".into()))
    }
}

fn raw(json: String) -> Box<RawValue> {
    RawValue::from_string(json).expect("numbers in brackets are JSON")
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let field = |field: &Field| FieldFile {
            name: field.name.clone(),
            number: field.number,
            offset: field.offset,
            strides: raw(format!("{:?}", field.dimensions.iter().map(|it| it.stride).collect::<Vec<_>>())),
            values: self.to_json(field, |_| true),
        };
        DataFile { size: self.bytes.len() as u64, fields: self.fields.iter().map(field).collect() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Data, D::Error> {
        use serde::de::Error;
        let file = DataFile::<Value>::deserialize(deserializer)?;
        if file.size > MAX_BYTES {
            return Err(Error::custom(format!("a resource can have at most {MAX_BYTES} bytes")));
        }
        let mut data = Data { bytes: vec![0; file.size as usize], ..Data::default() };
        let read = |field: &FieldFile<Value>| {
            read_field(field, &mut data).map_err(|fault| Error::custom(format!("field `{}`: {fault}", field.name)))
        };
        data.fields = file.fields.iter().map(read).collect::<std::result::Result<_, D::Error>>()?;
        Ok(data)
    }
}

fn read_field(file: &FieldFile<Value>, data: &mut Data) -> std::result::Result<Field, String> {
    let FieldFile { number, offset, .. } = *file;
    let mut field = Field { name: file.name.clone(), number, offset, dimensions: Vec::new(), pointee: None };
    let mut items = vec![&file.values];
    for stride in Vec::<usize>::deserialize(&file.strides).map_err(|error| format!("strides: {error}"))? {
        let rows: Option<Vec<&Vec<Value>>> = items.iter().map(|item| item.as_array()).collect();
        let rows = rows.filter(|rows| rows.iter().all(|row| !row.is_empty() && row.len() == rows[0].len()));
        let rows = rows.ok_or("values must be arrays of equal lengths, nested once for each stride")?;
        field.dimensions.push(Dimension { count: rows[0].len(), stride });
        items = rows.into_iter().flatten().collect();
    }
    if field.end() > data.bytes.len() {
        return Err(format!("it ends at byte {}, beyond the size of {}", field.end(), data.bytes.len()));
    }
    for (offset, item) in field.offsets().zip(items) {
        data.set(number, offset, bits(number, item).ok_or_else(|| format!("{item} is not a value of {number}"))?);
    }
    Ok(field)
}

fn bits(number: Number, value: &Value) -> Option<u64> {
    let scalar = number.scalar();
    let bits = match (number, value) {
        (_, Value::String(text)) => u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()?,
        (Number::Bool, _) => value.as_bool()?.into(),
        _ if scalar.is_float() => scalar.from_f64(value.as_f64()?),
        (Number::Signed(_), _) => value.as_i64().filter(|&it| scalar.to_i64(it as u64) == it)? as u64 & scalar.mask(),
        _ => value.as_u64()?,
    };
    (bits <= scalar.mask()).then_some(bits)
}
