//! Finding a kernel in the embedded PTX, and launching it.
//!
//! The PTX states each kernel's threads and dynamic shared memory, so those are set in one place,
//! the `.cu` file. The driver compiles a module when one of its kernels is first used.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute};

use super::error::{Result, check};
use super::{Cuda, Memory};
use crate::Activation;

struct Module {
    name: &'static str,
    needs_bf16: bool,
    ptx: &'static str,
}

const MODULES: &[Module] = include!(concat!(env!("OUT_DIR"), "/modules.rs"));

impl Module {
    fn number_after(text: &str, marker: &str) -> Option<u32> {
        text.split_once(marker)?.1.split([',', ';', '\r', '\n']).next()?.trim().parse().ok()
    }

    /// The kernel's threads and dynamic shared bytes, if it is in this module.
    fn block(&self, kernel: &str) -> Option<[u32; 2]> {
        let (_, entry) = self.ptx.split_once(&format!(".entry {kernel}("))?;
        let shared = Self::number_after(self.ptx, &format!(" {kernel}_shared_bytes ="));
        Some([Self::number_after(entry, ".maxntid")?, shared.unwrap_or(0)])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Function {
    pub handle: sys::CUfunction,
    pub threads: u32,
    pub shared_bytes: u32,
}

#[derive(Default)]
pub(super) struct Modules {
    loaded: HashMap<&'static str, sys::CUmodule>,
    functions: HashMap<&'static str, Function>,
}

impl Modules {
    pub fn unload(&mut self) {
        for (_, module) in self.loaded.drain() {
            // SAFETY: the context is being dropped, and its work is done.
            let _ = unsafe { sys::cuModuleUnload(module) };
        }
    }
}

/// How many blocks to launch.
#[derive(Clone, Copy)]
pub(super) enum Grid {
    Blocks([usize; 3]),
    /// Enough for this many threads.
    Threads(usize),
    /// Enough for this many warps.
    Warps(usize),
}

impl Grid {
    pub fn line(blocks: usize) -> Self {
        Self::Blocks([blocks, 1, 1])
    }

    fn blocks(self, threads: usize) -> [usize; 3] {
        match self {
            Self::Blocks(blocks) => blocks,
            Self::Threads(count) => [count.div_ceil(threads), 1, 1],
            Self::Warps(count) => [count.div_ceil(threads / 32), 1, 1],
        }
    }
}

/// A kernel's parameters, laid out as C lays out a struct.
#[derive(Default)]
pub(super) struct Arguments {
    bytes: Vec<u8>,
}

impl Arguments {
    fn align(&mut self, alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
    }

    fn scalar<const N: usize>(&mut self, bytes: [u8; N]) {
        self.align(N);
        self.bytes.extend(bytes);
    }

    pub fn list(&mut self, fields: &[&dyn Argument]) {
        fields.iter().for_each(|field| field.write(self));
    }

    /// A struct that holds a pointer, and so starts and ends on eight bytes.
    pub fn structure(&mut self, fields: &[&dyn Argument]) {
        self.align(8);
        self.list(fields);
        self.align(8);
    }
}

pub(super) trait Argument {
    fn write(&self, to: &mut Arguments);
}

macro_rules! arguments {
    ($($type:ty: |$value:ident| $scalar:expr;)*) => {$(
        impl Argument for $type {
            fn write(&self, to: &mut Arguments) {
                let $value = self;
                to.scalar($scalar.to_le_bytes());
            }
        }
    )*};
}

// A `usize` is a dimension, which kernels take as `int`. A `size_t` is passed as a `u64`.
arguments! {
    f32: |value| value;
    u32: |value| value;
    u64: |value| value;
    usize: |value| i32::try_from(*value).expect("a dimension fits in 31 bits");
    bool: |value| u32::from(*value);
    Memory: |memory| memory.address();
    Option<&Memory>: |memory| memory.map_or(0, Memory::address);
    Option<Activation>: |activation| match activation {
        None => 0u32,
        Some(Activation::Gelu) => 1,
        Some(Activation::Relu) => 2,
    };
}

/// A struct of pointers.
impl<const N: usize> Argument for [&Memory; N] {
    fn write(&self, to: &mut Arguments) {
        self.iter().for_each(|memory| memory.write(to));
    }
}

impl Cuda {
    fn function(&self, kernel: &'static str) -> Result<Function> {
        let mut modules = self.context.modules.lock();
        if let Some(&function) = modules.functions.get(kernel) {
            return Ok(function);
        }
        let found = MODULES.iter().find_map(|module| Some((module, module.block(kernel)?)));
        let (module, [threads, shared_bytes]) = found.expect("every kernel is in the PTX");
        if module.needs_bf16 {
            self.context.expect_capability(8, "bf16")?;
        }
        let loaded =
            |status| self.context.check_memory(status, format_args!("load the kernel {kernel}"));
        let text = |text| CString::new(text).expect("PTX is text");
        if !modules.loaded.contains_key(module.name) {
            let (ptx, mut handle) = (text(module.ptx), null_mut());
            // SAFETY: the PTX ends with a zero byte.
            loaded(unsafe { sys::cuModuleLoadData(&mut handle, ptx.as_ptr().cast()) })?;
            modules.loaded.insert(module.name, handle);
        }
        let (name, mut handle) = (text(kernel), null_mut());
        let limit = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the module stays loaded as long as the context.
        unsafe {
            loaded(sys::cuModuleGetFunction(
                &mut handle,
                modules.loaded[module.name],
                name.as_ptr(),
            ))?;
            loaded(sys::cuFuncSetAttribute(handle, limit, shared_bytes as i32))?;
        }
        let function = Function { handle, threads, shared_bytes };
        modules.functions.insert(kernel, function);
        Ok(function)
    }

    /// Queues a kernel. The caller has checked that its buffers fit its dimensions.
    pub(super) fn launch(
        &self,
        kernel: &'static str,
        grid: Grid,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let _turn = self.context.enter()?;
        let function @ Function { handle, threads, shared_bytes } = self.function(kernel)?;
        let blocks = grid.blocks(threads as usize);
        if blocks.contains(&0) {
            return Ok(());
        }
        super::occupancy::note_launch(kernel, function, blocks.iter().product());
        // The driver refuses a grid that is too large.
        let [x, y, z] = blocks.map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let mut packed = Arguments::default();
        packed.list(arguments);
        let mut size = packed.bytes.len();
        let mut extra: [*mut c_void; 5] = [
            sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT as _,
            packed.bytes.as_mut_ptr().cast(),
            sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT as _,
            (&raw mut size).cast(),
            sys::CU_LAUNCH_PARAM_END_AS_INT as _,
        ];
        let (stream, extra) = (self.context.stream, extra.as_mut_ptr());
        // SAFETY: the driver copies the arguments before it returns, and no kernel is given a
        // pointer to host memory.
        let status = unsafe {
            sys::cuLaunchKernel(
                handle,
                x,
                y,
                z,
                threads,
                1,
                1,
                shared_bytes,
                stream,
                null_mut(),
                extra,
            )
        };
        check(status, format_args!("launch {kernel}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_read_from_the_ptx() {
        let block = |kernel| MODULES.iter().find_map(|module| module.block(kernel));
        assert_eq!(block("fill"), Some([256, 0]));
        assert_eq!(block("matmul_skinny"), Some([64, 32 * 1024]));
        assert_eq!(block("matmul"), None);
    }

    #[test]
    fn arguments_are_aligned_as_in_c() {
        let mut arguments = Arguments::default();
        arguments.list(&[&1u32, &2u64, &true]);
        arguments.structure(&[&4usize]);
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(&arguments.bytes);
        assert_eq!(words, [1, 0, 2, 0, 1, 0, 4, 0]);
    }
}
