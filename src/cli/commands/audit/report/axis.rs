//! A time axis on which long idle stretches are folded, so that a week of short jobs can be seen.

use crate::platform::clock::Timestamp;

/// The widest that one idle stretch is drawn, as a share of all busy time.
const ONE_IDLE: f64 = 0.03;
/// The widest that all idle stretches together are drawn, as a share of all busy time.
const ALL_IDLE: f64 = 0.3;
const TICKS: u32 = 6;

pub(super) struct Axis {
    /// The start and end of each busy stretch, in order, each with its distance along the axis.
    marks: Vec<(Timestamp, f64)>,
}

impl Axis {
    /// Makes an axis for these spans of busy time, which may overlap.
    pub fn over(spans: impl Iterator<Item = (Timestamp, Timestamp)>) -> Self {
        let mut spans = Vec::from_iter(spans);
        spans.sort();
        let mut busy: Vec<(Timestamp, Timestamp)> = Vec::new();
        for (from, to) in spans {
            match busy.last_mut().filter(|(_, end)| from <= *end) {
                Some((_, end)) => *end = to.max(*end),
                None => busy.push((from, to.max(from))),
            }
        }
        let total: f64 = busy.iter().map(|(from, to)| to.since(*from).as_secs_f64()).sum();
        let widest = total.max(1.0) * ONE_IDLE.min(ALL_IDLE / busy.len() as f64);
        let mut marks: Vec<(Timestamp, f64)> = Vec::new();
        for (from, to) in busy {
            let start = marks
                .last()
                .map_or(0.0, |(end, far)| far + from.since(*end).as_secs_f64().min(widest));
            marks.extend([(from, start), (to, start + to.since(from).as_secs_f64())]);
        }
        Self { marks }
    }

    fn length(&self) -> f64 {
        self.marks.last().map_or(0.0, |(_, far)| *far).max(0.001)
    }

    /// Returns where a time lies on the axis, from 0 to 100.
    pub fn place(&self, at: Timestamp) -> f64 {
        let next = self.marks.partition_point(|(time, _)| *time <= at);
        let Some(&(from, near)) = self.marks[..next].last() else { return 0.0 };
        let distance = match self.marks.get(next) {
            Some((to, far)) => {
                near + (far - near) * at.since(from).div_duration_f64(to.since(from))
            }
            None => near,
        };
        100.0 * distance / self.length()
    }

    /// Returns the time that lies at this share of the axis's length.
    fn time_at(&self, share: f64) -> Option<Timestamp> {
        let wanted = share * self.length();
        let next = self.marks.partition_point(|(_, far)| *far <= wanted);
        let (from, near) = self.marks[..next].last()?;
        let (to, far) = self.marks.get(next)?;
        Some(from.plus(to.since(*from).mul_f64((wanted - near) / (far - near))))
    }

    /// Returns the HTML of the labelled ticks.
    pub fn ruler(&self) -> String {
        let tick = |share: f64| {
            let at = self.time_at(share)?;
            Some(format!(
                r#"<span style="left:{:.1}%">{}<br>{}</span>"#,
                100.0 * share,
                at.day(),
                at.time_of_day()
            ))
        };
        let ticks: String =
            (0..TICKS).filter_map(|n| tick(f64::from(n) / f64::from(TICKS))).collect();
        format!("<div class=row><div></div><div class=ruler>{ticks}</div></div>\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_night_between_two_jobs_takes_little_room() {
        let at = |second| Timestamp::from_unix_seconds(second).unwrap();
        let axis =
            Axis::over([(at(0), at(60)), (at(30), at(100)), (at(50_000), at(50_100))].into_iter());
        assert_eq!(
            [0, 100, 50_000, 50_100, 60_000].map(|it| axis.place(at(it)).round()),
            [0.0, 49.0, 51.0, 100.0, 100.0]
        );
        assert_eq!(axis.time_at(0.0), Some(at(0)));
        assert_eq!(Axis::over([(at(5), at(5))].into_iter()).place(at(5)), 0.0);
    }
}
