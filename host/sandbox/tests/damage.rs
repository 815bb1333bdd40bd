//! Seeded and quick: however a module is damaged, loading it gives an error and never a panic.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tenon_sandbox::{Compiler, Sandbox, Wasm};

const COMPONENT: &str = r#"(component
    (core module $m (memory 1) (table 1 funcref) (data (i32.const 0) "text")
        (func (export "f") (result i32) (i32.load (i32.const 0))))
    (core instance $i (instantiate $m))
    (func (export "f") (result u32) (canon lift (core func $i "f"))))"#;

#[tokio::test]
async fn a_damaged_module_is_refused_with_a_cause() {
    let plain = wat::parse_str(COMPONENT).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut gzip, &plain).unwrap();
    let forms = [gzip.finish().unwrap(), zstd::encode_all(&plain[..], 1).unwrap(), plain];
    let (sandbox, mut random) = (Sandbox::new(Compiler::InProcess, None).unwrap(), StdRng::seed_from_u64(1));

    let mut causes = String::new();
    for mut bytes in forms.into_iter().cycle().take(1500) {
        let place = random.random_range(0..bytes.len());
        match random.random_range(0..3) {
            0 => bytes.truncate(place),
            1 => bytes.insert(place, random.random()),
            _ => bytes[place] = random.random(),
        }
        let loaded = async { sandbox.load(Wasm::unpack(&bytes)?).await };
        causes += &loaded.await.err().expect("it is of another world at best").to_string();
    }
    // The loader runs on threads whose panics become errors.
    assert!(!causes.contains("panicked"));
    for cause in ["is damaged", "not WebAssembly", "not valid WebAssembly", "not a component of the world"] {
        assert!(causes.contains(cause), "no module was refused as {cause:?}");
    }
}

#[tokio::test]
async fn a_compiler_that_cannot_be_started_is_no_fault_of_the_module() {
    let wasm = Wasm::unpack(&wat::parse_str(COMPONENT).unwrap()).unwrap();
    let missing = Compiler::Child { program: "/no/such/program".into(), memory: 1, timeout: Default::default() };
    for (compiler, is_transient) in [(missing, true), (Compiler::InProcess, false)] {
        let refusal = Sandbox::new(compiler, None).unwrap().load(wasm.clone()).await.err().unwrap();
        assert_eq!(refusal.is_transient, is_transient, "{refusal}");
    }
}
