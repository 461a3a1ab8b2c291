//! Linux grants more memory than it has, and kills the process that uses it. So a large list asks first.

use crate::runtime::{Result, ensure};
use std::path::Path;
use std::sync::OnceLock;

/// Less than this is not worth reading files for.
const TRIFLE: f64 = (64 << 20) as f64;

/// The host memory that one build may take.
pub struct Allowance {
    radius: f64,
    /// What the list holds already, and so can use again.
    held: f64,
    available: OnceLock<f64>,
}

impl Allowance {
    pub fn new(radius: f64, held: usize) -> Self {
        Self { radius, held: held as f64, available: OnceLock::new() }
    }

    /// Refuses `count` things of `bytes` each, if they do not fit.
    pub fn check(&self, count: f64, things: &str, bytes: usize) -> Result<()> {
        let needed = count * bytes as f64;
        if needed <= self.held + TRIFLE {
            return Ok(());
        }
        let available = self.held + self.available.get_or_init(available_bytes);
        ensure!(
            needed <= available,
            OutOfMemory,
            "a cutoff and skin of {} give at least {count:.3e} {things}, which need {needed:.3e} bytes, but \
             {available:.3e} are available; check the cutoff's unit",
            self.radius
        );
        Ok(())
    }
}

/// The number after `label` at the start of a line.
fn read_number(path: impl AsRef<Path>, label: &str) -> Option<f64> {
    let text = std::fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

/// What the system has free, or what is left under a container's or a batch job's limit.
fn available_bytes() -> f64 {
    let system = read_number("/proc/meminfo", "MemAvailable:").map_or(2_f64.powi(47), |kilobytes| 1024.0 * kilobytes);
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let left = |group: &Path| {
        let folder = Path::new("/sys/fs/cgroup").join(group);
        Some(read_number(folder.join("memory.max"), "")? - read_number(folder.join("memory.stat"), "anon ")?)
    };
    Path::new(own).ancestors().filter_map(left).fold(system, f64::min)
}
