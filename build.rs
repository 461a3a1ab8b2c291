//! Writes to `OUT_DIR`: the C header, the kernels' view of each `src/<topic>/job.rs`, and a fatbin for each
//! `kernels/*.cu` (an empty one without nvcc).

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The oldest supported card. Its PTX runs on every later one.
const OLDEST_ARCH: u32 = 75;

fn main() {
    for watched in ["src", "kernels", "include/cellfold", "cbindgen.toml"] {
        println!("cargo::rerun-if-changed={watched}");
    }
    println!("cargo::rustc-check-cfg=cfg(optimized)");
    if env::var("OPT_LEVEL").expect("cargo sets OPT_LEVEL") != "0" {
        println!("cargo::rustc-cfg=optimized");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    write_public_header(&out);
    for job in entries("src").iter().map(|topic| topic.join("job.rs")).filter(|job| job.exists()) {
        write_job_header(&job, &out);
    }

    let nvcc = Nvcc::find();
    if nvcc.is_none() {
        println!("cargo::warning=no nvcc: this build is CPU-only (`make fetch-nvcc` gets one)");
    }
    println!("cargo::rustc-env=CELLFOLD_NVCC_MAJOR={}", nvcc.as_ref().map_or(0, |nvcc| nvcc.major));
    for source in entries("kernels").iter().filter(|path| path.extension().is_some_and(|end| end == "cu")) {
        let fatbin = out.join(source.file_name().expect("a file")).with_extension("fatbin");
        match &nvcc {
            Some(nvcc) => nvcc.compile(source, &fatbin, &out),
            None => {
                write_if_changed(&fatbin, "");
                write_if_changed(&fatbin.with_extension("command"), "");
            }
        }
    }
}

fn entries(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(folder).expect(folder).map(|entry| entry.expect(folder).path()).collect()
}

fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok()
}

/// Returns whether the file changed. Leaving it alone keeps its time, and so spares a rebuild.
fn write_if_changed(path: &Path, text: &str) -> bool {
    let changed = !fs::read(path).is_ok_and(|old| old == text.as_bytes());
    if changed {
        fs::write(path, text).expect("OUT_DIR is writable");
    }
    changed
}

fn write_public_header(out: &Path) {
    let mut config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml");
    let version = ["MAJOR", "MINOR", "PATCH"].map(|part| {
        let number = env::var(format!("CARGO_PKG_VERSION_{part}")).expect("cargo sets the version");
        format!("\n#define CELLFOLD_VERSION_{part} {number}")
    });
    config.after_includes = Some(version.concat());
    let builder = cbindgen::Builder::new().with_config(config);
    let builder = builder.with_src("src/ffi/mod.rs").with_src("src/geometry/layout.rs");
    builder.generate().expect("the C API parses").write_to_file(out.join("cellfold.h"));
}

/// Kernel arguments and tuning constants are written once, in Rust. `src/cells/job.rs` becomes `cells_job.h`.
fn write_job_header(job: &Path, out: &Path) {
    let topic = job.parent().and_then(Path::file_name).expect("a topic folder").to_string_lossy();
    let text = fs::read_to_string(job).expect("job.rs is text");
    let structs = text.lines().filter_map(|line| line.strip_prefix("pub struct ")?.split([' ', '<']).next());
    let builder = cbindgen::Builder::new().with_src(job).with_pragma_once(true).with_no_includes();
    let builder = builder.with_sys_include("cstdint").with_documentation(false);
    let builder = structs.fold(builder, |builder, name| builder.include_item(name));
    builder.generate().expect("job.rs parses").write_to_file(out.join(format!("{topic}_job.h")));
}

struct Nvcc {
    compiler: cc::Tool,
    major: u32,
    /// The cards that get machine code.
    archs: Vec<u32>,
}

impl Nvcc {
    fn find() -> Option<Self> {
        let named = setting("NVCC");
        let archs = setting("CELLFOLD_CUDA_ARCHS").unwrap_or_else(|| "80 90".into());
        if named.as_deref() == Some("none") {
            return None;
        }
        let answer = match (Command::new(named.as_deref().unwrap_or("nvcc")).arg("--version").output(), named) {
            (Ok(answer), _) => String::from_utf8_lossy(&answer.stdout).into_owned(),
            (Err(error), Some(named)) => panic!("NVCC={named} does not run ({error}); NVCC=none builds without CUDA"),
            (Err(_), None) => return None,
        };
        let major = answer.split("release ").nth(1).and_then(|rest| rest.split('.').next()?.parse().ok());
        let major = major.filter(|&major| major >= 12).expect("nvcc 12 or later; NVCC=none builds without CUDA");
        let archs = archs.split([' ', ',', ';']).filter(|arch| !arch.is_empty());
        let archs = archs.map(|arch| arch.parse().expect("CELLFOLD_CUDA_ARCHS holds numbers, such as \"80 90\""));
        // With debug on, cc would add -G.
        let compiler = cc::Build::new().cuda(true).debug(false).opt_level(3).warnings(false).get_compiler();
        Some(Self { compiler, major, archs: archs.collect() })
    }

    fn compile(&self, source: &Path, fatbin: &Path, out: &Path) {
        let mut command = self.compiler.to_command();
        // Without contraction, the kernels round as the CPU does.
        command.args(["--fatbin", "-std=c++17", "-fmad=false", "-Xfatbin=-compress-all", "--threads=0"]);
        command.args(self.archs.iter().map(|arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}")));
        let oldest = if setting("CELLFOLD_CUDA_ARCHS").is_some() { None } else { Some(OLDEST_ARCH) };
        for arch in oldest.iter().chain(self.archs.iter().max()) {
            command.arg(format!("-gencode=arch=compute_{arch},code=compute_{arch}"));
        }
        command.arg("-I").arg(out).args(["-I", "include", "-I", "kernels"]).arg(source);
        command.arg("-o").arg(fatbin).arg("-MMD").arg("-MF").arg(fatbin.with_extension("d"));
        // Not the whole command: cc copies the environment into it, which differs from shell to shell.
        let recipe = format!("{} {:?} {:?}", self.major, command.get_program(), command.get_args());
        if write_if_changed(&fatbin.with_extension("command"), &recipe) || !is_fresh(fatbin) {
            let _ = fs::remove_file(fatbin); // a failed compile must not leave an old one looking fresh
            assert!(command.status().expect("nvcc runs").success(), "nvcc failed on {}", source.display());
        }
    }
}

/// Whether the fatbin is newer than every file that nvcc last read for it.
fn is_fresh(fatbin: &Path) -> bool {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let (Some(built), Ok(rule)) = (modified(fatbin), fs::read_to_string(fatbin.with_extension("d"))) else {
        return false;
    };
    // A space within a path is escaped. No path holds a NUL.
    let rule = rule.replace("\\ ", "\0");
    let inputs = rule.split_whitespace().skip_while(|word| !word.ends_with(':')).skip(1);
    let mut inputs = inputs.filter(|&word| word != "\\").map(|word| word.replace('\0', " "));
    inputs.all(|input| modified(Path::new(&input)).is_some_and(|changed| changed < built))
}
