//! Hosts flush denormals (`-ffast-math`), trap on NaN (`-ffpe-trap`) or change the rounding. Rust code assumes none of
//! that, and results must match the GPU's, so our code runs in the default mode and gives the host's back.

use std::cell::Cell;

thread_local! {
    /// The mode that this thread was in when it last entered our code.
    static HOSTS: Cell<register::Value> = const { Cell::new(register::DEFAULT) };
}

/// The default floating-point mode, on this thread, until dropped.
pub(super) struct DefaultFloatMode {
    outer_hosts: register::Value,
}

impl DefaultFloatMode {
    pub(super) fn enter() -> Self {
        let outer_hosts = HOSTS.replace(register::read());
        register::write(register::DEFAULT);
        Self { outer_hosts }
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        register::write(HOSTS.replace(self.outer_hosts));
    }
}

/// Calls back into the host in its own mode, which the threads that it starts there inherit for good.
pub fn in_hosts_mode<T>(callback: impl FnOnce() -> T) -> T {
    register::write(HOSTS.get());
    let answer = callback();
    register::write(register::DEFAULT);
    answer
}

#[cfg(target_arch = "x86_64")]
mod register {
    pub type Value = u32;
    pub const DEFAULT: Value = 0x1f80;

    pub fn read() -> Value {
        let mut value = 0;
        // SAFETY: stores MXCSR to a local.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &mut value, options(nostack)) };
        value
    }

    pub fn write(value: Value) {
        // SAFETY: loads the mode that Rust assumes, or the host's own as we return to it.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &value, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    pub type Value = u64;
    pub const DEFAULT: Value = 0;

    pub fn read() -> Value {
        let value;
        // SAFETY: only reads FPCR.
        unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) value, options(nostack)) };
        value
    }

    pub fn write(value: Value) {
        // SAFETY: loads the mode that Rust assumes, or the host's own as we return to it.
        unsafe { std::arch::asm!("msr fpcr, {}", in(reg) value, options(nostack)) };
    }
}
