# Builds the simulator and the kernels that it runs. The scripts that start a command source this.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
sim=tests/cuda-sim
# Checkouts that share a target directory must not load each other's kernels.
out=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")/cuda-sim/$(cksum <<<"$root" | cut -d' ' -f1)

flags=(-std=c++20 -O2 -g1 -fPIC -ffp-contract=off -fno-strict-aliasing -fno-math-errno)
# Fibers change stacks, which a checked longjmp or a shadow stack would take for an attack.
flags+=(-U_FORTIFY_SOURCE -fcf-protection=none "-I$sim")
# Without the instruction, every fmaf is a library call.
if grep -qw avx2 /proc/cpuinfo && grep -qw fma /proc/cpuinfo; then flags+=(-mavx2 -mfma); fi

# compile OUTPUT SOURCE_TEXT OPTION...
# Does nothing if the text, the options and every included file are as they were last time.
compile() {
    local output=$out/$1 text="// ${flags[*]} ${*:3}"$'\n'$2
    shift 2
    [[ -f $output.cpp && $(<"$output.cpp") == "$text" ]] || printf '%s\n' "$text" >"$output.cpp"
    if [[ -f $output ]] && sha256sum --check --status "$output.sums" 2>/dev/null; then return; fi

    echo "cuda-sim: compiling ${output##*/}" >&2
    rm -f "$output.sums"
    # The sums are taken first, so that an edit during the compilation is seen next time.
    local inputs
    g++ "${flags[@]}" -I. -MM -MT inputs "$output.cpp" "$@" -w | tail -c +8 >"$output.inputs"
    read -d '' -a inputs <"$output.inputs" || true
    sha256sum "${inputs[@]}" >"$output.new-sums"
    g++ "${flags[@]}" -I. "$output.cpp" "$@" -o "$output.new"
    # Renaming leaves the old file intact for processes that have it loaded.
    mv "$output.new" "$output"
    mv "$output.new-sums" "$output.sums"
}

# One translation unit for a library is several times faster to compile than one for each file.
includes() { printf '#include "%s"\n' "$@"; }

build_libraries() {
    local options=(-shared -pthread -Wall -Wextra -Wl,-z,nodelete,-Bsymbolic)
    compile libcuda.so.1 "$(includes $sim/driver/*.cpp)" "${options[@]}" -Wl,-soname,libcuda.so.1
    [[ -L $out/libcuda.so ]] || ln -s libcuda.so.1 "$out/libcuda.so"
    compile libnccl.so.2 "$(includes $sim/nccl.cpp)" "${options[@]}" "-L$out" -lcuda \
        -Wl,-soname,libnccl.so.2
}

# A kernel file in a namespace, away from the C library's names, and a list of its entry points.
module_source() {
    includes primitives.cuh entry_points.hpp
    echo 'namespace device {'
    includes "$1"
    # The name may be on the line after KERNEL(...).
    sed -nE '/^KERNEL\(.*\)\s*$/N; s/^KERNEL(\(([^()]|\([^()]*\))*\))\s*(\w+).*/\3, \1/p' "$1" |
        sed 's/.*/ENTRY_POINT(&)/'
    echo '}'
}

# build_kernels PATTERN...
# Makes a shared object of each file, and lists them for the driver on descriptor 3.
build_kernels() {
    local file name architecture
    shopt -s nullglob
    for file in $@; do
        name=$(basename "${file%/*}")-$(basename "$file" .cu).so
        architecture=800
        if [[ $file == */f32/* ]]; then architecture=700; fi
        # The pattern makes a variable that is read before it is written a huge negative number.
        compile "$name" "$(module_source "$file")" -shared -fvisibility=hidden -fno-exceptions \
            -fno-threadsafe-statics -ftrivial-auto-var-init=pattern \
            "-D__CUDA_ARCH__=$architecture" "-L$out" -lcuda
        printf '%s:' "$out/$name" >&3
    done
}

# prepare BUILD_FUNCTION ARGUMENT...
# Builds under a lock, off standard input and output, and sets the command's environment.
prepare() {
    mkdir -p "$out"
    CUDA_SIM_MODULES=$(
        set -e
        exec 3>&1 1>&2 </dev/null 4>"$out/lock"
        flock 4
        cd "$root"
        build_libraries
        "$@"
    )
    export CUDA_SIM_MODULES LD_LIBRARY_PATH=$out${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}
