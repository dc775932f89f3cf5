//! Writes pathological DEX files byte by byte. All classes and methods share the same data items.

/// The parameters of a DEX file. Each item count applies to the single item that all classes or methods
/// share.
#[derive(Clone)]
pub struct DexBuilder {
    pub class_count: usize,
    /// The number of methods in each class. All methods and the single field are private.
    pub method_count: usize,
    /// Maps a class index and `class_count` to the index of the superclass, or to `None` for `Object`.
    pub superclass: fn(usize, usize) -> Option<usize>,
    pub interface_count: usize,
    pub parameter_count: usize,
    /// The length of the string that serves as field name, source file name and `const-string` operand.
    pub string_length: usize,
    /// The number of times that the code loads that string and calls the last method.
    pub call_count: usize,
    pub line_count: usize,
    /// An encoded value for the annotation of each class and method.
    pub annotation: Vec<u8>,
    /// An encoded array.
    pub static_values: Vec<u8>,
    /// Whether each method's code, and each method's name, starts inside the one before.
    pub overlap: bool,
}

pub const MINIMAL: DexBuilder = DexBuilder {
    class_count: 2,
    method_count: 1,
    superclass: |_, _| None,
    interface_count: 0,
    parameter_count: 0,
    string_length: 1,
    call_count: 1,
    line_count: 1,
    annotation: Vec::new(),
    static_values: Vec::new(),
    overlap: false,
};

pub fn encode_uleb128(number: usize) -> Vec<u8> {
    if number < 0x80 {
        vec![number as u8]
    } else {
        [vec![number as u8 | 0x80], encode_uleb128(number >> 7)].concat()
    }
}

fn encode_u32s(words: &[usize]) -> Vec<u8> {
    words.iter().flat_map(|&word| (word as u32).to_le_bytes()).collect()
}

fn encode_u16s(values: &[usize]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as u16).to_le_bytes()).collect()
}

/// The data section and its `map_list` entries: type code, item count and offset.
struct DataSection {
    bytes: Vec<u8>,
    map: Vec<[usize; 3]>,
}

impl DataSection {
    fn add_item(&mut self, kind: usize, item: &[u8]) -> usize {
        if kind <= 0x1003 || [0x2001, 0x2006].contains(&kind) {
            self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        }
        let offset = self.bytes.len();
        match self.map.last_mut() {
            Some([last, count, _]) if *last == kind => *count += 1,
            _ => self.map.push([kind, 1, offset]),
        }
        self.bytes.extend(item);
        offset
    }

    fn add_type_list(&mut self, types: Vec<usize>) -> usize {
        if types.is_empty() {
            0
        } else {
            self.add_item(0x1001, &[encode_u32s(&[types.len()]), encode_u16s(&types)].concat())
        }
    }
}

impl DexBuilder {
    /// Returns the DEX file, with zeroed checksums.
    pub fn build(&self) -> Vec<u8> {
        let Self { class_count, method_count, interface_count, parameter_count, .. } = *self;
        // Each type index equals the index of its descriptor string.
        let mut strings = vec!["I".to_owned()];
        strings.extend((0..class_count).map(|index| format!("LC{index:05};")));
        strings.extend((0..interface_count).map(|index| format!("LI{index:05};")));
        strings.extend(["Ljava/lang/Object;", "V"].map(String::from));
        let (object, void) = (strings.len() - 2, strings.len() - 1);
        strings.extend([format!("V{}", "I".repeat(parameter_count.max(1))), "a".repeat(self.string_length)]);
        let (shorty, long_string) = (void + parameter_count.min(1), void + 2);
        strings.extend((0..method_count).map(|index| format!("m{index:05}")));

        let counts = [strings.len(), void + 1, 1, class_count, class_count * method_count, class_count];
        let mut data = DataSection { bytes: vec![0; 0x70], map: vec![[0, 1, 0]] };
        for (kind, (count, size)) in (1..).zip(counts.into_iter().zip([4, 4, 12, 8, 8, 32])) {
            data.map.push([kind, count, data.bytes.len()]);
            data.bytes.extend(vec![0; count * size]);
        }
        let start = data.bytes.len();
        let mut string_ids = Vec::from_iter(strings.iter().map(|text| {
            data.add_item(0x2002, &[&encode_uleb128(text.len()), text.as_bytes(), &[0]].concat())
        }));
        if self.overlap {
            (1..=method_count)
                .for_each(|index| string_ids[long_string + index] = string_ids[long_string] + 4 + index);
        }
        let proto = [shorty, void, data.add_type_list(vec![0; parameter_count])];
        let interface_list = data.add_type_list((1 + class_count..object).collect());
        let code = self.write_code(&mut data, long_string);
        let directories = self.write_annotations(&mut data, object, long_string);
        let values =
            if self.static_values.is_empty() { 0 } else { data.add_item(0x2005, &self.static_values) };

        let mut ids =
            [encode_u32s(&string_ids), encode_u32s(&Vec::from_iter(0..=void)), encode_u32s(&proto)].concat();
        ids.extend((1..=class_count).flat_map(|ty| encode_u32s(&[ty, long_string])));
        ids.extend((0..class_count * method_count).flat_map(|index| {
            encode_u32s(&[1 + index / method_count, long_string + 1 + index % method_count])
        }));
        for (index, directory) in directories.into_iter().enumerate() {
            let superclass = (self.superclass)(index, class_count).map_or(object, |class| 1 + class);
            let members = data.add_item(0x2000, &self.encode_class_data(index, code));
            ids.extend(encode_u32s(&[
                1 + index,
                1,
                superclass,
                interface_list,
                long_string,
                directory,
                members,
                values,
            ]));
        }
        finish_file(data, &ids, start)
    }

    fn write_code(&self, data: &mut DataSection, string: usize) -> usize {
        if self.overlap {
            let header = encode_u32s(&[1, 0, 0, 1 << 16]);
            return data.add_item(0x2001, &header.repeat(self.class_count * self.method_count + (1 << 13)));
        }
        let debug = [
            vec![1],
            encode_uleb128(self.parameter_count),
            vec![0; self.parameter_count],
            vec![0x0f; self.line_count],
            vec![0],
        ];
        let (debug, ins) = (data.add_item(0x2003, &debug.concat()), self.parameter_count);
        let call = encode_u16s(&[
            0x1b,
            string,
            string >> 16,
            0x77 | ins << 8,
            self.class_count * self.method_count - 1,
            1,
        ]);
        let header =
            [encode_u16s(&[ins + 1, ins, ins, 0]), encode_u32s(&[debug, 6 * self.call_count + 1])].concat();
        data.add_item(0x2001, &[header, call.repeat(self.call_count), vec![0x0e, 0]].concat())
    }

    /// Writes the annotations, and returns the offset of each class's `annotations_directory_item`.
    fn write_annotations(&self, data: &mut DataSection, ty: usize, name: usize) -> Vec<usize> {
        if self.annotation.is_empty() {
            return vec![0; self.class_count];
        }
        let item = data.add_item(
            0x2004,
            &[&[1], &encode_uleb128(ty)[..], &[1], &encode_uleb128(name), &self.annotation].concat(),
        );
        let set = data.add_item(0x1003, &encode_u32s(&[1, item]));
        Vec::from_iter((0..self.class_count).map(|class| {
            let entries = (0..self.method_count).flat_map(|index| [class * self.method_count + index, set]);
            data.add_item(
                0x2006,
                &encode_u32s(&Vec::from_iter([set, 0, self.method_count, 0].into_iter().chain(entries))),
            )
        }))
    }

    fn encode_class_data(&self, class: usize, code: usize) -> Vec<u8> {
        const PRIVATE_STATIC: usize = 0xa;
        let (first, step) = (class * self.method_count, if self.overlap { 16 } else { 0 });
        let entries = (0..self.method_count).flat_map(|index| {
            [if index == 0 { first } else { 1 }, PRIVATE_STATIC, code + step * (first + index)]
        });
        [1, 0, self.method_count, 0, class, PRIVATE_STATIC]
            .into_iter()
            .chain(entries)
            .flat_map(encode_uleb128)
            .collect()
    }
}

/// Appends the `map_list`, and writes the header and the id sections.
fn finish_file(mut data: DataSection, ids: &[u8], start: usize) -> Vec<u8> {
    let map = data.add_item(0x1000, &encode_u32s(&[data.map.len() + 1]));
    let mut bytes = [data.bytes, encode_u32s(data.map.as_flattened())].concat();
    let mut header = vec![bytes.len(), 0x70, 0x1234_5678, 0, 0, map];
    header.extend(data.map[1..7].iter().flat_map(|&[_, count, offset]| [count, offset]));
    header.extend([bytes.len() - start, start]);
    bytes[..start].copy_from_slice(&[b"dex\n035\0", &[0; 24][..], &encode_u32s(&header), ids].concat());
    bytes
}

/// Returns each pathological input with its name. `item_count` classes or methods share an item of about
/// `item_size` bytes.
pub fn generate_pathological_inputs(item_count: usize, item_size: usize) -> Vec<(String, DexBuilder)> {
    let nested = [[0x1c, 1].repeat(item_size), vec![0x1e]].concat();
    let array = [encode_uleb128(item_size / 2), [0x04, 7].repeat(item_size / 2)].concat();
    let mut inputs = vec![
        (
            "deep",
            DexBuilder { class_count: item_count, superclass: |index, _| index.checked_sub(1), ..MINIMAL },
        ),
        (
            "deep-reversed",
            DexBuilder {
                class_count: item_count,
                superclass: |index, count| (index + 1 < count).then_some(index + 1),
                ..MINIMAL
            },
        ),
        (
            "cycle",
            DexBuilder {
                class_count: item_count,
                superclass: |index, count| Some((index + 1) % count),
                ..MINIMAL
            },
        ),
        ("nested-annotation", DexBuilder { annotation: nested.clone(), ..MINIMAL }),
        ("nested-value", DexBuilder { static_values: [&[1], &nested[..]].concat(), ..MINIMAL }),
        (
            "billions-in-annotation",
            DexBuilder { annotation: [vec![0x1c], encode_uleb128(0xffff_fff0)].concat(), ..MINIMAL },
        ),
        ("billions-of-values", DexBuilder { static_values: encode_uleb128(0xffff_fff0), ..MINIMAL }),
        (
            "overlap",
            DexBuilder { method_count: item_count / 2, string_length: item_size, overlap: true, ..MINIMAL },
        ),
        (
            "interfaces",
            DexBuilder { class_count: item_count / 2, interface_count: item_count / 2, ..MINIMAL },
        ),
        (
            "loads",
            DexBuilder {
                method_count: item_count,
                call_count: item_size / 12,
                string_length: item_size,
                ..MINIMAL
            },
        ),
        ("values", DexBuilder { class_count: item_count, static_values: array.clone(), ..MINIMAL }),
    ]
    .into_iter()
    .map(|(name, builder)| (name.to_owned(), builder))
    .collect::<Vec<_>>();
    for (owners, class_count, method_count) in [("classes", item_count, 1), ("methods", 1, item_count)] {
        let create_base = || DexBuilder { class_count, method_count, ..MINIMAL };
        let shared = [
            ("code", DexBuilder { call_count: item_size / 12, ..create_base() }),
            ("debug", DexBuilder { line_count: item_size, ..create_base() }),
            ("annotation", DexBuilder { annotation: [&[0x1c], &array[..]].concat(), ..create_base() }),
            ("string", DexBuilder { string_length: item_size, ..create_base() }),
            ("parameters", DexBuilder { parameter_count: item_count, ..create_base() }),
        ];
        inputs.extend(shared.map(|(item, builder)| (format!("{item}-of-{owners}"), builder)));
    }
    inputs
}
