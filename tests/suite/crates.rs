//! Ops that call `no_std` crates by their paths.

use crate::{check_map, everywhere, noise};
use bytemuck::{Pod, Zeroable};
use rand_core::{Rng, SeedableRng};
use warpiter::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue, Pod, Zeroable)]
#[repr(transparent)]
struct Point(glam::Vec3);

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
struct Body {
    corners: [glam::Vec2; 2],
    turn: glam::Quat,
    weight: Option<geometry::Length>,
}

#[device]
mod dice {
    use rand_core::{Rng, SeedableRng};

    pub fn second(seed: u64) -> u32 {
        let mut rng = Pcg32::seed_from_u64(seed);
        rng.next_u32();
        rng.next_u32()
    }

    use rand_pcg::Pcg32;
}

#[device]
fn roll<R: rand_core::Rng>(rng: &mut R) -> u64 {
    rng.next_u64() % 6
}

#[test]
fn pod_types_are_items_through_a_wrapper() {
    let part = |bits: u64| (bits % 41) as f32 - 20.0;
    let vectors: Vec<_> = noise(1)
        .take(3000)
        .map(|bits| glam::vec3(part(bits), part(bits >> 9), part(bits >> 18)))
        .collect();
    let axis = Point(glam::vec3(1.0, -2.0, 3.0));
    check_map(
        bytemuck::cast_slice::<_, Point>(&vectors),
        op!(|p| {
            let Point(axis) = axis;
            Point(p.0.cross(axis) + glam::Vec3::Y * glam::vec3(0.0, 3.0, 4.0).length())
        }),
        |p| Point(p.0.cross(axis.0) + glam::vec3(0.0, 5.0, 0.0)),
    );
    let body = Body {
        corners: [glam::Vec2::ONE, glam::Vec2::X],
        turn: glam::Quat::from_xyzw(0.0, 0.0, 1.0, 0.0),
        weight: Some(3),
    };
    let moved = op!(|body: Body| {
        let corner: glam::Vec3 =
            body.turn * body.corners[0].extend(body.weight.unwrap_or(0) as f32);
        corner.to_array()
    });
    check_map(&[body], moved, |_| [-1.0, -1.0, 3.0]);
    everywhere(|s| {
        assert_eq!(s.zeros::<Point>(2)?.to_vec(s)?, [Point(glam::Vec3::ZERO); 2]);
        Ok(())
    });
}

#[test]
fn generators_and_their_traits_give_the_hosts_numbers() {
    let seeds: Vec<_> = noise(2).take(500).collect();
    let drawn = op!(|seed: u64| {
        let mut rng = <rand_pcg::Pcg64 as rand_core::SeedableRng>::seed_from_u64(seed);
        (rand_core::Rng::next_u64(&mut rng), roll(&mut rng), dice::second(seed))
    });
    check_map(&seeds, drawn, |seed| {
        let (mut wide, mut narrow) =
            (rand_pcg::Pcg64::seed_from_u64(seed), rand_pcg::Pcg32::seed_from_u64(seed));
        narrow.next_u32();
        (wide.next_u64(), wide.next_u64() % 6, narrow.next_u32())
    });
}

#[test]
fn libm_and_the_number_crates_are_the_librarys_own() {
    let inputs = [0.0f32, 0.3, -1.25, 4.0];
    check_map(&inputs, op!(|v| (libm::erff(v) * 1e4) as i32), |v| (libm::erff(v) * 1e4) as i32);
    check_map(&[2u8, 3], op!(|v| geometry::norm([f16::from(v), f16::ONE]).to_f32()), |v| {
        f32::from(v * v + 1)
    });
}

#[test]
fn build_scripts_and_procedural_macros_run_for_the_gpu_too() {
    let expected = |i: usize| (i * i) as u32 + [0xff, 0, 0x80][i] + 2000;
    check_map(&[0, 1, 2], op!(|i| test_tables::entry(i) + test_tables::SCALE), expected);
}
