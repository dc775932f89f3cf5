//! Converts 9-patch images between their source form, which has a one-pixel border of markers, and their compiled
//! form, which has the chunks `npTc`, `npLb` and `npOl` instead.

use std::io::Cursor;
use std::ops::Range;

use dexsmith_base::Budget;
use dexsmith_base::bytes::{get_slice, read_u32_at};
use png::chunk::ChunkType;

use crate::limits::MAX_IMAGE_PIXELS;
use crate::{Error, ErrorKind, Result};

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
/// The chunk with the stretch regions, the padding and the color of each region, in big-endian order.
const PATCH_CHUNK: [u8; 4] = *b"npTc";
/// The chunk with the optical insets.
const LAYOUT_BOUNDS_CHUNK: [u8; 4] = *b"npLb";
/// The chunk with the rounded rectangle that casts the shadow.
const OUTLINE_CHUNK: [u8; 4] = *b"npOl";
const PATCH_HEADER_SIZE: usize = 32;
const MAX_REGIONS: usize = 127;

/// Red, green, blue and alpha.
type Pixel = [u8; 4];
const BLACK: Pixel = [0, 0, 0, 255];
const RED: Pixel = [255, 0, 0, 255];
const WHITE: Pixel = [255; 4];

#[derive(PartialEq)]
struct Image {
    width: usize,
    height: usize,
    pixels: Vec<Pixel>,
}

/// The markers along one axis, in pixels of the image without its border.
#[derive(Default, PartialEq)]
struct Axis {
    stretch_regions: Vec<Range<usize>>,
    /// The padding at the start and at the end.
    padding: [usize; 2],
    /// The optical insets at the start and at the end.
    insets: [usize; 2],
}

/// Returns the source form of the compiled 9-patch `bytes`, or `None` if it is not a readable PNG. An image without
/// a 9-patch chunk stretches as a whole. Charges `budget` for the pixels.
pub fn decode(bytes: &[u8], budget: &Budget) -> Option<Vec<u8>> {
    let [width, height] =
        [16, 20].map(|offset| read_u32_at(bytes, offset).unwrap_or(0).swap_bytes() as usize);
    let pixel_count = Some(width.saturating_mul(height))
        .filter(|&count| count <= MAX_IMAGE_PIXELS && bytes.starts_with(SIGNATURE))?;
    budget.charge(pixel_count * size_of::<Pixel>()).ok()?;
    draw_border(bytes)?.encode(&[], png::Compression::Fast).ok()
}

fn draw_border(bytes: &[u8]) -> Option<Image> {
    let content = Image::decode(bytes).ok()?;
    let (width, height) = (content.width + 2, content.height + 2);
    let mut image = Image { width, height, pixels: vec![[0; 4]; width * height] };
    for (y, row) in content.pixels.chunks(content.width).enumerate() {
        image.pixels[(y + 1) * width + 1..][..content.width].copy_from_slice(row);
    }
    let [horizontal, vertical] = read_axes(bytes).unwrap_or_default();
    // Each axis has its length, the stride of its pixels, and the offset of its padding line.
    for (axis, length, stride, far_offset) in
        [(horizontal, content.width, 1, (height - 1) * width), (vertical, content.height, width, width - 1)]
    {
        let mut draw = |offset: usize, range: Range<usize>, color| {
            (range.start..range.end.min(length))
                .for_each(|index| image.pixels[offset + (index + 1) * stride] = color);
        };
        let has_region = axis.stretch_regions.iter().any(|region| region.start < region.end.min(length));
        draw(0, 0..if has_region { 0 } else { length }, BLACK);
        axis.stretch_regions.into_iter().for_each(|region| draw(0, region, BLACK));
        draw(far_offset, axis.padding[0]..length.saturating_sub(axis.padding[1]), BLACK);
        draw(far_offset, 0..axis.insets[0], RED);
        draw(far_offset, length.saturating_sub(axis.insets[1])..length, RED);
    }
    Some(image)
}

fn find_chunk(bytes: &[u8], name: [u8; 4]) -> Option<&[u8]> {
    let mut rest = bytes.strip_prefix(SIGNATURE)?;
    loop {
        let data = get_slice(rest, 8, read_u32_at(rest, 0)?.swap_bytes() as usize)?;
        if rest[4..8] == name {
            return Some(data);
        }
        rest = rest.get(data.len() + 12..)?;
    }
}

fn read_axes(bytes: &[u8]) -> Option<[Axis; 2]> {
    let (patch, bounds) =
        (find_chunk(bytes, PATCH_CHUNK)?, find_chunk(bytes, LAYOUT_BOUNDS_CHUNK).unwrap_or_default());
    let to_size = |word: u32| usize::try_from(word as i32).unwrap_or(0);
    let read_field = |offset| read_u32_at(patch, offset).map(|word| to_size(word.swap_bytes()));
    let read_axis = |axis_index: usize, first_offset: usize| {
        let read_region =
            |index| Some(read_field(first_offset + 8 * index)?..read_field(first_offset + 8 * index + 4)?);
        Some(Axis {
            stretch_regions: (0..usize::from(*patch.get(1 + axis_index)?) / 2)
                .map(read_region)
                .collect::<Option<_>>()?,
            padding: [read_field(12 + 8 * axis_index)?, read_field(16 + 8 * axis_index)?],
            insets: [0, 8].map(|offset| read_u32_at(bounds, offset + 4 * axis_index).map_or(0, to_size)),
        })
    };
    Some([
        read_axis(0, PATCH_HEADER_SIZE)?,
        read_axis(1, PATCH_HEADER_SIZE + 4 * usize::from(*patch.get(1)?))?,
    ])
}

/// Compiles the 9-patch source `bytes`. Returns `previous` if that compiled image has the same source, and `None`
/// if `bytes` is already compiled or is not a PNG.
pub fn compile(bytes: &[u8], previous: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
    if !bytes.starts_with(SIGNATURE) || find_chunk(bytes, PATCH_CHUNK).is_some() {
        return Ok(None);
    }
    let image = Image::decode(bytes)?;
    if let Some(previous) = previous.filter(|previous| draw_border(previous).as_ref() == Some(&image)) {
        return Ok(Some(previous.to_vec()));
    }
    let (Some(width @ 1..), Some(height @ 1..)) = (image.width.checked_sub(2), image.height.checked_sub(2))
    else {
        return Err(create_source_error("a 9-patch needs at least 3 by 3 pixels, with its border"));
    };
    let horizontal = image.parse_axis(width, 1, (height + 1) * image.width, ["top", "bottom"])?;
    let vertical = image.parse_axis(height, image.width, width + 1, ["left", "right"])?;
    let rows = image.pixels.chunks(image.width).skip(1).take(height);
    let content = Image { width, height, pixels: rows.flat_map(|row| &row[1..=width]).copied().collect() };

    let (columns, rows) = (horizontal.list_segments(width), vertical.list_segments(height));
    if columns.len() * rows.len() > MAX_REGIONS {
        return Err(create_source_error(format_args!("the 9-patch has more than {MAX_REGIONS} regions")));
    }
    let colors =
        rows.iter().flat_map(|row| columns.iter().map(|column| content.compute_region_color(column, row)));
    let counts = [
        horizontal.stretch_regions.len() * 2,
        vertical.stretch_regions.len() * 2,
        columns.len() * rows.len(),
    ];
    let [x_offset, y_offset, colors_offset] =
        [0, counts[0], counts[0] + counts[1]].map(|count| (PATCH_HEADER_SIZE + 4 * count) as u32);
    let mut patch = vec![0, counts[0] as u8, counts[1] as u8, counts[2] as u8];
    // aapt2 leaves the three offsets in the host's byte order, and Android recomputes them.
    patch.extend([x_offset, y_offset].into_iter().flat_map(u32::to_le_bytes));
    patch.extend(
        horizontal
            .padding
            .iter()
            .chain(&vertical.padding)
            .flat_map(|&padding| (padding as u32).to_be_bytes()),
    );
    patch.extend(colors_offset.to_le_bytes());
    let divisions = horizontal
        .stretch_regions
        .iter()
        .chain(&vertical.stretch_regions)
        .flat_map(|region| [region.start, region.end]);
    patch.extend(divisions.map(|division| division as u32).chain(colors).flat_map(u32::to_be_bytes));

    let insets = [horizontal.insets[0], vertical.insets[0], horizontal.insets[1], vertical.insets[1]];
    let mut chunks = vec![(OUTLINE_CHUNK, content.encode_outline())];
    chunks.extend((insets != [0; 4]).then(|| {
        (LAYOUT_BOUNDS_CHUNK, insets.iter().flat_map(|&inset| (inset as u32).to_le_bytes()).collect())
    }));
    // Older releases of Android expect this chunk last.
    chunks.push((PATCH_CHUNK, patch));
    content.encode(&chunks, png::Compression::Balanced).map(Some)
}

fn create_source_error(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Source, message)
}

impl Axis {
    /// Returns the fixed and the stretchable segments of an axis of `length` pixels, in order.
    fn list_segments(&self, length: usize) -> Vec<Range<usize>> {
        let divisions = self.stretch_regions.iter().flat_map(|region| [region.start, region.end]);
        let divisions = Vec::from_iter([0].into_iter().chain(divisions).chain([length]));
        divisions
            .array_windows()
            .map(|&[start, end]| start..end)
            .filter(|segment| !segment.is_empty())
            .collect()
    }
}

impl Image {
    fn decode(bytes: &[u8]) -> Result<Self> {
        let create_error = |error| create_source_error(format_args!("invalid PNG: {error}"));
        let mut decoder = png::Decoder::new(Cursor::new(bytes));
        decoder.set_transformations(png::Transformations::ALPHA | png::Transformations::STRIP_16);
        let mut reader = decoder.read_info().map_err(create_error)?;
        let (width, height) = (reader.info().width as usize, reader.info().height as usize);
        // Deflate expands at most 1,032 times, to eight pixels for each byte.
        let size = reader.output_buffer_size().filter(|_| {
            width.saturating_mul(height) <= MAX_IMAGE_PIXELS.min(bytes.len().saturating_mul(1032 * 8))
        });
        let size = size.ok_or_else(|| {
            Error::limit_exceeded(format_args!(
                "the image has more than {MAX_IMAGE_PIXELS} pixels, or is truncated"
            ))
        })?;
        let mut buffer = vec![0; size];
        let frame = reader.next_frame(&mut buffer).map_err(create_error)?;
        let pixels: Vec<_> = match frame.color_type {
            png::ColorType::GrayscaleAlpha => {
                buffer.as_chunks().0.iter().map(|&[gray, alpha]| [gray, gray, gray, alpha]).collect()
            }
            _ => buffer.as_chunks().0.to_vec(),
        };
        if pixels.len() != width * height || pixels.is_empty() {
            return Err(create_source_error("the PNG has an unsupported pixel format"));
        }
        Ok(Self { width, height, pixels })
    }

    fn encode(&self, chunks: &[([u8; 4], Vec<u8>)], compression: png::Compression) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut encoder = png::Encoder::new(&mut out, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgba);
        encoder.set_compression(compression);
        let written = encoder.write_header().and_then(|mut writer| {
            chunks.iter().try_for_each(|(name, data)| writer.write_chunk(ChunkType(*name), data))?;
            writer.write_image_data(self.pixels.as_flattened())?;
            writer.finish()
        });
        written.map_err(Error::invalid_operation).map(|()| out)
    }

    /// Returns the black and the red runs of the border line that starts after the pixel at `offset`.
    fn parse_line(
        &self,
        length: usize,
        stride: usize,
        offset: usize,
        edge: &str,
    ) -> Result<[Vec<Range<usize>>; 2]> {
        let (mut runs, is_white) = ([Vec::<Range<usize>>::new(), Vec::new()], self.pixels[0] == WHITE);
        for index in 0..length {
            let pixel = self.pixels[offset + (index + 1) * stride];
            match [BLACK, RED]
                .iter()
                .position(|marker| *marker == pixel)
                .map(|color_index| &mut runs[color_index])
            {
                Some(runs) => {
                    let start = runs.pop_if(|last| last.end == index).map_or(index, |last| last.start);
                    runs.push(start..index + 1);
                }
                None if pixel[3] == 0 || is_white && pixel == WHITE => {}
                None => {
                    let error = create_source_error(format_args!(
                        "pixel {} of the 9-patch's {edge} border is not a marker",
                        index + 1
                    ));
                    return Err(
                        error.with_help("a border pixel is transparent, black, or red for an optical inset")
                    );
                }
            }
        }
        Ok(runs)
    }

    fn parse_axis(
        &self,
        length: usize,
        stride: usize,
        far_offset: usize,
        [near_edge, far_edge]: [&str; 2],
    ) -> Result<Axis> {
        let [mut stretch_regions, misplaced] = self.parse_line(length, stride, 0, near_edge)?;
        let [content, insets] = self.parse_line(length, stride, far_offset, far_edge)?;
        let is_at_end = |run: &Range<usize>| run.start == 0 || run.end == length;
        if !misplaced.is_empty() || !insets.iter().all(is_at_end) {
            return Err(create_source_error(format_args!(
                "red pixels must be at the ends of the 9-patch's {far_edge} border"
            )));
        } else if content.len() > 1 {
            return Err(create_source_error(format_args!(
                "the 9-patch's {far_edge} border marks more than one content region"
            )));
        } else if stretch_regions.is_empty() {
            stretch_regions.push(0..length);
        }
        let marked = if content.is_empty() { &stretch_regions } else { &content };
        let padding = [marked[0].start, length - marked[marked.len() - 1].end];
        let start_inset = insets.first().filter(|run| run.start == 0).map_or(0, |run| run.end);
        let end_inset = insets.last().filter(|run| run.start != 0).map_or(0, |run| length - run.start);
        Ok(Axis { stretch_regions, padding, insets: [start_inset, end_inset] })
    }

    fn get_pixel(&self, x: usize, y: usize) -> Pixel {
        self.pixels[y * self.width + x]
    }

    /// Returns the color of a region as `0xaarrggbb`: 0 if it is transparent, and 1 if it has several colors.
    fn compute_region_color(&self, columns: &Range<usize>, rows: &Range<usize>) -> u32 {
        let get_color = |x, y| match self.get_pixel(x, y) {
            [.., 0] => 0,
            [red, green, blue, alpha] => u32::from_be_bytes([alpha, red, green, blue]),
        };
        let first = get_color(columns.start, rows.start);
        if rows.clone().all(|y| columns.clone().all(|x| get_color(x, y) == first)) { first } else { 1 }
    }

    /// Encodes the insets, the corner radius and the opacity of the shape, as aapt2 estimates them.
    fn encode_outline(&self) -> Vec<u8> {
        // Returns the distance of the most opaque pixel from each end of a line.
        let find_insets = |alphas: Vec<u8>| {
            let find_peak =
                |half: Vec<u8>| (0..half.len()).rev().max_by_key(|&index| half[index]).unwrap_or(0);
            let half_length = if alphas.len() < 3 { 0 } else { alphas.len().div_ceil(2) };
            [alphas[..half_length].to_vec(), alphas.iter().rev().take(half_length).copied().collect()]
                .map(find_peak)
        };
        let get_alpha = |x, y| self.get_pixel(x, y)[3];
        let [left, right] = find_insets((0..self.width).map(|x| get_alpha(x, self.height / 2)).collect());
        let [top, bottom] = find_insets((0..self.height).map(|y| get_alpha(self.width / 2, y)).collect());
        let (width, height) = (self.width - left - right, self.height - top - bottom);
        let middle_row = (left..left + width).map(|x| get_alpha(x, top + height / 2));
        let alpha =
            middle_row.chain((top..top + height).map(|y| get_alpha(left + width / 2, y))).max().unwrap_or(0);
        let [corner, _] = find_insets(
            (0..width.min(height)).map(|offset| get_alpha(left + offset, top + offset)).collect(),
        );
        // A circle of radius r is (1 - 1/√2) r away from the corner on each axis.
        let radius = 3.4142 * corner as f32;
        let fields = [left as u32, top as u32, right as u32, bottom as u32, radius.to_bits(), alpha.into()];
        fields.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}
