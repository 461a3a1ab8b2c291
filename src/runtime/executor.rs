//! Runs tasks on the context's own threads or on the host's.

use super::float_mode::in_hosts_mode;
use super::{Result, ensure, error, panic};
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const MAX_THREADS: usize = 4096;

/// How long the calling thread spins for the last tasks. Going to sleep and waking costs about as much.
const PATIENCE: Duration = Duration::from_micros(200);

pub type Task = unsafe extern "C" fn(index: usize, data: *mut c_void);

/// The host's scheduler: calls `task(i, data)` once for each `i` below `count`, and returns when all have returned.
#[derive(Clone, Copy)]
pub struct HostParallelFor {
    pub function: unsafe extern "C" fn(user: *mut c_void, count: usize, task: Task, data: *mut c_void),
    pub user: *mut c_void,
}

pub struct Executor {
    threads: usize,
    host: Option<HostParallelFor>,
    /// Started by the first job that is large enough to share.
    pool: Mutex<Option<Pool>>,
}

// SAFETY: `with_host` has the host's promise that its scheduler works from whichever thread uses the context.
unsafe impl Send for Executor {}
// SAFETY: as for `Send`.
unsafe impl Sync for Executor {}

/// Part `part` of `0..count` cut into `parts` nearly equal ranges.
pub fn share(count: usize, parts: usize, part: usize) -> Range<usize> {
    let edge = |part: usize| (count as u128 * part as u128 / parts as u128) as usize;
    edge(part)..edge(part + 1)
}

impl Executor {
    /// Zero threads means one.
    pub fn new(threads: usize) -> Result<Self> {
        ensure!(threads <= MAX_THREADS, Limit, "threads is {threads}, past the limit of {MAX_THREADS}");
        Ok(Self { threads: threads.max(1), host: None, pool: Mutex::new(None) })
    }

    /// # Safety
    /// `host` does what [`HostParallelFor`] says, from any thread, for as long as the executor lives.
    pub unsafe fn with_host(threads: usize, host: HostParallelFor) -> Result<Self> {
        Ok(Self { host: Some(host), ..Self::new(threads)? })
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many threads `count` elements keep busy, if one is worth waking for `grain` of them.
    pub fn threads_for(&self, count: usize, grain: usize) -> usize {
        (count / grain).clamp(1, self.threads)
    }

    /// Calls `task(i)` for each `i` below `count`, in any order and perhaps one after another, so tasks never wait
    /// for each other. A single task runs on the calling thread and wakes no other.
    pub fn run(&self, count: usize, task: impl Fn(usize) + Sync) {
        if count <= 1 || self.threads == 1 {
            (0..count).for_each(task);
        } else {
            self.run_shared(count, &task);
        }
    }

    /// Like [`run`](Self::run), but gives what each task returns.
    pub fn map<T: Send + Sync>(&self, count: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let results = Vec::from_iter((0..count).map(|_| OnceLock::new()));
        self.run(count, |index| _ = results[index].set(task(index)));
        results.into_iter().map(|result| result.into_inner().expect("every task has run")).collect()
    }

    /// Calls `task` for each of as many equal parts of `0..count` as it [keeps threads busy](Self::threads_for).
    pub fn run_in_parts(&self, count: usize, grain: usize, task: impl Fn(Range<usize>) + Sync) {
        let parts = self.threads_for(count, grain);
        self.run(parts, |part| task(share(count, parts, part)));
    }

    /// Like [`run`](Self::run), but returns the least of the tasks' errors, so that timing does not choose it.
    pub fn try_run<E: Ord + Send>(
        &self,
        count: usize,
        task: impl Fn(usize) -> std::result::Result<(), E> + Sync,
    ) -> std::result::Result<(), E> {
        let least = Mutex::new(None);
        self.run(count, |index| {
            if let Err(error) = task(index) {
                let mut least = least.lock().expect("comparing errors does not panic");
                if least.as_ref().is_none_or(|least| error < *least) {
                    *least = Some(error);
                }
            }
        });
        least.into_inner().expect("comparing errors does not panic").map_or(Ok(()), Err)
    }

    /// Like [`try_run`](Self::try_run), but as `task(worker, i)`, where tasks with the same `worker`, which is below
    /// `workers`, never overlap and so can share scratch. Each worker starts on its own share of the tasks, whose data
    /// its cache may hold from the step before, and then helps the others.
    pub fn try_run_on_workers<E: Ord + Send>(
        &self,
        workers: usize,
        count: usize,
        task: impl Fn(usize, usize) -> std::result::Result<(), E> + Sync,
    ) -> std::result::Result<(), E> {
        #[repr(align(64))]
        struct Taken(AtomicUsize);
        let taken = [const { Taken(AtomicUsize::new(0)) }; 64];
        let shares = workers.min(count).min(taken.len());
        self.try_run(workers.min(count), |worker| {
            let indices = (worker..worker + shares).flat_map(|turn| {
                let own = share(count, shares, turn % shares);
                tickets(&taken[turn % shares].0, own.len()).map(move |ticket| own.start + ticket)
            });
            indices.filter_map(|index| task(worker, index).err()).min().map_or(Ok(()), Err)
        })
    }

    fn run_shared(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let failure = OnceLock::new();
        let contained = |index: usize| {
            let outcome = panic::contain(|| {
                task(index);
                Ok(())
            });
            if let Err(error) = outcome {
                let _ = failure.set(error);
            }
        };
        match self.host {
            Some(host) => in_hosts_mode(|| run_on_host(host, count, &contained)),
            None => self.run_on_pool(count, &contained),
        }
        if let Some(error) = failure.into_inner() {
            std::panic::resume_unwind(Box::new(error.message));
        }
    }

    fn run_on_pool(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        // The lock is taken only when a task shares out work of its own.
        let Ok(mut pool) = self.pool.try_lock() else { return (0..count).for_each(task) };
        if pool.as_ref().is_none_or(|pool| !pool.is_ours()) {
            *pool = Pool::start(self.threads - 1).ok();
        }
        match pool.as_ref().and_then(|pool| pool.workers.as_ref()) {
            Some(workers) => run_with_workers(workers, count, task),
            None => (0..count).for_each(task), // the system has no threads to spare; the result is the same
        }
    }
}

/// The indices below `count` that no other holder of `next` has taken.
fn tickets(next: &AtomicUsize, count: usize) -> impl Iterator<Item = usize> {
    std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(move |&index| index < count)
}

fn run_on_host(host: HostParallelFor, count: usize, task: &(dyn Fn(usize) + Sync)) {
    unsafe extern "C" fn call(index: usize, data: *mut c_void) {
        // SAFETY: `data` is the reference below, which outlives the host's loop.
        unsafe { (*data.cast::<&(dyn Fn(usize) + Sync)>())(index) }
    }
    // SAFETY: the promise made to `Executor::with_host`.
    unsafe { (host.function)(host.user, count, call, (&raw const task).cast_mut().cast()) }
}

/// The calling thread works too, so that a job starts at once rather than when a worker has woken.
fn run_with_workers(workers: &rayon::ThreadPool, count: usize, task: &(dyn Fn(usize) + Sync)) {
    let helpers = workers.current_num_threads().min(count - 1);
    let (next, busy) = (AtomicUsize::new(0), AtomicUsize::new(helpers));
    let work = || tickets(&next, count).for_each(task);
    workers.in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| {
                work();
                busy.fetch_sub(1, Ordering::Release);
            });
        }
        work();
        let since = Instant::now();
        while busy.load(Ordering::Acquire) > 0 && since.elapsed() < PATIENCE {
            std::hint::spin_loop();
        }
    });
}

struct Pool {
    workers: Option<rayon::ThreadPool>,
    threads: Vec<JoinHandle<()>>,
    process: u32,
}

impl Pool {
    fn start(count: usize) -> Result<Self> {
        let mut pool = Self { workers: None, threads: Vec::new(), process: std::process::id() };
        let builder = rayon::ThreadPoolBuilder::new().num_threads(count).spawn_handler(|worker| {
            let thread = std::thread::Builder::new().name("cellfold".into());
            pool.threads.push(with_signals_blocked(|| thread.spawn(|| worker.run()))?);
            Ok(())
        });
        pool.workers = Some(builder.build().map_err(|cause| error!(OutOfMemory, "cannot start threads: {cause}"))?);
        Ok(pool)
    }

    /// False in the child of a `fork`, which has none of the threads.
    fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let (workers, threads) = (self.workers.take(), std::mem::take(&mut self.threads));
        if self.is_ours() {
            drop(workers);
            threads.into_iter().for_each(|thread| drop(thread.join()));
        } else {
            std::mem::forget((workers, threads)); // their locks may be held for good
        }
    }
}

/// A new thread inherits the mask, so the host's signals never land on a worker. Faults still reach their handlers.
fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are plain data, and the calls change only this thread's mask, which is restored.
    unsafe {
        let (mut blocked, mut hosts) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut hosts);
        let thread = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &hosts, std::ptr::null_mut());
        thread
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_even_when_nested() {
        let executor = Executor::new(3).unwrap();
        let runs: Vec<_> = (0..400).map(|_| AtomicUsize::new(0)).collect();
        executor.run(20, |row| executor.run(20, |column| _ = runs[20 * row + column].fetch_add(1, Ordering::Relaxed)));
        assert!(runs.iter().all(|count| count.load(Ordering::Relaxed) == 1));
    }

    #[test]
    fn the_least_error_wins() {
        let outcome = Executor::new(4).unwrap().try_run(100, |task| if task % 7 == 5 { Err(task) } else { Ok(()) });
        assert_eq!(outcome, Err(5));
    }

    #[test]
    fn a_panic_in_a_task_reaches_the_caller_and_spares_the_pool() {
        let executor = Executor::new(2).unwrap();
        let outcome = panic::contain(|| {
            executor.run(8, |task| assert_ne!(task, 6));
            Ok(())
        });
        assert!(outcome.unwrap_err().message.contains("left != right"));
        assert_eq!(executor.try_run(8, Err::<(), _>), Err(0));
    }
}
