// What the simulator's own tests share: the API, and a small program's worth of set-up.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

using Handle = void*;

extern "C" {
int cuGetErrorName(int, const char**);
int cuInit(unsigned);
int cuDeviceGetCount(int*);
int cuDeviceGetName(char*, int, int);
int cuDevicePrimaryCtxRetain(Handle*, int);
int cuCtxSetCurrent(Handle);
int cuStreamCreate(Handle*, unsigned);
int cuStreamSynchronize(Handle);
int cuStreamQuery(Handle);
int cuMemAlloc_v2(float**, size_t);
int cuMemFree_v2(float*);
int cuMemcpyHtoDAsync_v2(float*, const void*, size_t, Handle);
int cuMemcpyDtoHAsync_v2(void*, const float*, size_t, Handle);
int cuModuleLoadData(Handle*, const char*);
int cuModuleGetFunction(Handle*, Handle, const char*);
int cuFuncSetAttribute(Handle, int, int);
int cuLaunchKernel(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   Handle, void**, void**);
int cuStreamBeginCapture_v2(Handle, int);
int cuStreamEndCapture(Handle, Handle*);
int cuGraphInstantiateWithFlags(Handle*, Handle, unsigned long long);
int cuGraphLaunch(Handle, Handle);
int cuEventCreate(Handle*, unsigned);
int cuEventRecord(Handle, Handle);
int cuEventSynchronize(Handle);
int cuEventElapsedTime(float*, Handle, Handle);
}

// A failure is a line on standard output and status 1, which no crash can be mistaken for.
inline void require(bool holds, const char* otherwise) {
    if (holds) return;
    puts(otherwise);
    exit(1);
}

inline void check(int status) {
    const char* name = "an unknown error";
    cuGetErrorName(status, &name);
    require(status == 0, name);
}

using Values = std::vector<float>;

struct Job {
    int faulty;
    const float* in;
    float* out;
};

struct Launch {
    unsigned blocks_x = 2, blocks_y = 1, threads = 64, shared_bytes = 0;
    size_t argument_bytes = sizeof(Job);
};

// A device with the numbers 0 to 63 in `job.in`, and room for them in `job.out`.
struct Device {
    Handle context, stream;
    Values input;
    Job job = {};

    explicit Device(int ordinal = 0) {
        check(cuInit(0));
        check(cuDevicePrimaryCtxRetain(&context, ordinal));
        check(cuCtxSetCurrent(context));
        check(cuStreamCreate(&stream, 1));
        for (int i = 0; i < 64; i++) input.push_back(i);
        job.in = upload(input);
        check(cuMemAlloc_v2(&job.out, 64 * sizeof(float)));
    }

    float* upload(const Values& values) {
        float* buffer;
        check(cuMemAlloc_v2(&buffer, values.size() * sizeof(float)));
        check(cuMemcpyHtoDAsync_v2(buffer, values.data(), values.size() * sizeof(float), stream));
        return buffer;
    }

    // The simulator reads only a module's declarations, so these tests need no CUDA compiler.
    Handle kernel(const std::string& name, const std::string& parameters = ".align 8 .b8 job[24]") {
        std::string ptx = ".version 8.4\n.target sm_80\n.visible .entry " + name + "(.param " +
                          parameters + ")\n.maxntid 64, 1, 1\n{\nret;\n}\n";
        Handle module, function;
        check(cuModuleLoadData(&module, ptx.c_str()));
        check(cuModuleGetFunction(&function, module, name.c_str()));
        return function;
    }

    void launch(Handle function, Launch how = {}) {
        void* extra[] = {(void*)1, &job, (void*)2, &how.argument_bytes, nullptr};
        check(cuLaunchKernel(function, how.blocks_x, how.blocks_y, 1, how.threads, 1, 1,
                             how.shared_bytes, stream, nullptr, extra));
    }

    void expect(const Values& expected) {
        Values found(expected.size());
        check(cuMemcpyDtoHAsync_v2(found.data(), job.out, found.size() * sizeof(float), stream));
        require(found == expected, "wrong result");
    }

    void expect_copy(Handle function, Launch how = {}) {
        launch(function, how);
        expect(input);
    }
};

inline std::map<std::string, void (*)(bool faulty)> cases;

#define CASE(name)                                        \
    static void name(bool faulty);                        \
    static const auto name##_entry = cases[#name] = name; \
    static void name([[maybe_unused]] bool faulty)
