//! Drops jelly and snow into a breaking wave, and writes an animated PNG: `mpm OUT.png [FRAMES]`

mod mpm {
    qdc_loader::include_bundle!("mpm");
}

use std::fs::File;
use std::io::BufWriter;

use anyhow::{Context, Result};
use qdc_loader::{Options, ViewMut};

use mpm::{Block, Kernels};

const WIDTH: usize = 630;
const HEIGHT: usize = 360;
const SHADES: u8 = 6;
const PARTICLES_PER_AREA: f32 = 45_000.0;

const BACKGROUND: [u8; 3] = [16, 24, 38];
/// For water, jelly and snow: when still, and when fast.
const COLOURS: [[[u8; 3]; 2]; 3] =
    [[[22, 104, 196], [176, 236, 255]], [[232, 62, 88], [255, 190, 110]], [[214, 222, 236], [255, 255, 255]]];

/// The tank is 1.75 wide and 1 high.
const SCENE: [Block; 5] = [
    Block { corner: [0.03, 0.03], size: [0.5, 0.62], velocity: [0.0, 0.0], material: 0 },
    Block { corner: [0.95, 0.03], size: [0.15, 0.15], velocity: [0.0, 0.0], material: 1 },
    Block { corner: [0.7, 0.72], size: [0.3, 0.08], velocity: [0.6, 0.5], material: 1 },
    Block { corner: [1.35, 0.03], size: [0.14, 0.42], velocity: [0.0, 0.0], material: 2 },
    Block { corner: [1.3, 0.7], size: [0.18, 0.18], velocity: [-1.5, 0.5], material: 2 },
];

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().context("usage: mpm OUT.png [FRAMES]")?;
    let frames = arguments.next().map_or(Ok(75), |text| text.parse()).context("FRAMES must be a whole number")?;

    let tank = fill(&SCENE)?;
    let mut film = open_film(&path, frames)?;
    let mut pixels = vec![0; WIDTH * HEIGHT];
    for _ in 0..frames {
        // SAFETY: particles stay within the grid, `draw` clips, and no other thread uses the tank.
        unsafe {
            tank.advance(0.02)?;
            tank.draw(ViewMut::of_mut(&mut pixels, [HEIGHT, WIDTH]), SHADES.into())?;
        }
        film.write_image_data(&pixels)?;
    }
    film.finish()?;

    // SAFETY: it reads only the particles.
    let [x, y] = unsafe { tank.centre_of_mass()? };
    println!("{frames} frames on {}; the centre of mass is at {x:.4}, {y:.4}", tank.device_name());
    Ok(())
}

fn fill(blocks: &[Block]) -> Result<Kernels> {
    let count = |block: &Block| (block.size[0] * block.size[1] * PARTICLES_PER_AREA) as i32;
    let tank = mpm::load_with(&Options::new().extent("particles", blocks.iter().map(count).sum::<i32>().try_into()?))?;
    tank.gravity().fill([0.0, -9.8])?;
    let mut first = 0;
    for block in blocks {
        // SAFETY: the counts add up to the number of particles.
        unsafe { tank.pour(*block, first, count(block))? };
        first += count(block);
    }
    Ok(tank)
}

fn open_film(path: &str, frames: u32) -> Result<png::Writer<BufWriter<File>>> {
    let shades = COLOURS.iter().flat_map(|[still, fast]| {
        let mix = |a: u8, b: u8, shade| {
            f32::from(a) + (f32::from(b) - f32::from(a)) * f32::from(shade) / f32::from(SHADES - 1)
        };
        (0..SHADES).flat_map(move |shade| [0, 1, 2].map(|channel| mix(still[channel], fast[channel], shade) as u8))
    });
    let file = File::create(path).with_context(|| format!("cannot write {path}"))?;
    let mut encoder = png::Encoder::new(BufWriter::new(file), WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(BACKGROUND.into_iter().chain(shades).collect::<Vec<_>>());
    encoder.set_filter(png::Filter::NoFilter);
    encoder.set_animated(frames, 0)?;
    encoder.set_frame_delay(1, 25)?;
    Ok(encoder.write_header()?)
}

#[test]
fn each_material_falls_freely() -> Result<()> {
    for material in 0..3 {
        let tank = fill(&[Block { corner: [0.4, 0.6], size: [0.2, 0.2], velocity: [1.0, 0.0], material }])?;
        // SAFETY: as in `main`.
        let [x, y] = unsafe { tank.advance(0.2).and_then(|()| tank.centre_of_mass())? };
        assert!((x - 0.7).abs() < 1e-3 && (y - (0.7 - 9.8 * 0.2 * 0.2 / 2.0)).abs() < 1e-3, "{material}: {x}, {y}");
    }
    Ok(())
}
