//! Which relative-position embedding, or slot, belongs to a query and a key.

use std::ops::Range;

use crate::matmul::PANEL;

pub struct Positions {
    /// By the key's position less the query's, from the most negative. Slots only fall along it.
    slots: Vec<u16>,
    farthest: usize,
}

impl Positions {
    /// Near distances have a slot each; far ones share slots on a logarithmic scale.
    pub fn new(buckets: usize, window: usize) -> Self {
        let (exact, farthest) = ((buckets / 2) as f32, window as isize - 1);
        let slot = |distance: isize| {
            let mut bucket = distance.abs() as f32;
            if bucket > exact {
                let share = (bucket / exact).ln() / (farthest as f32 / exact).ln();
                bucket = (share * (exact - 1.0)).ceil() + exact;
            }
            (buckets as isize - distance.signum() * bucket as isize).clamp(0, 2 * buckets as isize - 1) as u16
        };
        Self { slots: (-farthest..=farthest).map(slot).collect(), farthest: window - 1 }
    }

    /// The slots of one query with the keys from the first on.
    pub fn of_query(&self, query: usize) -> &[u16] {
        &self.slots[self.farthest - query..]
    }

    /// The slots that these queries have with these keys, widened to whole panels.
    pub fn between(&self, queries: &Range<usize>, keys: &Range<usize>) -> Range<usize> {
        let lowest = usize::from(self.of_query(queries.start)[keys.end - 1]);
        let highest = usize::from(self.of_query(queries.end - 1)[keys.start]);
        lowest / PANEL * PANEL..(highest + 1).next_multiple_of(PANEL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_exact_nearby_and_logarithmic_far_away() {
        let positions = Positions::new(256, 512);
        let distances = [0, 1, 128, 129, 200, 511];
        assert_eq!(distances.map(|query| positions.of_query(query)[0]), [256, 257, 384, 385, 425, 511]);
        assert_eq!(distances.map(|key| positions.of_query(0)[key]), [256, 255, 128, 127, 87, 1]);
        assert_eq!(positions.between(&(0..6), &(0..20)), 224..272);
    }
}
