//! Outcomes and interfaces for people to read, and as JSON.

use crate::event::{Argument, Event};
use crate::interpreter::registers::Cell;
use crate::{Binding, Data, Field, Job, Layout, Number, Outcome, Output, Place, Reflection, State, Varying};
use serde::Serialize;
use serde_json::value::RawValue;
use spirel_text::printable;
use std::fmt;

fn table(rows: &[Vec<String>], indent: &str) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|it| it.chars().count()).max();
    let widths: Vec<usize> = (0..columns).map(|column| width(column).unwrap_or(0).min(60)).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<String> =
            row.iter().zip(&widths).map(|(cell, width)| format!("{:width$}", printable(cell))).collect();
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

fn vector_type(number: Number, counts: impl IntoIterator<Item = usize>) -> String {
    counts.into_iter().filter(|&count| count > 1).fold(number.to_string(), |name, count| format!("{name}x{count}"))
}

impl Output {
    /// A table of vectors and scalars: those that differ from `before` or were written, or all.
    fn rows(&self, before: Option<&[u8]>, all: bool) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for field in self.data.fields.iter() {
            let number = field.number;
            let is_vector = field.dimensions.len() > field.array_depth() && self.place != Place::Coverage;
            let width = field.dimensions.last().filter(|_| is_vector).map_or(1, |last| last.count);
            let changed = |&offset: &usize| {
                let range = offset..offset + number.size();
                let state = self.state(number, offset);
                let differs = before.is_none_or(|before| before.get(range.clone()) != self.data.bytes.get(range));
                all || state.has(State::WRITTEN) || differs && !state.has(State::UNDEFINED)
            };
            let text = |&offset: &usize| match self.state(number, offset).has(State::UNKNOWN) {
                true => "undefined".into(),
                false => number.format(self.data.get(number, offset)),
            };
            let offsets: Vec<usize> = field.offsets().collect();
            for (row, offsets) in offsets.chunks(width).enumerate().filter(|(_, offsets)| offsets.iter().any(changed)) {
                let values: Vec<String> = offsets.iter().map(text).collect();
                rows.push(vec![
                    field.element_name(row * width, is_vector.into()),
                    vector_type(number, [width]),
                    values.join(", "),
                ]);
            }
        }
        rows
    }
}

impl Event {
    /// Its name, then each argument that has a defined lane.
    fn rows(&self) -> Vec<Vec<String>> {
        let arguments = self.by_argument().filter(|(_, cells)| cells.iter().any(|it| !it.state.has(State::UNDEFINED)));
        let row = |(argument, cells): (&Argument, &[Cell])| {
            let text = |cell: &Cell| match cell.state.has(State::UNKNOWN) {
                true => "undefined".into(),
                false => argument.number.format(cell.bits),
            };
            let values = cells.iter().map(text).collect::<Vec<String>>().join(", ");
            vec![format!("  {}", argument.name), vector_type(argument.number, [cells.len()]), values]
        };
        std::iter::once(vec![self.name.to_string()]).chain(arguments.map(row)).collect()
    }

    fn to_json(&self, invocation: u64) -> EventJson<'_> {
        let arguments = self.by_argument().map(|(Argument { name, number, .. }, cells)| {
            let mut data = Data::zeroed([Field::packed("", *number, 0, &[cells.len()])]);
            (0..).zip(cells).for_each(|(lane, cell)| data.set(*number, lane * number.size(), cell.bits));
            let values =
                data.to_json(&data.fields[0], |offset| !cells[offset / number.size()].state.has(State::UNKNOWN));
            FieldJson { name, number: *number, values }
        });
        EventJson { invocation, name: &self.name, arguments: arguments.collect() }
    }
}

#[derive(Serialize)]
struct EventJson<'a> {
    invocation: u64,
    name: &'a str,
    arguments: Vec<FieldJson<'a>>,
}

#[derive(Serialize)]
struct OutcomeJson<'a> {
    outputs: Vec<OutputJson<'a>>,
    events: Vec<EventJson<'a>>,
    steps: u64,
    coverage: crate::Coverage,
    out_of_bounds: u64,
    first_out_of_bounds: &'a Option<String>,
    first_undefined_result: &'a Option<String>,
    undefined_behaviour: &'a Option<String>,
    all_undefined_behaviour: Vec<String>,
}

#[derive(Serialize)]
struct OutputJson<'a> {
    name: &'a str,
    place: &'a Place,
    fields: Vec<FieldJson<'a>>,
}

#[derive(Serialize)]
struct FieldJson<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    number: Number,
    values: Box<RawValue>,
}

impl Outcome {
    /// The outputs of a run of `job`. Unless `all` is set, buffers and images show only what the run wrote.
    pub fn to_text(&self, job: &Job, all: bool) -> String {
        let mut text = String::new();
        for output in &self.outputs {
            let everyone_kept = vec![1; if output.place == Place::Coverage { output.data.bytes.len() } else { 0 }];
            let before = match output.resource {
                Some(index) => Some(&job.resources[index].data.bytes[..]),
                // A payload that is not written is handed back as it came.
                None if matches!(output.place, Place::Payload(_)) => Some(&output.data.bytes[..]),
                None => Some(&everyone_kept[..]).filter(|it| !it.is_empty()),
            };
            let rows = output.rows(before, all);
            if !rows.is_empty() {
                text += format!("{} ({}):\n{}", printable(&output.name), output.place, table(&rows, "  ")).trim_start();
            }
        }
        for log in self.logs.iter().filter(|log| !log.events.is_empty()) {
            let rows: Vec<Vec<String>> = log.events.iter().flat_map(Event::rows).collect();
            text += &format!("Events of invocation {}:\n{}", log.invocation, table(&rows, "  "));
        }
        if text.is_empty() {
            text += "No output changed.\n";
        }
        if self.coverage.total > 0 {
            text += &format!("{} steps reached {}% of the instructions.\n", self.steps, self.coverage.percent());
        }
        if let Some(first) = &self.first_out_of_bounds {
            text += &format!("Accesses out of bounds: {}, first by {first}.\n", self.out_of_bounds);
        }
        if let Some(first) = &self.first_undefined_result {
            text += &format!("First undefined result: {first}.\n");
        }
        for (hazard, site) in self.misbehaviour() {
            text += &format!("Undefined behaviour: {hazard} ({site}).\n");
        }
        text
    }

    /// Every output in full, with `null` for an undefined value.
    pub fn to_json(&self) -> String {
        let outputs = self.outputs.iter().map(|output| {
            let fields = output.data.fields.iter().map(|field| {
                let values =
                    output.data.to_json(field, |offset| !output.state(field.number, offset).has(State::UNKNOWN));
                FieldJson { name: &field.name, number: field.number, values }
            });
            OutputJson { name: &output.name, place: &output.place, fields: fields.collect() }
        });
        let json = OutcomeJson {
            outputs: outputs.collect(),
            events: self.logs.iter().flat_map(|log| log.events.iter().map(|it| it.to_json(log.invocation))).collect(),
            steps: self.steps,
            coverage: self.coverage,
            out_of_bounds: self.out_of_bounds,
            first_out_of_bounds: &self.first_out_of_bounds,
            first_undefined_result: &self.first_undefined_result,
            undefined_behaviour: &self.undefined_behaviour,
            all_undefined_behaviour: self.misbehaviour().map(|(hazard, site)| format!("{hazard} ({site})")).collect(),
        };
        serde_json::to_string_pretty(&json).expect("an outcome is plain data") + "\n"
    }

    /// A fragment shader's first colour output as rows of 8-bit red, green, blue and alpha. Floats
    /// run from 0 to 1 and integers from 0 to 255; a discarded fragment is transparent.
    pub fn picture(&self) -> Option<Vec<u8>> {
        let kept = self.outputs.iter().find(|output| output.place == Place::Coverage)?;
        let colors = self.outputs.iter().filter(|output| matches!(output.place, Place::Output(_)));
        let data = &colors.min_by_key(|output| &output.place)?.data;
        let field = data.fields.first()?;
        let scalar = field.number.scalar();
        let level =
            |offset| scalar.to_f64(data.get(field.number, offset)) * if scalar.is_float() { 255.0 } else { 1.0 };
        let levels: Vec<u8> = field.offsets().map(|offset| (level(offset) + 0.5) as u8).collect();
        let pixels = levels.chunks(field.dimensions.last()?.count).zip(&kept.data.bytes);
        let rgba = |(channels, &kept): (&[u8], &u8)| {
            [0, 1, 2, 3].map(|index| channels.get(index).copied().unwrap_or(if index == 3 { 255 * kept } else { 0 }))
        };
        Some(pixels.flat_map(rgba).collect())
    }
}

fn layout_table(layout: &Layout, indent: &str) -> String {
    let row = |field: &Field| {
        let (arrays, inner) = field.dimensions.split_at(field.array_depth());
        let length =
            |index: usize| arrays.get(index).filter(|it| it.count > 0).map_or(String::new(), |it| it.count.to_string());
        let mut parts = field.name.split("[]");
        let first = parts.next().unwrap_or_default().to_string();
        let name = parts.enumerate().fold(first, |name, (index, part)| format!("{name}[{}]{part}", length(index)));
        // A lone vector's stride is implied; a matrix's two say which way it is laid out.
        let shown = if inner.len() == 1 { arrays } else { &field.dimensions };
        let strides: Vec<String> = shown.iter().map(|dimension| dimension.stride.to_string()).collect();
        let strides = if strides.is_empty() { String::new() } else { format!("stride {}", strides.join(", ")) };
        let target = field.pointee.map_or(String::new(), |index| format!(" of pointee {index}"));
        let ty = vector_type(field.number, inner.iter().map(|it| it.count)) + &target;
        vec![format!("offset {}", field.offset), ty, name, strides]
    };
    table(&layout.fields.iter().map(row).collect::<Vec<_>>(), indent)
}

fn write_bindings(f: &mut fmt::Formatter<'_>, bindings: &[Binding]) -> fmt::Result {
    for binding in bindings {
        let mut facts = vec![format!("{} {}", binding.kind, printable(&binding.name)).trim_end().to_string()];
        facts.extend(match binding.count {
            0 => Some("runtime array".into()),
            1 => None,
            count => Some(format!("array of {count}")),
        });
        if let Some(image) = binding.image {
            let kind = serde_json::to_value(image.form.kind).ok();
            facts.push(format!(
                "{} of {}",
                kind.as_ref().and_then(|it| it.as_str()).unwrap_or_default(),
                image.form.number
            ));
            facts.extend((image.format.0 != 0).then(|| image.format.to_string()));
            let flags = [(image.form.arrayed, "arrayed"), (image.form.multisampled, "multisampled")];
            facts.extend(flags.iter().filter(|flag| flag.0).map(|flag| flag.1.into()));
        }
        facts.extend(binding.compared.then(|| "depth comparison".into()));
        facts.extend((binding.kind.is_writable() && !binding.writable).then(|| "read-only".into()));
        facts.extend(binding.layout.as_ref().filter(|it| it.size > 0).map(|layout| format!("{} bytes", layout.size)));
        writeln!(f, "  {}: {}", binding.place, facts.join(", "))?;
        binding.layout.iter().try_for_each(|layout| f.write_str(&layout_table(layout, "    ")))?;
    }
    Ok(())
}

fn varying_row(direction: &str, varying: &Varying) -> Vec<String> {
    let mut place = match varying.place {
        Place::Input(_) | Place::Output(_) | Place::SecondOutput(_) => varying.place.to_string(),
        _ => format!("{direction} {}", varying.place),
    };
    if varying.component > 0 {
        place += &format!(", component {}", varying.component);
    }
    let flags = [(varying.flat, "flat"), (varying.invariant, "invariant")];
    let flags = flags.iter().filter(|flag| flag.0).map(|flag| flag.1.into());
    let flags: Vec<String> =
        varying.vertices.map(|count| format!("array of {count}")).into_iter().chain(flags).collect();
    vec![place, vector_type(varying.number, [varying.count]), varying.name.clone(), flags.join(", ")]
}

impl fmt::Display for Reflection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.entry_points.is_empty() {
            writeln!(f, "no entry points")?;
        }
        for entry in &self.entry_points {
            let size = entry.workgroup_size.map_or(String::new(), |[x, y, z]| format!(", workgroup {x} x {y} x {z}"));
            writeln!(f, "entry point {}: {}{size}", printable(&entry.name), entry.model)?;
            write_bindings(f, &entry.bindings)?;
            let inputs = entry.inputs.iter().map(|input| varying_row("input", input));
            let rows: Vec<_> = inputs.chain(entry.outputs.iter().map(|output| varying_row("output", output))).collect();
            f.write_str(&table(&rows, "  "))?;
        }
        if !self.unused_bindings.is_empty() {
            writeln!(f, "unused")?;
            write_bindings(f, &self.unused_bindings)?;
        }
        let constants = self.specialization_constants.iter().map(|it| {
            vec![
                format!("id {}", it.id),
                it.number.to_string(),
                it.name.clone(),
                format!("= {}", it.number.format(it.default_bits)),
            ]
        });
        if constants.len() > 0 {
            write!(f, "specialization constants\n{}", table(&constants.collect::<Vec<_>>(), "  "))?;
        }
        for (index, pointee) in self.pointees.iter().enumerate() {
            writeln!(f, "{}", format!("pointee {index} {}", printable(&pointee.name)).trim_end())?;
            f.write_str(&layout_table(&pointee.layout, "  "))?;
        }
        Ok(())
    }
}

impl Reflection {
    /// The same facts as JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a reflection is plain data") + "\n"
    }
}
