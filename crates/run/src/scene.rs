//! Stands in for what lies outside a shader: the scene that rays hit, the other shaders, and the
//! built-ins that a job does not otherwise fix. Each value is picked by a key from the job's pool.

use crate::interpreter::registers::Cell;
use crate::random::{Random, mix};
use crate::{Data, Field, Job, Number, Place, ResourceKind};

const POOL_SIZE: usize = 64;

pub(crate) struct Scene {
    floats: Vec<f64>,
    integers: Vec<u64>,
    /// Makes every choice differ from job to job.
    pub salt: u64,
}

impl Scene {
    /// A pool that is still to be filled.
    pub fn pool() -> Data {
        let floats = Field::packed("floats[]", Number::Float(32), 0, &[POOL_SIZE]);
        let integers = Field::packed("integers[]", Number::Unsigned(32), floats.end(), &[POOL_SIZE]);
        Data::zeroed([floats, integers])
    }

    /// Without a pool, floats are from 0 to 1 and integers from 0 to 3.
    pub fn of(job: &Job) -> Scene {
        let mut scene = Scene { floats: Vec::new(), integers: Vec::new(), salt: job.instance.into() };
        if let Ok(index) = job.find(&Place::Scene, ResourceKind::Values, None) {
            let data = &job.resources[index].data;
            for (field, offset) in data.fields.iter().flat_map(|field| field.offsets().map(move |it| (field, it))) {
                let (ty, bits) = (field.number.scalar(), data.get(field.number, offset));
                if ty.is_float() {
                    scene.floats.push(ty.to_f64(bits))
                } else {
                    scene.integers.push(bits)
                }
                scene.salt = mix(scene.salt, bits);
            }
        }
        scene
    }

    /// The value for a key. `drift` is added to a float.
    pub fn value(&self, key: u64, number: Number, drift: f64) -> Cell {
        let (mut random, ty) = (Random(mix(self.salt, key)), number.scalar());
        Cell::new(match number {
            Number::Address => return Cell::UNDEFINED,
            Number::Bool => random.below(2),
            _ if ty.is_float() && self.floats.is_empty() => ty.from_f64(random.fraction() + drift),
            _ if ty.is_float() => ty.from_f64(random.pick(&self.floats) + drift),
            _ if self.integers.is_empty() => random.below(4),
            _ => random.pick(&self.integers) & ty.mask(),
        })
    }
}
